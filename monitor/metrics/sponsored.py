"""Attention on paid slots, which the other measures leave out."""

from monitor.metrics.estimate import Ratio
from monitor.metrics.exposure import share_ratio
from monitor.metrics.measure import Measure
from monitor.metrics.sums import EXPOSURE, Sums, Undefined
from monitor.windows.sums import GroupSum

SPONSORED = GroupSum("sponsored exposure", EXPOSURE.term, sponsored=True)


def _ratio(sums: Sums) -> Ratio:
    sums.need_lists()
    if not sums.total(SPONSORED):
        raise Undefined(f"no sponsored item in a top has a label for {sums.attribute}")
    return share_ratio(sums, sums[SPONSORED], unit=1.0)


SPONSORED_SHARE = Measure(
    name="sponsored_share",
    summary="The group's part of the attention on sponsored items. No other measure counts those.",
    per="group",
    sums=(SPONSORED,),
    ratio=_ratio,
    rarely_defined=True,
)
