"""Greedy welfare and fairness (Xiao et al. 2017): add the item that leaves the party best off."""

import numpy as np

from monitor.core.arrays import Bools, Floats
from monitor.metrics.parties.party import FAIRNESS
from monitor.rerank.algorithm import Algorithm, Problem, Proposal
from monitor.rerank.algorithms.picking import DEEPEST, as_set, pick, weight, with_party

_WELFARE = ("party_welfare", "series_satisfaction")
_FAIRNESS = FAIRNESS | {"party_disagreement": lambda u: 1 - np.ptp(u, axis=-1)}


def _arrange(problem: Problem) -> Proposal:
    party = problem.party
    assert party and problem.measure
    fairness = _FAIRNESS.get(problem.measure.name, FAIRNESS["party_least_utility"])
    part = weight(problem, 0 if problem.measure.name in _WELFARE else 0.8)

    def merit(chosen: Bools) -> Floats:
        utilities = (party.scores[chosen].sum(axis=0) + party.scores) / party.best[chosen.sum()]
        return np.asarray((1 - part) * utilities.mean(axis=1) + part * fairness(utilities))

    return as_set(problem, pick(problem, merit))


GREEDY_WELFARE = Algorithm(
    name="greedy_welfare",
    scope="weighs the utilities of one list to the members of its party",
    moves=(*_FAIRNESS, *_WELFARE),
    arrange=_arrange,
    build_problem=with_party,
    by_group=False,
    options=("fairness_weight",),
    deepest=DEEPEST,
)
