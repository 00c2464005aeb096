"""The solver's public function: it checks the arguments and calls the kernels."""

import operator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from monitor.core.arrays import Bools, Floats, Ints
from monitor.core.errors import InputError
from monitor.rerank.solver.arrangement import arrange
from monitor.rerank.solver.scaling import scale
from monitor.rerank.solver.search import search

BUDGET = 1_500_000  # in steps of about one look at one item in one position


@dataclass(frozen=True, slots=True, eq=False)
class Solution:
    """An order that keeps the quality floor."""

    order: Ints  # a permutation of the incoming indices
    gap: float  # a proven bound on the objective's distance from its optimum; 0 if optimal
    quality: float  # DCG of the new top over DCG of the incoming top; 1 if that is 0


def solve_equity(
    debt: ArrayLike,
    relevance: ArrayLike,
    attention: ArrayLike,
    min_quality: float,
    *,
    top: int | None = None,
    pinned: ArrayLike | None = None,
    budget: int = BUDGET,
) -> Solution:
    """Order one list to minimise sum |debt + relevance - attention received|, within the floor.

    This is one step of the online program in Biega, Gummadi and Weikum, "Equity of Attention"
    (2018). Among optima it prefers higher quality, then the incoming order. Items left out of the
    top keep their order.

    Args:
        debt: Each item's relevance less its attention so far, in incoming order.
        relevance: Each item's score, not negative. Scaled to sum to 1.
        attention: The first positions' weights. Cut to the list's length, then scaled to sum to 1.
        min_quality: The floor, from 0 to 1, on DCG of the new top over DCG of the incoming top.
        top: Lengthens the top, which otherwise ends at the last position with attention.
        pinned: True for each item that must keep its position.
        budget: The work after which the best order so far is returned, with its gap.

    Raises:
        ValueError: An argument can't be used. The message names it.

    >>> solve_equity([0, 0, 0.5], [5, 4, 3], [1], min_quality=0.5).order
    array([2, 0, 1])
    >>> solve_equity([0, 0, 0.5], [5, 4, 3], [1], min_quality=0.7).order
    array([0, 1, 2])
    """
    owed, scores = _numbers("debt", debt), _numbers("relevance", relevance)
    weights, n = _numbers("attention", attention), len(scores)
    if len(owed) != n:
        raise InputError(f"debt has length {len(owed)} and relevance {n}; give one of each an item")
    floor, fixed = _floor(min_quality), _flags(pinned, n)
    length = 0 if top is None else min(_count("top", top), n)
    work = min(_count("budget", budget), 1 << 62)

    weights, free = scale(owed, scores, weights, fixed, length)
    if len(free) < 2 or free[0] >= len(weights):
        return Solution(np.arange(n, dtype=np.int64), 0.0, 1.0)
    chosen, gap = search(owed, scores, weights, free, floor, work)
    order, quality = arrange(owed, scores, weights, free, chosen, max(work, BUDGET))
    return Solution(order, gap, quality)


def _numbers(name: str, values: ArrayLike) -> Floats:
    """A copy, which the kernels may change and for which they are already compiled."""
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be a flat list of numbers") from None
    if array.ndim != 1:
        raise InputError(f"{name} must be a flat list of numbers")
    return array


def _flags(pinned: ArrayLike | None, n: int) -> Bools:
    if pinned is None:
        return np.zeros(n, np.bool_)
    values = _numbers("pinned", pinned)
    flags = values.astype(np.bool_)
    if len(flags) != n or (flags != values).any():
        raise InputError(f"pinned must hold True or False for each of the {n} items")
    return flags


def _floor(min_quality: float) -> float:
    try:
        if 0 <= min_quality <= 1:
            return float(min_quality)
    except (TypeError, ValueError):
        pass
    raise InputError(f"min_quality must be a number from 0 to 1, not {min_quality!r}")


def _count(name: str, value: int) -> int:
    try:
        if value >= 0:
            return operator.index(value)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} must be an integer, 0 or more, not {value!r}")
