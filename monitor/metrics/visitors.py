"""Keeps one visitor from deciding a reading, and reloads from narrowing its interval."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import sqrt

import numpy as np

from monitor.core.arrays import Bools, Floats
from monitor.core.batch import Context
from monitor.core.lists import Lists, quotient
from monitor.windows.sketches import COPIES, read_copies
from monitor.windows.sum_table import BUCKETS
from monitor.windows.sums import Sum
from monitor.windows.tally import Tally

_MOST_FLOODS = 7  # buckets
_LEAST_FLOOD = 30  # lists beyond a bucket's usual number
_FLOOD_ERRORS = 6  # standard deviations of that number
_REPEATED = 10  # times a list, on average, for an id to be one visitor
_ENOUGH_CELLS = 20  # of different lists, to tell reloads from lists that are merely common
_MOST_COPIES = 50


def _sign(bit: int, lists: Lists) -> Floats:
    return (lists.content >> np.uint64(bit + 32) & np.uint64(1)) * 2.0 - 1


# Each list adds 1 or -1 by a bit of its content. So n lists of k kinds sum to about n / sqrt(k)
# (Alon, Matias and Szegedy 1996).
SIGNS = tuple(Sum(f"content sign {bit}", partial(_sign, bit)) for bit in range(8))


@dataclass(frozen=True)
class Floods:
    """The buckets that one id fills far beyond the others.

    An id that repeats its lists is one visitor, and its bucket is left out: the others are still
    a random sample. An id with ever new lists stands for many people, and those count in full.
    """

    repeating: Bools
    shared: Bools
    inflation: float  # of a variance from the other buckets, for the noise of the shared ones
    left_out: int  # lists

    @property
    def usual(self) -> Bools:
        return ~(self.repeating | self.shared)

    def evened(self, sums: Floats) -> Floats:
        """Sums by bucket, with the shared buckets spread over the usual ones."""
        spread = sums[..., self.shared].sum(axis=-1, keepdims=True) / self.usual.sum()
        return np.asarray((sums + spread) * self.usual)


def find_floods(lists: Floats, read_signs: Callable[[], Floats]) -> Floods | None:
    """Takes each bucket's lists, and what gives the SIGNS as [sign, bucket]."""
    ordered = np.sort(lists)
    usual = float(ordered[BUCKETS // 2])
    if usual < 1 or ordered[-1] < usual + max(_LEAST_FLOOD, usual / 4):
        return None
    # Leaving out the greatest third takes over a third off a normal standard deviation.
    error = max(sqrt(usual), float(ordered[:-_MOST_FLOODS].std()) / 0.63)
    flooded = lists > usual + max(_LEAST_FLOOD, usual / 4, _FLOOD_ERRORS * error)
    if not flooded.any():
        return None
    signs = read_signs()
    others = signs[:, ~flooded]
    kinds = _kinds(lists - usual, signs - others.mean(axis=1, keepdims=True))
    usual_kinds = _kinds(lists[~flooded].sum(), others.sum(axis=1))
    # Where everybody reloads, or gets the same popular lists, repeating is no sign of one visitor.
    repeated = max(_REPEATED, 4 * float(lists[~flooded].sum() / usual_kinds))
    few = np.minimum((lists - usual) / repeated, usual_kinds / 4)
    repeating = flooded & (kinds < np.maximum(few, 2))
    inflation = lists[~repeating].sum() / lists[~flooded].sum()
    return Floods(repeating, flooded & ~repeating, float(inflation), round(lists[repeating].sum()))


def _kinds(lists: Floats, signs: Floats) -> Floats:
    """About how many different lists there are among so many."""
    return np.asarray(lists**2 / np.maximum(np.mean(signs**2, axis=0), 1))


def copies(tally: Tally, slice_: Context, lists: float) -> float:
    """How many times a list is logged for each time that it is drawn, going by lists with no user.

    Copies make the cells' counts vary that many times more than chance. Lists that are merely
    common do too, but fall alike in even and odd time slots, where reloads come close together.
    """
    table = tally.tables.get((slice_, COPIES))
    if table is None or not lists:
        return 1.0
    counts, signed = read_copies(table)
    anonymous, weights = counts.sum(), np.minimum(counts, _MOST_COPIES)
    cells = weights.sum() ** 2 / max(1.0, weights @ weights)
    if cells < _ENOUGH_CELLS:
        return 1.0
    # A burst of a few lists says nothing of the others.
    held = np.minimum(counts, 1.5 * np.quantile(counts[weights > 0], 0.95))
    found, chance = float(held.var() / held.mean()), 1 + 4 * sqrt(2 / cells)
    lean = signed.sum(axis=1, keepdims=True) / anonymous  # toward even slots or odd ones
    if (telling := lean[:, 0] ** 2 < 0.75).any():
        squares = quotient((signed - lean * counts) ** 2, counts * (1 - lean**2))[telling]
        most = 1.5 * np.quantile(squares[:, weights > 0], 0.95, axis=1, keepdims=True)
        close = float((np.minimum(squares, most) @ weights).max() / weights.sum())
        # Reloads that cross into the next slot are missed, so up to twice as many are believed.
        found = 1.0 if close < chance else min(max(found, close), 2 * close)
    if found < chance:
        return 1.0
    return float(1 + (min(found, _MOST_COPIES) - 1) * min(1.0, anonymous / lists))
