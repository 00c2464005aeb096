"""A rate for each group, and its parity. A group's sample size is the lists that it is in."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.lists import Labelled
from monitor.metrics.estimate import (
    ENOUGH_LISTS,
    Estimates,
    Ratio,
    estimate_ratio,
    least_over_greatest,
)
from monitor.metrics.sums import Sums, Undefined
from monitor.windows.sums import GroupSum

_ENOUGH_HITS = 5  # that a group had, or would have had at the rate of all


def touching(counts: Floats) -> Floats:
    """1 for each list in which a group has any, for a GroupSum that counts such lists."""
    return np.minimum(counts, 1)


def lists_with_group(labelled: Labelled) -> Floats:
    return touching(labelled.top_count)


def rates(ratio: Ratio, lists: GroupSum, sums: Sums) -> Estimates:
    """Each group's rate. A small group is a low sample, however many lists the others have."""
    estimates = estimate_ratio(ratio, sums)
    if not estimates:
        raise Undefined(f"no group of {sums.attribute} has any of what the rate is taken over")
    x, y = ratio.x.sum(axis=1), ratio.y.sum(axis=1)
    hits = np.maximum(x, y * x.sum() / y.sum()) / ((ratio.unit or 1.0) * sums.repeats)
    for at, n in enumerate(sums[lists].sum(axis=1).tolist()):
        if (group := sums.groups[at]) in estimates:
            rare = ratio.unit is not None and bool(x.sum() and hits[at] < _ENOUGH_HITS)
            few = n / sums.repeats < ENOUGH_LISTS
            estimates[group] = replace(estimates[group], n=round(n), few_lists=few, rare=rare)
    return estimates


def rate_by_group(ratio: Callable[[Sums], Ratio], lists: GroupSum) -> dict[str, Any]:
    """Keyword arguments for a Measure."""
    return {"per": "group", "ratio": ratio, "custom": lambda sums: rates(ratio(sums), lists, sums)}


def rate_parity(ratio: Callable[[Sums], Ratio], lists: GroupSum) -> dict[str, Any]:
    """Keyword arguments for a Measure that is the least of the rates over the greatest."""

    def estimate(sums: Sums) -> Estimates:
        parts = rates(ratio(sums), lists, sums)
        if len(parts) < 2:
            raise Undefined(f"only one group of {sums.attribute} is present")
        whole = least_over_greatest(parts)
        best = max(parts.values(), key=lambda part: part.value)
        return {None: replace(whole, few_lists=whole.few_lists or best.few_lists)}

    return {"per": "attribute", "ratio": ratio, "parity": True, "custom": estimate, "fair_at": 1}
