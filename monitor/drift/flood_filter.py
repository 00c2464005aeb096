"""Removes from a pane the values that aren't finite, and any bucket that one visitor floods."""

import msgspec
import numpy as np

from monitor.core.arrays import Floats, kernel
from monitor.drift.run import Run
from monitor.windows.sum_table import BUCKETS

_DECAY_CELLS = 5 * BUCKETS  # five dense panes, or a hundred sparse visits


class FloodFilter(msgspec.Struct):
    """Drops buckets with far more than the median load.

    The other buckets are still a random sample of visitors, so a bot can't hide a change.
    """

    load: list[float] = msgspec.field(default_factory=lambda: [0.0] * BUCKETS)  # decayed y

    def admit(self, start: int, end: int, x: Floats, y: Floats) -> Run | None:
        """The pane as a run, without those buckets. None if nothing is left."""
        table = np.empty((3, BUCKETS))
        table[0], table[1], table[2] = x, y, self.load
        cells = _filter(table)
        kept_x, kept_y, self.load = table.tolist()
        return Run(start, end, kept_x, kept_y, cells) if cells else None


@kernel
def _filter(table: Floats) -> int:
    """Updates the rows x, y and load in place. Returns how many buckets still hold data."""
    x, y, load = table[0], table[1], table[2]
    filled = 0
    for at in range(BUCKETS):
        if not (np.isfinite(x[at]) and 0 <= y[at] < np.inf):
            x[at] = y[at] = 0.0
        filled += y[at] > 0
    for at in range(BUCKETS):
        load[at] = load[at] * (1 - filled / _DECAY_CELLS) + y[at]
    usual = _median(load)
    most = 1.5 * usual + 12 * _median(np.abs(load - usual))
    for at in range(BUCKETS):
        if y[at] > 0 and load[at] > most > 0:
            x[at] = y[at] = 0.0
            filled -= 1
    return filled


@kernel
def _median(values: Floats) -> float:
    """The upper median. Counting compiles in a fraction of the time that np.median takes."""
    best = np.inf
    for value in values:
        below = 0
        for other in values:
            below += other <= value
        if 2 * below > len(values):
            best = min(best, value)
    return best
