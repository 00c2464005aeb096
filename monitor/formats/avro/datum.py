"""Decodes single Avro values, as Kafka's records hold them."""

import io
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import fastavro
import msgspec

from monitor.core.errors import BadRecord
from monitor.formats.avro.schemas import lenient
from monitor.formats.records import TYPE, Record


class AvroReader:
    """Reads the values of one schema as JSON would give them. A record's name goes under TYPE."""

    def __init__(self, text: str, references: Iterable[str]) -> None:
        """Each reference comes after those that it needs. Raises ValueError for a bad schema."""
        named: dict[str, Any] = {}
        try:
            for each in (*references, text):
                schema = fastavro.parse_schema(lenient(msgspec.json.decode(each)), named)
            self._is_union = isinstance(schema, list)
            branches = schema if isinstance(schema, list) else [schema]
            self._branches = [_branch(each, named) for each in branches]
        except Exception as error:  # fastavro has several errors for a bad schema
            raise ValueError(f"isn't sound Avro ({type(error).__name__})") from None

    def read(self, data: bytes) -> Record:
        """Raises BadRecord."""
        stream = io.BytesIO(data)
        with suppress(Exception):  # damage shows as nearly any error, whose text may hold an id
            index: Any = fastavro.schemaless_reader(stream, "long") if self._is_union else 0
            name, holder = self._branches[index]
            held = fastavro.schemaless_reader(stream, holder, handle_unicode_errors="replace")
            value = msgspec.to_builtins(held)["value"]
            if index >= 0 and not stream.read(1):
                return value | {TYPE: name} if name and isinstance(value, dict) else value
        raise BadRecord("not_avro", "the record doesn't fit its schema")


def _branch(schema: Any, named: dict[str, Any]) -> tuple[str | None, Any]:
    """A parsed type's full name, and a record of one such field, which is encoded alike.

    Only in a record does fastavro keep the named types that a schema refers to.
    """
    name = schema.get("name") if isinstance(schema, dict) else schema
    field = {"name": "value", "type": name or schema}
    holder = {"type": "record", "name": "FairmonHolder", "fields": [field]}
    return name, fastavro.parse_schema(holder, dict(named))
