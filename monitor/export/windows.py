"""Writes each window's readings as CSV or Parquet, for other tools."""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from monitor.core.reading import Reading, slice_text
from monitor.export.files import staged, text_file

COLUMNS = {
    "start": "TIMESTAMPTZ",
    "end": "TIMESTAMPTZ",
    **dict.fromkeys(("metric", "attribute", "group", "slice"), "VARCHAR"),
    **dict.fromkeys(("value", "low", "high"), "DOUBLE"),
    "n": "BIGINT",
    **dict.fromkeys(("status", "reason"), "VARCHAR"),
}

Row = dict[str, Any]


def rows(start: str | None, end: str | None, readings: Iterable[Reading]) -> Iterator[Row]:
    for reading in readings:
        known = {"start": start, "end": end, "slice": slice_text(reading.slice) or "all"}
        yield {name: known[name] if name in known else getattr(reading, name) for name in COLUMNS}


@contextmanager
def table_writer(path: Path) -> Iterator[Callable[[Iterable[Row]], None]]:
    """Parquet if the name says so, and otherwise CSV."""
    if path.suffix.lower() not in (".parquet", ".pq"):
        with text_file(path) as file:
            writer = csv.writer(file)
            writer.writerow(COLUMNS)
            yield lambda more: writer.writerows(map(_inert, row.values()) for row in more)
        return
    import duckdb  # slow to load

    with staged(path) as draft:
        lines = draft.with_name("lines")
        with lines.open("wb") as spool:
            yield lambda more: spool.writelines(msgspec.json.encode(row) + b"\n" for row in more)
        offline = {"autoinstall_known_extensions": False, "memory_limit": "1GB"}
        with duckdb.connect(config=offline) as database:  # type: ignore[arg-type]
            pattern = "".join(f"[{c}]" if c in "*?[" else c for c in str(lines))
            table = database.read_json(pattern, columns=COLUMNS, format="newline_delimited")
            table.write_parquet(str(draft))


def _inert(cell: object) -> object:
    """Escape text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
