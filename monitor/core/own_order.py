"""Recovers the ranker's own order from lists that were reranked."""

from dataclasses import replace

import numpy as np

from monitor.core.arrays import Bools, Ints
from monitor.core.batch import Batch
from monitor.core.limits import POSITION
from monitor.core.lists import Lists


def own_order(lists: Lists) -> tuple[Batch, Bools, Ints] | None:
    """The lists as the ranker made them, and which of them still hold their whole original top.

    Also gives the row that each item came from. None if no list was reranked.
    """
    batch = lists.batch
    moved = (batch.original != 0) & (batch.original != batch.position)
    if not moved.any():
        return None
    owner = np.repeat(np.arange(len(batch)), lists.lengths)
    reranked = np.bincount(owner[moved], minlength=len(batch)) > 0
    original = np.where(batch.original == 0, POSITION + batch.position, batch.original)
    position = np.where(reranked[owner], original, batch.position)
    rows = np.lexsort((position, owner))
    position = position[rows]
    served = lists.in_top > 0
    in_top = np.bincount(owner[position <= lists.depth[owner]], minlength=len(batch))
    in_place = np.bincount(owner[served & (position == batch.position)], minlength=len(batch))
    restored = replace(batch.select(slice(None), rows, batch.offsets), position=position)
    return restored, ~reranked | ((in_place == lists.top_size) & (in_top == lists.top_size)), rows
