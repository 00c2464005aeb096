"""Treatment: a group's attention against its relevance (Singh and Joachims 2018)."""

from monitor.metrics import targets
from monitor.metrics.estimate import Ratio
from monitor.metrics.exposure import due_ratio
from monitor.metrics.measure import Measure
from monitor.metrics.sums import ATTENTION, LISTS, SCORED_LISTS, Sums
from monitor.windows.sums import GroupSum

SCALED_EXPOSURE = GroupSum(
    "scaled_exposure", lambda each: each.exposure * each.lists.attention_scale[:, None]
)
RELEVANCE = GroupSum("relevance", lambda each: each.by_group(each.lists.relevance))


def _ratio(sums: Sums) -> Ratio:
    sums.need_scores()
    sums.need_labels()
    unit = sums.attention_unit * sums.total(LISTS) / sums.total(ATTENTION)
    return due_ratio(sums, sums[SCALED_EXPOSURE], sums[RELEVANCE], sums.count(SCORED_LISTS), unit)


TREATMENT_PARITY = Measure(
    name="treatment_parity",
    summary="Attention per unit of relevance: the worst-off group's over the best-off group's.",
    per="attribute",
    sums=(SCALED_EXPOSURE, RELEVANCE),
    ratio=_ratio,
    parity=True,
    fair_at=1,
    needs_scores=True,
    by_reference=True,
    target=targets.ATTENTION_BY_RELEVANCE,
)
