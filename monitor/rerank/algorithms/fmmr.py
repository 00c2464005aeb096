"""FMMR (Karako and Manggala 2018): marginal relevance, where two items are alike if they lie
equally far from each group's mean embedding. It reads no label, and gives no item one."""

from dataclasses import replace

import numpy as np

from monitor.core.arrays import Bools, Floats
from monitor.core.lists import Lists
from monitor.rerank.algorithm import Algorithm, Problem, Proposal
from monitor.rerank.algorithms.picking import DEEPEST, pick, weight
from monitor.rerank.floor import completed


def _arrange(problem: Problem) -> Proposal:
    distances, part = problem.distances, weight(problem, 0.8)
    assert distances is not None
    n, known = len(distances), np.asarray(np.isfinite(distances).all(axis=1))
    # Both terms run from 0 to 1, so the weight means the same whatever the units.
    scores = problem.relevance / problem.relevance.max()
    span = np.ptp(distances[known], axis=0).sum() or 1.0
    nearest, seen = np.ones(n), ~known

    def merit(chosen: Bools) -> Floats:
        for item in np.flatnonzero(chosen & ~seen):
            np.fmin(nearest, np.abs(distances - distances[item]).sum(axis=1) / span, out=nearest)
            seen[item] = True
        return np.asarray((1 - part) * scores + part * nearest)

    return Proposal(completed(pick(problem, merit), problem.free, n))


def _build_problem(problem: Problem, lists: Lists, index: int) -> Problem | None:
    assert problem.remedy.means
    means = np.array(list(problem.remedy.means.values()))
    given = lists.batch.extra_of("embedding", index)
    fitting = [at for at, each in enumerate(given) if each and len(each) == means.shape[1]]
    if not fitting:
        return None
    embeddings = np.array([given[at] for at in fitting])
    distances = np.full((len(given), len(means)), np.nan)
    with np.errstate(over="ignore"):
        distances[fitting] = np.transpose([np.linalg.norm(embeddings - m, axis=1) for m in means])
    known = np.isfinite(distances).all(axis=1)
    if not known.any():
        return None
    return replace(problem, distances=distances, pinned=problem.pinned | ~known)


FMMR = Algorithm(
    name="fmmr",
    scope="spreads the top among the groups' embeddings, and aims at no given share",
    moves=("exposure_parity", "demographic_parity"),
    arrange=_arrange,
    build_problem=_build_problem,
    fields=("embedding",),
    by_group=False,
    by_prefix=True,
    options=("means", "fairness_weight"),
    deepest=DEEPEST,
)
