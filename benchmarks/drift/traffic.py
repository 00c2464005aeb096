"""Simulated visits, as bucket sums for speed or as the batches that a source would give."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from monitor.core.arrays import Floats, Ints
from monitor.core.batch import Batch
from monitor.core.coded import Coded
from monitor.core.hashing import hash_runs
from monitor.core.times import MINUTE
from monitor.windows.sum_table import BUCKETS

K = 10
DAY_MINUTES = 1440
ATTENTION = 1 / np.log2(np.arange(K) + 2)
ATTRIBUTE = "kind"
GROUPS = "abc"  # the first is the watched one

_HELD = (np.arange(1 << K)[:, None] >> np.arange(K)) & 1  # the positions in each pattern of bits
_SHARE = _HELD @ ATTENTION / ATTENTION.sum()


@dataclass(frozen=True)
class Traffic:
    """The parameters of a simulated stream."""

    rate: float = 200  # lists a minute
    swing: float = 0.6  # of the rate, over a day
    share: float = 0.4
    wander: float = 0.01  # standard deviation
    correlation: float = 0.9  # the wander's correlation from one minute to the next
    cycle: float = 0.01  # amplitude, over a day
    repeats: float = 3  # mean times that a visitor sees their list
    gap: float = 0  # mean minutes between those times

    def visits(self, rng: np.random.Generator, move: Floats) -> "Visits":
        """One minute for each entry of `move`, which is added to the share.

        The two daily cycles start at random, so the baseline may be from any time of day.
        """
        minutes = np.arange(len(move))
        busy, cycle = np.sin(2 * np.pi * (minutes / DAY_MINUTES + rng.random((2, 1))))
        steps = rng.normal(0, self.wander, len(move))
        steps[1:] *= np.sqrt(1 - self.correlation**2)
        share = self.share + self.cycle * cycle + lfilter([1], [1, -self.correlation], steps) + move
        arrivals = rng.poisson(self.rate * (1 + self.swing * busy) / self.repeats)
        minute = np.repeat(minutes, arrivals)
        chance = np.repeat((share.clip(0, 1) * 0xFFFF).round().astype(np.uint16), arrivals)
        pattern = np.zeros(len(minute), np.uint16)
        for _ in range(K):
            pattern = 2 * pattern + (rng.integers(0, 1 << 16, len(minute), np.uint16) < chance)
        times = rng.geometric(1 / self.repeats, len(minute))
        visitor = rng.integers(1, 1 << 62, len(minute))
        if not self.gap:
            return Visits(len(move), minute, visitor, pattern, times)
        visit = np.repeat(np.arange(len(minute)), times)
        waited = np.cumsum(rng.exponential(self.gap, len(visit)))
        waited -= waited[np.cumsum(times) - times][visit]
        seen = ((minute + rng.random(len(minute)))[visit] + waited).astype(np.int64)
        order = np.argsort(seen, kind="stable")[: np.count_nonzero(seen < len(move))]
        visit = visit[order]
        return Visits(len(move), seen[order], visitor[visit], pattern[visit], np.ones_like(visit))


@dataclass(frozen=True)
class Visits:
    """In time order. A visitor sees the group at the positions in `pattern`, `times` times."""

    minutes: int
    minute: Ints
    visitor: Ints
    pattern: np.ndarray
    times: Ints
    start: int = 0  # of the first minute, in minutes since the epoch

    def sums(self) -> tuple[Floats, Floats]:
        """The group's exposure and all exposure in units of one list, as [minute, bucket]."""
        cell, size = self.minute * BUCKETS + self.visitor % BUCKETS, self.minutes * BUCKETS
        x = np.bincount(cell, _SHARE[self.pattern] * self.times, size)
        return x.reshape(-1, BUCKETS), np.bincount(cell, self.times, size).reshape(-1, BUCKETS)

    def by_list(self) -> tuple[Ints, Floats]:
        """Each list's minute, and the group's share of it."""
        return np.repeat(self.minute, self.times), np.repeat(_SHARE[self.pattern], self.times)

    def batches(self, minutes: int = 60) -> Iterator[Batch]:
        edges = np.searchsorted(self.minute, np.arange(minutes, self.minutes, minutes))
        for visits in np.split(np.arange(len(self.minute)), edges):
            if len(lists := np.repeat(visits, self.times[visits])):
                groups = 1 - _HELD[self.pattern[lists]]
                yield batch_of(self.start + self.minute[lists], self.visitor[lists], groups)


def batch_of(minute: Ints, visitor: Ints, groups: Ints, items: Ints | None = None) -> Batch:
    """Lists of equally relevant items. `groups` and `items` are [list, position]."""
    count, length = groups.shape
    ids = (groups if items is None else items).ravel().astype(np.uint64) + np.uint64(1)
    return Batch(
        time=minute * MINUTE,
        **dict.fromkeys(("id", "query", "key"), np.zeros(count, np.uint64)),
        bad_fields=np.zeros(count, np.int64),
        **dict.fromkeys(("user", "visitor"), visitor.astype(np.uint64)),
        shown=np.full(count, length),
        whole=np.ones(count, bool),
        context=Coded.constant((), count),
        user_labels=Coded.constant((), count),
        offsets=np.arange(count + 1) * length,
        item=hash_runs(ids, ids, np.arange(len(ids) + 1)),
        score=np.full(len(ids), np.nan if items is None else 1.0),
        position=np.tile(np.arange(1, length + 1), count),
        original=np.zeros(len(ids), np.int64),
        pinned=np.zeros(len(ids), bool),
        labels=Coded(groups.ravel(), [((ATTRIBUTE, ((g, 1.0),)),) for g in GROUPS]).take(
            slice(None)
        ),
    )
