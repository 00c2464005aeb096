"""fairmon's own JSON events: ranked lists, and feedback."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import compress

import msgspec
import numpy as np

from monitor.core.decoded import Decoded
from monitor.core.errors import BadRecord
from monitor.core.fields import FIELDS, NOTHING_MORE, Field, fields_for
from monitor.core.kinds import WantedFields
from monitor.formats.assemble import assemble, assemble_feedback
from monitor.formats.events import Events, Fault
from monitor.formats.format import Format, Found
from monitor.formats.native.unpacker import Unpacker
from monitor.formats.paths import PathValues
from monitor.formats.record_types import record_type
from monitor.formats.records import Parsed, Record

_VALUES = ("click", "rating")  # an entry of a feedback event has one or both
_SAYS_NOTHING = BadRecord("bad_field", "each entry of `feedback` needs a `click` or a `rating`")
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

    def __init__(self, wanted: WantedFields) -> None:
        self._fields = [field for field in fields_for(wanted) if field.in_lists]
        self._lists = Unpacker(self._fields, "items")
        self._feedback = Unpacker(_FEEDBACK_FIELDS, "feedback", without=["items"])
        self._reads_feedback = any(name in wanted.extras for name in _VALUES)
        self._paths = [field.path for field in (*self._fields, *_FEEDBACK_FIELDS)]
        super().__init__(wanted, record_type(self._paths))

    def decode(self, records: Mapping[int, Record], verbatim: bool = False) -> Decoded:
        events, others, ids, queries = self._lists.read(records, verbatim)
        decoded = replace(
            assemble(events, self.wanted),
            example_item=next(iter(ids), None),
            item_ids=ids if verbatim else (),
            queries=queries,
        )
        if others and self._reads_feedback:
            events, others, *_ = self._feedback.read(others, with_ids=False)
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

    def find(self, records: Parsed) -> Found:
        found = PathValues.of([*self._paths, "items", "feedback", "user"], records)
        arrays = zip(found.at("items"), found.at("feedback"), strict=True)
        is_list = [not _is_null(items) or _is_null(entries) for items, entries in arrays]
        lists = _events(records.indices, found, is_list, self._fields, "items")
        is_feedback = [not each for each in is_list]
        if not self._reads_feedback:
            return Found(lists, ignored=list(compress(records.indices, is_feedback)))
        feedback = _events(records.indices, found, is_feedback, _FEEDBACK_FIELDS, "feedback")
        return Found(lists, _as_feedback(feedback))


def _events(
    indices: list[int], found: PathValues, chosen: list[bool], fields: Sequence[Field], array: str
) -> Events:
    """The chosen records as events, whose entries are under the key `array`."""
    found, paths = found.where(chosen), {field.name: field.path for field in fields}
    names = {name: f"`{path}`" for name, path in paths.items()}
    events = Events.at_paths(list(compress(indices, chosen)), found, paths, names)
    for event, (entries, user) in enumerate(zip(found.at(array), found.at("user"), strict=True)):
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
    """Null, or the text "null", which the unpacker's parser also takes for it."""
    return value is None or (isinstance(value, str) and value.lower() == "null")


def _as_feedback(events: Events) -> Events:
    """Moves each event's own id to `identity`, and rejects one with an entry that has no value."""
    events.identity = events.values.pop("identity", [None] * len(events.records))
    unusable, faults = np.ones(events.lengths.sum(), np.bool_), dict[int, BadRecord]()
    for name in (name for name in _VALUES if name in events.values):
        column, bad = FIELDS[name].kind.read(events.values[name], events.name(name), NOTHING_MORE)
        unusable, faults = unusable & np.isnan(column), bad | faults
    rows = np.flatnonzero(unusable).tolist()
    for event, row in zip(events.owners(rows), rows, strict=True):
        events.faults.append(Fault(event, "item", faults.get(row, _SAYS_NOTHING), row))
    for event in np.flatnonzero(events.lengths == 0).tolist():
        events.faults.append(Fault(event, "item", _SAYS_NOTHING))
    return events


@cache
def native_format(wanted: WantedFields) -> Native:
    return Native(wanted)


def decode(
    records: Sequence[Record], wanted: WantedFields = NOTHING_MORE, verbatim: bool = False
) -> Decoded:
    """Decodes one native event a record."""
    return native_format(wanted).decode(dict(enumerate(records)), verbatim)
