"""Joins feedback to its rankings by id, in any order and past the size of memory."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.core.arrays import Bools, Hashes
from monitor.core.batch import Batch
from monitor.core.hashing import hash_texts
from monitor.sources.tables.table import Database

_COLUMNS = "ranking UBIGINT, item UBIGINT, time BIGINT"


class Joiner:
    """Takes all the feedback, then all the rankings, and then gives each ranking its own."""

    def __init__(self, database: Database) -> None:
        self._database, self._sql = database, database.sql
        self._sql.execute(
            f"""CREATE TABLE given ({_COLUMNS}, click DOUBLE, rating DOUBLE, selected BOOLEAN);
            CREATE TABLE listed ({_COLUMNS}, key UBIGINT)"""
        )

    def add(self, feedback: Batch, selected: Bools) -> None:
        """Feedback outside the times selected may still match, but isn't missed if it doesn't."""
        self._insert(
            "given",
            **_rows(feedback),
            click=feedback.extra("click"),
            rating=feedback.extra("rating"),
            selected=selected.repeat(np.diff(feedback.offsets)),
        )

    def match(self, batches: Iterable[Batch]) -> dict[str, int]:
        """How many clicks and ratings found their item in their ranking, and how many didn't."""
        for batch in batches:
            self._insert("listed", **_rows(batch), key=batch.key.repeat(np.diff(batch.offsets)))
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
        slots = batch.key.repeat(np.diff(batch.offsets)) ^ batch.item
        rows = np.flatnonzero(np.isin(slots, known))
        slots, first = np.unique(slots[rows], return_index=True)  # an item may be listed twice
        rows, at = rows[first], np.searchsorted(known, slots)
        clicks, ratings = batch.extra("click").copy(), batch.extra("rating").copy()
        clicks[rows] = np.fmax(clicks[rows], click[at])
        ratings[rows] = np.where(np.isnan(rating[at]), ratings[rows], rating[at])
        return replace(batch, item_extras=batch.item_extras | {"click": clicks, "rating": ratings})

    def _insert(self, table: str, **columns: NDArray[Any]) -> None:
        named = columns["ranking"] != 0
        self._sql.register("arriving", {name: column[named] for name, column in columns.items()})
        self._sql.execute(f"INSERT INTO {table} BY NAME FROM arriving")
        self._sql.unregister("arriving")


def _rows(batch: Batch) -> dict[str, NDArray[Any]]:
    lengths = np.diff(batch.offsets)
    ranking, time = _ranking(batch).repeat(lengths), batch.time.repeat(lengths)
    return {"ranking": ranking, "item": batch.item, "time": time}


def _ranking(batch: Batch) -> Hashes:
    """0 for a list that no feedback can name."""
    pairs = zip(batch.extra("_ranking"), batch.extra("id"), batch.shown.tolist(), strict=True)
    ids = [named or (own if shown else "") or "" for named, own, shown in pairs]
    return np.where([bool(each) for each in ids], hash_texts(ids), np.uint64(0))
