"""A hash table with two exact sums for each item."""

import numpy as np

from monitor.core.arrays import Ints, inlined, kernel
from monitor.core.hashing import scramble
from monitor.windows.prefetch import prefetch

ITEM, DEBT, LOTTERY = range(3)
_AHEAD = 16  # rows; about as many cache misses as a processor can wait for at once


class ItemSums:
    """Rows of item, debt and lottery debt, in which an item may come more than once.

    Adding to it turns the rows into a hash table, so that a step costs only the rows that come
    and go. A free slot is a row of zeros.
    """

    def __init__(self, rows: Ints) -> None:
        self._rows = rows
        self._used: int | None = None  # slots in use; None while the rows are not a table
        self._live = self._debt = self._lottery = 0

    def __len__(self) -> int:
        """The items whose sums are not both 0."""
        self._reserve(0)
        return self._live

    @property
    def most(self) -> int:
        """An upper bound on the length, without building the table."""
        return len(self._rows) if self._used is None else self._live

    def add(self, rows: Ints, sign: int = 1) -> None:
        if len(rows):
            self._reserve(len(rows))
            self._insert(rows, sign)

    def addends(self) -> Ints:
        """The sums, perhaps with several rows for an item."""
        return self._rows if self._used is None else _live(self._rows)

    def rows(self) -> Ints:
        """The sums, with one row for each item."""
        self._reserve(0)
        return self.addends()

    def shrink(self) -> None:
        """Give up the table's free space, once nothing more will be added."""
        self._rows, self._used = self.addends(), None

    def totals(self) -> tuple[int, int]:
        """The absolute debts and the absolute lottery debts, each summed over the items."""
        self._reserve(0)
        return self._debt, self._lottery

    def find(self, items: Ints) -> Ints:
        """Each item's row, or zeros."""
        self._reserve(0)
        return _find(self._rows, items)

    def _reserve(self, more: int) -> None:
        if self._used is None or self._used + more > 0.75 * len(self._rows):
            rows = self.addends()
            # Loose rows repeat their items, so they need less room than their number suggests.
            room = 1.4 if self._used is None else 2
            self._rows = np.zeros((int(room * (len(rows) + more)) + 8, 3), np.int64)
            self._used = self._live = self._debt = self._lottery = 0
            self._insert(rows, 1)

    def _insert(self, rows: Ints, sign: int) -> None:
        used, live, debt, lottery = _insert(self._rows, rows, sign)
        self._used = (self._used or 0) + used
        self._live += live
        self._debt += debt
        self._lottery += lottery


@kernel
def _live(table: Ints) -> Ints:
    count = 0
    for at in range(len(table)):
        count += (table[at, DEBT] | table[at, LOTTERY]) != 0
    out = np.empty((count + 1, 3), np.int64)
    count = 0
    for at in range(len(table)):  # without a branch, which would be taken at random
        for column in range(3):
            out[count, column] = table[at, column]
        count += (table[at, DEBT] | table[at, LOTTERY]) != 0
    return out[:count]


@inlined
def _home(table: Ints, item: int) -> np.uint64:
    """The item's first slot.

    Each size of table has an order of its own. Otherwise a part of one table's rows would all
    crowd into the same part of the next, and inserting them would take quadratic time.
    """
    size = np.uint64(len(table))
    mixed = np.uint64(item) * (scramble(size) | np.uint64(1))
    return (mixed >> np.uint64(33)) * size >> np.uint64(31)


@inlined
def _slot(table: Ints, item: int) -> np.uint64:
    slot = _home(table, item)
    while (table[slot, ITEM] != item) & (table[slot, ITEM] != 0):
        slot = slot + np.uint64(1) if np.int64(slot) + 1 < len(table) else np.uint64(0)
    return slot


@kernel
def _find(table: Ints, items: Ints) -> Ints:
    out = np.empty((len(items), 3), np.int64)
    for at, item in enumerate(items):
        slot = _slot(table, item)
        for column in range(3):
            out[at, column] = table[slot, column]
    return out


@kernel
def _insert(table: Ints, rows: Ints, sign: int) -> tuple[int, int, int, int]:
    """Returns the change in the slots used, the live rows, and each sum of absolute values."""
    used = live = debt = lottery = 0
    for at in range(len(rows)):
        if at + _AHEAD < len(rows):
            prefetch(table, _home(table, rows[at + _AHEAD, ITEM]))
        slot = _slot(table, rows[at, ITEM])
        old_debt, old_lottery = table[slot, DEBT], table[slot, LOTTERY]
        new_debt = old_debt + sign * rows[at, DEBT]
        new_lottery = old_lottery + sign * rows[at, LOTTERY]
        used += table[slot, ITEM] == 0
        live += int((new_debt | new_lottery) != 0) - int((old_debt | old_lottery) != 0)
        debt += abs(new_debt) - abs(old_debt)
        lottery += abs(new_lottery) - abs(old_lottery)
        table[slot, ITEM], table[slot, DEBT] = rows[at, ITEM], new_debt
        table[slot, LOTTERY] = new_lottery
    return used, live, debt, lottery
