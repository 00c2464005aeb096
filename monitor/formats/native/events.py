"""JSON events to columns. A bad record costs itself alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
from msgspec import Meta, Raw, Struct

from monitor.core import limits
from monitor.core.arrays import Hashes, Ints, kernel
from monitor.core.batch import (
    Batch,
    Coded,
    Context,
    Decoded,
    Rejection,
    identify,
    offsets_of,
)
from monitor.core.errors import BadRecord
from monitor.core.fields import NOTHING_MORE, Wanted, read_extras
from monitor.core.hashing import factorize, hash_texts
from monitor.core.labels import Labels, read_labels, scalar_text
from monitor.core.time_column import parse_times
from monitor.formats.native.unpacker import Unpacked, Unpacker, pack

T = TypeVar("T", Labels, Context)
_NULL = Raw(b"null")


# `groups` and `context` stay raw, so that each distinct spelling is parsed once a batch.
# Each field becomes a column by itself; see Unpacker for the types that it takes.
class Item(Struct, gc=False, omit_defaults=True):
    id: str | int
    score: float | None = None
    groups: Raw = _NULL
    original_position: Annotated[int, Meta(ge=1, le=limits.POSITION)] | None = None
    pinned: bool | None = None


class User(Struct, gc=False, omit_defaults=True):
    id: str | int | None = None
    groups: Raw = _NULL


class Event(Struct, gc=False, omit_defaults=True):
    time: str | int | float
    items: list[Item]
    id: str | int | None = None
    shown: Annotated[int, Meta(ge=0)] | None = None
    user: User | None = None
    context: Raw = _NULL


Parsed = TypeVar("Parsed")

_EVENT = msgspec.json.Decoder(Event, strict=False)  # data frames write 2 as 2.0, or as text
_OBJECT: msgspec.json.Decoder[dict[str, Any] | None] = msgspec.json.Decoder(dict[str, Any] | None)
_UNPACKER = Unpacker(Event, missing={"shown": limits.LIST_ITEMS})


def decode(
    records: Sequence[bytes | None], wanted: Wanted = NOTHING_MORE, verbatim: bool = False
) -> Decoded:
    """Decode one event a record.

    `verbatim` also keeps the records themselves and the items' ids.
    """
    if {"click", "rating"} & {*wanted.extras}:
        wanted = wanted._replace(extras=(*wanted.extras, "id", "_position", "_ranking"))
    times, indices, rejections, ids = [], [], [], list[str]()
    packed, items, example = bytearray(), 0, None
    # No event is kept, so the next one's objects take the same memory, which is in the cache.
    for index, record in enumerate(records):
        try:
            event = parse(record)
        except BadRecord as error:
            rejections.append(Rejection(index, error.reason, str(error)))
            continue
        if example is None and event.items:
            example = str(event.items[0].id)
        if verbatim:
            ids += [str(item.id) for item in event.items]
        times.append(event.time)
        indices.append(index)
        items += len(event.items)
        end = len(packed)
        try:
            pack(event, packed, end)
        except OverflowError:
            pack(_within_64_bits(event), packed, end)
        del event
    batch, faults = _batch(_UNPACKER.columns(packed, len(times), items), times, wanted.context)
    if wanted.extras:
        kept = [records[at] or b"" for at in indices]
        of_items, of_lists, more = read_extras(kept, np.diff(batch.offsets).tolist(), wanted.extras)
        batch, faults = replace(batch, item_extras=of_items, list_extras=of_lists), more | faults
    if verbatim:
        batch = replace(batch, text=np.fromiter((records[at] for at in indices), object))
    if faults:
        rejections += [Rejection(indices[at], bad.reason, str(bad)) for at, bad in faults.items()]
        batch = batch.take(np.delete(np.arange(len(batch)), list(faults)))
    return Decoded(batch, sorted(rejections), example_item=example, item_ids=ids)


def parse(record: bytes | None) -> Event:
    event = read_record(record, _EVENT)
    if len(event.items) > limits.LIST_ITEMS:
        raise BadRecord("too_large", f"`items` has more than {limits.LIST_ITEMS} entries")
    return event


def read_record(record: bytes | None, decoder: msgspec.json.Decoder[Parsed]) -> Parsed:
    if not record:
        raise BadRecord("empty", "the record is empty")
    if len(record) > limits.MESSAGE_BYTES:
        raise BadRecord("too_large", f"the record is over {limits.MESSAGE_BYTES} bytes")
    try:
        if not record.isascii():
            record.decode()  # msgspec checks only the text that it keeps
        return decoder.decode(record)
    except msgspec.ValidationError as error:
        raise BadRecord("bad_field", str(error)) from None
    except (ValueError, msgspec.DecodeError) as error:
        raise BadRecord("not_json", f"not one JSON object in UTF-8: {error}") from None
    except RecursionError:
        raise BadRecord("too_large", "the record is nested too deeply") from None


def _within_64_bits(event: Event) -> Event:
    owners: list[Event | User | Item] = [event, event.user or User(), *event.items]
    for each in owners:
        each.id = each.id if each.id is None else str(each.id)
    event.time, event.shown = 0, event.shown and min(event.shown, limits.LIST_ITEMS)
    return event


def _batch(
    columns: Unpacked, times: list[str | int | float], context_fields: Sequence[str]
) -> tuple[Batch, dict[int, BadRecord]]:
    column = columns.values
    offsets, each = offsets_of(column["items"]), np.arange(len(times))
    time, bad_times = parse_times(times)
    faults: dict[int, BadRecord] = {}

    def coded(field: str, read: Callable[[dict[str, Any]], T], starts: Ints) -> Coded[T]:
        codes, first = factorize(column[field])
        values: list[T] = []
        errors = {}
        for code, row in enumerate(first.tolist()):
            try:
                values.append(read(_object(columns.raw(field, row), field)))
            except BadRecord as error:
                values.append(())
                errors[code] = error
        for row in np.flatnonzero(np.isin(codes, list(errors))) if errors else ():
            faults[int(np.searchsorted(starts, row, "right")) - 1] = errors[int(codes[row])]
        return Coded(codes, values)

    def read_context(context: dict[str, Any]) -> Context:
        values = [(name, context.get(name)) for name in context_fields]
        if any(isinstance(value, dict | list) for _, value in values):
            raise BadRecord("bad_field", "a `context` field that is sliced must be text")
        return tuple((name, scalar_text(value)[: limits.LABEL_CHARS]) for name, value in values)

    ids = (_given(column["id"]), _given(column["user.id"]), column["items.id"])
    key, visitor = identify(time, *ids, offsets)
    shown = np.minimum(column["shown"].view(np.uint64), limits.LIST_ITEMS)  # it may pass 2^63
    batch = Batch(
        time=time,
        key=key,
        visitor=visitor,
        shown=np.minimum(shown.view(np.int64), column["items"]),
        whole=np.ones(len(times), np.bool_),
        context=coded("context", read_context, each),
        user_labels=coded("user.groups", read_labels, each),
        offsets=offsets,
        item=column["items.id"],
        score=column["items.score"],
        position=_positions(offsets),
        original=column["items.original_position"],
        pinned=column["items.pinned"] != 0,
        labels=coded("items.groups", read_labels, offsets),
    )
    return batch, faults | bad_times


def _object(raw: bytes | bytearray, field: str) -> dict[str, Any]:
    try:
        return _OBJECT.decode(raw) or {}
    except (msgspec.DecodeError, RecursionError):
        name = field.replace("items.", "items[].")
        raise BadRecord("bad_field", f"`{name}` must be a JSON object") from None


@kernel
def _positions(offsets: Ints) -> Ints:
    out = np.empty(offsets[-1], np.int64)
    for index in range(len(offsets) - 1):
        for step in range(offsets[index + 1] - offsets[index]):
            out[np.uint64(offsets[index] + step)] = step + 1
    return out


def _given(ids: Hashes) -> Hashes:
    """An empty id is a missing one."""
    return np.where(ids == hash_texts([""]), np.uint64(0), ids)
