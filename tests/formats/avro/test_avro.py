import json

import fastavro
import pytest

from monitor.config.settings import Settings
from monitor.config.settings_file import load_settings
from monitor.core.errors import InputError
from monitor.formats.avro import registry as client
from monitor.formats.decoder import Decoder
from monitor.sources.logs import read_logs
from monitor.sources.selection import Selection
from tests.broker.java import free_ports
from tests.making import T0, encoded
from tests.registry import ITEM, FakeRegistry, event_schema, framed
from tests.sources.reading import plain, read, write

EVENT = {"id": "r", "time": T0 * 1000, "items": [{"id": "a", "score": 0.5}, {"id": "b"}]}
RECORD = framed(1, event_schema(), EVENT)
NATIVE = list(plain(Decoder(Settings()).decode(encoded([EVENT])).batch))


@pytest.fixture
def registry():
    with FakeRegistry() as running:
        running.add(1, event_schema())
        yield running


def decoder_for(url, **more):
    return Decoder(Settings(input={"registry": {"url": url, **more}}))


def test_each_record_by_its_own_schema_and_each_schema_asked_for_once(registry):
    registry.pages["/subjects/an%2Fitem/versions/3"] = {"schema": json.dumps(ITEM)}
    references = [{"name": "Item", "subject": "an/item", "version": 3}]
    registry.add(2, event_schema("Item"), references=references)
    registry.add(3, {}, schemaType="JSON")
    registry.add(4, "", schemaType="PROTOBUF")
    data, (text,) = RECORD[5:], encoded([EVENT])
    good = [RECORD, b"\0\0\0\0\2" + data, b"\0\0\0\0\3" + text, text]
    bad = [b"\0\0\0\0\4" + data, b"\0\0\0\0\5" + data, RECORD[:-2], RECORD + b"x", None]
    decoder = decoder_for(registry.url)
    for _ in range(3):
        assert decoder.prepare(good + bad) is None
        decoded = decoder.decode(good + bad)
    assert list(plain(decoded.batch)) == NATIVE * 4
    reasons = [each.reason for each in decoded.rejections]
    assert reasons == ["unknown_schema"] * 2 + ["not_avro"] * 2 + ["empty"]
    assert len(registry.asked) == len(set(registry.asked)) == 6


@pytest.mark.parametrize("status", [401, 404, 500, 200])
def test_a_failing_registry_is_a_reason_to_wait(registry, status, monkeypatch):
    decoder, registry.status = decoder_for(registry.url), status
    assert registry.url in decoder.prepare([RECORD]) == decoder.prepare([RECORD])
    assert len(registry.asked) == 1
    monkeypatch.setattr(client, "RETRY", 0)
    registry.status = None
    assert decoder.prepare([RECORD]) is None
    assert list(plain(decoder.decode([RECORD]).batch)) == NATIVE


def test_an_unreachable_registry_and_none_at_all():
    (port,) = free_ports(1)
    assert "can't reach it" in decoder_for(f"http://127.0.0.1:{port}").prepare([RECORD])
    assert "input.registry.url" in Decoder(Settings()).decode([RECORD]).rejections[0].detail


def test_credentials_come_from_a_file_or_the_environment_and_stay_hidden(tmp_path, monkeypatch):
    def settings(text):
        return load_settings(write(tmp_path, "a.yaml", f"input: {{registry: {{{text}}}}}"))

    with FakeRegistry("me:sesame") as registry:
        registry.add(1, event_schema())
        user = f"url: '{registry.url}', username: me"
        secret = write(tmp_path, "secret", "sesame\n")
        assert Decoder(settings(f"{user}, password_file: secret")).prepare([RECORD]) is None
        secret.write_text("old sesame")
        problem = Decoder(settings(f"{user}, password_file: secret")).prepare([RECORD])
        assert "401" in problem
        assert "sesame" not in problem
        for text in (user, f"{user}, password: sesame", "url: 'http://me:sesame@127.0.0.1'"):
            with pytest.raises(InputError, match=r"input\.registry") as caught:
                Decoder(settings(text))
            assert "sesame" not in str(caught.value)
        monkeypatch.setenv("FAIRMON_INPUT__REGISTRY__PASSWORD", "sesame")
        assert Decoder(settings(user)).prepare([RECORD]) is None
        shown = settings(user).model_dump_json()
        assert "sesame" not in shown
        assert '"me"' not in shown


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy"])
def test_container_files(codec, tmp_path):
    path = tmp_path / "log.avro"
    with path.open("wb") as file:
        fastavro.writer(file, event_schema(), [EVENT], codec)
    assert read(path)[1] == NATIVE
    with pytest.raises(InputError, match="cut short"):
        read(write(tmp_path, "cut.avro", path.read_bytes()[:-20]))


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
    assert log.examples == [f"{topic}:0, offset 1: the record doesn't fit its schema, 1"]
    registry.status = 503
    with pytest.raises(InputError, match="503"):
        read_logs(Selection(topics=(topic,)), settings, lambda *_: None)
