"""Estimates the variance of a run's level, for runs of any length.

Blocks of panes are paired, the pairs are paired, and so on. At each scale, the spread among the
buckets gives the sampling noise. What the two halves of a pair differ by beyond that is wander
(a Haar wavelet variance). Only neighbours are compared, so a slow drift isn't taken for noise.
"""

from math import dist, hypot

import msgspec

from monitor.core.times import HOUR
from monitor.drift.run import Run, extended
from monitor.windows.sum_table import BUCKETS

_BLOCK_CELLS = 16  # the smallest block is a dense pane, or this many sparse visits
_LONGEST = 3 * HOUR // 2  # longer blocks aren't paired: what is slower than this is drift
_SCALES = 14  # enough to get there from panes of a second
_MOST_BLOCKS = 128  # that each scale averages over
_ENOUGH_BLOCKS = 8  # for a scale's sampling noise to be preferred to a finer scale's


class _Block(msgspec.Struct, frozen=True):
    span: int
    weight: float
    level: float
    errors: list[float]  # each bucket's part of the level's sampling error

    @classmethod
    def of(cls, run: Run) -> "_Block":
        weight, level = run.weight, run.level
        scale = (1 - 1 / run.breadth) ** -0.5 / weight  # the level was fitted to these buckets
        errors = [(x - level * y) * scale for x, y in zip(run.x, run.y, strict=True)]
        return cls(run.end - run.start, weight, level, errors)

    def then(self, later: "_Block") -> "_Block":
        weight = self.weight + later.weight
        part = later.weight / weight
        errors = [a + part * (b - a) for a, b in zip(self.errors, later.errors, strict=True)]
        level = self.level + part * (later.level - self.level)
        return _Block(self.span + later.span, weight, level, errors)


class _Mean(msgspec.Struct, frozen=True, array_like=True):
    value: float = 0.0
    count: int = 0

    def plus(self, value: float) -> "_Mean":
        count = min(self.count + 1, _MOST_BLOCKS)
        return _Mean(self.value + (value - self.value) / count, count)


class Noise(msgspec.Struct):
    """Variances by scale. A block at scale s has about BUCKETS * 2**s cells."""

    samplings: list[_Mean] = []  # times the block's weight
    wanders: list[_Mean] = []
    cells: int = 0  # how much has been measured

    def copy(self) -> "Noise":
        return Noise(self.samplings.copy(), self.wanders.copy(), self.cells)

    def sampling(self, cells: float, weight: float) -> float:
        """The variance of a run's level that comes from sampling visitors."""
        found = 0.0
        for scale, mean in enumerate(self.samplings):
            if scale == 0 or mean.count >= _ENOUGH_BLOCKS:
                found = mean.value
            if BUCKETS << scale >= cells:
                break
        return found / weight

    def wander(self, cells: float) -> float:
        """The variance from fluctuations that affect all visitors alike and outlast the run."""
        total = 0.0
        for scale, mean in enumerate(self.wanders):
            fit = (2 * BUCKETS << scale) / cells
            if fit > 1:
                total += mean.value * min(1.0, fit - 1)
        if self.wanders:  # past the last scale, blocks are taken to be independent
            total += mean.value * min(1.0, fit)
        return max(0.0, total)

    def pairs(self, cells: float) -> float:
        """About how many pairs of runs of this length the estimates rest on."""
        return min(_MOST_BLOCKS, self.cells / cells / 2)


class NoiseEstimator(msgspec.Struct):
    """Updates a `Noise`, one pane at a time."""

    noise: Noise = msgspec.field(default_factory=Noise)
    filling: Run | None = None
    waiting: list[_Block | None] = msgspec.field(default_factory=lambda: [None] * _SCALES)

    def add(self, pane: Run) -> None:
        self.filling = run = extended(self.filling, pane)
        if run.cells < _BLOCK_CELLS or run.breadth < 2:
            return
        self.filling, block = None, _Block.of(run)
        self.noise.cells += run.cells
        for scale, earlier in enumerate(self.waiting):
            _record(self.noise.samplings, scale, hypot(*block.errors) ** 2 * block.weight)
            if scale and block.span > _LONGEST:
                return
            if earlier is None:
                self.waiting[scale] = block
                return
            excess = (block.level - earlier.level) ** 2 - dist(block.errors, earlier.errors) ** 2
            _record(self.noise.wanders, scale, excess / 4)
            self.waiting[scale], block = None, earlier.then(block)


def _record(means: list[_Mean], scale: int, value: float) -> None:
    if scale == len(means):
        means.append(_Mean())
    means[scale] = means[scale].plus(value)
