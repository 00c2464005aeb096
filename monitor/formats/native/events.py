"""fairmon's own JSON events: ranked lists, and feedback."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import msgspec
import numpy as np

from monitor.core.decoded import Decoded
from monitor.core.fields import FIELDS, NOTHING_MORE, fields_for
from monitor.core.kinds import Wanted
from monitor.formats.assemble import assemble
from monitor.formats.events import Events
from monitor.formats.format import Format, Found
from monitor.formats.native.unpacker import Unpacker
from monitor.formats.paths import find, record_type
from monitor.formats.records import Record

FEEDBACK_VALUES = ("click", "rating")  # an entry of a feedback event has one or both
_ABOUT_THE_ENTRY = ("item", "position", "score", "labels", *FEEDBACK_VALUES)
# A feedback event has `feedback` in place of `items`, and names its list in `ranking`.
FEEDBACK_PATHS = {
    **{name: FIELDS[name].path for name in ("time", "user", "user_labels", "context")},
    **{name: f"feedback[].{FIELDS[name].key}" for name in _ABOUT_THE_ENTRY},
    "ranking": "ranking",
}


class Native(Format):
    """Reads each field from its path in the table of fields.

    Most records take the unpacker's quicker way, which gives the same result.
    """

    def __init__(self, wanted: Wanted) -> None:
        fields = [field for field in fields_for(wanted) if field.in_lists]
        self._paths = {field.name: field.path for field in fields}
        self._unpacker = Unpacker(fields)
        self._reads_feedback = any(name in wanted.extras for name in FEEDBACK_VALUES)
        super().__init__(wanted, record_type([*self._paths.values(), *FEEDBACK_PATHS.values()]))

    def decode(self, records: Mapping[int, Record], verbatim: bool = False) -> Decoded:
        events, others, ids = self._unpacker.read(records, verbatim)
        decoded = assemble(events, self.wanted)
        if others:
            rest = super().decode({index: records[index] for index in others}, verbatim)
            ids += rest.item_ids or filter(None, [rest.example_item])
            decoded = replace(
                rest,
                rejections=sorted([*decoded.rejections, *rest.rejections]),
                bad_fields=sorted([*decoded.bad_fields, *rest.bad_fields]),
            ).with_lists(decoded.batch, decoded.records)
        if verbatim:
            kept = (records[index] for index in decoded.records.tolist())
            texts = (
                each if isinstance(each, bytes) else msgspec.json.encode(each) for each in kept
            )
            decoded = replace(
                decoded, batch=replace(decoded.batch, text=np.fromiter(texts, object))
            )
        return replace(
            decoded, example_item=next(iter(ids), None), item_ids=ids if verbatim else ()
        )

    def find(self, records: dict[int, Any]) -> Found:
        parsed = list(records.values())
        lists, feedback = dict[int, Any](), dict[int, Any]()
        for index, items, entries in zip(
            records, find("items", parsed), find("feedback", parsed), strict=True
        ):
            (feedback if items is None and entries is not None else lists)[index] = records[index]
        if not self._reads_feedback:
            return Found(_events(lists, self._paths, "items"), ignored=list(feedback))
        return Found(_events(lists, self._paths, "items"), _feedback(feedback))


def _events(records: dict[int, Any], paths: Mapping[str, str], array: str) -> Events:
    parsed = list(records.values())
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
        if not isinstance(user, dict | msgspec.Struct | None) and str(user).lower() != "null":
            events.blame(event, "user", '`user` must be an object, such as {"id": 7}')
    return events


def _feedback(records: dict[int, Any]) -> Events:
    events = _events(records, FEEDBACK_PATHS, "feedback")
    events.identity = find("id", list(records.values()))
    given = zip(*(events.values[name] for name in FEEDBACK_VALUES), strict=True)
    blank = [row for row, values in enumerate(given) if values == (None, None)]
    for event in [*events.owners(blank), *np.flatnonzero(events.lengths == 0).tolist()]:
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
