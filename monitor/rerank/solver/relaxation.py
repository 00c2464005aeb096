"""Bounds on the gain of every order that starts with a given prefix."""

from typing import NamedTuple

import numpy as np

from monitor.core.arrays import Floats, Ints, kernel
from monitor.rerank.solver.assignment import assign
from monitor.rerank.solver.program import ROUNDING, TIE, Best, Program, measure, offer

MULTIPLIERS = 12  # the most that are tried for one prefix
SETTLED = -1
TIE_BREAK = 1e-6  # the least multiplier, as gain for the whole DCG: it only decides ties


class Duals(NamedTuple):
    """A row for each multiplier tried. Each row bounds gain + multiplier x DCG by itself."""

    multiplier: Floats
    value: Floats  # the bound for the prefix
    price: Floats  # by item
    rent: Floats  # by position


@kernel
def _extremes(
    problem: Program, order: Ints, depth: int, used: Ints, richest: Ints, fairest: Ints
) -> None:
    """Complete a prefix twice by sorting: for the most DCG, and for the most gain."""
    for position in range(depth):
        richest[position] = fairest[position] = order[position]
    item = rank = 0
    for position in range(depth, len(order)):
        while used[item]:
            item += 1
        richest[position] = item
        item += 1
    for position in problem.by_attention:
        if position >= depth:
            while used[problem.by_owed[rank]]:
                rank += 1
            fairest[position] = problem.by_owed[rank]
            rank += 1


@kernel
def relax(
    problem: Program, best: Best, duals: Duals, order: Ints, depth: int, used: Ints, above: Ints
) -> tuple[float, float, int]:
    """Bound the orders that start with order[:depth], whose items are marked in `used`.

    Returns the bound on their gain, the DCG that they need to be of use, and the rows of `duals`
    filled: SETTLED if none of them can beat `best`, and 0 if the work left doesn't cover one.
    Orders met on the way are offered, and the last one that meets the floor is left in `above`.

    Each order is a line in the multiplier, and the bound is the lowest point of the lines' upper
    envelope. The next multiplier is where the last orders above and below the floor cross.
    """
    k, m = len(order), len(used)
    trial = np.empty(k, np.int64)
    items, count = np.empty(m - depth, np.int64), 0
    for item in range(m):
        if not used[item]:
            items[count] = item
            count += 1
    _extremes(problem, order, depth, used, above, trial)
    offer(problem, best, above)
    offer(problem, best, trial)
    best.work[0] -= 8 * m + 100
    prefix_gain, prefix_dcg = measure(problem, order, depth)
    above_gain, above_dcg = measure(problem, above, k)
    below_gain, below_dcg = measure(problem, trial, k)
    bound, most_dcg = below_gain, above_dcg
    need = problem.need if bound > best.gain[0] + TIE else best.dcg[0] * (1 + ROUNDING)
    if most_dcg <= need or most_dcg == 0 or bound < best.gain[0] - TIE:
        return bound, need, SETTLED

    least = TIE_BREAK / max(most_dcg, 1e-200)
    multiplier, rows = least, 0
    while rows < MULTIPLIERS:
        if below_dcg < need:
            multiplier = (below_gain - above_gain) / max(above_dcg - below_dcg, 1e-200)
            multiplier = max(multiplier, least)
        if best.work[0] < (k - depth) ** 2 * m:  # twice an assignment's cost: half is for `polish`
            break
        price, rent = duals.price[rows], duals.rent[rows]
        best.work[0] -= assign(problem, multiplier, items, trial, price, rent) + 100
        value = prefix_gain + multiplier * prefix_dcg
        for i in range(count):
            value += price[items[i]]
        for position in range(depth, k):
            value += rent[position]
        value += (k + 8) * ROUNDING * multiplier * most_dcg
        duals.multiplier[rows], duals.value[rows] = multiplier, value
        rows += 1

        offer(problem, best, trial)
        if bound <= best.gain[0] + TIE:
            need = max(need, best.dcg[0] * (1 + ROUNDING))
        bound = min(bound, value - multiplier * problem.need)
        if value - multiplier * need < best.gain[0] - TIE:
            return bound, need, SETTLED
        gain, dcg = measure(problem, trial, k)
        if gain - above_gain + multiplier * (dcg - above_dcg) <= TIE:
            break
        if dcg < need:
            below_gain, below_dcg = gain, dcg
        else:
            above_gain, above_dcg = gain, dcg
            for position in range(k):
                above[position] = trial[position]
        if multiplier == least:
            break
    return bound, need, rows
