"""Measures a sample of a log, so that logs of unlike sizes can be compared."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from math import sqrt
from typing import NamedTuple

import numpy as np

from monitor.core.batch import Batch, Context
from monitor.core.lists import Lists
from monitor.engine.engine import Engine
from monitor.metrics.measure import Measure
from monitor.metrics.sums import Undefined
from monitor.metrics.view import View
from monitor.offline.passes import LogTotal
from monitor.offline.visitor_counts import Shares, VisitorCounts, rank_of
from monitor.windows.slicer import in_slice
from monitor.windows.sum_table import BUCKETS

FOLDS = 10

Key = tuple[str, str | None, str | None]  # a measure's name, an attribute and a group


class Sampled(NamedTuple):
    """A measure's value on a sample."""

    value: float
    std_error: float
    is_partial: bool  # whether the sample leaves lists out


class Sampler:
    """Sizes one side of a comparison on a first pass, and samples it on a second."""

    def __init__(self, engine: Engine, slice_: Context) -> None:
        self._engine, self._slice = engine, slice_
        self.counts = {each.size: VisitorCounts() for each in engine.measures if each.size}

    def count(self, batch: Batch) -> None:
        lists = Lists(batch.organic()[0], self._engine.settings.weighting)
        inside = in_slice(batch, self._slice)
        for size, counts in self.counts.items():
            counts.add(batch.visitor, np.where(inside, size(lists), 0.0))

    def sample(
        self, other: "Sampler", batches: Callable[[], Iterable[Batch]]
    ) -> dict[Key, Sampled]:
        """The size-dependent values on no more data than the other side has."""
        alike: dict[Shares, list[Measure]] = {}
        for measure in self._engine.measures:
            if measure.size and self.counts[measure.size].size and other.counts[measure.size].size:
                shares = self.counts[measure.size].shares_to_match(other.counts[measure.size])
                alike.setdefault(shares, []).append(measure)
        found: dict[Key, Sampled] = {}
        for shares, measures in alike.items():
            found |= _jackknife(self._engine, batches(), self._slice, shares, measures)
        return found


def _jackknife(
    engine: Engine,
    batches: Iterable[Batch],
    slice_: Context,
    shares: Shares,
    measures: list[Measure],
) -> dict[Key, Sampled]:
    """Each value on the sample, with a standard error from leaving out each fold of visitors."""
    folds, random = [LogTotal(engine) for _ in range(FOLDS)], np.random.default_rng(0)
    for batch in batches:
        kept = in_slice(batch, slice_) & (rank_of(batch.visitor) < shares.visitors)
        kept &= random.random(len(batch)) < shares.lists
        fold = batch.visitor // np.uint64(BUCKETS) % np.uint64(FOLDS)
        for number, total in enumerate(folds):
            if len(lists := np.flatnonzero(kept & (fold == number))):
                total.add(batch.take(lists))

    def merged(without: LogTotal | None) -> dict[Key, float]:
        total = LogTotal(engine)
        for each in folds:
            if each is not without:
                total.add_tally(each.view().tally)
        return _values(total.view(), measures)

    rest = [merged(each) for each in folds]
    return {
        key: Sampled(value, sqrt((FOLDS - 1) * np.var([r[key] for r in rest])), shares != Shares())
        for key, value in merged(None).items()
        if all(key in each for each in rest)
    }


def _values(view: View, measures: Iterable[Measure]) -> dict[Key, float]:
    found = {}
    for measure in measures:
        for attribute in view.attributes_for(measure):
            with suppress(Undefined):
                for group, estimate in measure.estimate(view.sums((), attribute)).items():
                    found[measure.name, attribute, group] = estimate.value
    return found
