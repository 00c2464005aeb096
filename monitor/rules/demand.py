"""What a change in demand adds to a measure, so that a change rule pages only for the rest.

Demand shows in the pools that lists are drawn from, or else in the mix of queries or of slices.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from math import exp

import numpy as np
from msgspec import Struct

from monitor.core.arrays import Floats
from monitor.core.batch import Context
from monitor.core.hashing import hash_texts
from monitor.core.lists import Labelled
from monitor.metrics.exposure import DUE_EXPOSURE
from monitor.metrics.pools import POOL_EXPOSURE
from monitor.metrics.sums import Sums, Undefined
from monitor.metrics.view import View
from monitor.rules.judge import Step
from monitor.rules.rule import Cell, Rule
from monitor.rules.strata import Rows, Strata
from monitor.windows.item_totals import ItemRows
from monitor.windows.slicer import fields_of
from monitor.windows.sum_table import BUCKETS
from monitor.windows.sums import KeyedSum

POOLS, QUERIES = "pools", "queries"
_MOST_QUERIES, _MOST_IN_A_SLICE = 4000, 400
_AND = " and "
_MOST_SLICES = 1000
_RECENT_VISITS = 400
_BUCKET_BITS = np.uint64(31)
# Traffic that moves between the values of such a field moves to another ranker, which isn't demand.
_OF_THE_RANKER = re.compile(
    r"(^|[^a-z])(arm|ab|model|(re)?ranker|engine|backend|algo(rithm)?|policy|strategy|variant"
    r"|version|release|build|exp(eriment)?|treatment|test|canary|rollout)s?([^a-z]|$)|^bucket$"
)


@lru_cache(maxsize=8192)
def _salt(text: str) -> np.uint64:
    return np.uint64(hash_texts([text])[0] & ~_BUCKET_BITS)


def _by_query(labelled: Labelled) -> ItemRows:
    """By query and bucket: all labelled attention as the second number, and under a salted key
    each group's as the first.
    """
    batch, known = labelled.lists.batch, labelled.known_attention[:, 0]
    asked = np.flatnonzero((batch.query != 0) & (known > 0))
    keys = batch.query[asked] & ~_BUCKET_BITS | batch.visitor[asked] % np.uint64(BUCKETS)
    exposure = labelled.exposure[asked]
    at, group = exposure.nonzero()
    salts = np.array([_salt(name) for name in labelled.groups], np.uint64)
    return ItemRows(
        np.append(asked, asked[at]),
        np.append(keys, keys[at] ^ salts[group]),
        np.append(np.zeros(len(asked)), exposure[at, group]),
        np.append(known[asked], np.zeros(len(at))),
    )


BY_QUERY = KeyedSum("exposure by query of", _by_query)


def follows_queries(rule: Rule) -> bool:
    measure = rule.measure
    return rule.settings.change is not None and measure.follows_supply and not measure.background


class Source(Struct):
    """What one sign of demand was like during the baseline."""

    strata: Strata
    age: int = 0  # how long it has learned
    settled: bool = False
    matters: bool = False  # whether it could move the measure by `change`
    recent: float = 0.0  # what it has lately added to the measure


class Demand(Struct):
    """The demand behind one cell of a change rule."""

    sources: dict[str, Source] = {}  # pools, queries, or the fields of a slice
    unlearned: bool = False  # whether the last pane had a source that the baseline lacks
    latest: float = 0.0  # what it added to the measure in the last pane
    # For a slice that shows nothing of its demand: the recent sums of a regression on that of all.
    products: float = 0.0
    squares: float = 0.0

    @property
    def leading(self) -> tuple[str, float] | None:
        """The source that is allowed for, with what it has lately added."""
        settled = {name: each.recent for name, each in self.sources.items() if each.settled}
        name = (
            POOLS if POOLS in settled else max(settled, key=lambda n: abs(settled[n]), default="")
        )
        return (name, settled[name]) if name else None

    def learn(self, rule: Rule, cell: Cell, step: Step, x: Floats, y: Floats) -> None:
        for name, rows in _signs(rule, cell, step, x, y):
            source = self.sources.setdefault(name, Source(Strata()))
            source.strata.learn(rows, _most(name, cell))
            source.age += step.settings.step

    def settle(self, change: float) -> bool:
        """End the baseline. Returns whether demand could move the measure by `change`."""
        for name, source in self.sources.items():
            source.settled, source.matters = True, source.strata.settle() > change or name == POOLS
        return any(source.matters for source in self.sources.values())

    def expected(
        self, rule: Rule, cell: Cell, step: Step, x: Floats, y: Floats, baseline: float
    ) -> Floats | None:
        """By bucket, what demand adds to this pane's x. None if nothing tells of it."""
        found, self.unlearned = {}, False
        for name, rows in _signs(rule, cell, step, x, y):
            if (source := self.sources.get(name)) is None:
                self.unlearned = True
                continue
            if name == POOLS:
                found[name] = _from_pools(source.strata, rows, baseline)
            else:
                found[name] = source.strata.expected(rows, _most(name, cell) * (name == QUERIES))
            kept = exp(-np.count_nonzero(y) / _RECENT_VISITS)
            source.recent += (1 - kept) * (float(found[name].sum() / y.sum()) - source.recent)
        for name in self.sources.keys() - found.keys():
            self.sources[name].recent *= exp(-np.count_nonzero(y) / _RECENT_VISITS)
        chosen = found.get(max(found, key=lambda n: abs(self.sources[n].recent), default=""))
        self.latest = 0.0 if chosen is None else float(chosen.sum() / y.sum())
        return chosen

    def shared(self, of_all: float, moved: Floats, y: Floats) -> Floats:
        """As `expected`, for a slice that may share the demand of all traffic, or may not.

        `moved` is its x less the baseline's. It gets as much of that demand as it has followed.
        """
        kept = exp(-np.count_nonzero(y) / _RECENT_VISITS)
        self.products = kept * self.products + of_all * float(moved.sum())
        self.squares = kept * self.squares + of_all**2 * float(y.sum())
        return min(max(self.products / (self.squares or 1.0), 0.0), 1.0) * of_all * y


