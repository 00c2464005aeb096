"""Injects a known shift against one group into recorded traffic."""

from dataclasses import dataclass

import numpy as np

from monitor.core.batch import Batch
from monitor.core.hashing import hash_runs
from monitor.core.lists import Lists
from monitor.labels.labeller import Labeller


@dataclass(frozen=True)
class Injection:
    """A shift against one group.

    For a share of the visitors, the group's items go to the end of the list. An impression that was
    logged apart from its list can't move, so it is dropped.
    """

    attribute: str
    group: str
    visitors: float = 1.0

    def apply(self, batch: Batch, labeller: Labeller) -> Batch:
        lists = Lists(batch, labeller.settings.weighting)
        labelled = labeller.label(lists, [self.attribute])[self.attribute]
        if self.group not in labelled.groups:
            return batch
        draw = hash_runs(batch.visitor, batch.visitor, np.arange(len(batch) + 1)) / 2.0**64
        member = labelled.mix[labelled.codes, labelled.groups.index(self.group)] > 0.5
        hit = member & np.repeat(draw < self.visitors, lists.lengths)
        owner = np.repeat(np.arange(len(batch)), lists.lengths)
        dropped = ~batch.whole & (np.bincount(owner[hit], minlength=len(batch)) > 0)
        moved = batch.reordered(np.lexsort((hit, owner))).as_incoming()
        return moved.take(np.flatnonzero(~dropped))
