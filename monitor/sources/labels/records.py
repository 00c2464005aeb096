"""Turns the records of a label topic into changes to a catalogue."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple, Protocol

from monitor.config.formats import CatalogSettings
from monitor.config.settings import Settings
from monitor.core.errors import BadRecord
from monitor.core.labels import normalise, read_label, scalar_text
from monitor.formats.metarank import LABEL_EVENTS, Metarank
from monitor.formats.paths import find_one
from monitor.formats.records import JsonObject, Record, parse_object
from monitor.kafka.poll import REMINDER, Records
from monitor.labels.catalog import Row
from monitor.labels.history import Histories
from monitor.rules.needs import wanted_fields

log = logging.getLogger(__name__)

_WRAPPED = {"schema", "payload"}  # by Kafka Connect's JSON converter

Unframe = Callable[[bytes | None], Record]  # takes off a schema registry's framing, if there is one


class LabelStore(Protocol):
    """Keeps the labels that a topic's records give."""

    changed: dict[str, Row | None]  # by id, since it was last emptied; None is a deletion

    def add(self, records: Records, unframe: Unframe) -> None: ...

    def forget(self, partition: str) -> None:
        """Drops what came from a partition whose log has been replaced."""


class _Entry(NamedTuple):
    stamp: int
    partition: str
    row: Row | None


class KeyedLabels:
    """Reads a compacted topic, where a key is an id and its value replaces that id's labels."""

    def __init__(self, source: CatalogSettings, fields: Mapping[str, str | None]) -> None:
        self.changed: dict[str, Row | None] = {}
        self.first_fault: str | None = None
        self._id, self._fields = source.id, fields
        self._entries: dict[str, _Entry] = {}
        self._rows: dict[Row, Row] = {}  # equal rows share their memory
        self._faults, self._logged = 0, -REMINDER

    def add(self, records: Records, unframe: Unframe) -> None:
        partition = records.partition
        each = zip(records.offsets, records.timestamps, records.keys, records.values, strict=True)
        for offset, stamp, key, value in each:
            name = row = None
            try:
                name = self._name(unframe(key))
                fields = None if value in (None, b"null") else parse_object(unframe(value))
                name = name or scalar_text((fields or {}).get(self._id or "id"))
                if not name:
                    raise BadRecord("bad_field", "the record has no key; make it the id")
                row = None if fields is None else self._row(fields)
            except BadRecord as error:
                # It deletes, as compaction will have dropped the earlier record by a restart.
                self._complain(f"{partition}, offset {offset}: {error}")
            if name and self._supersedes(name, stamp, partition):
                self._entries[name], self.changed[name] = _Entry(stamp, partition, row), row

    def forget(self, partition: str) -> None:
        for name in [name for name, at in self._entries.items() if at.partition == partition]:
            del self._entries[name]
            self.changed[name] = None

    def _supersedes(self, name: str, stamp: int, partition: str) -> bool:
        """Whether this record is newer than the id's last, which may be in another partition."""
        old = self._entries.get(name)
        return old is None or old.partition == partition or (stamp, partition) > old[:2]

    def _name(self, key: Record) -> str | None:
        """The key as text, as a JSON string, or as an object such as Kafka Connect writes."""
        if key in (None, b""):
            return None
        value = _key_value(key) if isinstance(key, bytes) else key
        if isinstance(value, dict) and value.keys() == _WRAPPED:
            value = value["payload"]
        if isinstance(value, dict):
            value = next(iter(value.values())) if len(value) == 1 else value.get(self._id or "id")
        if value is None or isinstance(value, dict | list):
            raise BadRecord("bad_field", "the key has several fields; name the id's in `id`")
        return scalar_text(value)

    def _row(self, record: JsonObject) -> Row:
        wrapped = record.keys() == _WRAPPED and isinstance(record["payload"], dict)
        fields = record["payload"] if wrapped else record
        groups = fields.get("groups")
        named = fields | groups if isinstance(groups, dict) else fields
        named = {normalise(name): value for name, value in named.items()}
        row = tuple(
            read_label(find_one(path, record) if path else named.get(name))
            for name, path in self._fields.items()
        )
        return self._rows.setdefault(row, row)

    def _complain(self, fault: str) -> None:
        self.first_fault, self._faults = self.first_fault or fault, self._faults + 1
        if time.monotonic() - self._logged >= REMINDER:
            self._logged = time.monotonic()
            log.warning("A bad record of labels (%d so far) is at %s", self._faults, fault)


def _key_value(key: bytes) -> object:
    try:
        text = key.decode()
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise BadRecord("bad_field", "the key is neither text nor in a registry's framing")
    if text.startswith(('"', "{")):
        with suppress(BadRecord):
            return parse_object(b'{"key":%b}' % key)["key"]
    return text


class MetarankLabels:
    """Reads Metarank's item and user events. It skips bad ones, which the decoder counts."""

    def __init__(self, settings: Settings) -> None:
        self.changed: dict[str, Row | None] = {}
        self.histories = Histories.of(settings, thin=True)
        self._format = Metarank(settings, wanted_fields(settings), joins=False)

    def add(self, records: Records, unframe: Unframe) -> None:
        for value in records.values:
            with suppress(BadRecord):
                record = unframe(value)
                if not isinstance(record, bytes) or b'"item"' in record or b'"user"' in record:
                    self._learn(parse_object(record))

    def forget(self, partition: str) -> None:
        """Keeps everything, since labels at past times stay true."""

    def _learn(self, record: JsonObject) -> None:
        if str(record.get("event")) in LABEL_EVENTS:
            self.histories.add(event := self._format.label_event(record))
            if event.of == "item":
                self.changed[event.id] = self.histories.items.latest(event.id)
