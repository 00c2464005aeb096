"""Records in the framing of Confluent's schema registry: a zero, a schema's id, and the data."""

import base64
import http.client
import io
import ssl
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote

import fastavro
import msgspec

from monitor.config.formats import RegistrySettings
from monitor.core import limits
from monitor.core.errors import BadRecord, InputError
from monitor.formats.records import Record

TIMEOUT = 2.0  # seconds for an answer
RETRY = 1.0  # seconds between tries while the registry fails
ASK_AGAIN = 600.0  # seconds for which an id stays unknown

_HEADER = 5
_NO_SUCH_SCHEMA = 40403  # a bare 404 may come from a proxy, or from a wrong address
_MOST_UNKNOWN = 100_000


class _Reference(msgspec.Struct):
    subject: str
    version: int


class _Answer(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[_Reference] = []


class _Refusal(msgspec.Struct):
    error_code: int


class _Schema(NamedTuple):
    kind: str
    parsed: Any = None


class _Unavailable(Exception):
    """The registry gave no answer about the schema, so nothing is known of the record."""


class SchemaRegistry:
    """A client of the registry, which keeps the schemas that it has fetched."""

    def __init__(self, settings: RegistrySettings) -> None:
        self._settings = settings
        self._authorization()  # a missing secret stops the start
        try:
            self._tls = ssl.create_default_context(cafile=settings.ca_file)
        except OSError:
            raise InputError(
                f"`input.registry.ca_file`: can't load {settings.ca_file}. "
                "Name a file of PEM certificates."
            ) from None
        self._schemas: dict[int, _Schema] = {}
        self._unknown: dict[int, float] = {}  # when each was asked for
        self._failure: tuple[float, str] | None = None
        self._lock = threading.Lock()

    def fetch(self, records: Iterable[bytes | None]) -> str | None:
        """Get the schemas that the records need. Returns why it can't yet."""
        ids = {int.from_bytes(r[1:_HEADER]) for r in records if r and framed(r)}
        with self._lock:
            now = time.monotonic()
            if len(self._unknown) > _MOST_UNKNOWN:
                self._unknown.clear()
            for number in sorted(ids - self._schemas.keys()):
                if number in self._unknown and now - self._unknown[number] < ASK_AGAIN:
                    continue
                if self._failure and now - self._failure[0] < RETRY:
                    return self._failure[1]
                try:
                    self._learn(number)
                except (_Unavailable, InputError) as error:
                    problem = f"the schema registry at {self._settings.url}: {error}"
                    self._failure = (time.monotonic(), problem)
                    return problem
        return None

    def unframe(self, record: bytes | None) -> Record:
        """Decodes Avro, and gives JSON as its bytes. Call `fetch` first. Raises BadRecord."""
        if not (record and framed(record)):
            return record
        if len(record) > limits.MESSAGE_BYTES:
            raise BadRecord("too_large", f"the record is over {limits.MESSAGE_BYTES} bytes")
        number = int.from_bytes(record[1:_HEADER])
        if (schema := self._schemas.get(number)) is None:
            raise BadRecord("unknown_schema", f"the registry has no schema {number}")
        if schema.kind == "JSON":
            return record[_HEADER:]
        if schema.parsed is None:
            raise BadRecord("unknown_schema", f"schema {number} is neither sound Avro nor JSON")
        data = io.BytesIO(record[_HEADER:])
        with suppress(Exception):  # damage shows as nearly any error, whose text may hold an id
            value = msgspec.to_builtins(fastavro.schemaless_reader(data, schema.parsed, None))
            if not data.read(1):
                return value
        raise BadRecord("not_avro", f"the record doesn't fit its schema, {number}")

    def _learn(self, number: int) -> None:
        answer = self._get(f"/schemas/ids/{number}")
        if answer is None:
            self._unknown[number] = time.monotonic()
            return
        try:
            parsed = self._parse(answer, {}, set()) if answer.schema_type == "AVRO" else None
        except (_Unavailable, InputError):
            raise
        except Exception:  # fastavro has several errors for a bad schema
            parsed = None
        self._schemas[number] = _Schema(answer.schema_type, parsed)

    def _parse(self, answer: _Answer, named: dict[str, Any], met: set[str]) -> Any:
        for reference in answer.references:
            path = f"/subjects/{quote(reference.subject, safe='')}/versions/{reference.version}"
            if path not in met:
                met.add(path)
                if referred := self._get(f"{path}?deleted=true"):
                    self._parse(referred, named, met)
        return fastavro.parse_schema(msgspec.json.decode(answer.schema), named)

    def _get(self, path: str) -> _Answer | None:
        request = urllib.request.Request(self._settings.url + path)
        if authorization := self._authorization():  # not passed on to wherever a redirect leads
            request.add_unredirected_header("Authorization", authorization)
        try:
            with urllib.request.urlopen(request, timeout=TIMEOUT, context=self._tls) as reply:
                return msgspec.json.decode(reply.read(), type=_Answer)
        except urllib.error.HTTPError as error:
            with error:
                if error.code == 404 and _error_code(error) == _NO_SUCH_SCHEMA:
                    return None
            key = "username` and its password" if error.code in (401, 403) else "url`"
            raise _Unavailable(f"it answers {error.code}; check `input.registry.{key}") from None
        except msgspec.DecodeError:
            raise _Unavailable("its answer is no schema; check `input.registry.url`") from None
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise _Unavailable(f"can't reach it ({cause}); check `input.registry`") from None

    def _authorization(self) -> str | None:
        """The file is read each time, so that a new password needs no restart."""
        settings = self._settings
        if not (settings.username or settings.password or settings.password_file):
            return None
        password = settings.password.get_secret_value() if settings.password else ""
        try:
            if settings.password_file and not password:
                password = settings.password_file.read_text("utf-8-sig").strip()
        except (OSError, UnicodeError):
            password = ""
        if not (settings.username and password):
            raise InputError(
                "`input.registry` needs a `username` with a password. Set "
                "FAIRMON_INPUT__REGISTRY__PASSWORD, or name a readable `password_file`."
            )
        return "Basic " + base64.b64encode(f"{settings.username}:{password}".encode()).decode()


def _error_code(error: urllib.error.HTTPError) -> int | None:
    try:
        return msgspec.json.decode(error.read(), type=_Refusal).error_code
    except (msgspec.DecodeError, OSError, http.client.HTTPException):
        return None


def framed(record: bytes) -> bool:
    return record[0] == 0 and len(record) >= _HEADER
