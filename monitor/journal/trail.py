"""The audit trail: what was decided and what was in force, one JSON object an entry."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

import msgspec

from monitor.core.decoded import Rejected
from monitor.core.errors import InputError
from monitor.core.times import format_time
from monitor.journal.sqlite import FILE, check_format, explained

EntryKind = Literal["alert", "engagement", "demand", "mode", "reset", "settings"]


def entry(kind: EntryKind, now: int, details: object) -> bytes:
    fields = msgspec.to_builtins(details)
    return msgspec.json.encode({"recorded": format_time(now - now % 1000), "kind": kind, **fields})


def read_trail(folder: Path) -> Iterator[dict[str, Any]]:
    return (msgspec.json.decode(text) for (text,) in _rows(folder, "entry", "trail"))


def read_rejects(folder: Path) -> Iterator[Rejected]:
    return (Rejected(*row) for row in _rows(folder, "partition, offset, reason, detail", "rejects"))


def _rows(folder: Path, columns: str, table: str) -> Iterator[tuple[Any, ...]]:
    """Oldest first. They can be read while the daemon runs."""
    path = folder / FILE
    if not path.is_file():
        raise InputError(f"{folder} holds no journal. Name the daemon's --config or --state.")
    address = f"{path.resolve().as_uri()}?mode=ro"
    with explained(folder), closing(sqlite3.connect(address, uri=True)) as db:
        check_format(db, path)
        yield from db.execute(f"SELECT {columns} FROM {table} ORDER BY id")
