"""The audit trail: what was decided and what was in force, one JSON object an entry."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import msgspec

from monitor.core.decoded import Rejected
from monitor.core.errors import InputError
from monitor.core.times import format_time
from monitor.journal.database import FILE, Database, explained, is_environmental

EntryKind = Literal["alert", "engagement", "demand", "mode", "reset", "settings"]


def entry(kind: EntryKind, now: int, details: object) -> bytes:
    fields = msgspec.to_builtins(details)
    return msgspec.json.encode({"recorded": format_time(now - now % 1000), "kind": kind, **fields})


def read_trail(folder: Path) -> Iterator[dict[str, Any]]:
    return (msgspec.json.decode(text) for (text,) in _rows(folder, "trail"))


def read_rejects(folder: Path) -> Iterator[Rejected]:
    return (Rejected(*row) for row in _rows(folder, "rejects"))


def _rows(folder: Path, table: str) -> Iterator[tuple[Any, ...]]:
    """Oldest first. They can be read while the daemon runs."""
    path = folder / FILE
    if not path.is_file():
        raise InputError(f"{folder} holds no journal. Name the daemon's --config or --state.")
    with explained(folder), ExitStack() as stack:
        try:
            database = Database(path, read_only=True)
        except sqlite3.OperationalError as error:
            if not is_environmental(error):
                raise
            # SQLite needs to write beside the file to read its log, so a read-only one is copied.
            scratch = Path(stack.enter_context(TemporaryDirectory()))
            for name in (FILE, f"{FILE}-wal"):
                if (folder / name).exists():
                    shutil.copyfile(folder / name, scratch / name)
            database = Database(scratch / FILE, read_only=True)
        stack.callback(database.close)
        database.check_pages(table)
        yield from database.rows(table)
