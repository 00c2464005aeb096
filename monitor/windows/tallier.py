"""Turns a batch into panes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from monitor.core import limits
from monitor.core.arrays import Bools, Floats, Ints
from monitor.core.batch import Batch, Coded, Context
from monitor.core.labels import MISSING, OTHER, USER, normalise
from monitor.core.lists import Labelled, Lists
from monitor.core.own_order import own_order
from monitor.labels.labeller import Labeller, Owner
from monitor.labels.vocabulary import Vocabulary
from monitor.windows.item_terms import ItemTerms
from monitor.windows.item_totals import ItemRows, RowsByList
from monitor.windows.sum_table import SumTable
from monitor.windows.tally import NO_ATTRIBUTE, Pane, Tally


@dataclass(frozen=True)
class Sum:
    """A number from each list. Its name keys stored state, so a new meaning needs a new name."""

    name: str
    term: Callable[[Lists], Floats | Bools]
    feedback: bool = False  # whether an event that shows nothing, but has feedback, adds to it


@dataclass(frozen=True)
class GroupSum:
    """A number from each list for each group. A list with no labels must give zeros."""

    name: str
    term: Callable[[Labelled], Floats]
    feedback: bool = False
    of: Owner = "item"


@dataclass(frozen=True)
class ItemSum:
    """Two numbers for each item, or for each key that is made from an item."""

    name: str
    term: Callable[[Lists], ItemRows]
    feedback: bool = False


class Tallier:
    def __init__(self, labeller: Labeller, sums: Iterable[Sum | GroupSum | ItemSum]) -> None:
        self.labeller = labeller
        self._settings = settings = labeller.settings
        unique = {each.name: each for each in sums}.values()
        self._sums = [each for each in unique if isinstance(each, Sum)]
        self._group_sums: dict[Owner, list[GroupSum]] = defaultdict(list)
        for each in unique:
            if isinstance(each, GroupSum):
                self._group_sums[each.of].append(each)
        self._feedback = {each.name for each in unique if each.feedback}
        self._item_sums = [each for each in unique if isinstance(each, ItemSum)]
        self._slices = {f: Vocabulary(limits.SLICES, settings.window.size) for f in settings.slices}

    def panes(self, batch: Batch) -> dict[int, Pane]:
        """The batch's tallies, by the start of their pane."""
        lists, step = Lists(batch, self._settings.weighting), self._settings.window.step
        panes = {start: Pane(tally) for start, tally in self._tally(lists, step).items()}
        if reranked := own_order(lists):
            restored, usable, _ = reranked
            own = self._tally(
                Lists(restored.take(np.flatnonzero(usable)), self._settings.weighting), step
            )
            for start, pane in panes.items():
                pane.own = own.get(start, Tally())
        return panes

    def total(self, batch: Batch) -> Tally:
        """The batch as served, whatever its times."""
        return self._tally(Lists(batch, self._settings.weighting), step=2**62).get(0, Tally())

    def _tally(self, lists: Lists, step: int) -> dict[int, Tally]:
        counted = lists.top_size > 0
        mute = lists.has_feedback & ~counted if self._feedback else counted[:0]
        if only_feedback := mute.any():
            counted = counted | mute
        if not counted.any():
            return {}
        terms = {
            NO_ATTRIBUTE: np.stack([s.term(lists) for s in self._sums], dtype=float)[..., None]
        }
        layouts = {NO_ATTRIBUTE: (tuple(s.name for s in self._sums), (NO_ATTRIBUTE,))}
        for owner, sums in self._group_sums.items():
            for name, labelled in self.labeller.label_by(lists, owner).items():
                if labelled.groups:
                    terms[name] = np.stack([s.term(labelled) for s in sums])
                    layouts[name] = (tuple(s.name for s in sums), labelled.groups)  # type: ignore[assignment]
        for name, (names, _) in layouts.items() if only_feedback else ():
            terms[name][np.outer([each not in self._feedback for each in names], mute)] = 0
        item_terms = ItemTerms(lists) if lists.scored.any() else None
        by_item = {s.name: RowsByList(s.term(lists), len(lists.batch)) for s in self._item_sums}
        tallies: dict[int, Tally] = defaultdict(Tally)
        for start, slice_, members in self._cells(lists.batch, np.flatnonzero(counted), step):
            for name, layout in layouts.items():
                table = SumTable.of(*layout, terms[name], lists.batch.visitor, members)
                tallies[start].tables[slice_, name] = table
            if item_terms and (debts := item_terms.debts(members)):
                tallies[start].debts[slice_] = debts
            for name, rows in by_item.items():
                heard = members[~mute[members]] if only_feedback else members
                if (
                    totals := rows.totals(members if name in self._feedback else heard)
                ) is not None:
                    tallies[start].by_item[slice_, name] = totals
        return dict(tallies)

    def _cells(self, batch: Batch, showing: Ints, step: int) -> Iterator[tuple[int, Context, Ints]]:
        """The given lists, by pane and slice."""
        pane = batch.time[showing] // step
        everything: Coded[Context] = Coded.constant((), len(batch))
        for slices in (everything, *(self._sliced(batch, field) for field in self._slices)):
            cell = pane * len(slices.values) + slices.codes[showing]
            order = np.argsort(cell, kind="stable")
            for run in np.split(order, np.flatnonzero(np.diff(cell[order])) + 1):
                index, code = divmod(int(cell[run[0]]), len(slices.values))
                yield index * step, slices.values[code], showing[run]

    def _sliced(self, batch: Batch, field: str) -> Coded[Context]:
        if field.startswith(USER):
            name, codes = normalise(field.removeprefix(USER)), batch.user_labels.codes
            labels = (dict(each).get(name, ()) for each in batch.user_labels.values)
            found = [next((g for g, p in label if p == 1), MISSING) for label in labels]
        else:
            codes = batch.context.codes
            found = [dict(context).get(field) or MISSING for context in batch.context.values]
        admitted = self._slices[field].admit(found, int(batch.time.min()), int(batch.time.max()))
        slices: Coded[Context] = Coded.of(((field, v if v in admitted else OTHER),) for v in found)
        return Coded(slices.codes[codes], slices.values)
