"""Pools that several rows use, varied by seed. Each gives parts of a `SearchTraffic`."""

from dataclasses import replace
from typing import Any

from benchmarks.verdicts.trial import Trial
from monitor.simulate.search.traffic import OCCUPATIONS, Logging, Occupation, one_pool

BIAS = 0.5


def large_pool(trial: Trial) -> tuple[Occupation, ...]:
    """One pool of about 200, about half of it women."""
    return one_pool(trial.count(150, 250), trial.between(0.4, 0.6))


def occupations(trial: Trial, pool: int | None = None) -> tuple[Occupation, ...]:
    """Five occupations with unlike shares of women, in any order of popularity."""
    return tuple(
        replace(OCCUPATIONS[at], pool=pool or trial.count(100, 250))
        for at in trial.random.permutation(len(OCCUPATIONS))
    )


def whole_lists(trial: Trial, people: int = 2000, **logging: Any) -> dict[str, Any]:
    """Small pools from one occupation, logged whole, with a `total` that shows it."""
    size = trial.count(26, 36)
    return {
        "occupations": (Occupation("all", trial.between(0.4, 0.6), size, people),),
        "logging": Logging(size, "total", **logging),
    }


def known_pools(trial: Trial, **logging: Any) -> dict[str, Any]:
    """Cut lists from one occupation, with `pool`."""
    occupation = Occupation("all", trial.between(0.4, 0.6), trial.count(70, 110))
    return {"occupations": (occupation,), "logging": Logging(12, "pool", **logging)}
