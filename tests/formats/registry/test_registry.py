from types import SimpleNamespace

import pytest

from monitor.config.settings import Settings
from monitor.config.settings_file import load_settings
from monitor.core.errors import InputError
from monitor.formats.decoder import Decoder
from monitor.formats.registry import schemas
from monitor.sources.logs import read_logs
from monitor.sources.selection import Selection
from tests.broker.java import free_ports
from tests.formats.decoding import as_json, decoded_by, decoder_for, lists_of, reasons
from tests.making import T0, encoded
from tests.registry import ITEM, FakeRegistry, event_schema, framed
from tests.serializers import Serializers
from tests.sources.reading import plain, write

EVENT = {"id": "r", "time": T0 * 1000, "items": [{"id": "a", "score": 0.5}, {"id": "b"}]}
RECORD = framed(1, event_schema(), EVENT)
NATIVE = as_json([EVENT])
GUID = b"\1" + bytes(range(16))


@pytest.fixture
def registry(registry):
    registry.add(1, event_schema())
    return registry


def test_each_record_by_its_own_schema_and_each_schema_asked_for_once(registry):
    registry.add(9, ITEM, "an/item", version=3)
    references = [{"name": "Item", "subject": "an/item", "version": 3}]
    registry.add(2, event_schema("Item"), references=references)
    registry.add(3, {}, schemaType="JSON")
    registry.add(4, "", schemaType="XSD")
    data, (text,) = RECORD[5:], encoded([EVENT])
    good = [RECORD, b"\0\0\0\0\2" + data, b"\0\0\0\0\3" + text, text]
    bad = [b"\0\0\0\0\4" + data, b"\0\0\0\0\5" + data, RECORD[:-2], RECORD + b"x", None]
    decoder = decoder_for(registry.url)
    for _ in range(3):
        decoded = decoded_by(decoder, good + bad)
    assert list(plain(decoded.batch)) == NATIVE * 4
    assert reasons(decoded) == ["unknown_schema"] * 2 + ["not_avro"] * 2 + ["empty"]
    assert len(registry.asked) == len(set(registry.asked)) == 7


@pytest.mark.parametrize("guids", [True, False])
@pytest.mark.parametrize(
    "prefix", [b"\0\x7f\xff\xff\xff", b"\0\x80\0\0\0", b"\0\xff\xff\xff\xff", b"\0" * 5, GUID]
)
def test_a_stray_record_costs_only_itself(registry, prefix, guids):
    registry.guids = guids
    decoded = decoded_by(decoder_for(registry.url), [prefix + b"stray", RECORD])
    assert (reasons(decoded), list(plain(decoded.batch))) == (["unknown_schema"], NATIVE)


@pytest.mark.parametrize(("subject", "version"), [("gone", 1), ("any", 7)])
def test_a_missing_reference_is_no_outage(registry, subject, version):
    references = [{"name": "Item", "subject": subject, "version": version}]
    registry.add(2, event_schema("Item"), references=references)
    (rejection,) = decoded_by(decoder_for(registry.url), [b"\0\0\0\0\2", RECORD]).rejections
    assert rejection == (0, "unknown_schema", "the registry lacks a schema that schema 2 refers to")


def test_an_unknown_id_is_asked_for_again_soon_and_then_ever_more_rarely(registry, monkeypatch):
    decoder, record = decoder_for(registry.url), framed(2, event_schema(), EVENT)

    def is_asked_at(second):
        monkeypatch.setattr(schemas, "time", SimpleNamespace(monotonic=lambda: second))
        registry.asked.clear()
        decoded_by(decoder, [record])
        return bool(registry.asked)

    asked = [second for second in range(1700) if is_asked_at(second)]
    assert asked == [0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 1023, 1623]
    registry.add(2, event_schema())
    assert is_asked_at(2223)
    assert lists_of(decoder, [record]) == NATIVE


def in_context(registry, context, topic):
    """A record whose schema has the id 2 there, and refers to a type of that context."""
    first, second = ("id", "note") if context == ".eu" else ("note", "id")
    fields = [{"name": name, "type": "string"} for name in (first, second)]
    item = {"type": "record", "namespace": "shop", "name": "Item", "fields": fields}
    writer = Serializers(f"{registry.url}/contexts/{context}", topic)
    event = EVENT | {"items": [{"id": "a", "note": "no id"}]}
    return writer.avro(event_schema("shop.Item"), event, [writer.reference(item)])


