import gzip
import random

import pytest
from kafka.record.default_records import DefaultRecordBatchBuilder

from monitor.kafka import compression
from tests.kafka.batches import read_batches


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_a_batch_of_many_pieces_is_read_in_order_with_a_filler_for_a_huge_record(
    broker, monkeypatch, codec
):
    monkeypatch.setattr(compression, "_PIECE", 1000)
    monkeypatch.setattr(compression, "RECORD_BYTES", 100_000)
    topic, rng = broker.create_topic(), random.Random(0)
    values = [rng.randbytes(9) * rng.randrange(3000) for _ in range(20)]
    values[7], values[8] = bytes(300_000), None
    options = {"compression_type": codec, "batch_size": 1 << 20, "linger_ms": 30_000}
    broker.produce(topic, values, key=b"k", timestamp_ms=1234, **options)
    polls, damaged = read_batches(broker, topic, 20)
    expected = [(n, 1_234_000, b"k", value) for n, value in enumerate(values)]
    expected[7] = (7, 1_234_000, None, b"?" * 100_000)
    columns = ((poll.offsets, poll.timestamps, poll.keys, poll.values) for poll in polls)
    assert [row for each in columns for row in zip(*each, strict=True)] == expected
    assert damaged == []


@pytest.mark.parametrize("size", [5000, 50_000])
def test_a_batch_that_ends_inside_a_record_is_an_error(monkeypatch, size):
    monkeypatch.setattr(compression, "_PIECE", 1000)
    monkeypatch.setattr(compression, "RECORD_BYTES", 10_000)
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 20)
    builder.append(0, 0, None, bytes(size), [])
    records = bytes(builder.build()[builder.HEADER_STRUCT.size :])
    assert len(list(compression.expand(1, gzip.compress(records)))) == 1
    with pytest.raises(EOFError):
        list(compression.expand(1, gzip.compress(records[:-1])))
