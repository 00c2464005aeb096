"""Greedy m-proportionality and m-envy-freeness (Serbos et al. 2017): add the item that pleases
the most members who still lack their m."""

from dataclasses import replace

import numpy as np

from monitor.core.arrays import Bools, Floats
from monitor.core.lists import Lists
from monitor.metrics.parties.party import party_of
from monitor.rerank.algorithm import Algorithm, Problem, Proposal
from monitor.rerank.algorithms.picking import DEEPEST, held, pick
from monitor.rerank.floor import completed


def _arrange(problem: Problem) -> Proposal:
    assert problem.party
    assert problem.pleasing
    pleases, m = problem.pleasing.pleases(problem.party), problem.pleasing.m
    n = len(pleases)
    supply = pleases[~problem.pinned | held(problem)].sum(axis=0)

    def merit(chosen: Bools) -> Floats:
        lacking = m - pleases[chosen].sum(axis=0)
        hopeful = (lacking > 0) & (lacking <= problem.top - chosen.sum()) & (supply >= m)
        # The nearer a member is to m, the more they count, or a short top would finish nobody.
        return np.asarray(pleases[:, hopeful] @ (1 / lacking[hopeful]))

    def pleased(rows: Bools) -> int:
        return int((rows[: problem.top].sum(axis=0) >= m).sum())

    order = completed(pick(problem, merit), problem.free, n)
    before, after = pleased(pleases), pleased(pleases[order])
    return Proposal(order if after > before else np.arange(n), max(before, after) < len(supply))


def _greedy(name: str, measure: str) -> Algorithm:
    def build_problem(problem: Problem, lists: Lists, index: int) -> Problem | None:
        assert problem.measure
        party, pleasing = party_of(lists, index), problem.measure.chosen
        return replace(problem, party=party, pleasing=pleasing) if party else None

    return Algorithm(
        name=name,
        scope=f"finds each member of a party the items that {measure} counts",
        moves=(measure,),
        arrange=_arrange,
        build_problem=build_problem,
        by_group=False,
        deepest=DEEPEST,
    )


GREEDY_PROPORTIONALITY = _greedy("greedy_proportionality", "party_proportionality")
GREEDY_ENVY_FREENESS = _greedy("greedy_envy_freeness", "party_envy_freeness")
