"""A scratch DuckDB database, for work that may not fit in memory."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from monitor.core.files import no_room
from monitor.sources.tables import cells

_MEMORY = "700MB"  # DuckDB's share; it spills to the scratch folder beyond that


class Database:
    """A scratch database. Users' file and column names never appear in its SQL."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: Path) -> None:
        self.sql = connection
        self._folder = folder
        self._names = count()

    def scratch_file(self) -> Path:
        return self._folder / f"table-{next(self._names)}"

    def one(self, query: str) -> tuple[Any, ...]:
        return self.sql.execute(query).fetchall()[0]

    @contextmanager
    def reporting(self, progress: Callable[[float], None]) -> Iterator[None]:
        """Report how far the queries within have come, from another thread."""
        ended = threading.Event()

        def watch() -> None:
            done = 0.0
            while not ended.wait(0.2):
                done = max(done, min(self.sql.query_progress() / 100, 1))
                progress(done)

        progress(0)
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()
        progress(1)


@contextmanager
def connect() -> Iterator[Database]:
    with TemporaryDirectory(prefix="fairmon-") as folder:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": _MEMORY,
            "threads": 2,  # each one needs memory of its own to sort
            "temp_directory": str(Path(folder, "spill")),
        }
        with duckdb.connect(config=config) as connection:
            connection.execute(
                "SET TimeZone = 'UTC'; SET enable_progress_bar = true; "
                "SET enable_progress_bar_print = false"
            )
            cells.define(connection)
            try:
                yield Database(connection, Path(folder))
            except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
                raise no_room(error) from None
            except RuntimeError as error:
                if str(error) == "Query interrupted":  # DuckDB's form of Ctrl-C
                    raise KeyboardInterrupt from None
                raise
