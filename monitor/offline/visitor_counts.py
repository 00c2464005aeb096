"""Counts each visitor's lists, so that a sample of one log can be made to resemble another."""

from dataclasses import dataclass

import numpy as np

from monitor.core.arrays import Floats, Hashes

_MOST_VISITORS = 100_000  # past this, only some are counted, chosen by their hash
_HALVINGS = 30


@dataclass(frozen=True)
class Shares:
    """A sample: a share of the visitors, and a share of the lists of each."""

    visitors: float = 1.0
    lists: float = 1.0


def rank_of(visitor: Hashes) -> Floats:
    """A number from 0 to 1 for each visitor, which doesn't tell its bucket."""
    return (visitor >> np.uint64(32)).astype(np.float64) / 2.0**32


class VisitorCounts:
    """The total size of some lists, and the number of them that each visitor had."""

    def __init__(self) -> None:
        self.size, self._kept = 0.0, 1.0
        self._visitors, self._counts = np.zeros(0, np.uint64), np.zeros(0)

    def add(self, visitor: Hashes, sizes: Floats) -> None:
        self.size += float(sizes.sum())
        new = visitor[(sizes > 0) & (rank_of(visitor) < self._kept)]
        self._visitors, at = np.unique(np.append(self._visitors, new), return_inverse=True)
        self._counts = np.bincount(at, np.append(self._counts, np.ones(len(new)))).astype(float)
        while len(self._visitors) > _MOST_VISITORS:
            self._kept /= 2
            kept = rank_of(self._visitors) < self._kept
            self._visitors, self._counts = self._visitors[kept], self._counts[kept]

    def shares_to_match(self, other: "VisitorCounts") -> Shares:
        """The sample that has the other's size and, as nearly as it can, its number of visitors.

        That drops whole visitors where traffic was split by visitor, and single lists where it was
        split by request or by time.
        """
        if other.size >= self.size:
            return Shares()
        share, wanted = other.size / self.size, len(other._visitors) / other._kept
        low, high = share, 1.0
        for _ in range(_HALVINGS):
            lists = (low + high) / 2
            seen = float(np.sum(1 - (1 - lists) ** self._counts)) / self._kept * share / lists
            low, high = (lists, high) if seen > wanted else (low, lists)
        return Shares(share / high, high)
