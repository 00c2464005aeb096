"""The calibrated reranker (Steck 2018): add the item that leaves the best balance of summed score
and likeness to the genres of the user's history."""

from dataclasses import replace

import numpy as np

from monitor.core.arrays import Bools, Floats
from monitor.core.lists import Lists
from monitor.metrics.genres import divergences, genre_profile
from monitor.rerank.algorithm import Algorithm, Problem, Proposal
from monitor.rerank.algorithms.picking import DEEPEST, as_set, pick, weight


def _arrange(problem: Problem) -> Proposal:
    tastes, part = problem.tastes, weight(problem, 0.9)
    assert tastes
    scores, own = problem.relevance / problem.relevance.max(), tastes.history[tastes.genres]

    def merit(chosen: Bools) -> Floats:
        """An item changes the terms of its own genres alone."""
        size = (chosen & tastes.known).sum() + 1
        without = tastes.counts(chosen)[tastes.genres] / size
        change = divergences(own, without + tastes.shares / size) - divergences(own, without)
        return np.asarray(
            (1 - part) * scores - part * np.bincount(tastes.items, change, len(scores))
        )

    return as_set(problem, pick(problem, merit))


def _build_problem(problem: Problem, lists: Lists, index: int) -> Problem | None:
    batch = lists.batch
    tastes = genre_profile(
        batch.extra_of("genre_history", index)[0], batch.extra_of("genres", index)
    )
    if tastes is None:
        return None
    return replace(problem, tastes=tastes, pinned=problem.pinned | ~tastes.known)


CALIBRATED = Algorithm(
    name="calibrated",
    scope="matches the genres of each user's history",
    moves=("genre_miscalibration",),
    arrange=_arrange,
    build_problem=_build_problem,
    by_group=False,
    options=("fairness_weight",),
    deepest=DEEPEST,
)
