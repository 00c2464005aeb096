"""Keeps a reader for each schema that records have named."""

import time
from collections.abc import Callable
from typing import NamedTuple

from monitor.config.formats import RegistrySettings
from monitor.core.errors import BadRecord, InputError
from monitor.formats.protobuf.names import PathNames
from monitor.formats.records import Record
from monitor.formats.registry.client import (
    USE_A_FILE,
    NoSuchSchema,
    RegistryClient,
    Schema,
    Unavailable,
)
from monitor.formats.registry.framing import schema_id

RETRY = 1.0  # seconds between tries while the registry fails
# Seconds for which an id stays unknown. They double, since a registry's replica may only be behind.
_FIRST_WAIT, _LONGEST_WAIT = 1.0, 600.0

_MOST_UNKNOWN = 100_000

Read = Callable[[bytes], Record]  # takes what follows the schema's id, and raises BadRecord
_Key = tuple[str, bytes]  # a subject and a prefix


class _Unknown(NamedTuple):
    fault: str
    asked: float  # when
    wait: float  # seconds until it may be asked for again


class Schemas:
    """A registry's schemas, by subject and prefix, since each context has its own ids."""

    def __init__(self, settings: RegistrySettings, names: PathNames, protobuf: Read | None) -> None:
        """`protobuf`, if given, takes the place of the registered descriptors."""
        self._client, self._names, self._protobuf = RegistryClient(settings), names, protobuf
        self._readers: dict[_Key, Read] = {}
        self._unknown: dict[_Key, _Unknown] = {}
        self._failure: tuple[float, str] | None = None

    def fetch(self, prefixes: set[bytes], subject: str) -> str | None:
        """Gets the schemas that it lacks. Returns why it can't yet."""
        now = time.monotonic()
        if len(self._unknown) > _MOST_UNKNOWN:
            self._unknown.clear()
        for key in sorted({(subject, prefix) for prefix in prefixes} - self._readers.keys()):
            if (unknown := self._unknown.get(key)) and now - unknown.asked < unknown.wait:
                continue
            if self._failure and now - self._failure[0] < RETRY:
                return self._failure[1]
            try:
                self._learn(key)
            except (Unavailable, InputError) as error:
                problem = f"the schema registry at {self._client.url}: {error}"
                self._failure = (time.monotonic(), problem)
                return problem
        return None

    def read(self, prefix: bytes, data: bytes, subject: str) -> Record:
        """Call `fetch` first. Raises BadRecord."""
        if (read := self._readers.get((subject, prefix))) is None:
            unknown = self._unknown.get((subject, prefix))
            fault = unknown.fault if unknown else f"the registry has no schema {schema_id(prefix)}"
            raise BadRecord("unknown_schema", fault)
        try:
            return read(data)
        except BadRecord as error:
            raise BadRecord(error.reason, f"{error} (schema {schema_id(prefix)})") from None

    def _learn(self, key: _Key) -> None:
        subject, id = key[0], schema_id(key[1])
        try:
            schema = self._client.schema(id, subject, descriptors=not self._protobuf)
            self._readers[key] = self._reader(schema)
        except NoSuchSchema as error:
            self._note_unknown(key, str(error))
        except InputError:
            raise
        except ValueError as error:
            self._note_unknown(key, f"schema {id} {error}")

    def _note_unknown(self, key: _Key, fault: str) -> None:
        wait = 2 * self._unknown[key].wait if key in self._unknown else _FIRST_WAIT
        self._unknown[key] = _Unknown(fault, time.monotonic(), min(wait, _LONGEST_WAIT))

    def _reader(self, schema: Schema) -> Read:
        """Each kind's library is loaded only once a record needs it."""
        if schema.kind == "JSON":
            return bytes
        if schema.kind == "AVRO":
            from monitor.formats.avro.datum import AvroReader

            return AvroReader(schema.text, schema.references.values()).read
        if schema.kind != "PROTOBUF":
            raise ValueError("is none of Avro, Protobuf and JSON")
        if self._protobuf:
            return self._protobuf
        if " " in schema.text:  # which base64 has none of
            raise Unavailable(f"it gives Protobuf only as text; {USE_A_FILE}")
        from monitor.formats.protobuf.readers import RegisteredMessages

        return RegisteredMessages(schema.text, schema.references, self._names).read
