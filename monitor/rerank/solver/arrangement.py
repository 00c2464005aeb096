"""From the items chosen for the top back to an order of the whole list."""

import math

import numpy as np

from monitor.core.arrays import Floats, Ints, kernel
from monitor.rerank.solver.program import ROUNDING


@kernel
def arrange(
    owed: Floats, relevance: Floats, attention: Floats, free: Ints, chosen: Ints, work: int
) -> tuple[Ints, float]:
    """The order that has `chosen` in the top's free positions, and its quality."""
    n, k, top = len(owed), len(chosen), len(attention)
    order, in_top = np.empty(n, np.int64), np.empty(n, np.int64)
    for i in range(n):
        order[i], in_top[i] = i, 0
    for j in range(k):
        order[free[j]], in_top[chosen[j]] = chosen[j], 1

    # Of two items with the same relevance, the earlier goes first unless that costs gain.
    moved = True
    while moved:
        moved = False
        for j in range(k):
            if work <= 0:
                break
            work -= k + len(free)
            here = free[j]
            for i in free:
                a = order[here]
                if i >= a:
                    break
                if relevance[i] == relevance[a] and not in_top[i]:
                    loss = min(owed[a], attention[here]) - min(owed[i], attention[here])
                    if loss <= ROUNDING:
                        order[here], in_top[a], in_top[i], moved = i, 0, 1, True
            for later in range(j + 1, k):
                there = free[later]
                a, b = order[here], order[there]
                if b < a and relevance[b] == relevance[a]:
                    loss = min(owed[a], attention[here]) - min(owed[b], attention[here])
                    loss += min(owed[b], attention[there]) - min(owed[a], attention[there])
                    if loss <= ROUNDING:
                        order[here], order[there], moved = b, a, True

    for i in free:
        if not in_top[i]:
            order[free[k]] = i
            k += 1
    new = incoming = 0.0
    for j in range(top):
        new += relevance[order[j]] / math.log2(j + 2.0)
        incoming += relevance[j] / math.log2(j + 2.0)
    return order, new / incoming if incoming > 0 else 1.0
