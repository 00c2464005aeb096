"""Skew: how often a group reaches the top, wherever in it (Geyik et al. 2019, without the log)."""

from monitor.core.arrays import Floats
from monitor.core.lists import Labelled, row_sums
from monitor.metrics import targets
from monitor.metrics.estimate import Ratio
from monitor.metrics.exposure import due_ratio
from monitor.metrics.measure import Measure
from monitor.metrics.sums import DEEP_LISTS, LISTS, Sums
from monitor.windows.sums import GroupSum


def _top_count(labelled: Labelled) -> Floats:
    # A list that is all top matches its own candidates by construction, so it proves nothing.
    return labelled.top_count * (labelled.lists.has_candidates | ~labelled.by_candidates)[:, None]


TOP_COUNT = GroupSum("top_count", _top_count)
DUE_TOP_COUNT = GroupSum("due_top_count", lambda each: each.due * row_sums(_top_count(each)))


def _ratio(sums: Sums) -> Ratio:
    sums.need_candidates()
    n = sums.count(DEEP_LISTS if sums.by_candidates else LISTS)
    return due_ratio(sums, sums[TOP_COUNT], sums[DUE_TOP_COUNT], n, unit=1.0)


SKEW = Measure(
    name="skew",
    summary="The group's places in the top over the places that it was due. Under 1 is too few.",
    per="group",
    sums=(TOP_COUNT, DUE_TOP_COUNT),
    ratio=_ratio,
    fair_at=1,
    most=None,
    by_reference=True,
    target=targets.DUE_PLACES,
)
DEMOGRAPHIC_PARITY = Measure(
    name="demographic_parity",
    summary="How often the worst-off group reaches the top, over how often the best-off does. "
    "1 is even.",
    per="attribute",
    sums=(TOP_COUNT, DUE_TOP_COUNT),
    ratio=_ratio,
    parity=True,
    fair_at=1,
    by_reference=True,
    target=targets.DUE_PLACES,
)
