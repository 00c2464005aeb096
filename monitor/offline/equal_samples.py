"""Measures a sample of a log's visitors, so that logs of unlike sizes can be compared."""

from collections.abc import Iterable
from contextlib import suppress
from math import sqrt

import numpy as np

from monitor.core.batch import Batch, Context
from monitor.engine.engine import Engine
from monitor.metrics.measure import Measure
from monitor.metrics.sums import Undefined
from monitor.metrics.view import View
from monitor.offline.passes import LogTotal
from monitor.windows.sum_table import BUCKETS

FOLDS = 10

Key = tuple[str, str | None, str | None]  # a measure's name, an attribute and a group


def sampled_values(
    engine: Engine,
    batches: Iterable[Batch],
    slice_: Context,
    share: float,
    measures: list[Measure],
) -> dict[Key, tuple[float, float]]:
    """Each value on a share of the visitors, with its standard error by a jackknife over folds."""
    folds = [LogTotal(engine) for _ in range(FOLDS)]
    for batch in batches:
        kept = (batch.visitor >> np.uint64(32)) < share * 2.0**32
        fold = batch.visitor // np.uint64(BUCKETS) % np.uint64(FOLDS)
        for number, total in enumerate(folds):
            if len(lists := np.flatnonzero(kept & (fold == number))):
                total.add(batch.take(lists))

    def merged(without: LogTotal | None) -> dict[Key, float]:
        total = LogTotal(engine)
        for each in folds:
            if each is not without:
                total.add_tally(each.view().tally)
        return values(total.view(), slice_, measures)

    rest = [merged(each) for each in folds]
    return {
        key: (value, sqrt((FOLDS - 1) * np.var([each[key] for each in rest])))
        for key, value in merged(None).items()
        if all(key in each for each in rest)
    }


def values(view: View, slice_: Context, measures: Iterable[Measure]) -> dict[Key, float]:
    found = {}
    for measure in measures:
        for attribute in view.attributes_for(measure):
            with suppress(Undefined):
                for group, estimate in measure.estimate(view.sums(slice_, attribute)).items():
                    found[measure.name, attribute, group] = estimate.value
    return found
