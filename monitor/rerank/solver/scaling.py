"""Checks the caller's numbers and brings them to the program's scale."""

import math

import numpy as np

from monitor.core.arrays import Bools, Floats, Ints, kernel
from monitor.core.errors import InputError


@kernel
def scale(
    debt: Floats, relevance: Floats, attention: Floats, pinned: Bools, top: int
) -> tuple[Floats, Ints]:
    """Returns the attention of each position in the top, and the indices that aren't pinned.

    Works in place. `debt` becomes what each item is owed, from 0 to the most that a position can
    pay. `relevance` is scaled by a power of two only, so that quality is that of the given scores.
    """
    n = len(debt)
    for i in range(n):
        if not -np.inf < debt[i] < np.inf:
            raise InputError("debt must be finite, but holds NaN or infinity")
        if not 0 <= relevance[i] < np.inf:
            raise InputError(
                "relevance must be finite and not negative; map logits to scores first"
            )
    for j in range(len(attention)):
        if not 0 <= attention[j] < np.inf:
            raise InputError("attention must be finite and not negative")
        if top <= j < n and attention[j] > 0:
            top = j + 1

    weights = np.empty(top)
    for j in range(top):
        weights[j] = attention[j] if j < len(attention) else 0.0
    total, most = _shrink(weights), 0.0
    for j in range(top):
        weights[j] /= total
        most = max(most, weights[j])

    total = _shrink(relevance)
    free, count = np.empty(n, np.int64), 0
    for i in range(n):
        debt[i] = min(max(debt[i] + relevance[i] / total, 0.0), most)
        if not pinned[i]:
            free[count] = i
            count += 1
    return weights, free[:count]


@kernel
def _shrink(values: Floats) -> float:
    """Scale by a power of two, so that no sum overflows. Returns the sum, or 1 if it is 0."""
    most = total = 0.0
    for i in range(len(values)):
        most = max(most, values[i])
    factor = math.ldexp(1.0, -max(math.frexp(most)[1], -1000))
    for i in range(len(values)):
        values[i] *= factor
        total += values[i]
    return total if total > 0 else 1.0
