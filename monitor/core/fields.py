"""Optional fields of an event. They are read, in a second pass, only while something needs them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitor.core.errors import BadRecord
from monitor.core.feedback import read_click, read_rating
from monitor.core.labels import read_labels
from monitor.core.values import ByMember, Written, read_genres, read_member_scores, read_rounds

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Extra:
    owner: Literal["item", "event", "user"]
    type: Any  # for msgspec
    numeric: bool = False  # a column of floats, NaN where missing; otherwise of objects, or None
    read: Callable[[Any], Any] = lambda value: value  # may raise BadRecord


# By the field's name, which is also its column's in Batch.item_extras or Batch.list_extras.
EXTRAS: dict[str, Extra] = {
    "click": Extra("item", bool | float, numeric=True, read=read_click),
    "rating": Extra("item", float, numeric=True, read=read_rating),
    "id": Extra("event", str | int, read=str),  # as written, to join feedback by
    # Readers set these two: where feedback was given, and the id that joins it to its ranking.
    "_position": Extra("item", int, numeric=True),
    "_ranking": Extra("event", str | int, read=str),
    "member_scores": Extra("item", ByMember, read=read_member_scores),
    "earlier_rounds": Extra("event", list[ByMember], read=read_rounds),
    "genres": Extra("item", Written, read=read_genres),
    "genre_history": Extra("user", Written, read=read_genres),
    "embedding": Extra("item", list[float]),
    "previous_groups": Extra("item", dict[str, Any], read=read_labels),
}


class Wanted(NamedTuple):
    """What to keep of an event, beyond what is always kept."""

    context: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()


NOTHING_MORE = Wanted()


def read_extras(
    records: Sequence[bytes], lengths: Sequence[int], names: tuple[str, ...]
) -> tuple[Columns, Columns, dict[int, BadRecord]]:
    """The item columns, the list columns, and the faults by record."""
    values: dict[str, list[Any]] = {name: [] for name in names}
    faults = {}
    for index, (record, length) in enumerate(zip(records, lengths, strict=True)):
        try:
            found = _read(record, names)
        except BadRecord as error:
            faults[index] = error
            found = {n: [None] * (length if EXTRAS[n].owner == "item" else 1) for n in names}
        for name in names:
            values[name] += found[name]
    columns = {
        name: np.fromiter(each, np.float64 if EXTRAS[name].numeric else object, len(each))
        for name, each in values.items()
    }
    of_items = {name: columns.pop(name) for name in names if EXTRAS[name].owner == "item"}
    return of_items, columns, faults


def missing(name: str, rows: int) -> NDArray[Any]:
    return np.full(rows, np.nan) if EXTRAS[name].numeric else np.full(rows, None)


def _read(record: bytes, names: tuple[str, ...]) -> dict[str, list[Any]]:
    try:
        event = _decoder(names).decode(record)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadRecord("bad_field", str(error)) from None
    owners = {"item": event.items, "event": [event], "user": [event.user]}
    found = {}
    for name in names:
        given = (getattr(owner, name, None) for owner in owners[EXTRAS[name].owner])
        found[name] = [None if value is None else EXTRAS[name].read(value) for value in given]
    return found


@lru_cache
def _decoder(names: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    def fields(owner: str) -> list[Any]:
        return [(n, EXTRAS[n].type | None, None) for n in names if EXTRAS[n].owner == owner]

    item: Any = msgspec.defstruct("Item", fields("item"))
    user: Any = msgspec.defstruct("User", fields("user"))
    own: list[Any] = [("items", list[item]), ("user", user | None, None), *fields("event")]
    return msgspec.json.Decoder(msgspec.defstruct("Event", own), strict=False)
