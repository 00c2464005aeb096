"""The attention bias ratio: how high a group's items stand in the top (Ghosh et al. 2021)."""

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.lists import Labelled, quotient
from monitor.metrics.estimate import Ratio
from monitor.metrics.exposure import DUE_EXPOSURE, due_ratio
from monitor.metrics.measure import Measure
from monitor.metrics.sums import EXPOSURE, LISTS, NOT_TALLIED, Sums, Undefined
from monitor.windows.sums import GroupSum


def _shuffled(labelled: Labelled) -> Floats:
    """The attention that a shuffle of the top would give. A short top has more for each place."""
    lists = labelled.lists
    own = quotient(lists.list_attention, lists.top_size)
    mean = np.where(lists.batch.whole, own, lists.weighting.attention.mean())
    return labelled.top_count * mean[:, None]


SERVED = GroupSum("top attention as served", lambda each: each.exposure)
SHUFFLED = GroupSum("top attention if shuffled", _shuffled)


def _ratio(sums: Sums) -> Ratio:
    sums.need_labels()
    if not (attention := sums.total(SERVED)):
        raise Undefined(NOT_TALLIED)
    shuffled = sums[SHUFFLED] * (attention / sums.total(SHUFFLED))
    # A group that was due attention and has no place in any top has a ratio of 0.
    due = sums[DUE_EXPOSURE] * (attention / sums.total(EXPOSURE))
    due = np.where(shuffled.any(axis=1, keepdims=True), shuffled, due)
    return due_ratio(sums, sums[SERVED], due, sums.count(LISTS), sums.attention_unit)


ATTENTION_BIAS_RATIO = Measure(
    name="attention_bias_ratio",
    summary="The mean attention of a group's items in the top: the lowest group's over the "
    "highest group's. Items below the top don't count. 1 is even.",
    per="attribute",
    sums=(SERVED, SHUFFLED, DUE_EXPOSURE),
    ratio=_ratio,
    parity=True,
    fair_at=1,
)
