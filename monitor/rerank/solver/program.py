"""The program in the form that the kernels share, and the best order found so far.

Minimising sum |debt + r - attention| equals maximising the *gain*: the sum over positions of
min(owed, attention), where *owed* is max(debt + r, 0). A unit of gain is two of the objective.
"""

from typing import NamedTuple

import numpy as np

from monitor.core.arrays import Floats, Ints, kernel

TIE = 1e-13  # gains this close are equal: above the rounding of a sum that is at most 1
ROUNDING = 1e-15  # the relative error allowed for each term of a sum


class Program(NamedTuple):
    """The items and positions left to decide. Items are numbered by falling relevance."""

    owed: Floats  # by item
    relevance: Floats  # by item
    by_owed: Ints  # the items, most owed first
    attention: Floats  # by position
    discount: Floats  # by position
    by_attention: Ints  # the positions, most attention first
    falling: bool  # attention never rises down the list
    need: float  # an order with less DCG breaks the floor, however it is rounded
    safe: float  # an order with this DCG keeps the floor, however it is rounded
    enough: Floats  # so does one with at least this relevance in each position


class Best(NamedTuple):
    """The best order so far. Numbers are one-element arrays, so that kernels can change them."""

    order: Ints  # an item for each position, or all -1 for the incoming order
    gain: Floats
    dcg: Floats
    doubt: Floats  # the most gain of an order refused for being within rounding of the floor
    work: Ints  # what is left of the budget


@kernel
def measure(problem: Program, order: Ints, depth: int) -> tuple[float, float]:
    """The gain and the DCG of the first `depth` positions."""
    gain = dcg = 0.0
    for position in range(depth):
        gain += min(problem.owed[order[position]], problem.attention[position])
        dcg += problem.relevance[order[position]] * problem.discount[position]
    return gain, dcg


@kernel
def offer(problem: Program, best: Best, order: Ints) -> None:
    """Keep `order` if it meets the floor and has more gain, or as much gain and more DCG."""
    k = len(order)
    gain, dcg = measure(problem, order, k)
    if dcg < problem.need or gain < best.gain[0] - TIE:
        return
    if gain <= best.gain[0] + TIE and dcg <= best.dcg[0] * (1 + ROUNDING):
        return
    if dcg < problem.safe:
        for position in range(k):
            if problem.relevance[order[position]] < problem.enough[position]:
                best.doubt[0] = max(best.doubt[0], gain)
                return
    best.gain[0], best.dcg[0] = gain, dcg
    for position in range(k):
        best.order[position] = order[position]


@kernel
def sort_falling(items: Ints, key: Floats) -> None:
    """Stable merge sort by falling key[item]. numba's own argsort takes seconds to compile."""
    n = len(items)
    left = np.empty(n, np.int64)
    width = 1
    while width < n:
        for middle in range(width, n, 2 * width):
            if key[items[middle - 1]] >= key[items[middle]]:
                continue
            start, end = middle - width, min(middle + width, n)
            for i in range(width):
                left[i] = items[start + i]
            i, j = 0, middle
            while i < width:
                if j < end and key[items[j]] > key[left[i]]:
                    items[start] = items[j]
                    j += 1
                else:
                    items[start] = left[i]
                    i += 1
                start += 1
        width *= 2


@kernel
def ranking(key: Floats) -> Ints:
    """The indices of `key`, greatest first; ties keep their order."""
    items = np.empty(len(key), np.int64)
    for i in range(len(key)):
        items[i] = i
    sort_falling(items, key)
    return items
