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
from monitor.formats.decoder import Decoder
from monitor.sources import avro_blocks, jsonlines
from monitor.sources.labels.catalog import read_catalog
from monitor.sources.tables import database, impressions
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


def container(folder, codec, *sizes):
    """An Avro file with a block for each event."""
    item = {"type": "record", "name": "item", "fields": [{"name": "id", "type": "string"}]}
    fields = [
        {"name": "time", "type": "long"},
        {"name": "items", "type": {"type": "array", "items": item}},
        {"name": "page", "type": "string"},
    ]
    data, schema = io.BytesIO(), {"type": "record", "name": "event", "fields": fields}
    events = [{"time": 1, "items": [{"id": "a"}], "page": "x" * size} for size in sizes]
    fastavro.writer(data, schema, events, codec, sync_interval=1)
    return write(folder, "log.avro", data.getvalue())


def runs(path):
    return list(jsonlines.read_lines([path], Decoder(Settings()), lambda *_: None))


@pytest.mark.parametrize("codec", ["null", "deflate", "bzip2", "xz", "snappy", "lz4"])
def test_an_avro_block_over_the_limit_is_refused(tmp_path, monkeypatch, codec):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 50_000)
    assert len(read(container(tmp_path, codec, 49_000, 49_000))[1]) == 2
    with pytest.raises(InputError, match="a block of more than 50000 bytes"):
        read(container(tmp_path, codec, 10, 50_000, 10))


@pytest.mark.parametrize(("size", "lengths"), [(10, [5]), (400, [2, 2, 1]), (2000, [1] * 5)])
def test_large_avro_records_are_read_a_few_at_a_time(tmp_path, monkeypatch, size, lengths):
    monkeypatch.setattr(avro_blocks, "_RUN_BYTES", 1000)
    path = container(tmp_path, "deflate", *[size] * 5)
    assert [len(run.decoded.batch) for run in runs(path)] == lengths


@pytest.mark.parametrize("packing", ["none", "gzip"])
def test_short_lines_are_read_a_few_at_a_time(tmp_path, monkeypatch, packing):
    monkeypatch.setattr(jsonlines, "CHUNK_LINES", 4)
    content = line(1) + b"\n" * 8 + b"{\n" + line(2)
    path = write(tmp_path, "log.jsonl", PACKINGS[packing](content))
    assert [run.first for run in runs(path)] == [1, 5, 9]
    log, lists = read(path)
    assert (len(lists), log.rejected) == (2, {"not_json": 1})
    assert log.examples[0].startswith(f"{path}, line 10:")


@pytest.mark.parametrize("most", [303, 304, 400, 606, 700])
def test_long_cells_are_read_a_few_whole_lists_at_a_time(tmp_path, monkeypatch, most):
    rows = (f"2026-03-01,{r},{at:x>100},{at}\n" for r in "abcde" for at in range(1, 4))
    path = write(tmp_path, "log.csv", "time,ranking,item,position\n" + "".join(rows))
    whole, fetched, to_lists = read(path)[1], [], impressions.to_lists

    def counting(rows, *others):
        fetched.append(len(rows["time"]))
        return to_lists(rows, *others)

    monkeypatch.setattr(impressions, "to_lists", counting)
    monkeypatch.setattr(limits, "TABLE_TEXT_BYTES", most)
    assert read(path)[1] == whole
    assert max(fetched) == most // 303 * 3


def test_a_list_with_too_much_text_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_TEXT_BYTES", 200)
    rows = (f"2026-03-01,{r},{at:x>100},{at}\n" for r, at in ("a1", "b1", "b2", "c1"))
    log, lists = read(write(tmp_path, "log.csv", "time,ranking,item,position\n" + "".join(rows)))
    assert (len(lists), log.rejected) == (2, {"too_large": 1})
    assert log.examples[0].endswith("line 3: the ranking has more than 200 bytes")


def test_rows_that_exhaust_the_database_are_named_as_the_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_MEMORY", "40MB")
    content = HEADER + (b"2026-03-01," + b"x" * (1 << 20) + b",1,b\n") * 60
    path = write(tmp_path, "log.csv.zst", zstandard.compress(content))
    with pytest.raises(InputError, match=r"log\.csv\.zst has rows too large"):
        read(path)


def test_a_full_scratch_folder_is_named_as_the_cause(monkeypatch):
    monkeypatch.setattr(database, "_MEMORY", "20MB")
    with pytest.raises(InputError, match="Set TMPDIR"), database.connect() as scratch:
        scratch.sql.execute(
            "SET max_temp_directory_size = '1MB'; "
            "CREATE TABLE t AS SELECT hash(range) FROM range(10_000_000)"
        )


def test_a_catalogue_holds_a_repeated_row_once(tmp_path):
    content = zstandard.compress(b"id,g\n" + b"item,group\n" * 1_000_000 + b"b,c\n")
    settings = Settings(catalog={"path": write(tmp_path, "items.csv.zst", content)})
    with little_memory():
        assert len(read_catalog(settings).items) == 2


def test_ids_that_differ_in_two_characters_are_no_repeats(tmp_path):
    rows = "".join(f"SKU-{n // 100:04}-VAR-{n % 100:03},a\n" for n in range(1000))
    settings = Settings(catalog={"path": write(tmp_path, "items.csv", f"id,g\n{rows}".encode())})
    assert len(read_catalog(settings).items) == 1000


@pytest.mark.parametrize("row", ["{0:x>1001},a\n", "{0},{0:x>1001}\n"])
def test_a_large_catalogue_is_refused_only_if_its_cells_are_long(tmp_path, monkeypatch, row):
    monkeypatch.setattr(limits, "TABLE_TEXT_BYTES", 100)

    def catalog(row):
        path = write(tmp_path, "items.csv", "id,g\n" + "".join(map(row.format, range(50))))
        return read_catalog(Settings(catalog={"path": path}, attributes=["g"]))

    assert len(catalog("{0:x>1000},a\n").items) == 50
    with pytest.raises(InputError, match="over 1000 a row"):
        catalog(row)


def test_huge_settings_are_refused(tmp_path):
    path = write(tmp_path, "fairmon.yaml", zstandard.compress(b"k: " + b"1" * HUGE))
    with little_memory(), pytest.raises(InputError, match="too large for settings"):
        load_settings(path)


@pytest.mark.parametrize("form", ["[{}]", "{{<<: [{}]}}"])
def test_aliases_that_multiply_are_refused(tmp_path, form):
    lines = [f"a{n}: &a{n} " + form.format(", ".join([f"*a{n - 1}"] * 9)) for n in range(1, 12)]
    with pytest.raises(InputError, match="fewer aliases"):
        load_settings(write(tmp_path, "fairmon.yaml", "\n".join(["a0: &a0 {k: 1}", *lines])))
