"""The true exposure parity, from whole pools and true groups.

It shares no code with the measures, so that it can check them.
"""

import numpy as np

from monitor.core.arrays import Bools, Floats, Ints
from monitor.simulate.search.people import MAN, NOBODY, WOMAN, People
from monitor.simulate.search.ranking import Ranked
from monitor.simulate.search.traffic import PAGE, SearchTraffic


def attention(positions: Ints) -> Floats:
    """The chance that a visitor looks at each position, counted from 1."""
    return np.asarray(1 / np.log2(1 + positions))


class Truth:
    """Sums the attention that women and men got on first pages, and what their pools were due.

    Sponsored slots and a group of one are left out.
    """

    def __init__(self, traffic: SearchTraffic, people: People) -> None:
        sponsored, listed = traffic.logging.sponsored, traffic.logging.listed
        shown = PAGE if traffic.visitors.second_page else min(PAGE, sponsored + listed)
        self._people = people
        self._attention = attention(np.arange(sponsored + 1, shown + 1))
        self._got, self._due = np.zeros((2, 2, 2))  # each as [whether biased, group]

    def add(self, ranked: Ranked, counted: Bools) -> None:
        """Add the searches that are `counted`."""
        pools = ranked.people[counted]
        group = np.where(pools == NOBODY, NOBODY, self._people.group[pools])
        members = np.stack([group == WOMAN, group == MAN], axis=1)  # [search, group, place]
        depth = min(len(self._attention), pools.shape[1])
        got = members[:, :, :depth] @ self._attention[:depth]
        sizes = members.sum(axis=2)
        due = sizes / sizes.sum(axis=1, keepdims=True).clip(1) * got.sum(axis=1, keepdims=True)
        biased = ranked.biased[counted].astype(np.int64)
        np.add.at(self._got, biased, got)
        np.add.at(self._due, biased, due)

    def parity(self, biased_only: bool = False) -> float | None:
        """The lesser exposure ratio over the greater. None unless both groups were due some."""
        rows = [1] if biased_only else [0, 1]
        got, due = self._got[rows].sum(axis=0), self._due[rows].sum(axis=0)
        return float((got / due).min() / (got / due).max()) if due.all() else None