def test_one_id_means_another_schema_in_each_topics_context(registry):
    registry.add(2, ITEM)
    records = {topic: in_context(registry, f".{topic}", topic) for topic in ("eu", "us")}
    assert records["eu"][:5] == records["us"][:5] == b"\0\0\0\0\2"
    decoder, expected = decoder_for(registry.url), as_json([EVENT | {"items": [{"id": "a"}]}])
    for topic, record in records.items():
        assert decoder.prepare([record], f"{topic}:3") is None
    for topic, record in records.items():
        assert lists_of(decoder, [record], f"{topic}:0") == expected


def test_the_address_may_name_the_context(registry):
    record = in_context(registry, ".eu", "named-otherwise")
    expected = as_json([EVENT | {"items": [{"id": "a"}]}])
    assert lists_of(decoder_for(f"{registry.url}/contexts/.eu"), [record]) == expected


@pytest.mark.parametrize("status", [403, 404])
def test_a_schema_under_a_subject_that_is_not_the_topics(registry, status):
    registry.other_subjects = status
    assert lists_of(decoder_for(registry.url), [RECORD]) == NATIVE


@pytest.mark.parametrize("record", [RECORD, b"\1" + (1).to_bytes(16) + RECORD[5:]])
@pytest.mark.parametrize("status", [401, 403, 404, 500, 200])
def test_a_failing_registry_is_a_reason_to_wait(registry, status, record, monkeypatch):
    monkeypatch.setattr(schemas, "RETRY", 3600)
    decoder, registry.status = decoder_for(registry.url), status
    problem, asked = decoder.prepare([record], "lists:0"), len(registry.asked)
    assert registry.url in problem
    assert (decoder.prepare([record], "lists:0"), len(registry.asked)) == (problem, asked)
    monkeypatch.setattr(schemas, "RETRY", 0)
    registry.status = None
    assert lists_of(decoder, [record]) == NATIVE


def test_an_unreachable_registry_and_none_at_all():
    (port,) = free_ports(1)
    assert "can't reach it" in decoder_for(f"http://127.0.0.1:{port}").prepare([RECORD], "lists:0")
    for record in (RECORD, GUID + RECORD[5:]):
        assert "input.registry.url" in decoder_for().decode([record]).rejections[0].detail


def test_framed_json_needs_no_registry():
    (text,) = encoded([EVENT])
    assert lists_of(decoder_for(), [RECORD[:5] + text, GUID + text + b"\n"]) == NATIVE * 2


def test_credentials_come_from_a_file_or_the_environment_and_stay_hidden(tmp_path, monkeypatch):
    def settings(text):
        return load_settings(write(tmp_path, "a.yaml", f"input: {{registry: {{{text}}}}}"))

    with FakeRegistry("me:sesame") as registry:
        registry.add(1, event_schema())
        user = f"url: '{registry.url}', username: me"
        secret = write(tmp_path, "secret", "sesame\n")
        assert Decoder(settings(f"{user}, password_file: secret")).prepare([RECORD], "a:0") is None
        secret.write_text("old sesame")
        problem = Decoder(settings(f"{user}, password_file: secret")).prepare([RECORD], "a:0")
        assert "401" in problem
        assert "sesame" not in problem
        for text in (user, f"{user}, password: sesame", "url: 'http://me:sesame@127.0.0.1'"):
            with pytest.raises(InputError, match=r"input\.registry") as caught:
                Decoder(settings(text))
            assert "sesame" not in str(caught.value)
        monkeypatch.setenv("FAIRMON_INPUT__REGISTRY__PASSWORD", "sesame")
        assert Decoder(settings(user)).prepare([RECORD], "a:0") is None
        shown = settings(user).model_dump_json()
        assert "sesame" not in shown
        assert '"me"' not in shown


def test_replay_of_a_topic_by_paths(broker, registry):
    topic = broker.create_topic()
    other = framed(1, event_schema(), EVENT | {"id": "other"})
    broker.produce(topic, [other, RECORD[:-2], RECORD])
    paths = {"time": "time", "ranking": "id", "item": "items[].id", "score": "items[].score"}
    settings = Settings(
        kafka={"bootstrap_servers": broker.address, "options": {"fetch_max_wait_ms": 20}},
        input={"registry": {"url": registry.url}, "paths": paths | {"where": {"id": "r"}}},
    )
    with read_logs(Selection(topics=(topic,)), settings, lambda *_: None) as log:
        assert [entry for batch in log.batches() for entry in plain(batch)] == NATIVE
    assert log.ignored == 1
    assert log.examples == [f"{topic}:0, offset 1: the record doesn't fit its schema (schema 1)"]
    registry.status = 503
    with pytest.raises(InputError, match="503"):
        read_logs(Selection(topics=(topic,)), settings, lambda *_: None)
