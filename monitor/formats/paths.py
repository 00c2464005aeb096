"""Follows paths through many JSON records at once, a step at a time.

A record is a dict, or a struct of a type from `record_type`.
"""

from collections.abc import Iterable
from functools import reduce
from itertools import compress, islice
from operator import attrgetter, iadd
from typing import Any, NamedTuple

import numpy as np

from monitor.config.field_paths import PathStep, parse_path
from monitor.core.arrays import Bools, Ints
from monitor.core.coded import distinct
from monitor.core.labels import NO_VALUE, scalar_text
from monitor.formats.record_types import attribute_for

NOTHING = (None, *NO_VALUE)
_RUN = 100  # records

Steps = tuple[PathStep, ...]


class Entries(NamedTuple):
    """What a path finds for items. A value outside an array counts as one entry."""

    values: list[Any]  # of all the records, end to end
    lengths: Ints
    is_array: Bools


class _Reached(NamedTuple):
    """Where some steps lead."""

    values: list[Any]
    lengths: list[int]  # after `[]`, each record's number of values, or -1 where it has no array

    def nested(self) -> list[Any]:
        if not self.lengths:
            return self.values
        rest = iter(self.values)
        return [None if length < 0 else list(islice(rest, length)) for length in self.lengths]


class PathValues:
    """The values at some paths, in each of a run of records."""

    def __init__(self, reached: dict[Steps, _Reached]) -> None:
        self._reached = reached

    @classmethod
    def of(cls, paths: Iterable[str], records: Iterable[Any]) -> "PathValues":
        """Takes a few records at a time, so that lazily parsed ones stay in the CPU's cache."""
        reached = {steps: _Reached([], []) for path in paths for steps in parse_path(path)}
        remaining = iter(records)
        while run := list(islice(remaining, _RUN)):
            known: dict[Steps, _Reached] = {(): _Reached(run, [])}
            for steps, (values, lengths) in reached.items():
                more = _follow(steps, known)
                values += more.values
                lengths += more.lengths
        return cls(reached)

    def where(self, chosen: list[bool]) -> "PathValues":
        """Those of the chosen records."""
        if all(chosen):
            return self
        reached = {}
        for steps, (values, lengths) in self._reached.items():
            kept = np.repeat(chosen, np.maximum(lengths, 0)).tolist() if lengths else chosen
            reached[steps] = _Reached(list(compress(values, kept)), list(compress(lengths, chosen)))
        return PathValues(reached)

    def at(self, path: str) -> list[Any]:
        """For each record, a value, a list of them if the path has `[]`, or None."""
        first, *others = (self._reached[steps] for steps in parse_path(path))
        found = first.nested()
        for other in others:
            if not _all_given(found) or list in map(type, found):
                found = list(map(_either, found, other.nested()))
        return found

    def entries(self, path: str) -> Entries:
        """As `at`, but flat."""
        first, *others = parse_path(path)
        values, lengths = self._reached[first]
        if lengths and (not others or (-1 not in lengths and _all_given(values))):
            counts = np.array(lengths, np.int64)
            return Entries(values, counts.clip(0), counts >= 0)
        found = self.at(path)
        arrays = [v if isinstance(v, list) else [] if v in NOTHING else [v] for v in found]
        return Entries(
            reduce(iadd, arrays, []),
            np.fromiter(map(len, arrays), np.int64, len(arrays)),
            np.array([isinstance(value, list) for value in found], np.bool_),
        )


def find_one(path: str, record: Any) -> Any:
    """What the path finds in one record; None if that is nothing."""
    (value,) = PathValues.of([path], [record]).at(path)
    return None if value in NOTHING else value


def without_blanks(values: list[Any]) -> list[Any]:
    """With None for each value that means nothing."""
    return values if _all_given(values) else [None if v in NOTHING else v for v in values]


def _all_given(values: list[Any]) -> bool:
    """A quick test that no value means nothing. It also fails for a 0, and for some text."""
    try:
        within: str | list[Any] = "\0".join(values)  # which is much quicker to search
    except TypeError:
        within = values
    return all(values) and not any(word in within for word in NO_VALUE if word)


def _follow(steps: Steps, known: dict[Steps, _Reached]) -> _Reached:
    """`known` remembers where earlier steps led, as most paths start alike."""
    if found := known.get(steps):
        return found
    (values, lengths), step = _follow(steps[:-1], known), steps[-1]
    if step.name is not None:
        values = _fields(values, step.name)
    elif (at := step.entry) is not None:
        values = [v[at] if type(v) is list and at < len(v) else None for v in values]
    elif step.match:
        values = _matching(values, *step.match)
    else:
        values, lengths = _flat(values)
    found = known[steps] = _Reached(values, lengths)
    return found


def _fields(values: list[Any], name: str) -> list[Any]:
    attribute = attribute_for(name)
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


def _either(first: Any, second: Any) -> Any:
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        return [b if a in NOTHING else a for a, b in zip(first, second, strict=True)]
    return second if first in NOTHING else first
