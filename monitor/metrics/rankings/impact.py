"""Impact: the clicks that a group can expect, against its relevance (Singh and Joachims 2018)."""

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.lists import Lists
from monitor.metrics import targets
from monitor.metrics.estimate import Ratio
from monitor.metrics.exposure import due_ratio, shown_only_note
from monitor.metrics.measure import Measure
from monitor.metrics.sums import Sums, Undefined
from monitor.windows.sums import GroupSum, Sum


def _impact(lists: Lists) -> Floats:
    return lists.attention * np.repeat(lists.attention_scale, lists.lengths) * lists.relevance


COUNTED = Sum("scored_impact_lists", lambda lists: lists.scored)
TOTAL = Sum("scored_impact_total", lambda lists: lists.by_list(_impact(lists)))
SQUARES = Sum("scored_impact_squared", lambda lists: lists.by_list(_impact(lists) ** 2))
IMPACT = GroupSum("scored_impact", lambda each: each.by_group(_impact(each.lists)))
MERIT = GroupSum("scored_impact_relevance", lambda each: each.by_group(each.lists.relevance))


def _ratio(sums: Sums) -> Ratio:
    sums.need_scores()
    sums.need_labels()
    if not (sums.total(IMPACT) and sums.total(MERIT) and sums.total(TOTAL)):
        raise Undefined("no labelled item with a score above 0 got any attention")
    # One factor for all groups leaves the parity as it is, and makes relevance a due impact.
    due = sums[MERIT] * (sums.total(IMPACT) / sums.total(MERIT))
    unit = sums.total(SQUARES) / sums.total(TOTAL)
    return due_ratio(sums, sums[IMPACT], due, sums.count(COUNTED), unit)


IMPACT_PARITY = Measure(
    name="impact_parity",
    summary="The clicks that scores and positions predict, per unit of relevance: the worst-off "
    "group's over the best-off group's.",
    per="attribute",
    sums=(COUNTED, TOTAL, SQUARES, IMPACT, MERIT),
    ratio=_ratio,
    parity=True,
    fair_at=1,
    needs_scores=True,
    note=shown_only_note,
    target=targets.IMPACT_BY_RELEVANCE,
)
