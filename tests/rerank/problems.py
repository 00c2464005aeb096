"""Short ways to pose one list to a reranker."""

from dataclasses import replace

import numpy as np

from monitor.config.rules import Remedy
from monitor.core.attention import discounts
from monitor.metrics.genres import genre_profile
from monitor.metrics.parties.party import EnvyFreeness, Party, Proportionality
from monitor.metrics.registry import MEASURES
from monitor.rerank.algorithm import Groups, Problem
from monitor.rerank.registry import ALGORITHMS


def problem(labels, target=None, k=None, scores=None, pinned=(), debt=None, seed=0, **remedy):
    """A label is a group's name, probabilities by name, or a dash. Scores fall by default."""
    target = target or {"a": 0.5, "b": 0.5}
    n = len(labels)
    scores = np.arange(2.0 * n, n, -1) if scores is None else np.array(scores, float)
    worth = discounts(n if k is None else k)
    mixes = [label if isinstance(label, dict) else {label: 1} for label in labels]
    membership = np.array([[mix.get(name, 0) for name in target] for mix in mixes], float)
    return Problem(
        relevance=scores / (scores.sum() or 1),
        attention=worth / (worth.sum() or 1),
        pinned=np.isin(np.arange(n), pinned),
        remedy=Remedy(**{"min_quality": 0, "protected": "b"} | remedy),
        seed=seed,
        debt=np.random.default_rng(seed).normal(0, 0.3, n),
        groups=Groups(
            names=tuple(target),
            membership=membership.reshape(n, len(target)),
            target=np.array(list(target.values()), float),
            worth=worth,
            debt=np.zeros(len(target)) if debt is None else np.array(debt, float),
        ),
    )


def with_fields(posed, algorithm):
    """With random contents, full of ties, for whatever optional fields the algorithm reads."""
    rng, n = np.random.default_rng(posed.seed), len(posed.relevance)
    scores = rng.choice([0, 1e-200, 0.2, 0.5, 0.5, 0.7, 1], (n, 8)) * rng.random((n, 1)).round(1)
    scores[-1:] += ~scores.any(axis=0)
    return replace(
        posed,
        measure=MEASURES[algorithm.moves[posed.seed % len(algorithm.moves)]],
        party=Party(scores, rng.choice([0, 0.4, 1, np.nan], (posed.seed % 3, 8))),
        pleasing=(EnvyFreeness if "envy" in algorithm.name else Proportionality)(
            m=1 + posed.seed % 2
        ),
        tastes=genre_profile({"x": 0.7, "y": 0.3}, [{g: 1} for g in rng.choice(list("xyz"), n)]),
        distances=rng.random((n, 2)).round(1),
    )


def top(name, labels, target=None, k=None, **more):
    return ALGORITHMS[name].propose(problem(labels, target, k, **more)).order[:k].tolist()


def dcg(scores):
    return sum(score / np.log2(position + 2) for position, score in enumerate(scores))
