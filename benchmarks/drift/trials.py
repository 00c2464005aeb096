"""Seeded streams, and what a watcher makes of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import inf
from statistics import median

import numpy as np

from benchmarks.drift.traffic import DAY_MINUTES, Traffic, Visits
from benchmarks.drift.watchers import BASELINE, Watcher


@dataclass(frozen=True)
class Move:
    """A change in the group's share, for a detector to find."""

    size: float
    horizon: int  # minutes to wait for the alarm
    ramp: int = 1  # minutes that it takes


DROP_8 = Move(-0.08, 240)
DROP_5 = Move(-0.05, 720)
SLOW_8 = Move(-0.08, 2 * DAY_MINUTES, ramp=DAY_MINUTES)
DROP_2 = Move(-0.02, DAY_MINUTES)

Moved = tuple[Visits, int]  # with the minute at which the move begins


def healthy(traffic: Traffic, seed: int, runs: int, days: int) -> Iterator[Visits]:
    """Each run has a baseline of its own, and then `days` with no change."""
    for run in range(runs):
        rng = np.random.default_rng([seed, 0, run])
        yield traffic.visits(rng, np.zeros(BASELINE + days * DAY_MINUTES))


def moved(traffic: Traffic, move: Move, seed: int, runs: int) -> Iterator[Moved]:
    """The move begins at a random time in the day after the baseline."""
    for run in range(runs):
        rng = np.random.default_rng([seed, 1, run])
        onset = BASELINE + int(rng.integers(DAY_MINUTES))
        progress = (np.arange(onset + move.horizon) - onset + 1) / move.ramp
        yield traffic.visits(rng, move.size * progress.clip(0, 1)), onset


def false_alarms(watcher: Watcher, streams: Iterable[Visits]) -> int:
    return sum(raised for visits in streams for at, raised in watcher(visits) if at > BASELINE)


def delays(watcher: Watcher, streams: Iterable[Moved]) -> list[float]:
    """Minutes to the first new alarm after each onset; inf if there is none."""
    return [
        next((at - onset for at, raised in watcher(visits) if raised and at > onset), inf)
        for visits, onset in streams
    ]


def found(waits: list[float]) -> float:
    return sum(wait < inf for wait in waits) / len(waits)


def recovery(watcher: Watcher, traffic: Traffic, seed: int, runs: int) -> float:
    """The median minutes to clear, after a drop of 8 points that lasted twelve hours."""
    begin, end, waits = BASELINE + 120, BASELINE + 840, []
    for run in range(runs):
        move = np.zeros(end + 720)
        move[begin:end] = DROP_8.size
        turns = watcher(traffic.visits(np.random.default_rng([seed, 2, run]), move))
        waits.append(next((at - end for at, raised in turns if not raised and at > end), inf))
    return median(waits)
