"""A run of panes, summed by bucket."""

from math import inf
from operator import add, mul

import msgspec

from monitor.windows.sum_table import BUCKETS


class Run(msgspec.Struct, frozen=True):
    """Consecutive panes: the numerator and denominator of a ratio, each summed by bucket."""

    start: int
    end: int
    x: list[float]
    y: list[float]
    # The buckets that held data, summed over the panes. Noise is estimated by this length, which
    # grows with the panes where traffic is dense, and with the visits where it is sparse.
    cells: int

    def then(self, later: "Run") -> "Run":
        x, y = list(map(add, self.x, later.x)), list(map(add, self.y, later.y))
        return Run(self.start, later.end, x, y, self.cells + later.cells)

    def less(self, offset: float) -> "Run":
        """The same run, with its level lower by `offset`."""
        if not offset:
            return self
        x = [x - offset * y for x, y in zip(self.x, self.y, strict=True)]
        return Run(self.start, self.end, x, self.y, self.cells)

    @property
    def weight(self) -> float:
        return sum(self.y)

    @property
    def level(self) -> float:
        return sum(self.x) / sum(self.y)

    @property
    def breadth(self) -> float:
        """The effective number of buckets, from 1 to BUCKETS."""
        return sum(self.y) ** 2 / sum(map(mul, self.y, self.y))

    @property
    def visitors(self) -> float:
        """About how many independent visitors would fill the buckets this evenly."""
        unevenness = BUCKETS / self.breadth - 1
        return (BUCKETS - 1) / unevenness if unevenness > 0 else inf

    def jackknife(self) -> float:
        """The sampling variance of the level, judged by this run's buckets alone."""
        top, bottom = sum(self.x), sum(self.y)
        if max(self.y) >= bottom:
            return inf
        left_out = [(top - x) / (bottom - y) for x, y in zip(self.x, self.y, strict=True)]
        mean = sum(left_out) / BUCKETS
        return sum([(each - mean) ** 2 for each in left_out]) * (BUCKETS - 1) / BUCKETS


def extended(run: Run | None, pane: Run) -> Run:
    return run.then(pane) if run else pane
