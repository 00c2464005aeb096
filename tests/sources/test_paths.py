import gzip
import hashlib
import io
import os
import sys
import threading
from pathlib import Path

import pytest
import zstandard

from monitor.config.settings import Settings
from monitor.core.errors import InputError
from monitor.sources.logs import read_logs
from monitor.sources.selection import Selection
from tests.sources.reading import read, write

LINES = b'{"time": 5, "items": [{"id": "a"}]}\nbroken\n'
TABLE = b"time;item;position\n5;a;1\n6;b;x\n"


@pytest.fixture
def export(tmp_path):
    for name in ("a.jsonl", "day=2/b.jsonl", "day=2/[c].jsonl", ".a.crc", "_tmp/d.jsonl"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write(tmp_path, name, LINES)
    for name, content in {"_SUCCESS": "{}", "README.md": "logs", "day=2/empty.csv": ""}.items():
        write(tmp_path, name, content)
    (tmp_path / "day=2/circle").symlink_to(tmp_path / "day=2")
    return tmp_path


ALL = {"a.jsonl", "b.jsonl", "[c].jsonl"}


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ([""], ALL),
        (["*"], ALL),
        (["**/*.jsonl"], ALL),
        (["a.jsonl", "day=2/../a.jsonl", ""], ALL),
        (["*.jsonl"], {"a.jsonl"}),
        (["_SUCCESS", "a.jsonl"], {"a.jsonl"}),
        (["day=2/[c].jsonl"], {"[c].jsonl"}),
        (["_tmp"], {"d.jsonl"}),
    ],
)
def test_patterns_and_folders_give_each_log_once(export, typed, found):
    paths = Selection(tuple(export / each for each in typed)).paths
    assert sorted(path.name for path in paths) == sorted(found)


def test_a_pattern_or_folder_without_logs_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no log matches"):
        read(tmp_path / "*.csv")
    with pytest.raises(InputError, match="holds no log"):
        read(tmp_path)


def test_the_catalogue_in_a_folder_is_no_log(tmp_path):
    write(tmp_path, "a.jsonl", LINES)
    catalog = write(tmp_path, "items.csv", "id,g\na,f\n")
    assert read(tmp_path, catalog={"path": catalog})[0].accepted == 1


@pytest.mark.parametrize(
    ("content", "line"),
    [(LINES, 2), (zstandard.compress(LINES), 2), (TABLE, 3), (gzip.compress(TABLE), 3)],
    ids=["lines", "zstd", "table", "gzip"],
)
def test_standard_input(monkeypatch, content, line):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    with read_logs([Path("-")], Settings(), lambda *_: None, {"checksums"}) as log:
        assert [batch.time.tolist() for batch in log.batches()] == [[5_000_000]]
    assert log.examples[0].startswith(f"standard input, line {line}: ")
    assert log.checksums == {"standard input": hashlib.sha256(content).hexdigest()}


def test_errors_name_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    with pytest.raises(InputError, match=r"^standard input: no usable record\. It is empty"):
        read(Path("-"))


def test_a_table_in_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "63")
    threading.Thread(target=pipe.write_bytes, args=[TABLE], daemon=True).start()
    assert read(pipe)[0].accepted == 1
