"""The level of the last hour or two, against which a sudden move stands out."""

from math import exp

import msgspec

from monitor.core.times import MINUTE
from monitor.drift.run import Run

_MEMORY = 90 * MINUTE  # long against a pane, short against a day


class Recent(msgspec.Struct, frozen=True):
    """Sums that fade with time, so that nothing is recent after an outage."""

    time: int = 0
    x: float = 0.0
    y: float = 0.0
    cells: float = 0.0

    def at(self, time: int) -> "Recent":
        kept = exp(min(0, self.time - time) / _MEMORY)
        return Recent(time, self.x * kept, self.y * kept, self.cells * kept)

    def plus(self, pane: Run) -> "Recent":
        old = self.at(pane.end)
        return Recent(pane.end, old.x + sum(pane.x), old.y + pane.weight, old.cells + pane.cells)
