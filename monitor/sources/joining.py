"""Joins feedback to its rankings by id, in any order and past the size of memory."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.core.arrays import Bools, Ints
from monitor.core.batch import Batch
from monitor.core.decoded import Feedback
from monitor.sources.tables.database import Database

_COLUMNS = "ranking UBIGINT, item UBIGINT, time BIGINT"
_FILTER_BITS = 24
_INSERT_ROWS = 200_000  # gathered for one statement, as each has a fixed cost

Rows = dict[str, NDArray[Any]]


class Joiner:
    """Takes all the feedback, then all the rankings, and then gives each ranking its own."""

    def __init__(self, database: Database) -> None:
        self._database, self._sql = database, database.sql
        self._sql.execute(
            f"""CREATE TABLE given ({_COLUMNS}, click DOUBLE, rating DOUBLE, selected BOOLEAN);
            CREATE TABLE listed ({_COLUMNS}, key UBIGINT)"""
        )
        # A Bloom filter over the pairs of list and item that have feedback. Few items do, and
        # only those need go to the database.
        self._filter = np.zeros(1 << _FILTER_BITS, np.bool_)
        self._waiting: dict[str, list[Rows]] = {"given": [], "listed": []}

    def add(self, feedback: Feedback, selected: Bools) -> None:
        """Feedback outside the times selected may still match, but isn't missed if it doesn't."""
        entries, lengths = feedback.entries, np.diff(feedback.entries.offsets)
        self._filter[_filter_slots(entries)] = True
        self._insert(
            "given",
            ranking=feedback.ranking.repeat(lengths),
            item=entries.item,
            time=entries.time.repeat(lengths),
            click=entries.extra("click"),
            rating=entries.extra("rating"),
            selected=selected.repeat(lengths),
        )

    def match(self, batches: Iterable[Batch]) -> dict[str, int]:
        """How many clicks and ratings found their item in their ranking, and how many didn't."""
        for batch in batches:
            rows, lists = self._candidates(batch)
            named = {"ranking": batch.id[lists], "time": batch.time[lists], "key": batch.key[lists]}
            self._insert("listed", item=batch.item[rows], **named)
        for table in self._waiting:
            self._flush(table)
        # Where an id is used again, the latest ranking before the feedback gets it. Failing that
        # the first one after it does, as the two may be stamped by different clocks.
        self._sql.execute(
            """CREATE TABLE matches AS
            WITH once AS (SELECT DISTINCT * FROM given), wanted AS (
                SELECT ranking, item, time, min(key) AS key
                FROM listed SEMI JOIN given USING (ranking, item) GROUP BY ALL),
            earliest AS (SELECT ranking, item, min(time) AS first FROM wanted GROUP BY ALL),
            timed AS (SELECT *, greatest(time, first) AS latest
                FROM once LEFT JOIN earliest USING (ranking, item))
            SELECT w.time, w.key, t.item, t.time AS given_at, click, rating, selected
            FROM timed t ASOF LEFT JOIN wanted w
                ON t.ranking = w.ranking AND t.item = w.item AND t.latest >= w.time;
            DROP TABLE listed; DROP TABLE given;
            CREATE TABLE joined AS
            SELECT time, key, item, max(click) FILTER (isfinite(click)) AS click,
                arg_max(rating, (given_at, rating)) FILTER (isfinite(rating)) AS rating
            FROM matches WHERE time IS NOT NULL GROUP BY time, key, item ORDER BY time"""
        )
        matched, unmatched = self._database.one(
            "SELECT count(time), count(*) FILTER (time IS NULL AND selected) FROM matches"
        )
        return {"matched": matched, "unmatched": unmatched}

    def onto(self, batch: Batch) -> Batch:
        """The lists, which are in time order, with their feedback on their items."""
        found = self._sql.execute(
            f"""SELECT xor(key, item) AS slot, coalesce(click, 'nan') AS click,
                coalesce(rating, 'nan') AS rating
            FROM joined WHERE time BETWEEN {batch.time[0]} AND {batch.time[-1]} ORDER BY slot"""
        ).fetchnumpy()
        known, click, rating = (np.asarray(found[name]) for name in ("slot", "click", "rating"))
        if not len(known):
            return batch
        rows, lists = self._candidates(batch)
        slots, first = np.unique(batch.key[lists] ^ batch.item[rows], return_index=True)
        at = np.searchsorted(known, slots).clip(max=len(known) - 1)
        # An item that is listed twice gets the feedback once.
        rows, at = rows[first][known[at] == slots], at[known[at] == slots]
        clicks, ratings = batch.extra("click").copy(), batch.extra("rating").copy()
        clicks[rows] = np.fmax(clicks[rows], click[at])
        ratings[rows] = np.where(np.isnan(rating[at]), ratings[rows], rating[at])
        return replace(batch, item_extras=batch.item_extras | {"click": clicks, "rating": ratings})

    def _candidates(self, batch: Batch) -> tuple[Ints, Ints]:
        """The rows of the items that may have feedback, and their lists."""
        rows = np.flatnonzero(self._filter[_filter_slots(batch)])
        lists = np.searchsorted(batch.offsets, rows, "right") - 1
        named = (batch.id[lists] != 0) & (batch.shown[lists] > 0)
        return rows[named], lists[named]

    def _insert(self, table: str, **columns: NDArray[Any]) -> None:
        self._waiting[table].append(columns)
        if sum(len(rows["item"]) for rows in self._waiting[table]) >= _INSERT_ROWS:
            self._flush(table)

    def _flush(self, table: str) -> None:
        if parts := self._waiting[table]:
            rows = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            self._sql.register("arriving", rows)
            self._sql.execute(f"INSERT INTO {table} BY NAME FROM arriving")
            self._sql.unregister("arriving")
            parts.clear()


def _filter_slots(batch: Batch) -> Ints:
    pairs = (batch.id >> np.uint64(1)).repeat(np.diff(batch.offsets)) ^ batch.item
    return (pairs & np.uint64((1 << _FILTER_BITS) - 1)).view(np.int64)
