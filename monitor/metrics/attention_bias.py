"""The attention bias ratio: how high a group's items stand in the top (Ghosh et al. 2021)."""

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.lists import Labelled, quotient
from monitor.metrics.estimate import Ratio
from monitor.metrics.exposure import DUE_EXPOSURE, due_ratio
from monitor.metrics.measure import Measure
from monitor.metrics.sums import EXPOSURE, LISTS, Sums, Undefined
from monitor.windows.sums import GroupSum, Sum


def _shuffled(labelled: Labelled) -> Floats:
    """The attention that a shuffle of the top would give. A short top has more for each place."""
    lists = labelled.lists
    own = quotient(lists.list_attention, lists.top_size)
    mean = np.where(lists.batch.whole, own, lists.weighting.attention.mean())
    return labelled.top_count * mean[:, None]


COUNTED = Sum("attention bias lists", LISTS.term)
SHUFFLED = GroupSum("top attention if shuffled", _shuffled)


def _ratio(sums: Sums) -> Ratio:
    sums.need_labels()
    if (n := sums.count(COUNTED)) < sums.count(LISTS):
        raise Undefined(
            "some stored lists lack its sums; it has a value once they leave the window"
        )
    shuffled = sums[SHUFFLED] * (sums.total(EXPOSURE) / sums.total(SHUFFLED))
    # A group that was due attention and has no place in any top has a ratio of 0.
    due = np.where(shuffled.any(axis=1, keepdims=True), shuffled, sums[DUE_EXPOSURE])
    return due_ratio(sums, sums[EXPOSURE], due, n, sums.attention_unit)


ATTENTION_BIAS_RATIO = Measure(
    name="attention_bias_ratio",
    summary="The mean attention of a group's items in the top: the lowest group's over the "
    "highest group's. Items below the top don't count. 1 is even.",
    per="attribute",
    sums=(COUNTED, SHUFFLED, DUE_EXPOSURE),
    ratio=_ratio,
    parity=True,
    fair_at=1,
)
