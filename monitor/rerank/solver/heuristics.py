"""Good orders found quickly, with no proof."""

import numpy as np

from monitor.core.arrays import Ints, kernel
from monitor.rerank.solver.program import TIE, Best, Program, measure, offer, ranking

SPREADS = (1.2, 2.0, 1e3)  # by stage: how far the two prices of DCG lie from the multiplier


@kernel
def polish(problem: Program, best: Best, order: Ints, multiplier: float) -> None:
    """Exchange pairs of items in `order` while that pays, and offer the result.

    DCG is priced near `multiplier` at first, which lets the order cross the floor both ways. Then
    spare DCG is made cheaper and missing DCG dearer, until only gain within the floor counts.
    """
    owed, relevance = problem.owed, problem.relevance
    k, m = len(order), len(owed)
    # What each item's position gives it: nothing, below the top.
    seat, attention, discount = np.empty(m, np.int64), np.empty(m), np.empty(m)
    for i in range(m):
        seat[i], attention[i], discount[i] = -1, 0.0, 0.0
    for j in range(k):
        i = order[j]
        seat[i], attention[i], discount[i] = j, problem.attention[j], problem.discount[j]
    spare = measure(problem, order, k)[1] - problem.safe
    offer(problem, best, order)
    for spread in SPREADS:
        cheap, dear = multiplier / spread, multiplier * spread
        j = idle = 0
        while idle < k and best.work[0] > 0:
            best.work[0] -= 2 * m
            a, b = order[j], -1
            most = min(cheap * spare, dear * spare) + TIE
            for i in range(m):
                left = spare + (relevance[i] - relevance[a]) * (discount[a] - discount[i])
                value = min(owed[i], attention[a]) - min(owed[i], attention[i])
                value += min(owed[a], attention[i]) - min(owed[a], attention[a])
                value += min(cheap * left, dear * left)
                if value > most and i != a:
                    b, most = i, value
            idle += 1
            if b >= 0:
                spare += (relevance[b] - relevance[a]) * (discount[a] - discount[b])
                order[j] = b
                if seat[b] >= 0:
                    order[seat[b]] = a
                seat[a], seat[b] = seat[b], seat[a]
                attention[a], attention[b] = attention[b], attention[a]
                discount[a], discount[b] = discount[b], discount[a]
                idle = 0
            j = (j + 1) % k
        offer(problem, best, order)


@kernel
def blend(problem: Program, best: Best, order: Ints) -> float:
    """For a problem too large to relax: sort by owed + rate x relevance, and bisect the rate.

    Puts the order of the least rate that keeps the floor in `order`, and returns the multiplier
    that this rate stands for.
    """
    owed, relevance = problem.owed, problem.relevance
    k, m = len(order), len(owed)
    rate = 1 / (k * max(relevance[0] - relevance[m - 1], 1e-200))  # mean attention over the range
    key, step = np.empty(m), 256.0
    while step > 1.02 and best.work[0] > 0:
        best.work[0] -= 10 * m
        for i in range(m):
            key[i] = owed[i] + rate * relevance[i]
        trial = ranking(key)
        if measure(problem, trial, k)[1] < problem.safe:
            rate *= step
        else:
            rate /= step
            for j in range(k):
                order[j] = trial[j]
        step **= 0.5
    multiplier: float = rate / problem.discount[k // 2]
    return multiplier
