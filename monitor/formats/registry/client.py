"""Fetches schemas from a registry with Confluent's API."""

import base64
import http.client
import re
import ssl
import urllib.error
import urllib.request
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote, urlencode
from uuid import UUID

import msgspec

from monitor.config.formats import RegistrySettings
from monitor.core.errors import InputError
from monitor.formats.registry.framing import SchemaId

TIMEOUT = 2.0  # seconds for an answer
USE_A_FILE = "set `input.protobuf`, or for labels `catalog.protobuf` or `users.protobuf`"

_LARGEST_ID = 2**31 - 1
# No such subject, version or schema. A bare 404 may come from a proxy, or from a wrong address.
_NOT_FOUND = (40401, 40402, 40403)
_CONTEXT = re.compile(r":\.[^:]*:")  # starts a subject's name outside the default context


class Schema(NamedTuple):
    """A registered schema. For Protobuf, each text is a file's descriptor in base64."""

    kind: str  # AVRO, JSON or PROTOBUF
    text: str
    references: dict[str, str]  # texts by name, each after those that it refers to


class NoSuchSchema(Exception):
    """The registry lacks the schema, or one that it refers to."""


class Unavailable(Exception):
    """The registry gave no answer about the schema, so nothing is known of the record."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status


class _Reference(msgspec.Struct):
    name: str
    subject: str
    version: int


class _Answer(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[_Reference] | None = None
    subject: str | None = None


class _Refusal(msgspec.Struct):
    error_code: int


class RegistryClient:
    """Asks the registry each time, and never tries again by itself."""

    def __init__(self, settings: RegistrySettings) -> None:
        self._settings, self.url = settings, settings.url
        self._authorization()  # a missing secret stops the start
        try:
            self._tls = ssl.create_default_context(cafile=settings.ca_file)
        except OSError:
            raise InputError(
                f"`input.registry.ca_file`: can't load {settings.ca_file}. "
                "Name a file of PEM certificates."
            ) from None

    def schema(self, id: SchemaId, subject: str, descriptors: bool) -> Schema:
        """`subject` is the likely one, which tells the registry in which context to look.

        Without `descriptors`, only the kind of a Protobuf schema is of use.
        Raises NoSuchSchema and Unavailable.
        """
        query: dict[str, str]
        if isinstance(id, UUID):
            path, query = f"/schemas/guids/{id}", {}
            answer = self._by_guid(path)
        elif id <= _LARGEST_ID:
            path = f"/schemas/ids/{id}"
            answer, query = self._by_id(path, subject)
        else:
            raise NoSuchSchema(f"the registry has no schema {id}")
        references: dict[str, str] = {}
        try:
            if answer.schema_type == "AVRO":
                self._add_references(answer, {}, references, set())
            elif answer.schema_type == "PROTOBUF" and descriptors:
                # Some registries refuse this format for other kinds of schema.
                answer = self._get(path, query | {"format": "serialized"})
                self._add_references(answer, {"format": "serialized"}, references, set())
        except NoSuchSchema:
            raise NoSuchSchema(f"the registry lacks a schema that schema {id} refers to") from None
        return Schema(answer.schema_type, answer.schema, references)

    def _by_id(self, path: str, subject: str) -> tuple[_Answer, dict[str, str]]:
        """The answer and the query that gave it. Producers may name their subjects otherwise."""
        try:
            return self._get(path, {"subject": subject}), {"subject": subject}
        except NoSuchSchema:
            pass
        except Unavailable as error:
            if error.status != 403:
                raise
        return self._get(path, {}), {}

    def _by_guid(self, path: str) -> _Answer:
        try:
            return self._get(path, {})
        except Unavailable as error:
            if error.status != 404:
                raise
        with suppress(NoSuchSchema):  # this tells an older registry from a wrong address
            self._get(f"/schemas/ids/{_LARGEST_ID}", {})
        raise NoSuchSchema("the record names its schema by a GUID, and the registry knows none")

    def _add_references(
        self, answer: _Answer, query: dict[str, str], texts: dict[str, str], met: set[str]
    ) -> None:
        context = _CONTEXT.match(answer.subject or "")
        for reference in answer.references or ():
            subject = reference.subject
            if context and not _CONTEXT.match(subject):
                subject = context[0] + subject
            path = f"/subjects/{quote(subject, safe='')}/versions/{reference.version}"
            if path not in met:
                met.add(path)
                referred = self._get(path, query | {"deleted": "true"})
                self._add_references(referred, query, texts, met)
                texts[reference.name] = referred.schema

    def _get(self, path: str, query: dict[str, str]) -> _Answer:
        request = urllib.request.Request(f"{self.url}{path}?{urlencode(query)}".rstrip("?"))
        if authorization := self._authorization():  # not passed on to wherever a redirect leads
            request.add_unredirected_header("Authorization", authorization)
        try:
            with urllib.request.urlopen(request, timeout=TIMEOUT, context=self._tls) as reply:
                return msgspec.json.decode(reply.read(), type=_Answer)
        except urllib.error.HTTPError as error:
            with error:
                if error.code == 404 and _error_code(error) in _NOT_FOUND:
                    name = path.rpartition("/")[2]
                    raise NoSuchSchema(f"the registry has no schema {name}") from None
            remedy = "check `input.registry.url`"
            if error.code in (401, 403):
                remedy = "check `input.registry.username` and its password"
            elif "format" in query:
                remedy = f"if it has no descriptors, {USE_A_FILE}"
            raise Unavailable(f"it answers {error.code}; {remedy}", error.code) from None
        except msgspec.DecodeError:
            raise Unavailable("its answer is no schema; check `input.registry.url`") from None
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise Unavailable(f"can't reach it ({cause}); check `input.registry`") from None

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
