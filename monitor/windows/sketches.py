"""Sums by the hash of an item or of a list, in a fixed number of cells.

A sketch has the shape of a `SumTable`, so it adds, subtracts and is stored as any table is. A cell
is a name and a bucket. It has two integers for each group.
"""

import numpy as np

from monitor.core.arrays import Floats, Hashes, Ints, inlined, kernel, rows_of
from monitor.core.labels import INTERNAL
from monitor.core.lists import Labelled, Lists, quotient
from monitor.core.times import MINUTE
from monitor.windows.sum_table import BUCKETS, SumTable

_NAMES = tuple(f"cells {row}" for row in range(20))
CELLS = len(_NAMES) * BUCKETS
_UNIT = 2.0**20
_SLOTS = (MINUTE, 4 * MINUTE, 16 * MINUTE)
_HALVES = ("count and first", "second and third")  # the groups that hold their sums

COPIES = f"{INTERNAL}copies"


def members_of(attribute: str) -> str:
    """The name of an attribute's sketch of items."""
    return f"{INTERNAL}members of {attribute}"


def read_members(table: SumTable) -> tuple[Floats, Floats]:
    """An `ItemSketch`'s counts and signed sums, each as [group, cell]."""
    cells = table.values.transpose(3, 1, 0, 2).reshape(2, len(table.groups), CELLS)
    return cells[0].astype(np.float64), cells[1] / _UNIT


class ItemSketch:
    """By group and item: the appearances, and the attention beyond an even part of the list's.

    Where the due shares don't come from the list's own items, it is all of the attention.
    """

    def __init__(self, labelled: Labelled) -> None:
        self._labelled = labelled
        even = quotient(labelled.known_attention[:, 0], labelled.candidates.sum(axis=1))
        self._even = even * labelled.by_candidates

    def table(self, chosen: Ints) -> SumTable:
        each, lists = self._labelled, self._labelled.lists
        rows = (lists.batch.item, lists.batch.offsets, lists.attention, self._even, chosen)
        return SumTable(_NAMES, each.groups, _by_item(*rows, each.codes, each.mix, *each.members))


def copies_sketch(lists: Lists, chosen: Ints) -> SumTable | None:
    """By content, of the lists with no user: their number, and that in even less odd time slots.

    None if all the lists have a user.
    """
    batch = lists.batch
    anonymous = (batch.visitor[chosen] != batch.user[chosen]) & batch.whole[chosen]
    if not len(chosen := chosen[anonymous & (lists.top_size[chosen] > 0)]):
        return None
    cell = (lists.content[chosen] % np.uint64(CELLS)).astype(np.int64)
    signs = (1 - 2 * (batch.time[chosen] // slot % 2) for slot in _SLOTS)
    values = np.array([np.bincount(cell, each, CELLS) for each in (None, *signs)], np.int64)
    shaped = values.reshape(2, 2, len(_NAMES), BUCKETS).transpose(2, 0, 3, 1)
    return SumTable(_NAMES, _HALVES, np.ascontiguousarray(shaped))


def read_copies(table: SumTable) -> tuple[Floats, Floats]:
    """The counts by cell, and the signed counts as [length of slot, cell]."""
    values = table.arranged(_NAMES, _HALVES).values.transpose(1, 3, 0, 2).reshape(-1, CELLS)
    return values[0].astype(np.float64), values[1:].astype(np.float64)


@inlined
def _cell(item: np.uint64) -> np.uint64:
    return (item >> np.uint64(32)) * np.uint64(CELLS) >> np.uint64(32)


@kernel
def _by_item(
    item: Hashes,
    offsets: Ints,
    attention: Floats,
    even: Floats,
    chosen: Ints,
    codes: Ints,
    mix: Floats,
    starts: Ints,
    members: Hashes,
) -> Ints:
    flat = np.zeros((mix.shape[1], CELLS, 2), np.int64)
    for index in chosen:
        for at in rows_of(offsets, index):
            cell, code = _cell(item[at]), np.uint64(codes[at])
            for member in rows_of(starts, codes[at]):
                group = members[member]
                flat[group, cell, 0] += 1
                flat[group, cell, 1] += np.int64(
                    (attention[at] - even[index]) * mix[code, group] * _UNIT
                )
    out = np.empty((CELLS // BUCKETS, mix.shape[1], BUCKETS, 2), np.int64)
    for column in range(mix.shape[1]):
        for slot in range(CELLS):
            for part in range(2):
                out[slot // BUCKETS, column, slot % BUCKETS, part] = flat[column, slot, part]
    return out
