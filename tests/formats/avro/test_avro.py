import io
import json
import math

import avro.datafile
import avro.io
import avro.schema
import fastavro
import pytest

from monitor.config.settings import Settings
from monitor.core.errors import InputError
from monitor.formats.decoder import Decoder
from tests.formats.decoding import as_json, decoded_by, decoder_for, lists_of, reasons
from tests.making import T0
from tests.registry import ITEM, event_schema, framed
from tests.serializers import Serializers
from tests.sources.reading import plain, read, write

EVENT = {"id": "r", "time": T0 * 1000, "items": [{"id": "a", "score": 0.5}, {"id": "b"}]}
NATIVE = as_json([EVENT])
PATHS = {"time": "time", "ranking": "id", "item": "items[].id", "score": "items[].score"}


def record(name, **fields):
    listed = [{"name": key, "type": kind} for key, kind in fields.items()]
    return {"type": "record", "namespace": "shop", "name": name, "fields": listed}


def with_field(kind, **more):
    schema = event_schema()
    return schema | {"fields": [{"name": "extra", "type": kind, **more}, *schema["fields"]]}


def test_a_union_of_references_with_a_type_in_common(registry):
    writer = Serializers(registry.url)
    item = writer.reference(ITEM | {"namespace": "shop"})
    ranking = writer.reference(event_schema("Item") | {"namespace": "shop"}, [item])
    click = writer.reference(record("Click", id="string", time="long", item="Item"), [item])
    values = [("shop.Click", {"id": "c", "time": 1, "item": {"id": "a"}}), ("shop.Ranking", EVENT)]
    records = [writer.avro(["shop.Click", "shop.Ranking"], v, [click, ranking]) for v in values]
    decoder = decoder_for(registry.url, paths=PATHS | {"where": {"@type": "shop.Ranking"}})
    no_such_branch = [records[1][:5] + index + records[1][6:] for index in (b"\1", b"\4")]
    decoded = decoded_by(decoder, records + no_such_branch)
    assert (list(plain(decoded.batch)), decoded.ignored) == (NATIVE, [0])
    assert reasons(decoded) == ["not_avro"] * 2


def test_references_that_each_define_the_same_type(registry):
    registry.add(2, record("Click", item=ITEM), "click")
    registry.add(3, event_schema() | {"namespace": "shop"}, "ranking")
    references = [{"name": s, "subject": s, "version": 1} for s in ("click", "ranking")]
    registry.add(1, ["null", "shop.Click", "shop.Ranking"], references=references)
    data = framed(1, event_schema(), EVENT)
    assert lists_of(decoder_for(registry.url), [data[:5] + b"\4" + data[5:]]) == NATIVE


def test_one_record_type_for_lists_and_for_feedback(registry):
    clicks = {"type": "array", "items": record("Click", id="string", click="boolean")}
    schema = event_schema()
    schema["fields"] += [
        {"name": "feedback", "type": clicks},
        {"name": "ranking", "type": "string"},
    ]
    registry.add(1, schema)
    events = [
        EVENT | {"feedback": [], "ranking": ""},
        EVENT | {"items": [], "feedback": [{"id": "a", "click": True}], "ranking": "r"},
    ]
    decoder = Decoder(Settings(input={"registry": {"url": registry.url}}))
    decoded = decoded_by(decoder, [framed(1, schema, each) for each in events])
    assert (list(plain(decoded.batch)), decoded.ignored) == (NATIVE, [1])


ENUM = {"type": "enum", "name": "Kind", "symbols": ["A"]}


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


# The registered field, the plain type with which it is written, and the value.
ODD = {
    "null for a string": ({"kind": "string", "default": None}, "string", "x"),
    "text for a number": ({"kind": "int", "default": "0"}, "int", 1),
    "text for null": ({"kind": ["null", "int"], "default": "null"}, ["null", "int"], 1),
    "no such symbol": ({"kind": ENUM | {"default": "B"}}, ENUM, "A"),
    "the end of time": ({"kind": logical("long", "timestamp-millis")}, "long", 2**63 - 1),
    "before time": ({"kind": logical("long", "local-timestamp-micros")}, "long", -(2**63)),
    "no date": ({"kind": logical("int", "date")}, "int", 2**31 - 1),
    "no time of day": ({"kind": logical("int", "time-millis")}, "int", -1),
    "an empty uuid": ({"kind": logical("string", "uuid")}, "string", ""),
    "no precision": ({"kind": logical("bytes", "decimal")}, "bytes", b"\1"),
    "a scale too large": (
        {"kind": logical("bytes", "decimal", precision=1, scale=3)},
        "bytes",
        b"",
    ),
    "bad UTF-8": ({"kind": "string"}, "bytes", b"\xff\xfe"),
    "bytes": ({"kind": "bytes"}, "bytes", b"\xff\xfe"),
    "not a number": ({"kind": "double"}, "double", math.nan),
}


@pytest.mark.parametrize("case", ODD)
def test_an_unread_field_with_an_odd_default_or_value(registry, case, tmp_path):
    field, written_as, value = ODD[case]
    schema = with_field(**field)
    registry.add(1, schema)
    data = framed(1, with_field(written_as), EVENT | {"extra": value})
    assert lists_of(decoder_for(registry.url), [data]) == NATIVE

    file, sync = io.BytesIO(), bytes(16)
    file.write(b"Obj\1")
    metadata = {"avro.schema": json.dumps(schema).encode()}
    fastavro.schemaless_writer(file, {"type": "map", "values": "bytes"}, metadata)
    file.write(sync + b"\2")
    fastavro.schemaless_writer(file, "bytes", data[5:])
    assert read(write(tmp_path, "old.avro", file.getvalue() + sync))[1] == NATIVE


def test_an_odd_value_in_a_field_that_is_read_is_named(registry):
    registry.add(1, event_schema())
    data = framed(1, event_schema(), EVENT | {"time": 2**63 - 1})
    assert reasons(decoded_by(decoder_for(registry.url), [data])) == ["bad_time"]


def test_a_decimal_is_read_as_its_number(registry):
    item = record("Item", id="string", score=logical("bytes", "decimal", precision=4, scale=2))
    registry.add(1, event_schema(item))
    event = EVENT | {"items": [{"id": "a", "score": (1225).to_bytes(2)}]}
    (found,) = lists_of(decoder_for(registry.url), [framed(1, event_schema(item), event)])
    assert found["score"] == [12.25]


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy"])
def test_container_files(codec, tmp_path):
    path = tmp_path / "log.avro"
    with path.open("wb") as file:
        fastavro.writer(file, event_schema(), [EVENT], codec)
    assert read(path)[1] == NATIVE
    with pytest.raises(InputError, match="cut short"):
        read(write(tmp_path, "cut.avro", path.read_bytes()[:-20]))


def test_a_container_file_from_apaches_writer(tmp_path):
    items = {"type": "array", "items": ITEM}
    schema = avro.schema.parse(json.dumps(record("R", id="string", time="long", items=items)))
    path = tmp_path / "log.avro"
    with avro.datafile.DataFileWriter(path.open("wb"), avro.io.DatumWriter(), schema) as writer:
        writer.append(EVENT)
    assert read(path)[1] == NATIVE
