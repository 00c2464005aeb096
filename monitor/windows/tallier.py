"""Turns a batch into panes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from monitor.core import limits
from monitor.core.arrays import Bools, Ints
from monitor.core.batch import Batch, Context
from monitor.core.coded import Coded
from monitor.core.labels import MISSING, OTHER, USER, normalise
from monitor.core.lists import Lists
from monitor.core.own_order import own_order
from monitor.labels.labeller import Labeller, Owner
from monitor.labels.vocabulary import Vocabulary
from monitor.windows.item_terms import ItemTerms
from monitor.windows.item_totals import RowsByList
from monitor.windows.sum_table import SumTable
from monitor.windows.sums import AnySum, GroupSum, ItemSum, Sum
from monitor.windows.tally import NO_ATTRIBUTE, Pane, Tally


class Tallier:
    """Computes the sums of a batch's lists, by pane and slice."""

    def __init__(self, labeller: Labeller, sums: Iterable[AnySum]) -> None:
        self.labeller = labeller
        self._settings = settings = labeller.settings
        sums = list(sums)
        unique = {each.name: each for each in sums}.values()
        # A sum that measures share leaves a list out only where they all would.
        self._fields = {each.name: set(each.fields) for each in unique}
        for each in sums:
            self._fields[each.name] &= set(each.fields)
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
        served = self._tally(lists, step)
        if not (reranked := own_order(lists)):
            return {start: Pane(tally) for start, tally in served.items()}
        restored, usable, _ = reranked
        own = self._tally(Lists(restored.take(np.flatnonzero(usable)), lists.weighting), step)
        return {start: Pane(tally, own.get(start, Tally())) for start, tally in served.items()}

    def total(self, batch: Batch) -> Tally:
        """One tally of the whole batch in its served order, whatever its times."""
        return self._tally(Lists(batch, self._settings.weighting), step=2**62).get(0, Tally())

    def in_slice(self, batch: Batch, slice_: Context) -> Bools:
        """Whether each list belongs to the slice."""
        if not slice_:
            return np.ones(len(batch), np.bool_)
        slices = self._sliced(batch, slice_[0][0])
        return np.array([each == slice_ for each in slices.values], np.bool_)[slices.codes]

    def _tally(self, lists: Lists, step: int) -> dict[int, Tally]:
        counted = lists.top_size > 0
        only_feedback = lists.has_feedback & ~counted if self._feedback else counted[:0]
        if any_feedback := only_feedback.any():
            counted = counted | only_feedback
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
        left_out = self._left_out(lists.batch, only_feedback if any_feedback else None)
        for name, (names, _) in layouts.items() if left_out else ():
            for row, each in enumerate(names):
                terms[name][row, left_out[each]] = 0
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
                adding = members[~left_out[name][members]] if left_out else members
                if (totals := rows.totals(adding)) is not None:
                    tallies[start].by_item[slice_, name] = totals
        return dict(tallies)

    def _left_out(self, batch: Batch, feedback_events: Bools | None) -> dict[str, Bools]:
        """For each sum, the lists that add nothing to it. Empty where every list adds to all."""
        if feedback_events is None and not batch.bad_fields.any():
            return {}
        left_out = {name: batch.unreadable(fields) for name, fields in self._fields.items()}
        if feedback_events is not None:
            for name in left_out.keys() - self._feedback:
                left_out[name] |= feedback_events
        return left_out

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
