"""Each group's share of the candidates that retrieval gives the ranker."""

from monitor.metrics.estimate import Ratio
from monitor.metrics.exposure import share_ratio
from monitor.metrics.measure import Measure
from monitor.metrics.sums import CANDIDATES, Sums, Undefined


def _ratio(sums: Sums) -> Ratio:
    sums.need_lists()
    if not sums.total(CANDIDATES):
        raise Undefined(f"no listed item has a label for {sums.attribute} that is in its reference")
    return share_ratio(sums, sums[CANDIDATES], unit=1.0)


CANDIDATE_SHARE = Measure(
    name="candidate_share",
    summary="The group's part of all the labelled items that were listed, shown or not.",
    per="group",
    ratio=_ratio,
    follows_supply=True,
    background=True,
)
