"""The assignment problem that is left when the floor moves into the objective."""

import numpy as np

from monitor.core.arrays import Floats, Ints, kernel
from monitor.rerank.solver.program import Program


@kernel
def assign(
    problem: Program, multiplier: float, items: Ints, order: Ints, price: Floats, rent: Floats
) -> int:
    """Give `items` the open positions, for the most gain + multiplier x DCG. Returns the work.

    The open positions are the last ones: one is closed for each item missing from `items`. Fills
    them in `order`, and the duals in `price` (by item, never negative) and `rent` (by position).
    No item is worth more in a position than its price plus the rent. The method is shortest
    augmenting paths.
    """
    k, m = len(order), len(items)
    depth = len(problem.owed) - m
    floats, ints = np.empty((4, m)), np.empty((3, m), np.int64)
    owed, relevance, cost, distance = floats[0], floats[1], floats[2], floats[3]
    seat, previous, reached = ints[0], ints[1], ints[2]
    for i in range(m):
        owed[i], relevance[i] = problem.owed[items[i]], multiplier * problem.relevance[items[i]]
        cost[i], seat[i] = 0.0, -1

    work = 0
    for start in range(depth, k):
        for i in range(m):
            distance[i], reached[i] = np.inf, 0
        rent[start] = 0.0
        position, last, length = start, -1, 0.0
        while position >= 0:
            attention, discount = problem.attention[position], problem.discount[position]
            offset = length + rent[position]
            nearest, length = -1, np.inf
            for i in range(m):
                if reached[i]:
                    continue
                step = offset + cost[i] - min(owed[i], attention) - relevance[i] * discount
                if step < distance[i]:
                    distance[i], previous[i] = step, last
                if distance[i] < length:
                    nearest, length = i, distance[i]
            reached[nearest] = 1
            position, last = seat[nearest], nearest
            work += m
        rent[start] -= length
        for i in range(m):
            if reached[i] and seat[i] >= 0:
                change = max(length - distance[i], 0.0)
                cost[i] += change
                rent[seat[i]] -= change
        while last >= 0:
            seat[last] = seat[previous[last]] if previous[last] >= 0 else start
            last = previous[last]
        work += m

    for i in range(m):
        price[items[i]] = cost[i]
        if seat[i] >= 0:
            order[seat[i]] = items[i]
    return work
