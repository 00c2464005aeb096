"""Impact: the clicks that a group can expect, against its relevance (Singh and Joachims 2018)."""

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.lists import Labelled, Lists
from monitor.metrics import targets
from monitor.metrics.estimate import Ratio
from monitor.metrics.exposure import due_ratio
from monitor.metrics.measure import Measure
from monitor.metrics.sums import NOT_TALLIED, Sums, Undefined
from monitor.windows.sums import GroupSum, Sum


def _impact(lists: Lists) -> Floats:
    return lists.attention * np.repeat(lists.attention_scale, lists.lengths) * lists.relevance


def _shuffled(labelled: Labelled) -> Floats:
    """The impact that a uniform shuffle would give, in which all items get equal attention."""
    lists = labelled.lists
    return labelled.by_group(lists.relevance / lists.lengths.repeat(lists.lengths))


COUNTED = Sum("impact lists", lambda lists: lists.scored)
TOTAL = Sum("impact total", lambda lists: lists.by_list(_impact(lists)))
SQUARES = Sum("impact squared", lambda lists: lists.by_list(_impact(lists) ** 2))
IMPACT = GroupSum("impact as served", lambda each: each.by_group(_impact(each.lists)))
SHUFFLED = GroupSum("impact if shuffled", _shuffled)


def _ratio(sums: Sums) -> Ratio:
    sums.need_scores()
    sums.need_labels()
    if not sums.count(COUNTED):
        raise Undefined(NOT_TALLIED)
    if not (sums.total(IMPACT) and sums.total(SHUFFLED) and sums.total(TOTAL)):
        raise Undefined("no labelled item with a score above 0 got any attention")
    # One factor for all groups leaves the parity as it is, and turns that impact into a due share.
    due = sums[SHUFFLED] * (sums.total(IMPACT) / sums.total(SHUFFLED))
    unit = sums.total(SQUARES) / sums.total(TOTAL)
    return due_ratio(sums, sums[IMPACT], due, sums.count(COUNTED), unit)


IMPACT_PARITY = Measure(
    name="impact_parity",
    summary="The clicks that scores and positions predict, per unit of relevance: the worst-off "
    "group's over the best-off group's.",
    per="attribute",
    sums=(COUNTED, TOTAL, SQUARES, IMPACT, SHUFFLED),
    ratio=_ratio,
    parity=True,
    fair_at=1,
    needs_scores=True,
    by_reference=True,
    target=targets.IMPACT_BY_RELEVANCE,
)
