"""The FA*IR test: lists with a prefix that holds too few of a group for chance to explain
(Zehlike et al. 2017)."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from monitor.config.section import Section
from monitor.core.errors import InputError
from monitor.core.lists import Labelled
from monitor.labels.labeller import Labeller
from monitor.metrics import targets
from monitor.metrics.list_mean import ListMean, ListValues
from monitor.metrics.measure import Measure
from monitor.metrics.rankings.fair_table import ALPHA, DEEPEST, corrected_table
from monitor.metrics.rankings.prefixes import EXACT, Prefixes

_STEPS = 1000  # shares are rounded as the reranker rounds them, so that their tables are shared


class FairTestOptions(Section):
    """The rate at which a fair random list fails the test."""

    alpha: Annotated[float, Field(gt=0, le=0.5)] = ALPHA


def _failed(alpha: float, labelled: Labelled) -> ListValues:
    prefixes = Prefixes.of(labelled)
    places = np.floor(prefixes.mass + EXACT).astype(np.int64)
    lengths = np.zeros(len(prefixes.sizes), np.int64)
    lengths[prefixes.owner] = places[prefixes.last]
    shares, index = np.unique(labelled.due, return_inverse=True)
    rounded = np.array([round(round(share, 3) * _STEPS) for share in shares.tolist()], np.int64)
    steps = rounded[index].reshape(labelled.due.shape)
    cases, index = np.unique(lengths[:, None] * (_STEPS + 1) + steps, return_inverse=True)
    tables = np.zeros((len(cases), lengths.max() + 1))
    for row, case in enumerate(cases.tolist()):
        length, step = divmod(case, _STEPS + 1)
        if length and step:
            tables[row, 1 : length + 1] = corrected_table(length, step / _STEPS, alpha)
    index = index.reshape(steps.shape)
    needed = tables[index[prefixes.owner], places[:, None]]
    failed = prefixes.by_list(prefixes.counts + EXACT < needed) > 0
    # A list that would pass with none of the group is no evidence of fairness.
    return failed, tables[index, lengths[:, None]] > 0


def _configure(measure: Measure, options: FairTestOptions, labeller: Labeller) -> Measure:
    if (k := labeller.settings.k) > DEEPEST:
        raise InputError(
            f"measures.{measure.name}: it is too slow for a top of more than {DEEPEST}, and k is "
            f"{k}. Lower k, or use infeasible_index."
        )
    lacking = "no list has enough labelled items in its top to fail; add labels, or raise k"
    key, values = f"{measure.name} {options.alpha}", partial(_failed, options.alpha)
    mean = ListMean.of_labelled(key, values, lacking, per_group=True)
    return replace(measure, fair_at=options.alpha, **mean.parts)


FAIR_TEST_FAILURES = Measure(
    name="fair_test_failures",
    label="FA*IR test failures",
    summary="The share of lists whose first items hold too few of the group for chance to explain. "
    "Fair random lists fail too, by default about one in ten.",
    per="group",
    fair_at=ALPHA,
    by_reference=True,
    options=FairTestOptions,
    configure=_configure,
    target=targets.PREFIX_FLOORS,
)
