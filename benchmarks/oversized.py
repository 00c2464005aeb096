"""Peak memory of `fairmon replay` on small files that expand hugely.

Run as `python -m benchmarks.oversized`. Prints a Markdown table, and exits with 1 if the memory
limit is passed or a replay ends otherwise than it should. Writing the files takes about 4 GB.
"""

import gzip
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import fastavro
import zstandard

LIMIT = 1e9  # bytes
MIB = 1 << 20
EVENT = b'{"time": 1772323200, "items": [{"id": "a", "groups": {"g": "b"}}]}\n'
HEADER, ROW = b"time,item,position,g\n", b"2026-03-01,a,1,b\n"

# What the file holds, its name, and the exit status.
CASES = [
    ("One event", "one.jsonl", 0),
    ("JSON Lines with a line of 1 GiB", "line.jsonl.gz", 0),
    ("JSON Lines with a line of 8 GiB", "line.jsonl.zst", 0),
    ("JSON Lines with 4 million blank lines", "blank.jsonl.zst", 0),
    ("CSV with a row of 1 GiB", "row.csv.zst", 2),
    ("CSV with 400 rows of 3 MiB", "rows.csv.zst", 2),
    ("Parquet with a cell of 1 GiB", "cell.parquet", 2),
    ("Avro with a block of 1 GiB", "block.avro", 2),
    ("Avro with 400 records of 3 MiB", "records.avro", 0),
    ("A catalogue with one row 16 million times", "items.csv.zst", 0),
    ("Settings of 1 GiB", "settings.yaml.zst", 2),
]


def write_packed(path: Path, start: bytes, piece: bytes, times: int) -> None:
    with gzip.open(path, "wb", 6) if path.suffix == ".gz" else zstandard.open(path, "wb") as file:
        for part in (start, *repeat(piece, times)):
            file.write(part)


def write_avro(path: Path, size: int, records: int) -> None:
    item = {"type": "record", "name": "item", "fields": [{"name": "id", "type": "string"}]}
    kinds = {"time": "long", "items": {"type": "array", "items": item}, "page": "string"}
    fields = [{"name": name, "type": kind} for name, kind in kinds.items()]
    events = repeat({"time": 1772323200, "items": [{"id": "a"}], "page": "x" * size}, records)
    with path.open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "e", "fields": fields}, events, "deflate")


def write_files(folder: Path) -> None:
    text = b"x" * MIB
    (folder / "one.jsonl").write_bytes(EVENT)
    write_packed(folder / "line.jsonl.gz", EVENT, text, 1024)
    write_packed(folder / "line.jsonl.zst", EVENT, text, 8192)
    write_packed(folder / "blank.jsonl.zst", EVENT, b"\n" * 10**6, 4)
    write_packed(folder / "row.csv.zst", HEADER + ROW, text, 1024)
    write_packed(folder / "rows.csv.zst", HEADER, b"2026-03-01," + 3 * text + b",1,b\n", 400)
    write_packed(folder / "items.csv.zst", b"id,g\n", b"a,b\n" * 10**6, 16)
    (folder / "items.yaml").write_text("catalog: {path: items.csv.zst}")
    write_packed(folder / "settings.yaml.zst", b"k: ", text, 1024)
    write_avro(folder / "block.avro", 1024 * MIB, 1)
    write_avro(folder / "records.avro", 3 * MIB, 400)
    row = f"SELECT '2026-03-01' AS time, repeat('x', {1024 * MIB}) AS item, 1 AS position"
    duckdb.sql(row).write_parquet(str(folder / "cell.parquet"), compression="zstd")


def replay(folder: Path, name: str) -> tuple[int, int]:
    """The exit status, and the peak resident bytes."""
    config = {"items.csv.zst": "items.yaml", "settings.yaml.zst": name}.get(name)
    arguments = ["one.jsonl", "--config", config] if config else [name]
    command = [sys.executable, "-m", "monitor", "replay", *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return os.waitstatus_to_exitcode(status), peak


def main() -> int:
    met = True
    with TemporaryDirectory(prefix="fairmon-") as folder:
        with ProcessPoolExecutor(1) as pool:  # a replay would inherit this process's peak
            pool.submit(write_files, Path(folder)).result()
        print("| File | Size | Exit status | Peak memory |\n|---|--:|--:|--:|")
        for content, name, expected in CASES:
            status, peak = replay(Path(folder), name)
            size = Path(folder, name).stat().st_size
            print(f"| {content} | {size / 1e3:,.1f} kB | {status} | {peak / 1e9:.2f} GB |")
            met &= status == expected and peak < LIMIT
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
