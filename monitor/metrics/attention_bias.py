"""The attention bias ratio: how high a group's items stand in the top (Ghosh et al. 2021)."""

import numpy as np

from monitor.metrics.estimate import Ratio
from monitor.metrics.exposure import DUE_EXPOSURE
from monitor.metrics.measure import Measure
from monitor.metrics.sums import EXPOSURE, LISTS, Sums, Undefined
from monitor.windows.sums import GroupSum

PEAK_SHARE = GroupSum(
    "exposure_over_peak", lambda each: each.exposure / each.lists.weighting.attention.max()
)
PLACES = GroupSum("places", lambda each: each.top_count)


def _ratio(sums: Sums) -> Ratio:
    """Each group's mean attention in the top, over that of all groups."""
    sums.need_labels()
    if not (attention := sums.total(PEAK_SHARE)):
        raise Undefined("no list has been tallied for it yet")
    # A group that was due places and got none has a mean of 0, over the places that it was due.
    due = sums[DUE_EXPOSURE] * (sums.total(PLACES) / sums.total(EXPOSURE))
    places = np.where(sums[PLACES].any(axis=1, keepdims=True), sums[PLACES], due)
    mean = attention / sums.total(PLACES)
    x, y = sums[PEAK_SHARE], places * mean
    return Ratio(sums.groups, x, y, sums.count(LISTS), 1 / mean, unit=mean, y_is_due=True)


ATTENTION_BIAS_RATIO = Measure(
    name="attention_bias_ratio",
    summary="The mean attention of a group's items in the top: the lowest group's over the "
    "highest group's. It ignores how many reach the top. 1 is even.",
    per="attribute",
    sums=(PEAK_SHARE, PLACES, DUE_EXPOSURE),
    ratio=_ratio,
    parity=True,
    fair_at=1,
)
