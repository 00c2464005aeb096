"""Ranked lists as flat columns."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from monitor.core.arrays import Bools, Floats, Hashes, Ints, kernel
from monitor.core.errors import Reason
from monitor.core.fields import EXTRAS, Columns, missing
from monitor.core.hashing import factorize, hash_runs
from monitor.core.labels import Labels

T = TypeVar("T", bound=Hashable)
Context = tuple[tuple[str, str], ...]  # fields with their values; as a slice, () is all traffic


@dataclass(frozen=True)
class Coded(Generic[T]):
    """A column with few distinct values: row i holds values[codes[i]]."""

    codes: Ints
    values: list[T]

    @classmethod
    def of(cls, rows: Iterable[T]) -> Self:
        index: dict[T, int] = {}
        codes = np.array([index.setdefault(row, len(index)) for row in rows], np.int64)
        return cls(codes, list(index))

    @classmethod
    def constant(cls, value: T, rows: int) -> Self:
        return cls(np.zeros(rows, np.int64), [value])

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        merged = cls.of(value for part in parts for value in part.values)
        starts = np.cumsum([0, *(len(part.values) for part in parts)])
        codes = [merged.codes[start:][p.codes] for start, p in zip(starts, parts, strict=False)]
        return cls(np.concatenate(codes), merged.values)

    def take(self, rows: Ints | slice) -> "Coded[T]":
        """Some rows, with just their values, in order of appearance."""
        kept = self.codes[rows]
        codes, first = factorize(kept.view(np.uint64))
        return Coded(codes, [self.values[code] for code in kept[first].tolist()])


_LIST_COLUMNS = ("time", "key", "visitor", "shown", "whole")
_ITEM_COLUMNS = ("item", "score", "position", "original", "pinned")


@dataclass(frozen=True)
class Batch:
    """List l holds the items offsets[l]:offsets[l + 1], by rising position."""

    time: Ints
    key: Hashes  # equal for duplicates; 0 where the event has no id
    visitor: Hashes  # lists with one visitor aren't independent samples
    shown: Ints
    whole: Bools  # false for an impression that is known apart from its list
    context: Coded[Context]
    user_labels: Coded[Labels]
    offsets: Ints

    item: Hashes
    score: Floats  # NaN where missing
    position: Ints  # from 1; a table may leave gaps
    original: Ints  # the position before reranking; 0 where not given
    pinned: Bools
    labels: Coded[Labels]

    text: NDArray[np.object_] | None = None  # if asked for, each list as a native event in JSON
    item_extras: Columns = field(default_factory=dict)  # optional fields; see extras.py
    list_extras: Columns = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.time)

    def extra(self, name: str) -> NDArray[Any]:
        """An optional field's column, all missing if the source didn't have it."""
        of_items = EXTRAS[name].owner == "item"
        column = (self.item_extras if of_items else self.list_extras).get(name)
        return (
            missing(name, len(self.item if of_items else self.time)) if column is None else column
        )

    def extra_of(self, name: str, index: int) -> list[Any]:
        """One list's part of a column of objects, at a cost that doesn't grow with the batch."""
        of_items = EXTRAS[name].owner == "item"
        start, stop = self.offsets[index : index + 2] if of_items else (index, index + 1)
        column = (self.item_extras if of_items else self.list_extras).get(name)
        return [None] * int(stop - start) if column is None else list(column[start:stop])

    def take(self, lists: Ints) -> "Batch":
        rows, offsets = _item_rows(self.offsets, lists)
        return self.select(lists, rows, offsets)

    def span(self, start: int, stop: int) -> "Batch":
        """The lists from `start` up to `stop`."""
        if start == 0 and stop >= len(self):
            return self
        offsets = self.offsets[start : stop + 1]
        return self.select(slice(start, stop), slice(offsets[0], offsets[-1]), offsets - offsets[0])

    def by_time(self, span: int) -> Iterator["Batch"]:
        """Cut lists that are in time order at each multiple of `span`."""
        cuts = [0, *(np.flatnonzero(np.diff(self.time // span)) + 1).tolist(), len(self)]
        return (self.span(start, stop) for start, stop in pairwise(cuts) if stop > start)

    def reordered(self, rows: Ints) -> "Batch":
        """The same lists and positions, filled by the items of the given rows."""
        return replace(self.select(slice(None), rows, self.offsets), position=self.position)

    def as_incoming(self) -> "Batch":
        """The same lists, taken as the ranker's own order."""
        return replace(self, original=np.zeros_like(self.original))

    def select(self, lists: Ints | slice, rows: Ints | slice, offsets: Ints) -> "Batch":
        return Batch(
            **{name: getattr(self, name)[lists] for name in _LIST_COLUMNS},
            **{name: getattr(self, name)[rows] for name in _ITEM_COLUMNS},
            context=self.context.take(lists),
            user_labels=self.user_labels.take(lists),
            labels=self.labels.take(rows),
            offsets=offsets,
            text=None if self.text is None else self.text[lists],
            item_extras={name: column[rows] for name, column in self.item_extras.items()},
            list_extras={name: column[lists] for name, column in self.list_extras.items()},
        )

    @staticmethod
    def concat(parts: Sequence["Batch"]) -> "Batch":
        if len(parts) == 1:
            return parts[0]
        texts = [part.text for part in parts if part.text is not None]
        return Batch(
            **{
                name: np.concatenate([getattr(part, name) for part in parts])
                for name in _LIST_COLUMNS + _ITEM_COLUMNS
            },
            context=Coded.concat([part.context for part in parts]),
            user_labels=Coded.concat([part.user_labels for part in parts]),
            labels=Coded.concat([part.labels for part in parts]),
            offsets=offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
            text=np.concatenate(texts) if len(texts) == len(parts) else None,
            item_extras={
                name: np.concatenate([part.extra(name) for part in parts])
                for name in {name for part in parts for name in part.item_extras}
            },
            list_extras={
                name: np.concatenate([part.extra(name) for part in parts])
                for name in {name for part in parts for name in part.list_extras}
            },
        )


