"""Avro container files, which carry their own schema."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO

import msgspec

from monitor.core.errors import InputError
from monitor.formats.records import Record

MAGIC = b"Obj\x01"

_RUN = 500  # records


def container_runs(path: Path, data: IO[bytes], most: int = _RUN) -> Iterator[list[Record]]:
    """The file's records, a run at a time, with the values that JSON would give."""
    import fastavro  # JSON Lines don't need it

    try:
        records = fastavro.reader(data)
        while run := msgspec.to_builtins(list(islice(records, min(most, _RUN)))):
            yield run
    except Exception as error:  # damage shows as nearly any error
        raise InputError(
            f"{path} is cut short or damaged, or has an unknown codec ({type(error).__name__}). "
            "Export it again, with deflate or snappy."
        ) from None
