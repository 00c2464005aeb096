"""Depth-first search under one prefix, bounded by that prefix's duals."""

import numpy as np

from monitor.core.arrays import Floats, Ints, kernel
from monitor.rerank.solver.program import TIE, Best, Program, measure, offer
from monitor.rerank.solver.relaxation import MULTIPLIERS, Duals


@kernel
def descend(
    problem: Program,
    best: Best,
    duals: Duals,
    rows: int,
    need: float,
    order: Ints,
    start: int,
    used: Ints,
    allowance: int,
) -> Floats:
    """Search the orders that start with order[:start] and have a DCG of `need` or more.

    Each item that can come next gets `allowance` work. Returns, by item, a bound on the gain of
    what is left unsearched: minus infinity where nothing is. The four tests that cut a branch
    stand inline, because a call that passes arrays costs more than they do.
    """
    owed, relevance = problem.owed, problem.relevance
    attention, discount = problem.attention, problem.discount
    k, m = len(order), len(used)
    limits = np.empty(m)
    for item in range(m):
        limits[item] = -np.inf
    # By depth: each row's bound on the gain, the prefix's DCG, and the greatest debt passed over.
    bounds, dcg, passed = np.empty((k + 1, MULTIPLIERS)), np.empty(k + 1), np.empty(k + 1)
    for row in range(rows):
        bounds[start, row] = duals.value[row] - duals.multiplier[row] * need
    dcg[start], passed[start] = measure(problem, order, start)[1], -1.0

    work = stop = best.work[0]
    depth, item = start, -1
    while True:
        item += 1
        work -= 1
        if item == m or (problem.falling and passed[depth] >= attention[depth]):
            if depth == start:
                break
            depth -= 1
            item = order[depth]
            used[item] = 0
            continue

        # An unused item with as much relevance is owed as much, and should go first.
        if used[item] or (problem.falling and owed[item] <= passed[depth]):
            continue
        passed[depth] = owed[item]
        gain, worth = min(owed[item], attention[depth]), relevance[item] * discount[depth]

        # The item's reduced cost takes a bound below the best order. Later rows are tighter.
        row = rows - 1
        while row >= 0:
            paid = duals.price[row, item] + duals.rent[row, depth]
            bound = bounds[depth, row] + gain + duals.multiplier[row] * worth - paid
            if bound < best.gain[0] - TIE:
                break
            bounds[depth + 1, row] = bound
            row -= 1
        work -= 4 + rows - row
        if row >= 0:
            continue
        work -= k

        # It could change places with a less relevant item of the prefix, and lose no gain.
        j = 0
        while j < depth:
            other = order[j]
            kept = gain + min(owed[other], attention[j])
            swapped = min(owed[item], attention[j]) + min(owed[other], attention[depth])
            if other > item and swapped >= kept:
                break
            j += 1
        if j < depth:
            continue

        # Even the most relevant of the other items can't make up the DCG.
        most, other = dcg[depth] + worth, 0
        for j in range(depth + 1, k):
            while used[other] or other == item:
                other += 1
            most += relevance[other] * discount[j]
            other += 1
        if most < need:
            continue

        order[depth] = item
        if depth == start:
            stop = max(work - allowance, 0)
        if depth == k - 1:
            offer(problem, best, order)
        elif work > stop:
            used[item] = 1
            depth += 1
            dcg[depth], passed[depth], item = dcg[depth - 1] + worth, -1.0, -1
        else:
            while depth > start:
                depth -= 1
                item = order[depth]
                used[item] = 0
            limits[item] = np.inf
            for row in range(rows):
                limits[item] = min(limits[item], bounds[start + 1, row])
    best.work[0] = work
    return limits
