"""Avro container files, which carry their own schema."""

import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any, cast

import msgspec

from monitor.core.errors import InputError
from monitor.formats.records import Record

MAGIC = b"Obj\x01"

_RUN = 500  # records
_METADATA = {"type": "map", "values": "bytes"}


def container_runs(path: Path, data: IO[bytes], most: int = _RUN) -> Iterator[list[Record]]:
    """The file's records, a run at a time, with the values that JSON would give."""
    import fastavro  # JSON Lines don't need it

    from monitor.formats.avro.schemas import lenient

    try:
        head = io.BytesIO()
        head.write(data.read(len(MAGIC)))
        metadata: Any = fastavro.schemaless_reader(data, _METADATA)
        schema = msgspec.json.encode(lenient(msgspec.json.decode(metadata["avro.schema"])))
        fastavro.schemaless_writer(head, _METADATA, metadata | {"avro.schema": schema})
        stream = cast(IO[bytes], _Joined(head.getvalue(), data))
        records = fastavro.reader(stream, handle_unicode_errors="replace")
        while run := msgspec.to_builtins(list(islice(records, min(most, _RUN)))):
            yield run
    except Exception as error:  # damage shows as nearly any error
        raise InputError(
            f"{path} is cut short or damaged, or has an unknown codec ({type(error).__name__}). "
            "Export it again, with deflate or snappy."
        ) from None


class _Joined:
    """A stream of some bytes, and then of the rest of another."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def read(self, size: int) -> bytes:
        first = self._head.read(size)
        return first + self._rest.read(size - len(first))
