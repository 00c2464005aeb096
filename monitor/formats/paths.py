"""Follows paths through many JSON records at once, a step at a time.

A record is a dict, or a struct of the type that `record_type` makes. msgspec fills such structs
much faster than dicts, as it skips every field that no path names.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain, islice
from operator import attrgetter, iadd, or_
from types import GenericAlias
from typing import Any, NamedTuple

import msgspec
import numpy as np

from monitor.config.field_paths import EACH, PathStep, parse_path
from monitor.core.arrays import Bools, Ints
from monitor.core.coded import distinct
from monitor.core.labels import scalar_text

NOT_SET = "(not set)"  # how Google Analytics writes null
NOTHING = (None, "", NOT_SET)


class Entries(NamedTuple):
    """What a path finds for items. A value outside an array counts as one entry."""

    values: list[Any]  # of all the records, end to end
    lengths: Ints
    is_array: Bools


def find(path: str, records: list[Any]) -> list[Any]:
    """For each record, a value, a list of them if the path has `[]`, or None."""
    first, *others = parse_path(path)
    found = _nested(*_follow(first, records))
    for steps in others:
        if not _all_given(found) or list in map(type, found):
            found = list(map(_either, found, _nested(*_follow(steps, records))))
    return found


def find_one(path: str, record: Any) -> Any:
    (value,) = find(path, [record])
    return None if value in NOTHING else value


def find_entries(path: str, records: list[Any]) -> Entries:
    """As `find`, but flat."""
    first, *others = parse_path(path)
    if EACH in first:
        values, lengths = _follow(first, records)
        assert lengths is not None
        if not others or (-1 not in lengths and _all_given(values)):
            counts = np.array(lengths, np.int64)
            return Entries(values, counts.clip(0), counts >= 0)
    found = find(path, records)
    arrays = [v if isinstance(v, list) else [] if v in NOTHING else [v] for v in found]
    return Entries(
        list(chain.from_iterable(arrays)),
        np.fromiter(map(len, arrays), np.int64, len(arrays)),
        np.array([isinstance(value, list) for value in found], np.bool_),
    )


def without_blanks(values: list[Any]) -> list[Any]:
    """With None for each value that means nothing."""
    return values if _all_given(values) else [None if v in NOTHING else v for v in values]


def _all_given(values: list[Any]) -> bool:
    """A quick test, which also fails for a 0."""
    return all(values) and NOT_SET not in values


def _follow(steps: Iterable[PathStep], values: list[Any]) -> tuple[list[Any], list[int] | None]:
    """The values reached and, after `[]`, each record's number of them, or -1 for no array."""
    lengths = None
    for step in steps:
        if step.name is not None:
            values = _fields(values, step.name)
        elif (at := step.entry) is not None:
            values = [v[at] if type(v) is list and at < len(v) else None for v in values]
        elif step.match:
            values = _matching(values, *step.match)
        else:
            values, lengths = _flat(values)
    return values, lengths


def _fields(values: list[Any], name: str) -> list[Any]:
    attribute = _attribute(name)
    try:
        return list(map(attrgetter(attribute), values))
    except AttributeError:
        return [v.get(name) if type(v) is dict else getattr(v, attribute, None) for v in values]


def _flat(values: list[Any]) -> tuple[list[Any], list[int]]:
    arrays = [value for value in values if type(value) is list]
    entries: list[Any] = reduce(iadd, arrays, [])
    if len(arrays) == len(values):
        return entries, list(map(len, arrays))
    return entries, [len(value) if type(value) is list else -1 for value in values]


def _matching(values: list[Any], key: str, text: str) -> list[Any]:
    entries, lengths = _flat(values)
    keys = distinct(_fields(entries, key))
    matches = np.array([scalar_text(each) == text for each in keys.values], np.bool_)
    hits = np.flatnonzero(matches[keys.codes])[::-1]  # so that the first is written last
    owners = np.arange(len(values)).repeat(np.array(lengths, np.int64).clip(0))[hits]
    found = [None] * len(values)
    for owner, hit in zip(owners.tolist(), hits.tolist(), strict=True):
        found[owner] = entries[hit]
    return found


def _nested(values: list[Any], lengths: list[int] | None) -> list[Any]:
    if lengths is None:
        return values
    rest = iter(values)
    return [None if length < 0 else list(islice(rest, length)) for length in lengths]


def _either(first: Any, second: Any) -> Any:
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        return [b if a in NOTHING else a for a, b in zip(first, second, strict=True)]
    return second if first in NOTHING else first


@dataclass
class _Node:
    """A place in a record that some path reaches."""

    fields: dict[str, "_Node"] = field(default_factory=dict)
    entry: "_Node | None" = None
    is_end: bool = False

    def child(self, step: PathStep) -> "_Node":
        if step.name is not None:
            return self.fields.setdefault(step.name, _Node())
        self.entry = self.entry or _Node()
        if step.match:
            self.entry.child(PathStep(step.match[0])).is_end = True
        return self.entry

    def object_type(self) -> Any:
        # msgspec can't give a struct's field a name that JSON would escape.
        if not self.fields or any(re.search(r'[\\"\0-\x1f]', name) for name in self.fields):
            return dict[str, Any]
        fields = [(_attribute(name), node.type(), None) for name, node in self.fields.items()]
        names = {_attribute(name): name for name in self.fields}
        return msgspec.defstruct("Object", fields, rename=names, gc=False)

    def type(self) -> Any:
        """It takes any JSON, since a path finds nothing in a value of another type."""
        if self.is_end:
            return Any
        array = GenericAlias(list, self.entry.type() if self.entry else Any)
        return reduce(or_, (self.object_type(), array, str, int, float, bool, None))


def record_type(paths: Iterable[str]) -> Any:
    """A type for msgspec that keeps just what these paths need of a JSON object."""
    root = _Node()
    for steps in chain.from_iterable(map(parse_path, paths)):
        reduce(_Node.child, steps, root).is_end = True
    return root.object_type()


def _attribute(name: str) -> str:
    return f"f{name.encode().hex()}"