def offsets_of(lengths: Ints) -> Ints:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def identify(
    time: Ints, event: Hashes, user: Hashes, item: Hashes, offsets: Ints
) -> tuple[Hashes, Hashes]:
    """The `key` and `visitor` columns, from hashed event and user ids that are 0 where missing."""
    stamp = time.view(np.uint64)
    key = hash_runs(event, stamp, np.arange(len(time) + 1)) * (event != 0)
    content = hash_runs(stamp, item, offsets)
    return key, np.where(user != 0, user, np.where(event != 0, event, content))


@kernel
def _item_rows(offsets: Ints, lists: Ints) -> tuple[Ints, Ints]:
    taken = np.zeros(len(lists) + 1, np.int64)
    for at, source in enumerate(lists):
        taken[at + 1] = taken[at] + offsets[source + 1] - offsets[source]
    rows = np.empty(taken[-1], np.int64)
    for at, source in enumerate(lists):
        for step in range(taken[at + 1] - taken[at]):
            rows[taken[at] + step] = offsets[source] + step
    return rows, taken


class Rejection(NamedTuple):
    record: int  # its index among the records decoded, or its line in a file
    reason: Reason
    detail: str


class Rejected(NamedTuple):
    """A rejection, with its place in Kafka."""

    partition: str
    offset: int
    reason: str
    detail: str


@dataclass(frozen=True)
class Decoded:
    """What became of a run of records."""

    batch: Batch
    rejections: list[Rejection] = field(default_factory=list)
    duplicates: int = 0  # repeated rows that a table's reader has dropped
    example_item: str | None = None  # one id as written, for messages about the catalogue
    item_ids: Sequence[str] = ()  # if asked for, all of them, in any order
    ignored: Sequence[int] = ()  # the indices of sound records that are no rankings

    def indices(self, count: int) -> Ints:
        """Which of the `count` records each list came from."""
        return np.delete(np.arange(count), [*(r.record for r in self.rejections), *self.ignored])
