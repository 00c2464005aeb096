"""Messages of the user's own types, read by paths."""

import base64
import subprocess
import sys

import pytest
from google.protobuf import descriptor_pb2, json_format
from hypothesis import given
from hypothesis import strategies as st

from monitor.config.formats import ProtobufSettings
from monitor.config.settings import Settings
from monitor.config.settings_file import load_settings
from monitor.core import limits
from monitor.core.errors import InputError
from monitor.formats.decoder import Decoder
from monitor.formats.protobuf.names import PathNames
from monitor.formats.protobuf.readers import NamedMessage
from tests.formats.decoding import as_json, decoded_by, decoder_for, lists_of, reasons
from tests.making import encoded
from tests.processes import write_settings
from tests.serializers import Compiled, Serializers
from tests.sources.reading import plain

COMMON = """
syntax = "proto3";
package shop;
import "confluent/meta.proto";
import "google/type/money.proto";
import "google/protobuf/wrappers.proto";
enum Size { SIZE_UNSPECIFIED = 0; SMALL = 1; LARGE = 2; }
message Hit {
  int64 product_id = 1 [(confluent.field_meta) = {doc: "The id"}];
  google.protobuf.FloatValue model_score = 2;
  Size seller_size = 3;
  int32 slot = 4;
  google.type.Money price = 5;
}
"""
SEARCH = """
syntax = "proto3";
package shop;
import "common.proto";
import "confluent/type/decimal.proto";
import "google/protobuf/any.proto";
import "google/protobuf/duration.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
message Zebra { string clicked_id = 1; }
message Search {
  map<string, string> tags = 1;
  message Request { string text = 1; }
  message Response {
    google.protobuf.Timestamp served_at = 1;
    repeated Hit top_hits = 2;
    map<string, string> request_tags = 3;
    oneof who { string user_id = 4; string device_id = 5; }
    google.protobuf.Any detail = 6;
    google.protobuf.Timestamp expires_at = 7;
    google.protobuf.Duration took = 8;
    google.protobuf.Value debug = 9;
    bytes trace = 10;
    repeated Hit other_hits = 11;
  }
}
message Aardvark {
  confluent.type.Decimal exact = 1;
  map<int32, bool> flags = 2;
  google.protobuf.BoolValue known = 3;
  google.protobuf.Struct free = 4;
  google.protobuf.Any packed = 5;
  repeated float weights = 6;
  google.protobuf.Duration took = 7;
  bytes raw = 8;
}
"""
OLD = """
syntax = "proto2";
package old;
message List {
  required int64 time = 1;
  repeated group Items = 2 { required string id = 3; optional double score = 4 [default = 7]; }
  optional string note = 5;
  extensions 100 to 199;
}
extend List { optional int32 later = 100; }
"""
RESPONSE = "shop.Search.Response"
SERVED = {
    "served_at": "2026-03-01T12:00:00.250Z",
    "top_hits": [
        {"product_id": 2**60 + 1, "model_score": 0.9, "seller_size": "LARGE"},
        {"product_id": 7, "model_score": 0, "seller_size": "SMALL", "slot": 1},
        {"product_id": 0, "slot": 2, "price": {"units": 3}},
    ],
    "request_tags": {"page_type": "home"},
    "device_id": "d",
}
PATHS = {
    "time": "served_at",
    "item": "top_hits[].product_id",
    "score": "top_hits[].model_score",
    "position": "top_hits[].slot",
    "user": "user_id | device_id",
    "labels": {"size": "top_hits[].seller_size"},
    "context": {"page": "request_tags.page_type"},
}
READING = {"paths": PATHS, "first_position": 0}
EXPECTED = as_json(
    [SERVED | {"top_hits": [{"slot": 0} | hit for hit in SERVED["top_hits"]]}], **READING
)


@pytest.fixture(scope="module")
def types(tmp_path_factory):
    return Compiled(tmp_path_factory.mktemp("types"), common=COMMON, search=SEARCH, old=OLD)


@pytest.fixture(scope="module")
def served(types):
    return types.message(RESPONSE, SERVED)


@pytest.fixture(scope="module")
def from_file(types):
    return decoder_for(protobuf=types.settings(RESPONSE), **READING)


def test_several_types_with_imports_through_a_registry(types, served, registry):
    writer = Serializers(registry.url)
    others = [types.message(f"shop.{name}", {}) for name in ("Zebra", "Search.Request", "Aardvark")]
    records = [writer.protobuf(each) for each in (*others, served)]
    where = {"where": {"@type": RESPONSE}}
    decoded = decoded_by(decoder_for(registry.url, paths=PATHS | where, first_position=0), records)
    assert (list(plain(decoded.batch)), decoded.ignored) == (EXPECTED, [0, 1, 2])
    assert EXPECTED[0]["score"] == [0.9, 0, None]
    assert EXPECTED[0]["labels"][2] == ()


