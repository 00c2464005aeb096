"""Prefix bounds (Celis et al. 2018): the greatest DCG under a least and a most for each prefix.

Some optimum keeps each group in the order of its scores. The bounds then give a group's m-th item
an earliest and a latest position, and what is left is an assignment problem.
"""

import numpy as np
import scipy  # which loads `optimize`, a slow import, only on first use

from monitor.core.arrays import Floats
from monitor.core.attention import discounts
from monitor.rerank.algorithm import Algorithm, Problem, Proposal
from monitor.rerank.algorithms import prefixes
from monitor.rerank.algorithms.prefixes import EXACT, judged, least_counts, most_counts, places

_BREACH = 2.0  # for each prefix that is one item out of bounds; no DCG is over 1


def _shares(problem: Problem) -> tuple[Floats, Floats]:
    groups, remedy = problem.groups, problem.remedy
    assert groups
    if not (remedy.at_least or remedy.at_most):
        return groups.target, groups.target
    return (
        np.array([(remedy.at_least or {}).get(name, 0.0) for name in groups.names]),
        np.array([(remedy.at_most or {}).get(name, 1.0) for name in groups.names]),
    )


def _arrange(problem: Problem) -> Proposal:
    groups, labelled = problem.groups, places(problem)
    assert groups
    low, high = _shares(problem)
    least, most = least_counts(low, len(labelled)), most_counts(high, len(labelled))
    pinned = problem.pinned[labelled]
    held = (groups.membership[labelled] * pinned[:, None]).cumsum(axis=0)
    items, costs = [], []
    queue = groups.likeliest[problem.by_score]
    for group in np.unique(queue):
        own = problem.by_score[queue == group][: len(problem.slots)]
        nth = np.arange(1, len(own) + 1)[:, None]
        # As [item, prefix]: whether the prefix needs the item, and whether it has no room for it.
        needed = nth - 1 + EXACT < (least - held)[:, group]
        barred = nth - EXACT > (most - held)[:, group]
        # An item counts in its own prefix and every later one.
        change = barred.astype(np.int64) - needed
        costs.append(change[:, ::-1].cumsum(axis=1)[:, ::-1][:, ~pinned])
        items.append(own)
    candidates = np.concatenate(items)
    gain = np.outer(problem.relevance[candidates], discounts(problem.top)[problem.slots])
    _, picked = scipy.optimize.linear_sum_assignment((_BREACH * np.concatenate(costs) - gain).T)
    # The same group in each slot, with equal scores back in their incoming order.
    chosen = candidates[picked]
    pattern = groups.likeliest[chosen]
    for own in items:
        taken = pattern == groups.likeliest[own[0]]
        chosen[taken] = own[: taken.sum()]
    return judged(problem, chosen, least, most)


PREFIX_BOUNDS = Algorithm(
    name="prefix_bounds",
    scope=prefixes.SCOPE,
    moves=(*prefixes.FLOOR_MOVES, "bound_violations"),
    arrange=_arrange,
    by_prefix=True,
    options=("at_least", "at_most"),
    deepest=200,
)
