"""Counts what a log holds, in bounded memory."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from monitor.core import limits
from monitor.core.arrays import Hashes, Ints
from monitor.core.batch import Batch
from monitor.core.coded import Coded
from monitor.core.fields import FIELDS
from monitor.core.labels import OTHER, Label, scalar_text
from monitor.core.times import MINUTE
from monitor.labels.labeller import Labeller

# The rest are listed by the names inside them, or have no place in a list.
_SURVEYED = [f for f in FIELDS.values() if f.in_lists and f.name not in ("user_labels", "context")]
_ITEMS = 100_000  # hashes that are kept, to try a catalogue on


@dataclass
class LabelCounts:
    """How often each group of one attribute appears, and how often neighbouring labels differ."""

    items: dict[str, float] = field(default_factory=dict)  # appearances, by group
    # Of neighbouring rows of one item, and of one list: how many pairs, and how many differ.
    by_item: Counter[bool] = field(default_factory=Counter)
    by_list: Counter[bool] = field(default_factory=Counter)

    def add(self, column: Coded[Label], pairs: tuple[Ints, Ints]) -> None:
        counts = np.bincount(column.codes, minlength=len(column.values)).tolist()
        for label, count in zip(column.values, counts, strict=True):
            for group, part in label if count else ():
                name = group if group in self.items or len(self.items) < limits.GROUPS else OTHER
                self.items[name] = self.items.get(name, 0) + part * count
        codes = Coded.of(column.values).codes[column.codes]
        known = np.array(list(map(bool, column.values)), np.bool_)[column.codes]
        for counter, (left, right) in zip((self.by_item, self.by_list), pairs, strict=True):
            differs = (codes[left] != codes[right])[known[left] & known[right]]
            counter.update({True: int(differs.sum()), False: int((~differs).sum())})


class Survey:
    """Counts of a log's lists, items, scores and labels, for `validate` and `init`."""

    def __init__(self, labeller: Labeller, batches: Iterable[Batch]) -> None:
        self._labeller = labeller
        self.lists = self.items = self.whole = self.scored = self.negative = self.listed = 0
        self.lengths: Counter[int] = Counter()  # lists, by their number of items
        self.shown: Counter[int] = Counter()  # lists, by their last shown position
        self.minutes: Counter[int] = Counter()  # lists, by minute since the epoch
        self.attributes: dict[str, LabelCounts] = defaultdict(LabelCounts)
        self.some_items: Hashes = np.zeros(0, np.uint64)
        for batch in batches:
            self._add(batch)

    def _add(self, batch: Batch) -> None:
        lengths, catalog = np.diff(batch.offsets), self._labeller.catalog
        self.lists += len(batch)
        self.items += len(batch.item)
        self.whole += int(batch.whole.sum())
        self.scored += int(np.isfinite(batch.score).sum())
        self.negative += int((batch.score < 0).sum())
        self.listed += int((catalog.rows(batch.item) >= 0).sum()) if catalog else 0
        self.some_items = np.append(self.some_items, batch.item[: _ITEMS - len(self.some_items)])
        tallied = (self.lengths, lengths), (self.shown, batch.shown)
        for counter, values in (*tallied, (self.minutes, batch.time // MINUTE)):
            distinct, counts = np.unique(values, return_counts=True)
            counter.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
        owner = np.repeat(np.arange(len(batch)), lengths)
        pairs = _neighbours(batch.item), _neighbours(owner.view(np.uint64))
        for name in self._names(batch):
            self.attributes[name].add(self._labeller.column(batch, name), pairs)

    def _names(self, batch: Batch) -> Iterator[str]:
        if named := self._labeller.settings.label_fields:
            yield from named
            return
        found = sorted({name for labels in batch.labels.values for name, _ in labels})
        for name in dict.fromkeys([*self._labeller.declared, *found]):
            if name in self.attributes or len(self.attributes) < 2 * limits.ATTRIBUTES:
                yield name


def _neighbours(keys: Hashes) -> Ints:
    """Pairs of rows with one key, as two rows of a matrix."""
    order = np.argsort(keys, kind="stable")
    same = keys[order[1:]] == keys[order[:-1]]
    return np.stack([order[:-1][same], order[1:][same]])


def quantile(counts: Counter[int], fraction: float) -> int:
    values = sorted(counts)
    ends = np.cumsum([counts[value] for value in values])
    return values[int(np.searchsorted(ends, fraction * ends[-1]))]


def event_fields(sample: Iterable[bytes]) -> tuple[Counter[str], dict[str, Counter[str]]]:
    """In how many native events each field is set, and the values of each context field."""
    fields: Counter[str] = Counter()
    context: dict[str, Counter[str]] = defaultdict(Counter)
    nested = set()
    for text in sample:
        try:
            event = msgspec.json.decode(text)
        except (msgspec.DecodeError, RecursionError):  # in a field that the monitor skips
            continue
        user, given = _object(event.get("user")), _object(event.get("context"))
        owners = {"": [event], "user": [user], "items": event["items"]}
        fields.update(
            field.path
            for field in _SURVEYED
            if any(each.get(field.key) is not None for each in owners[field.parent])
        )
        for prefix, values in (("user.groups.", _object(user.get("groups"))), ("context.", given)):
            fields.update(prefix + name for name, value in values.items() if value is not None)
        for name, value in given.items():
            if isinstance(value, dict | list):
                nested.add(name)
            elif value is not None:
                context[name][scalar_text(value)] += 1
    return fields, {name: values for name, values in context.items() if name not in nested}


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
