"""The share of attention on items with no known group, which the group measures leave out."""

from monitor.metrics.estimate import Ratio
from monitor.metrics.measure import Measure
from monitor.metrics.sums import ATTENTION, EXPOSURE, LISTS, Sums

_ROUNDING = 1e-9


def _ratio(sums: Sums) -> Ratio:
    sums.need_lists()
    attention = sums[ATTENTION][None]
    unknown = attention - sums[EXPOSURE].sum(axis=0)
    unknown[unknown < _ROUNDING * attention] = 0
    return Ratio((None,), unknown, attention, sums.count(LISTS), unit=sums.attention_unit)


UNKNOWN_SHARE = Measure(
    name="unknown_share",
    summary="The part of all attention on items with no known group. The other measures can't "
    "see it.",
    per="attribute",
    ratio=_ratio,
    fair_at=0,
)