def test_a_guid_in_a_header(served, registry):
    writer = Serializers(registry.url, header=True)
    value = writer.protobuf(served)
    ((_, header),) = writer.headers
    assert lists_of(decoder_for(registry.url, **READING), [header + value]) == EXPECTED


def test_a_descriptor_whose_type_names_are_relative(served, registry):
    """A registry that has parsed a schema's text needn't resolve the names in it."""
    record = Serializers(registry.url).protobuf(served)
    for schema in registry.schemas:
        file = descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(schema["schema"]))
        file.name = "default"
        for outer in file.message_type:
            for field in (field for each in (outer, *outer.nested_type) for field in each.field):
                field.ClearField("json_name")
                if field.type_name:
                    field.type_name = field.type_name.removeprefix(".shop").removeprefix(".")
                    field.ClearField("type")
        schema["schema"] = base64.b64encode(file.SerializeToString()).decode()
    assert lists_of(decoder_for(registry.url, **READING), [record]) == EXPECTED


def test_a_descriptor_file_reads_bare_framed_and_json_records(from_file, served, registry):
    text = json_format.MessageToJson(
        served, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    ).replace('"SIZE_UNSPECIFIED"', "null")
    records = [
        served.SerializeToString(),
        Serializers(registry.url).protobuf(served),
        text.encode(),
    ]
    assert lists_of(from_file, records) == EXPECTED * 3


def test_paths_may_use_the_names_of_protobufs_json(types, served):
    paths = {
        "time": "servedAt",
        "item": "otherHits[].productId | topHits[].productId",
        "score": "topHits[].modelScore",
        "user": "deviceId",
        "context": {"page": "requestTags.page_type"},
    }
    decoder = decoder_for(protobuf=types.settings(RESPONSE), paths=paths)
    fields = json_format.MessageToDict(served, always_print_fields_with_no_presence=True)
    del fields["otherHits"]
    expected = as_json([fields], paths=paths)
    assert lists_of(decoder, [served.SerializeToString()]) == expected
    assert len(expected[0]["item"]) == 3


def test_a_search_with_no_hits_is_an_empty_list(types, from_file):
    record = types.message(RESPONSE, {"served_at": SERVED["served_at"]}).SerializeToString()
    assert [each["item"] for each in lists_of(from_file, [record])] == [[]]


def test_odd_values_in_unread_fields(types, from_file):
    odd = types.message(RESPONSE, SERVED)
    odd.detail.type_url, odd.detail.value = "type.googleapis.com/other.Type", b"\xff"
    odd.expires_at.seconds, odd.took.seconds, odd.took.nanos = 2**62, 2**62, -1
    odd.debug.number_value, odd.trace = float("nan"), b"\xff"
    odd.other_hits.add(seller_size=99)
    field_of_a_newer_version = b"\xf8\x07\x01"
    assert lists_of(from_file, [odd.SerializeToString() + field_of_a_newer_version]) == EXPECTED


def test_proto2(types):
    event = {"time": 1772352000, "items": [{"id": "a", "score": 1}, {"id": "b"}]}
    record = types.message("old.List", event | {"[old.later]": 1}).SerializeToString()
    note_in_bad_utf8 = b"\x2a\x01\xff"
    decoder = decoder_for(protobuf=types.settings("old.List"))
    assert lists_of(decoder, [record + note_in_bad_utf8]) == as_json([event])


def test_values_are_those_of_protobufs_json(types):
    fields = {
        "flags": {"-1": True, "2": False},
        "known": False,
        "free": {"a": [1, "x", None, [], {}], "b": {"c": False, "d": "", "e": 0}},
        "packed": {"@type": "type.googleapis.com/shop.Zebra", "clicked_id": "z"},
        "weights": [0.1, 3e-9],
        "took": "1.500s",
        "raw": "/w==",
    }
    message = types.message("shop.Aardvark", fields)
    message.exact.value, message.exact.scale = (-1225).to_bytes(2, signed=True), 2
    settings = ProtobufSettings(**types.settings("shop.Aardvark"))
    found = NamedMessage(settings, "", PathNames.of(())).read_bare(message.SerializeToString())
    fields["packed"]["@type"] = "shop.Zebra"
    assert found == fields | {"exact": "-12.25", "@type": "shop.Aardvark"}


