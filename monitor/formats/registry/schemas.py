"""Keeps a reader for each schema that records have named."""

import time
from collections.abc import Callable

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
ASK_AGAIN = 600.0  # seconds for which an id stays unknown

_MOST_UNKNOWN = 100_000

Read = Callable[[bytes], Record]  # takes what follows the schema's id, and raises BadRecord
_Key = tuple[str, bytes]  # a subject and a prefix


class Schemas:
    """A registry's schemas, by subject and prefix, since each context has its own ids."""

    def __init__(self, settings: RegistrySettings, names: PathNames, protobuf: Read | None) -> None:
        """`protobuf`, if given, takes the place of the registered descriptors."""
        self._client, self._names, self._protobuf = RegistryClient(settings), names, protobuf
        self._readers: dict[_Key, Read] = {}
        self._unknown: dict[_Key, tuple[float, str]] = {}  # when each was asked for, and the fault
        self._failure: tuple[float, str] | None = None

    def fetch(self, prefixes: set[bytes], subject: str) -> str | None:
        """Gets the schemas that it lacks. Returns why it can't yet."""
        now = time.monotonic()
        if len(self._unknown) > _MOST_UNKNOWN:
            self._unknown.clear()
        for key in sorted({(subject, prefix) for prefix in prefixes} - self._readers.keys()):
            if key in self._unknown and now - self._unknown[key][0] < ASK_AGAIN:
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
            unknown = (0, f"the registry has no schema {schema_id(prefix)}")
            raise BadRecord("unknown_schema", self._unknown.get((subject, prefix), unknown)[1])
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
            self._unknown[key] = (time.monotonic(), str(error))
        except InputError:
            raise
        except ValueError as error:
            self._unknown[key] = (time.monotonic(), f"schema {id} {error}")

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
