"""Files that are past a limit, which must cost no more memory than the limit allows."""

import gzip
import io
import json
import tracemalloc
from contextlib import contextmanager

import duckdb
import fastavro
import pytest
import zstandard

from monitor.config.settings import Settings
from monitor.config.settings_file import load_settings
from monitor.core import limits
from monitor.core.errors import InputError
from monitor.sources import jsonlines
from monitor.sources.labels.catalog import read_catalog
from tests.sources.reading import read, write

HUGE = 128 << 20
PACKINGS = {"none": bytes, "gzip": lambda data: gzip.compress(data, 1), "zstd": zstandard.compress}
HEADER, ROW = b"time,item,position,g\n", b"2026-03-01,a,1,b\n"


def line(time):
    return json.dumps({"time": time, "items": [{"id": "a"}]}).encode() + b"\n"


@contextmanager
def little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < HUGE * 3 // 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_huge_line_is_one_rejected_record(tmp_path, monkeypatch, packing):
    monkeypatch.setattr(jsonlines, "usable_cores", lambda: 1)
    read(write(tmp_path, "warm.jsonl", line(1) + b"{"))
    content = line(1) + b"x" * HUGE + b"\n" + line(2) + b"{\n"
    path = write(tmp_path, "log.jsonl", PACKINGS[packing](content))
    with little_memory():
        log, lists = read(path)
    path.unlink()
    assert (len(lists), log.rejected) == (2, {"too_large": 1, "not_json": 1})
    assert [each.split(":")[0] for each in log.examples] == [f"{path}, line {n}" for n in (2, 4)]


@pytest.mark.parametrize("packing", ["none", "gzip"])
@pytest.mark.parametrize("chunk", [1, 50, 200, 201, 202, 1000])
def test_where_a_chunk_ends_changes_no_line(tmp_path, monkeypatch, packing, chunk):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 200)
    monkeypatch.setattr(jsonlines, "CHUNK_BYTES", chunk)
    sizes = [200, 201, 60, 202, 203, 999, 199, 700]
    content = b"".join(line(time).rjust(size) for time, size in enumerate(sizes, 1))[:-1]
    log, lists = read(write(tmp_path, "log.jsonl", PACKINGS[packing](content)))
    assert [each["time"] // 10**6 for each in lists] == [1, 3, 7]
    assert log.rejected == {"too_large": 5}
    assert [int(each.split("line ")[1][0]) for each in log.examples] == [2, 4, 5, 6, 8]


@pytest.mark.parametrize("before", [1, 100])
def test_a_table_with_a_huge_row_is_refused(tmp_path, before):
    content = zstandard.compress(HEADER + ROW * before + b"x" * HUGE + b"\n" + ROW)
    path = write(tmp_path, "log.csv.zst", content)
    with little_memory(), pytest.raises(InputError, match=f"line {before + 2}: the row is over"):
        read(path)


def test_a_catalogue_with_a_huge_row_is_refused(tmp_path):
    path = write(tmp_path, "items.csv.zst", zstandard.compress(b"id,g\na," + b"x" * HUGE))
    with little_memory(), pytest.raises(InputError, match="line 2: the row is over"):
        read_catalog(Settings(catalog={"path": path}))


def test_a_quote_that_only_another_separator_would_open_does_no_harm(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 1000)
    _, lists = read(write(tmp_path, "log.csv", HEADER + b'2026-03-01,a;"b,1,b\n' + ROW * 200))
    assert len(lists) == 201


def test_a_table_with_too_many_columns_is_refused(tmp_path):
    with pytest.raises(InputError, match="more than 20000 columns"):
        read(write(tmp_path, "log.csv", b"time,item,position" + b",c" * limits.COLUMNS))


def test_a_huge_parquet_cell_is_refused_if_it_is_read(tmp_path):
    path, huge = tmp_path / "log.parquet", f"repeat('x', {limits.MESSAGE_BYTES + 1})"
    rows = f"SELECT '2026-03-01' AS time, 'a' AS item, 1 AS position, 'b' AS g, {huge} AS page"
    duckdb.sql(rows).write_parquet(str(path))
    assert len(read(path, attributes=["g"])[1]) == 1
    with pytest.raises(InputError, match="a cell is over"):
        read(path, attributes=["page"])


@pytest.mark.parametrize("codec", ["null", "deflate", "bzip2", "xz", "snappy", "lz4"])
def test_an_avro_block_over_the_limit_is_refused(tmp_path, monkeypatch, codec):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 50_000)
    item = {"type": "record", "name": "item", "fields": [{"name": "id", "type": "string"}]}
    fields = [
        {"name": "time", "type": "long"},
        {"name": "items", "type": {"type": "array", "items": item}},
        {"name": "page", "type": "string"},
    ]

    def container(*sizes):
        data, schema = io.BytesIO(), {"type": "record", "name": "event", "fields": fields}
        events = [{"time": 1, "items": [{"id": "a"}], "page": "x" * size} for size in sizes]
        fastavro.writer(data, schema, events, codec, sync_interval=1)
        return write(tmp_path, "log.avro", data.getvalue())

    assert len(read(container(49_000, 49_000))[1]) == 2
    with pytest.raises(InputError, match="a block of more than 50000 bytes"):
        read(container(10, 50_000, 10))


def test_huge_settings_are_refused(tmp_path):
    path = write(tmp_path, "fairmon.yaml", zstandard.compress(b"k: " + b"1" * HUGE))
    with little_memory(), pytest.raises(InputError, match="too large for settings"):
        load_settings(path)


@pytest.mark.parametrize("form", ["[{}]", "{{<<: [{}]}}"])
def test_aliases_that_multiply_are_refused(tmp_path, form):
    lines = [f"a{n}: &a{n} " + form.format(", ".join([f"*a{n - 1}"] * 9)) for n in range(1, 12)]
    with pytest.raises(InputError, match="fewer aliases"):
        load_settings(write(tmp_path, "fairmon.yaml", "\n".join(["a0: &a0 {k: 1}", *lines])))
