"""Sums by item for optional measures: exact up to a cap on items, and given up past it."""

from typing import NamedTuple

import numpy as np

from monitor.core.arrays import Floats, Hashes, Ints
from monitor.windows.debts import UNIT
from monitor.windows.item_sums import ITEM, ItemSums

_NONE = np.zeros((0, 3), np.int64)


class ItemRows(NamedTuple):
    """Two numbers for each key. Keys may repeat, and a key's sums must stay under 2 * 10^9."""

    lists: Ints  # the list that gave each row, which decides its pane and slices
    keys: Hashes  # their high bits must be well mixed, as a hash's are
    first: Floats
    second: Floats


class ItemTotals:
    """One ItemSum over some lists. A key whose sums are both 0 is absent."""

    def __init__(self, rows: Ints = _NONE, dropped: int = 0) -> None:
        self.sums = ItemSums(rows)
        self.dropped = dropped  # the addends whose rows were given up; any makes the rest useless

    def __bool__(self) -> bool:
        return bool(self.dropped or len(self.sums))

    def copy(self) -> "ItemTotals":
        return ItemTotals(self.sums.addends(), self.dropped)

    def add(self, other: "ItemTotals", sign: int = 1) -> None:
        self.sums.add(other.sums.addends(), sign)
        self.dropped += sign * other.dropped

    def exceeds(self, cap: int) -> bool:
        return self.sums.most > cap and len(self.sums) > cap

    def columns(self) -> tuple[Hashes, Floats, Floats]:
        """By rising key, so that sums over them round alike however the tally was built."""
        rows = self.sums.rows()
        keys = rows[:, ITEM].view(np.uint64)
        order = np.argsort(keys)
        return keys[order], rows[order, 1] / UNIT, rows[order, 2] / UNIT


class RowsByList:
    """A batch's rows in fixed point, ready to be dealt to panes and slices."""

    def __init__(self, rows: ItemRows, lists: int) -> None:
        keys = np.maximum(rows.keys, np.uint64(1)).view(np.int64)  # 0 marks a free slot
        numbers = (np.rint(each * float(UNIT)).astype(np.int64) for each in rows[2:])
        self._rows = np.column_stack([keys, *numbers])[np.argsort(rows.lists, kind="stable")]
        self._counts = np.bincount(rows.lists, minlength=lists)
        self._ends = np.cumsum(self._counts)

    def totals(self, lists: Ints) -> ItemTotals | None:
        counts = self._counts[lists]
        taken = np.repeat(self._ends[lists] - np.cumsum(counts), counts) + np.arange(counts.sum())
        return ItemTotals(self._rows[taken]) if len(taken) else None
