"""The default journal: tallies, offsets and rule states in one SQLite transaction."""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from monitor.config.settings import WindowSettings
from monitor.core.errors import InputError
from monitor.engine.admission import Keys
from monitor.engine.engine import EngineState
from monitor.engine.horizons import HorizonKey
from monitor.journal.codec import decode_pane, encode_pane
from monitor.journal.fingerprint import fingerprint
from monitor.journal.state import Checkpoint, ReaderState, Stored
from monitor.windows.tally import Pane

log = logging.getLogger(__name__)

FORMAT = 2
FILE = "journal.sqlite"
_MOST_ADDENDS = 256  # rows of one pane before they are merged into one
_MOST_REJECTS = 1_000_000

# Tallies and all that goes with them belong to the fingerprint of the settings that shaped them.
_SCHEMA = """
BEGIN;
CREATE TABLE generations (fingerprint TEXT PRIMARY KEY, shape BLOB, reader BLOB, engine BLOB);
CREATE TABLE panes (fingerprint TEXT, start INTEGER, addend BLOB);
CREATE INDEX panes_by_start ON panes (fingerprint, start);
CREATE TABLE keys (fingerprint TEXT, start INTEGER, partition TEXT, hashes BLOB);
CREATE INDEX keys_by_start ON keys (fingerprint, start);
CREATE TABLE modes (configured TEXT, chosen TEXT);
CREATE TABLE rejects (id INTEGER PRIMARY KEY, partition TEXT, offset INT, reason TEXT, detail TEXT);
CREATE TABLE trail (id INTEGER PRIMARY KEY, entry TEXT);
PRAGMA user_version = 1;
COMMIT;
"""
# What takes each format to the next.
_MIGRATIONS = (
    _SCHEMA,
    """
BEGIN;
CREATE TABLE coarse (
    fingerprint TEXT, horizon INTEGER, declared TEXT, start INTEGER, pane BLOB,
    PRIMARY KEY (fingerprint, horizon, declared, start));
PRAGMA user_version = 2;
COMMIT;
""",
)


class JournalError(Exception):
    """A commit failed and changed nothing. It can be tried again."""


