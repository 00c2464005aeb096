"""fairmon's own JSON events: ranked lists, and feedback."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import msgspec
import numpy as np

from monitor.core.decoded import Decoded
from monitor.core.fields import FIELDS, NOTHING_MORE, Field, fields_for
from monitor.core.kinds import Number, Wanted
from monitor.formats.assemble import assemble, assemble_feedback
from monitor.formats.events import Events
from monitor.formats.format import Format, Found
from monitor.formats.native.unpacker import Unpacker
from monitor.formats.paths import find, record_type
from monitor.formats.records import Record

_VALUES = ("click", "rating")  # an entry of a feedback event has one or both
# A feedback event has `feedback` in place of `items`, and names its list in `ranking`.
_FEEDBACK_FIELDS = (
    *(FIELDS[name] for name in ("time", "user", "user_labels", "context")),
    replace(FIELDS["ranking"], name="identity"),
    replace(FIELDS["ranking"], path="ranking"),
    *(
        replace(FIELDS[name], path=f"feedback[].{FIELDS[name].key}")
        for name in ("item", "position", "score", "labels", *_VALUES)
    ),
)


class Native(Format):
    """Reads each field from its path in the table of fields.

    Most records take the unpacker's quicker way, which gives the same result.
    """

    def __init__(self, wanted: Wanted) -> None:
        self._fields = [field for field in fields_for(wanted) if field.in_lists]
        self._lists = Unpacker(self._fields, "items")
        self._feedback = Unpacker(_FEEDBACK_FIELDS, "feedback", without=["items"])
        self._reads_feedback = any(name in wanted.extras for name in _VALUES)
        paths = (field.path for field in (*self._fields, *_FEEDBACK_FIELDS))
        super().__init__(wanted, record_type(paths))

    def decode(self, records: Mapping[int, Record], verbatim: bool = False) -> Decoded:
        events, others, ids = self._lists.read(records, verbatim)
        decoded = replace(
            assemble(events, self.wanted),
            example_item=next(iter(ids), None),
            item_ids=ids if verbatim else (),
        )
        if others and self._reads_feedback:
            events, others, _ = self._feedback.read(others, with_ids=False)
            decoded = decoded.merged(assemble_feedback(_as_feedback(events), self.wanted))
        if others:
            decoded = decoded.merged(super().decode(others, verbatim))
        if verbatim:
            kept = (records[index] for index in decoded.records.tolist())
            texts = (
                each if isinstance(each, bytes) else msgspec.json.encode(each) for each in kept
            )
            decoded = replace(
                decoded, batch=replace(decoded.batch, text=np.fromiter(texts, object))
            )
        return decoded

    def find(self, records: dict[int, Any]) -> Found:
        parsed = list(records.values())
        lists, feedback = dict[int, Any](), dict[int, Any]()
        for index, items, entries in zip(
            records, find("items", parsed), find("feedback", parsed), strict=True
        ):
            (feedback if _is_null(items) and not _is_null(entries) else lists)[index] = records[
                index
            ]
        events = _events(lists, self._fields, "items")
        if not self._reads_feedback:
            return Found(events, ignored=list(feedback))
        return Found(events, _as_feedback(_events(feedback, _FEEDBACK_FIELDS, "feedback")))


def _events(records: dict[int, Any], fields: Sequence[Field], array: str) -> Events:
    parsed, paths = list(records.values()), {field.name: field.path for field in fields}
    events = Events.at_paths(list(records), parsed, paths, {n: f"`{p}`" for n, p in paths.items()})
    events.faults.clear()  # these say it more exactly
    for event, (entries, user) in enumerate(
        zip(find(array, parsed), find("user", parsed), strict=True)
    ):
        if not isinstance(entries, list):
            events.blame(
                event,
                "item",
                f"`{array}` {'is missing' if entries is None else 'must be an array'}",
            )
        if not (isinstance(user, dict | msgspec.Struct) or _is_null(user)):
            events.blame(event, "user", '`user` must be an object, such as {"id": 7}')
    return events


def _is_null(value: object) -> bool:
    """As msgspec has it where it converts text."""
    return value is None or (isinstance(value, str) and value.lower() == "null")


def _as_feedback(events: Events) -> Events:
    """Sets each event's own id apart, and blames those that say nothing."""
    events.identity = events.values.pop("identity", [None] * len(events.records))
    blank = np.ones(events.lengths.sum(), np.bool_)
    for name in events.values.keys() & _VALUES:
        blank &= np.isnan(Number().floats(events.values[name]))
    for event in [
        *events.owners(np.flatnonzero(blank)),
        *np.flatnonzero(events.lengths == 0).tolist(),
    ]:
        events.blame(event, "item", "each entry of `feedback` needs a `click` or a `rating`")
    return events


@cache
def native_format(wanted: Wanted) -> Native:
    return Native(wanted)


def decode(
    records: Sequence[Record], wanted: Wanted = NOTHING_MORE, verbatim: bool = False
) -> Decoded:
    """Decodes one native event a record."""
    return native_format(wanted).decode(dict(enumerate(records)), verbatim)
