"""What each item of a list adds to the debts: as served, and under a fair lottery."""

import numpy as np

from monitor.core.arrays import Bools, Floats, Hashes, Ints, kernel, rows_of
from monitor.core.hashing import hash_runs
from monitor.core.lists import Lists
from monitor.windows.debts import UNIT, Debts
from monitor.windows.item_sums import DEBT, ITEM, LOTTERY


class ItemTerms:
    """A batch's rows of debt, ready to be summed by pane and slice."""

    def __init__(self, lists: Lists) -> None:
        batch = lists.batch
        # A visitor who is shown one list again gets one draw, as from a lottery that caches.
        draws = hash_runs(batch.visitor, batch.item, batch.offsets)
        self._offsets, self._scored = batch.offsets, lists.scored
        self._rows = _terms(
            batch.item.view(np.int64),
            batch.offsets,
            lists.relevance,
            lists.attention,
            lists.attention_scale,
            draws,
        )

    def debts(self, lists: Ints) -> Debts | None:
        """The debts from these lists, whose indices must rise. None if none has relevance."""
        first, stop = lists[0], lists[-1] + 1
        if stop - first == len(lists) and self._scored[first:stop].all():
            rows = self._rows[self._offsets[first] : self._offsets[stop]]
        else:
            rows = _gather(self._rows, self._offsets, self._scored, lists)
        return Debts(rows) if len(rows) else None


@kernel
def _terms(
    item: Ints, offsets: Ints, relevance: Floats, attention: Floats, scale: Floats, draws: Hashes
) -> Ints:
    rows = np.empty((len(item), 3), np.int64)  # those of lists without relevance are never read
    for index in range(len(scale)):
        if scale[index] == 0:
            continue
        start, stop = offsets[index], offsets[index + 1]
        top = 0
        for at in rows_of(offsets, index):
            due = np.int64(np.rint(relevance[at] * UNIT))
            rows[at, ITEM], rows[at, LOTTERY] = item[at], due
            rows[at, DEBT] = due - np.int64(np.rint(attention[at] * scale[index] * UNIT))
            if attention[at] > 0:
                top = np.int64(at) - start + 1
        # Systematic sampling: evenly spaced points fall on the items' relevance laid end to end,
        # and the positions are dealt round the points from a random start. Each position thus
        # goes to each item with a probability equal to its relevance.
        draw = (draws[index] >> np.uint64(11)) * 2.0**-53 * top
        slot, phase = int(draw), draw % 1
        at, reach = start, relevance[start]
        for point in range(top):
            while reach <= (point + phase) / top and at < stop - 1:
                at += 1
                reach += relevance[at]
            rows[at, LOTTERY] -= np.int64(np.rint(attention[start + slot] * scale[index] * UNIT))
            slot = slot + 1 if slot + 1 < top else 0
    return rows


@kernel
def _gather(rows: Ints, offsets: Ints, scored: Bools, lists: Ints) -> Ints:
    count = 0
    for index in lists:
        count += (offsets[index + 1] - offsets[index]) * scored[index]
    out = np.empty((count, 3), np.int64)
    count = 0
    for index in lists:
        for at in range(offsets[index], offsets[index + 1] if scored[index] else 0):
            for column in range(3):
                out[count, column] = rows[at, column]
            count += 1
    return out