class SqliteJournal:
    """Loads and commits a daemon's state, under a lock on its folder."""

    def __init__(self, folder: Path, shape: dict[str, Any]) -> None:
        self._fingerprint, (self._size, self._step) = fingerprint(shape), shape["window"]
        self._grain = WindowSettings.model_construct(size=self._size, step=self._step).grain
        self._path = folder / FILE
        with explained(folder):
            folder.mkdir(parents=True, exist_ok=True)
            self._lock = _lock(folder)
            try:
                self._db = sqlite3.connect(self._path)
                self._open(shape)
            except BaseException:
                self._lock.close()
                raise

    def _open(self, shape: dict[str, Any]) -> None:
        db = self._db
        version = check_format(db, self._path)
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
        for migration in _MIGRATIONS[version:]:
            db.executescript(migration)
        shapes = dict(db.execute("SELECT fingerprint, shape FROM generations ORDER BY rowid"))
        if self._fingerprint in shapes:
            return
        if shapes:
            last = msgspec.json.decode([*shapes.values()][-1])
            log.warning(
                "The settings for %s have changed, so the stored tallies can't be added to. They "
                "are kept, and come back with the old settings. Counting starts again from "
                "kafka.start.",
                ", ".join(key for key, value in shape.items() if last.get(key) != value),
            )
        with db:
            row = (self._fingerprint, msgspec.json.encode(shape))
            db.execute("INSERT INTO generations (fingerprint, shape) VALUES (?, ?)", row)

    def load(self) -> Stored:
        with explained(self._path.parent):
            reader, engine = self._run("SELECT reader, engine FROM generations WHERE {}").fetchone()
            state = msgspec.msgpack.decode(engine, type=EngineState) if engine else EngineState()
            with self._db:
                self._coarsen(state.end)
            coarse: dict[HorizonKey, dict[int, Pane]] = defaultdict(dict)
            query = "SELECT horizon, declared, start, pane FROM coarse WHERE {}"
            for horizon, declared, start, pane in self._run(query):
                coarse[horizon, declared][start] = decode_pane(pane)
            keys: Keys = defaultdict(set)
            for *at, hashes in self._run("SELECT partition, start, hashes FROM keys WHERE {}"):
                keys[at[0], at[1]].update(np.frombuffer(hashes, "<u8").tolist())
            return Stored(
                msgspec.msgpack.decode(reader, type=ReaderState) if reader else ReaderState(),
                state,
                self._merged(),
                keys,
                self._db.execute("SELECT configured, chosen FROM modes").fetchone(),
                dict(coarse),
            )

    def commit(self, checkpoint: Checkpoint) -> None:
        """Write the checkpoint in one transaction."""
        try:
            with self._db:
                self._write(checkpoint)
        except sqlite3.OperationalError as error:
            raise JournalError(f"can't write {self._path}: {error}") from None

    def close(self) -> None:
        self._db.close()
        self._lock.close()

    def _write(self, checkpoint: Checkpoint) -> None:
        encode, mine = msgspec.msgpack.encode, self._fingerprint
        self._run("UPDATE generations SET reader = ? WHERE {}", encode(checkpoint.reader))
        for start, addend in checkpoint.addends.items():
            self._db.execute("INSERT INTO panes VALUES (?, ?, ?)", (mine, start, addend))
            self._compact(start)
        for (partition, start), keys in checkpoint.keys.items():
            hashes = np.fromiter(keys, "<u8", len(keys)).tobytes()
            row = (mine, start, partition, hashes)
            self._db.execute("INSERT INTO keys VALUES (?, ?, ?, ?)", row)
        rows = [(mine, *key, pane) for key, pane in checkpoint.coarse.items()]
        self._db.executemany("REPLACE INTO coarse VALUES (?, ?, ?, ?, ?)", rows)
        entries = [(entry.decode(),) for entry in checkpoint.trail]
        self._db.executemany("INSERT INTO trail (entry) VALUES (?)", entries)
        if checkpoint.rejects:
            self._db.executemany(
                "INSERT INTO rejects VALUES (NULL, ?, ?, ?, ?)", checkpoint.rejects
            )
            last = "(SELECT max(id) FROM rejects)"
            self._db.execute(f"DELETE FROM rejects WHERE id <= {last} - {_MOST_REJECTS}")
        if checkpoint.engine:
            self._db.execute(
                "REPLACE INTO modes (rowid, configured, chosen) VALUES (1, ?, ?)", checkpoint.mode
            )
            self._run("UPDATE generations SET engine = ? WHERE {}", encode(checkpoint.engine))
            if (end := checkpoint.engine.end) is not None:
                self._run("DELETE FROM panes WHERE start < ? AND {}", end - self._size)
                self._run("DELETE FROM keys WHERE start < ? AND {}", end)
                # A horizon ends up to one of its panes before the window does.
                self._run(
                    "DELETE FROM coarse WHERE start < ? - 1.1 * horizon - ? AND {}",
                    end,
                    2 * self._step,
                )
                self._coarsen(end)

    def _compact(self, start: int) -> None:
        (count,) = self._run("SELECT count(*) FROM panes WHERE start = ? AND {}", start).fetchone()
        if count >= _MOST_ADDENDS:
            self._replace(start, start)

    def _coarsen(self, end: int | None) -> None:
        """Merge the rows of a long window's older steps, as the window merges their panes."""
        if end is None or (grain := self._grain) == self._step:
            return
        query = "SELECT DISTINCT start - start % ? FROM panes WHERE start % ? AND start < ? AND {}"
        for (start,) in self._run(query, grain, grain, end - end % grain).fetchall():
            self._replace(start, start + grain - 1)

    def _replace(self, first: int, last: int) -> None:
        """Make one row, at `first`, of those that start from then to `last`. Several are closed."""
        merged = Pane()
        for pane in self._merged(first, last).values():
            merged.add(pane.lasting() if last > first else pane)
        self._run("DELETE FROM panes WHERE start BETWEEN ? AND ? AND {}", first, last)
        row = (self._fingerprint, first, encode_pane(merged))
        self._db.execute("INSERT INTO panes VALUES (?, ?, ?)", row)

    def _merged(self, first: int = 0, last: int = 2**62) -> dict[int, Pane]:
        panes: dict[int, Pane] = defaultdict(Pane)
        query = "SELECT start, addend FROM panes WHERE start BETWEEN ? AND ? AND {}"
        for start, addend in self._run(query, first, last):
            panes[start].add(decode_pane(addend))
        return dict(panes)

    def _run(self, statement: str, *values: object) -> sqlite3.Cursor:
        """The last parameter is the fingerprint, and {} stands for the test of it."""
        return self._db.execute(statement.format("fingerprint = ?"), (*values, self._fingerprint))


def check_format(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise InputError(
            f"{path} has format {version}, from a newer fairmon; this one reads up to {FORMAT}. "
            "Upgrade, or set another state.path."
        )
    return version


def _lock(folder: Path) -> sqlite3.Connection:
    """A lock that the system frees however the process ends."""
    lock = sqlite3.connect(folder / "lock", timeout=1)
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        lock.close()
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        raise InputError(
            f"Another fairmon is using {folder}. Stop it, or give this one its own state.path."
        ) from None
    return lock


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error, msgspec.DecodeError) as error:
        raise InputError(
            f"state.path: can't use {folder}: {error}. Name a folder that this user can write, "
            "or move a damaged one aside."
        ) from None
