"""Each group's count in every prefix of a list's labelled items."""

from dataclasses import dataclass

import numpy as np

from monitor.core.arrays import Bools, Floats, Ints
from monitor.core.lists import Labelled

EXACT = 1e-9  # makes 100 x 0.29 count as 29, which floating point puts just under it

# Counts run on through a whole batch as integers, so no list's rounding depends on those before it.
_UNIT = 2.0**48


@dataclass(frozen=True)
class Prefixes:
    """One row a prefix, in the order of the lists."""

    owner: Ints  # its list
    length: Ints  # in labelled items
    counts: Floats  # [prefix, group]
    mass: Floats  # the sum of its counts: its length, unless labels are partly unknown
    sizes: Ints  # each list's number of prefixes

    @classmethod
    def of(cls, labelled: Labelled, below_top: bool = False) -> "Prefixes":
        """The prefixes of each whole list that showed an item."""
        lists = labelled.lists
        owner = np.repeat(np.arange(len(lists.batch)), lists.lengths)
        usable = lists.batch.whole & (lists.top_size > 0)
        kept = usable[owner] & np.asarray(labelled.mix.any(axis=1))[labelled.codes]
        rows = np.flatnonzero(kept if below_top else kept & (lists.in_top > 0))
        owner = owner[rows]
        sizes = np.bincount(owner, minlength=len(lists.batch))
        first = (np.cumsum(sizes) - sizes)[owner]
        steps = np.rint(labelled.mix * _UNIT).astype(np.int64)[labelled.codes[rows]]
        counts = steps.cumsum(axis=0)  # it may wrap round, which leaves differences exact
        counts -= counts[first] - steps[first]
        length = np.arange(len(rows)) - first + 1
        return cls(owner, length, counts / _UNIT, counts.sum(axis=1) / _UNIT, sizes)

    @property
    def last(self) -> Ints:
        """For each prefix, the row of its list's longest."""
        return np.cumsum(self.sizes)[self.owner] - 1

    def by_list(self, values: Floats | Bools, rows: Ints | slice = slice(None)) -> Floats:
        """Sum values[row, column] over each list's prefixes, or over the given ones."""
        owner, lists = self.owner[rows], len(self.sizes)
        return np.column_stack([np.bincount(owner, each, lists) for each in values.T]).astype(float)

    def under(self, shares: Floats) -> Bools:
        """Whether each group has fewer than its share of each prefix, rounded down."""
        return np.asarray(self.counts + EXACT < np.floor(self.mass[:, None] * shares + EXACT))

    def over(self, shares: Floats) -> Bools:
        return np.asarray(self.counts - EXACT > np.ceil(self.mass[:, None] * shares - EXACT))