def test_a_damaged_record_costs_only_itself(served, registry):
    record = Serializers(registry.url).protobuf(served)
    prefix, data = record[:5], served.SerializeToString()
    indexes = [b"\2\x10", b"\4\2\x10", b"\2\1", b"\xff" * 9, b"\xfe\xff\xff\xff\x07"]
    bad = [record[:-1], prefix, *(prefix + each + data for each in indexes)]
    huge = record + bytes(limits.MESSAGE_BYTES)
    decoded = decoded_by(decoder_for(registry.url, **READING), [*bad, huge, record])
    assert reasons(decoded) == ["not_protobuf"] * len(bad) + ["too_large"]
    assert list(plain(decoded.batch)) == EXPECTED


@given(st.integers(0, 200), st.binary(max_size=8), st.integers(0, 8))
def test_no_damage_raises(from_file, served, at, junk, cut):
    data = served.SerializeToString()
    decoded = from_file.decode([data[:at] + junk + data[at + cut :], data])
    assert len(decoded.batch) + len(decoded.rejections) == 2
    assert list(plain(decoded.batch))[-1:] == EXPECTED


def test_a_registry_that_gives_only_text_needs_the_file(types, served, registry):
    record, registry.descriptors = Serializers(registry.url).protobuf(served), False
    assert "set `input.protobuf`" in decoder_for(registry.url).prepare([record], "lists:0")
    decoder = decoder_for(registry.url, protobuf=types.settings(RESPONSE), **READING)
    assert lists_of(decoder, [record]) == EXPECTED


def test_a_schema_that_lacks_an_import_is_named(served, registry):
    record = Serializers(registry.url).protobuf(served)
    registry.schemas[-1]["references"] = []
    (rejection,) = decoded_by(decoder_for(registry.url), [record]).rejections
    assert rejection == (0, "unknown_schema", "schema 2 lacks common.proto, which it imports")


def test_without_settings_the_rejection_names_them(served):
    records = [served.SerializeToString(), *encoded(["text"]), b"plain text"]
    details = [each.detail for each in decoder_for().decode(records).rejections]
    assert ["input.protobuf" in each for each in details] == [True, False, False]


def test_a_wrong_file_or_name_gets_its_remedy(types, tmp_path):
    files = descriptor_pb2.FileDescriptorSet.FromString(types.path.read_bytes())
    alone = descriptor_pb2.FileDescriptorSet(file=[f for f in files.file if f.name[0] == "s"])
    (tmp_path / "alone").write_bytes(alone.SerializeToString())
    (tmp_path / "empty").touch()
    for path, name, words in [
        (tmp_path / "absent", RESPONSE, "descriptor_set`: can't read.*protoc"),
        (types.path.with_name("search.proto"), RESPONSE, "is no descriptor set.*protoc"),
        (tmp_path / "empty", RESPONSE, "has no message.*protoc"),
        (tmp_path / "alone", RESPONSE, "lacks common.proto.*--include_imports"),
        (types.path, "Zebra", r"input\.protobuf\.message.*such as shop\.Zebra"),
    ]:
        with pytest.raises(InputError, match=words):
            Decoder(Settings(input={"protobuf": {"descriptor_set": path, "message": name}}))


def test_the_files_path_starts_at_the_settings(types, served):
    protobuf = {"descriptor_set": types.path.name, "message": RESPONSE}
    settings = load_settings(
        write_settings(types.path.parent, input=READING | {"protobuf": protobuf})
    )
    assert lists_of(Decoder(settings), [served.SerializeToString()]) == EXPECTED


@pytest.mark.parametrize("absent", ["google.protobuf", "google.type"])
def test_a_missing_extra_gives_the_install_command(absent, served, registry, monkeypatch, types):
    record = Serializers(registry.url).protobuf(served)
    for name in [name for name in sys.modules if name.startswith(absent)]:
        monkeypatch.setitem(sys.modules, name, None)
    for name in ("readers", "descriptors", "messages"):
        monkeypatch.delitem(sys.modules, f"monitor.formats.protobuf.{name}")
    assert 'pip install ".[protobuf]"' in decoder_for(registry.url).prepare([record], "lists:0")
    with pytest.raises(InputError, match=r'pip install "\.\[protobuf\]"'):
        decoder_for(protobuf=types.settings(RESPONSE))


def test_json_and_avro_load_nothing_of_the_extra():
    program = (
        "import sys, monitor.formats.decoder, monitor.formats.registry.schemas;"
        "import monitor.formats.avro.datum, monitor.sources.labels.records;"
        "print([name for name in sys.modules if name.startswith('google.')])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
