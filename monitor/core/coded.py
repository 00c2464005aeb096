"""Dictionary-encoded columns, for values that repeat."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

import numpy as np

from monitor.core.arrays import Ints
from monitor.core.hashing import factorize, hash_texts

T = TypeVar("T")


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


def distinct(values: Sequence[Any]) -> Coded[Any]:
    """Encodes JSON values. Unlike `Coded.of`, it takes objects, and tells `true` from 1."""
    with suppress(TypeError):  # unless all are text
        codes, first = factorize(hash_texts(values))
        return Coded(codes, [values[row] for row in first.tolist()])
    keys, kept = values, None
    with suppress(TypeError):  # an object or an array
        if (found := dict.fromkeys(values)).keys().isdisjoint((0, 1)):
            kept = list(found)
    if kept is None:
        keys = list(map(repr, values))
        found = dict(zip(keys, values, strict=True))
        kept = list(found.values())
    index = {key: code for code, key in enumerate(found)}
    return Coded(np.fromiter(map(index.__getitem__, keys), np.int64, len(keys)), kept)


def as_objects(columns: Mapping[str, Sequence[Any]], rows: int) -> Coded[dict[str, Any]]:
    """Joins columns into one, whose values are objects with a key for each column."""
    joined: Coded[dict[str, Any]] = Coded.constant({}, rows)
    for name, values in columns.items():
        column = distinct(values)
        codes, first = factorize((joined.codes * len(column.values) + column.codes).view(np.uint64))
        pairs = zip(joined.codes[first].tolist(), column.codes[first].tolist(), strict=True)
        joined = Coded(codes, [joined.values[a] | {name: column.values[b]} for a, b in pairs])
    return joined