def _most(name: str, cell: Cell) -> int:
    """How many strata to keep. Pools need none."""
    queries = _MOST_IN_A_SLICE if cell[1] else _MOST_QUERIES
    return {POOLS: 0, QUERIES: queries}.get(name, _MOST_SLICES)


def _from_pools(usual: Strata, rows: Rows, baseline: float) -> Floats:
    """The group's odds of attention are taken to follow its odds in the pools."""
    share = usual.x / usual.y
    slope = baseline * (1 - baseline) / (share * (1 - share)) if 0 < share < 1 else 1.0
    return slope * (rows.x - share * rows.y)


def _signs(rule: Rule, cell: Cell, step: Step, x: Floats, y: Floats) -> Iterator[tuple[str, Rows]]:
    """What this pane shows of demand, by source."""
    attribute, slice_, group = cell
    if rule.measure.background:  # it is meant to follow the traffic
        return
    if rule.measure.follows_supply and group is not None:
        sums = step.pane.sums(slice_, attribute, [group])
        if (
            pools := _pools(sums, step.window.sums(slice_, attribute), group)
        ).y.sum() > y.sum() / 2:
            yield POOLS, pools
            return
        with suppress(Undefined):
            if queries := _queries(sums, group, x, y):
                yield QUERIES, queries
    yield from _slices(rule, cell, step.pane)


def _pools(sums: Sums, window: Sums, group: str) -> Rows:
    # Lists that are all top tell nothing of a pool beyond it, whatever the settings declare.
    declared = window.facts.reference == "candidates" and not window.shown_only
    due = sums[DUE_EXPOSURE if declared else POOL_EXPOSURE]
    keys = np.zeros(BUCKETS, np.uint64)
    return Rows(keys, np.arange(BUCKETS), due[sums.groups.index(group)], due.sum(axis=0))


def _queries(sums: Sums, group: str, x: Floats, y: Floats) -> Rows | None:
    keys, got, whole = sums.by_item(BY_QUERY)
    if not len(asked := keys[whole > 0]):
        return None
    at = keys.searchsorted(asked ^ _salt(group)).clip(max=len(keys) - 1)
    own, whole = got[at] * (keys[at] == asked ^ _salt(group)), whole[whole > 0]
    bucket = (asked & _BUCKET_BITS).astype(np.int64)
    # Lists with no query are one more stratum.
    rest_x, rest_y = x - np.bincount(bucket, own, BUCKETS), y - np.bincount(bucket, whole, BUCKETS)
    rest = np.flatnonzero(rest_y > 1e-6)
    return Rows(
        np.append(asked & ~_BUCKET_BITS, np.zeros(len(rest), np.uint64)),
        np.append(bucket, rest),
        np.append(own, rest_x[rest]),
        np.append(whole, rest_y[rest]),
    )


def _slices(rule: Rule, cell: Cell, pane: View) -> Iterator[tuple[str, Rows]]:
    """The cell's sums in the slices that divide it, for each field that describes demand."""
    attribute, scope, group = cell
    assert rule.measure.ratio
    for name, slices in _dividing(pane, scope).items():
        if not is_demand(rule, name):
            continue
        keys, xs, ys = [], [], []
        for slice_ in slices:
            with suppress(Undefined):
                ratio = rule.measure.ratio(pane.sums(slice_, attribute, [group] if group else ()))
                keys.append(_salt(repr(slice_)))
                xs.append(ratio.x[ratio.groups.index(group)])
                ys.append(ratio.y[ratio.groups.index(group)])
        at, bucket = np.nonzero(np.reshape(ys, (-1, BUCKETS)))
        if len(at):
            yield (
                name,
                Rows(
                    np.array(keys)[at], bucket, np.array(xs)[at, bucket], np.array(ys)[at, bucket]
                ),
            )


def _dividing(pane: View, scope: Context) -> dict[str, list[Context]]:
    if (key := ("dividing", scope)) not in pane.memo:
        found: dict[str, list[Context]] = {}
        for slice_ in pane.slices if len(scope) < max(map(len, pane.slices)) else ():
            further = [field for field in fields_of(slice_) if field not in dict(scope)]
            if set(scope) < set(slice_):
                found.setdefault(_AND.join(further), []).append(slice_)
        pane.memo[key] = found
    return dict(pane.memo[key])


def is_demand(rule: Rule, name: str) -> bool:
    """Whether a sliced field, or each of some crossed ones, describes demand."""
    if rule.settings.demand is not None:
        return set(name.split(_AND)) <= set(rule.settings.demand)
    fields = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower().split(_AND)
    return not any(map(_OF_THE_RANKER.search, fields))
