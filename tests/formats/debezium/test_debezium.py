"""Events that are rows of a table."""

import json

import pytest

from monitor.config.settings import Settings
from monitor.daemon.plan import Plan
from monitor.formats.decoder import Decoder
from tests.formats.debezium.captured import SHAPES, captured
from tests.formats.decoding import as_json, decoded_by, decoder_for, reasons
from tests.making import encoded
from tests.sources.reading import plain, read, write

PATHS = {"time": "served_at", "ranking": "id", "item": "hits[].sku", "score": "hits[].score"}
READING = {"envelope": "debezium", "paths": PATHS}
INSERTED = as_json(
    [
        {
            "id": 1,
            "time": "2026-03-01 12:00:00",
            "items": [{"id": "a", "score": 0.9}, {"id": "b", "score": 0.5}],
        },
        {"id": 2, "time": "2026-03-01 12:00:01.5", "items": [{"id": "d", "score": 0.7}]},
    ]
)


def values(shape):
    return [value for _, value in captured(shape, "lists")]


@pytest.mark.parametrize("shape", SHAPES)
def test_only_new_rows_count(shape):
    decoded = decoded_by(decoder_for(**READING), values(shape))
    assert (list(plain(decoded.batch)), decoded.rejections) == (INSERTED, [])
    assert decoded.ignored == list(range(2, len(values(shape))))


def test_from_a_file(tmp_path):
    path = write(tmp_path, "changes.jsonl", b"\n".join(filter(None, values("default"))))
    log, lists = read(path, input=READING)
    assert (lists, log.ignored) == (INSERTED, 2)


def test_a_bad_record_is_rejected_and_a_truncation_ignored():
    insert = json.loads(values("without-schemas")[0])
    odd = [insert | {"after": None}, insert | {"after": 3}, insert | {"op": "t", "after": None}]
    decoded = decoded_by(decoder_for(**READING), [b"{", *encoded(odd)])
    assert (reasons(decoded), decoded.ignored) == (["not_json", "bad_field", "bad_field"], [3])


@pytest.mark.parametrize("shape", ["default", "without-schemas"])
def test_without_the_setting_the_rejection_names_it(shape):
    assert "input.envelope" in decoder_for().decode(values(shape)).rejections[0].detail


def test_the_envelope_shapes_tallies_and_the_source_of_schemas_does_not():
    def fingerprint(**given):
        return Plan.of(Settings(input=given)).fingerprint

    protobuf = {"descriptor_set": "types.binpb", "message": "a.B"}
    assert fingerprint(envelope="debezium") != fingerprint()
    assert fingerprint(protobuf=protobuf, registry={"url": "http://127.0.0.1"}) == fingerprint()


def test_text_that_looks_like_json_stays_text_and_json_may_start_with_a_space():
    paths = PATHS | {"query": "q", "context": {"age": "age"}}
    hits = ' \n[{"sku": "a", "score": 1}]'
    row = {"id": 1, "served_at": "2026-03-01 12:00:00", "hits": hits, "age": "[18,25]", "q": "[1]"}
    decoder = Decoder(Settings(input=READING | {"paths": paths}, slices=["age"]))
    decoded = decoder.decode(encoded([{"op": "c", "after": row}]))
    (found,) = plain(decoded.batch)
    assert (found["context"], decoded.bad_fields) == ((("age", "[18,25]"),), ())


@pytest.mark.parametrize("label", [{"a": 0.7, "b": 0.3}, "[18,25]"])
def test_a_label_in_a_column_is_read_as_it_is_without_the_envelope(label):
    def read(envelope, record):
        paths = {"time": "t", "ranking": "r", "item": "sku", "position": "p", "labels": {"g": "g"}}
        decoder = Decoder(Settings(input={"envelope": envelope, "paths": paths}))
        (found,) = plain(decoder.decode(encoded([record])).batch)
        return found

    row = {"t": "2026-03-01 12:00:00", "r": "1", "sku": "x", "p": 1, "g": label}
    text = label if isinstance(label, str) else json.dumps(label)
    assert read("debezium", {"op": "c", "after": row | {"g": text}}) == read(None, row)
