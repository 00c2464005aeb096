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


def dipping(
    traffic: Traffic, seed: int, runs: int, days: tuple[int, int], drops: int
) -> Iterator[tuple[Visits, list[int]]]:
    """Streams with drops of 8 points that last four hours, and the minutes at which they begin.

    The `days` after the baseline are split evenly among the drops, which come at random times.
    """
    part = (days[1] - days[0]) * DAY_MINUTES // drops
    for run in range(runs):
        rng = np.random.default_rng([seed, 5, run, days[0]])
        room = part if drops == 1 else part - 3 * DROP_8.horizon  # for the alarm to clear
        first = BASELINE + days[0] * DAY_MINUTES
        onsets = [first + drop * part + int(rng.integers(room)) for drop in range(drops)]
        move = np.zeros(onsets[-1] + DROP_8.horizon)
        for onset in onsets:
            move[onset : onset + DROP_8.horizon] = DROP_8.size
        yield traffic.visits(rng, move), onsets


def dip_delays(watcher: Watcher, streams: Iterable[tuple[Visits, list[int]]]) -> list[float]:
    """Minutes to the alarm, or inf, for each drop that began while no alarm stood."""
    waits = []
    for visits, onsets in streams:
        turns = list(watcher(visits))
        for onset in onsets:
            wait = next((at - onset for at, _ in turns if at > onset), inf)
            if not sum(1 if raised else -1 for at, raised in turns if at <= onset):
                waits.append(wait if wait <= DROP_8.horizon else inf)
    return waits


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
