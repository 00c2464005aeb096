"""The level in each hour of the first weeks, which the pattern is learned from."""

import msgspec
import numpy as np

from monitor.core.arrays import Floats

WEEK_HOURS = 168
_MOST_HOURS = 3 * WEEK_HOURS + 24  # three whole weekends, so that two can outvote one
_ROW = np.dtype([("level", "<f4"), ("log_weight", "<f2")])
_EMPTY_ROW = np.array((0.0, -np.inf), _ROW).tobytes()


class HourlyLevels(msgspec.Struct):
    """A row for each hour, in six bytes. An hour with no traffic has no weight.

    Whole weeks are cut out of a silence, so a row's place still gives its hour of the week.
    """

    first: int  # the first row's hour of the week, which begins on Thursday at 00:00 UTC
    rows: bytes = b""
    x: float = 0.0  # the sums of the hour after the last row
    y: float = 0.0

    def __len__(self) -> int:
        return len(self.rows) // _ROW.itemsize

    @property
    def full(self) -> bool:
        return len(self) >= _MOST_HOURS

    def advance(self, hour: int) -> int:
        """Close the rows before this hour since the epoch. Returns how many that was."""
        closed = (hour - self.first - len(self)) % WEEK_HOURS
        if not closed or self.full:
            return 0
        row = (self.x / self.y, np.log(self.y)) if self.y else (0.0, -np.inf)
        self.rows += np.array(row, _ROW).tobytes() + _EMPTY_ROW * (closed - 1)
        self.x = self.y = 0.0
        return closed

    def add(self, x: float, y: float) -> None:
        """Add sums to the open hour."""
        self.x += x
        self.y += y

    def read(self) -> tuple[Floats, Floats]:
        """Each row's level and weight."""
        rows = np.frombuffer(self.rows, _ROW)[:_MOST_HOURS]
        return rows["level"].astype(float), np.exp(rows["log_weight"].astype(float))
