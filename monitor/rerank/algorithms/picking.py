"""Fills the top greedily, one item at a time, for the rerankers that read optional fields."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from monitor.core.arrays import Bools, Floats, Ints
from monitor.core.lists import Lists
from monitor.metrics.parties.party import party_of
from monitor.rerank.algorithm import Problem, Proposal
from monitor.rerank.floor import completed

DEEPEST = 100  # each position costs a pass over the list
_TIE = 1e-12

Weight = Annotated[float, Field(ge=0, le=1)]  # of fairness against the score


def pinned_in_top(problem: Problem) -> Bools:
    """The pinned items of the top."""
    return problem.pinned & (np.arange(len(problem.pinned)) < problem.top)


def pick(problem: Problem, merit: Callable[[Bools], Floats]) -> Ints:
    """Fill each slot with the item of most merit, given those in the top so far. Ties go to the
    earlier item."""
    chosen, picks = pinned_in_top(problem), []
    for _ in problem.slots:
        merits = np.where(chosen | problem.pinned, -np.inf, merit(chosen))
        picks.append(int((merits >= merits.max() - _TIE).argmax()))
        chosen[picks[-1]] = True
    return np.array(picks, np.int64)


def as_set(problem: Problem, picks: Ints) -> Proposal:
    """For a measure that ignores order within the top: if the picks are the incoming top, nothing
    moves.
    """
    same = picks.max() < problem.top
    return Proposal(completed([] if same else picks, problem.free, len(problem.relevance)))


def with_party(problem: Problem, lists: Lists, index: int) -> Problem | None:
    """A `build_problem` that reads the list's party."""
    party = party_of(lists, index)
    return replace(problem, inputs=party) if party else None
