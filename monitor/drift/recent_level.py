"""The level over the last hour or two, which a sudden move is compared with."""

from math import exp

import msgspec

from monitor.core.times import MINUTE
from monitor.drift.run import Run

_TIME_CONSTANT = 90 * MINUTE  # long against a pane, short against a day


class RecentLevel(msgspec.Struct, frozen=True):
    """Sums that decay exponentially with time, so they are near 0 after an outage."""

    time: int = 0
    x: float = 0.0
    y: float = 0.0
    cells: float = 0.0

    def at(self, time: int) -> "RecentLevel":
        kept = exp(min(0, self.time - time) / _TIME_CONSTANT)
        return RecentLevel(time, self.x * kept, self.y * kept, self.cells * kept)

    def plus(self, pane: Run) -> "RecentLevel":
        old = self.at(pane.end)
        return RecentLevel(
            pane.end, old.x + sum(pane.x), old.y + pane.weight, old.cells + pane.cells
        )
