"""Each item's relevance minus its attention: exact up to a cap on items, and sampled past it."""

from collections import Counter
from math import ceil, log2

import numpy as np

from monitor.core.arrays import Ints
from monitor.windows.item_sums import DEBT, ITEM, LOTTERY, ItemSums

UNIT = 1 << 32  # one list's attention; an item has room for 2 * 10^9 of these

_NONE = np.zeros((0, 3), np.int64)


class Debts:
    """An item's debt is a heavy part, which is always kept, plus a light part.

    Thinning keeps the light parts of only one item in 2^level, chosen by its hash, so every pane
    and worker chooses alike. The sum of absolute debts is then that of the heavy parts, plus the
    difference that the sampled light parts make, scaled up. That is unbiased, and as the popular
    items are nearly all heavy part, its variance is small.
    """

    def __init__(self, heavy: Ints = _NONE, light: Ints = _NONE, level: int = 0) -> None:
        self.heavy, self.light = ItemSums(heavy), ItemSums(light)
        self._levels = Counter([level])  # of the addends

    @property
    def level(self) -> int:
        return max(+self._levels, default=0)

    def copy(self) -> "Debts":
        return Debts(self.heavy.addends(), self.light.addends(), self.level)

    def add(self, other: "Debts", sign: int = 1) -> None:
        self.heavy.add(other.heavy.addends(), sign)
        self.light.add(other.light.addends(), sign)
        self._levels[other.level] += sign

    def shrink(self) -> None:
        self.heavy.shrink()
        self.light.shrink()

    def totals(self) -> tuple[float, float]:
        """The sums of the absolute debts, in lists: as served, and under the lottery."""
        debt, lottery = self.heavy.totals()
        if self.level:
            light = _sampled(self.light.rows(), self.level)
            heavy = self.heavy.find(light[:, ITEM].copy())
            more = (np.abs(heavy[:, 1:] + light[:, 1:]) - np.abs(heavy[:, 1:])).sum(axis=0).tolist()
            debt, lottery = debt + (more[0] << self.level), lottery + (more[1] << self.level)
        return max(0, debt) / UNIT, max(0, lottery) / UNIT

    def level_for(self, cap: int) -> int | None:
        """The level of sampling that would leave about half of `cap` items; None if within it."""
        if self.heavy.most + self.light.most <= cap or len(self.heavy) + len(self.light) <= cap:
            return None
        sampled = len(self.light) + (len(self.heavy) >> self.level)
        return max(1, self.level + max(0, ceil(log2(max(1, sampled) / (cap / 2)))))

    def thinned(self, level: int, keep: int) -> "Debts":
        """A copy sampled at `level`, in which only the `keep` largest debts stay exact."""
        level, rows = max(level, self.level), self.heavy.rows()
        self.shrink()
        size = np.abs(rows[:, DEBT]) + np.abs(rows[:, LOTTERY])
        bar = np.partition(size, -keep - 1)[-keep - 1] if len(rows) > keep else 0
        light = np.concatenate(
            [_sampled(rows[size <= bar], level), _sampled(self.light.addends(), level)]
        )
        return Debts(rows[size > bar], light, level)


def _sampled(rows: Ints, level: int) -> Ints:
    return np.compress(rows[:, ITEM] & ((1 << level) - 1) == 0, rows, axis=0)
