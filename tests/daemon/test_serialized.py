"""Protobuf, Avro and Debezium's changes on the real broker, against the same events as JSON."""

import json
import math
import re
import time
from pathlib import Path

import pytest

from monitor.config.settings import Settings
from monitor.offline.replay import replay
from monitor.sources.selection import Selection
from tests.daemon.test_enrichment import COMPACTED, Live, kafka
from tests.formats.debezium.captured import captured
from tests.making import T0, encoded
from tests.processes import Running, eventually, fairmon, write_settings
from tests.registry import FakeRegistry, event_schema
from tests.serializers import EVENT_PROTO, Compiled, Serializers

EVENT = "fairmon.v1.Event"
STRAY = b"\0\xff\xff\xff\xffstray"


@pytest.fixture(scope="module")
def types(tmp_path_factory):
    return Compiled(tmp_path_factory.mktemp("types"), event=EVENT_PROTO.read_text())


def send(broker, topic, records):
    """Takes a key, a value and headers for each."""
    with broker.producer() as producer:
        sent = [producer.send(topic, value, key, headers) for key, value, headers in records]
        for delivery in sent:
            delivery.get(60)


def test_simulated_traffic_in_every_framing_reads_as_its_json(broker, types, tmp_path):
    log, topic = tmp_path / "log.jsonl", broker.create_topic()
    options = ["--traffic", "search", "--pool-field", "pool", "--labels", "probabilities"]
    options += ["--add", "pages,ads", "--duration", "2m", "--output", log]
    assert fairmon("simulate", *options).returncode == 0
    expected = replay([log], Settings())
    with FakeRegistry() as registry:
        writers = [Serializers(registry.url, topic, header) for header in (False, True)]
        records = [(None, STRAY, [])]
        for number, line in enumerate(log.read_bytes().splitlines()):
            if number % 3 == 2:
                records.append((None, line, []))
            else:
                fields = {key: v for key, v in json.loads(line).items() if key != "session"}
                writer, message = writers[number % 3], types.message(EVENT, fields)
                records.append((None, writer.protobuf(message), writer.headers))
        send(broker, topic, records)
        settings = Settings(kafka=kafka(broker, topic), input={"registry": {"url": registry.url}})
        replayed = replay(Selection(topics=(topic,)), settings)
        assert replayed.overall == expected.overall
        assert replayed.events == expected.events | {"rejected": 1}
        with Live(settings) as live:
            live.until(lambda: sum(live.events.values()) == len(records))
            assert (live.events, live.readings()) == (replayed.events, expected.overall)
    assert expected.events["accepted"] > 300


def test_topics_of_two_contexts_with_labels_from_debezium(broker, tmp_path):
    topics = [broker.create_topic(), broker.create_topic()]
    items = broker.create_topic(configs=COMPACTED)
    send(broker, items, [(key, value, []) for key, value in captured("default", "items")])
    events = [
        {"id": str(n), "time": T0 * 1000, "items": [{"id": id, "note": "-"} for id in ids]}
        for n, ids in enumerate(["ad", "bda"])
    ]
    (tmp_path / "log.jsonl").write_bytes(b"\n".join(encoded(events)))
    (tmp_path / "items.csv").write_text("sku,gender\na,f\nd,m\n")
    from_files = Settings(catalog={"path": tmp_path / "items.csv"}, attributes=["gender"])
    expected = replay([tmp_path / "log.jsonl"], from_files).overall
    with FakeRegistry() as registry:
        orders = [("id", "note"), ("note", "id")]
        for topic, event, order in zip(topics, events, orders, strict=True):
            fields = [{"name": name, "type": "string"} for name in order]
            schema = event_schema({"type": "record", "name": "Item", "fields": fields})
            for header in (False, True):  # the second is a duplicate
                writer = Serializers(f"{registry.url}/contexts/.{topic}", topic, header)
                send(broker, topic, [(None, writer.avro(schema, event), writer.headers)])
        assert [each["id"] for each in registry.schemas] == [1, 1]
        settings = Settings(
            kafka=kafka(broker, topics[0]) | {"topics": topics},
            input={"registry": {"url": registry.url}},
            catalog={"topic": items},
            attributes=["gender"],
        )
        assert replay(Selection(topics=tuple(topics)), settings).overall == expected
        with Live(settings) as live:
            live.until(lambda: sum(live.events.values()) == 4)
            assert (live.events["duplicate"], live.readings()) == (2, expected)


def test_the_daemon_reads_bare_protobuf_by_a_descriptor_file(broker, types, tmp_path):
    topic, now = broker.create_topic(), time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    lists = [{"id": str(n), "time": now, "items": [{"id": "a"}]} for n in range(20)]
    records = [types.message(EVENT, each).SerializeToString() for each in lists]
    broker.produce(topic, [STRAY, records[0][:-1], *records])
    given = {"kafka": kafka(broker, topic), "input": {"protobuf": types.settings(EVENT)}}
    with Running(tmp_path, "run", "--config", write_settings(tmp_path, **given)) as daemon:
        counts = {"accepted": 20, "rejected": 2, "duplicate": 0, "late": 0}
        eventually(lambda: daemon.status()["events"] == counts)
        assert daemon.value("rejected_events_total", reason="not_protobuf") == 2


def test_the_guides_example(broker, tmp_path):
    page = (Path(__file__).parents[2] / "docs/guides/own-format.md").read_text()
    section = page.partition("## Protobuf")[2]
    proto, settings = (re.search(rf"```{x}\n(.*?)```", section, re.S)[1] for x in ("proto", "yaml"))
    types, topic = Compiled(tmp_path, search=proto), broker.create_topic()
    types.path.rename(tmp_path / "search.binpb")
    (tmp_path / "search.yaml").write_text(settings)
    hits = [{"sku": "kettle", "score": 0.9, "brand": "Acorn"}, {"sku": "teapot", "brand": "Birch"}]
    fields = {"served_at": "2026-03-01T12:00:00Z", "hits": hits}
    broker.produce(topic, [types.message("shop.SearchResponse", fields).SerializeToString()])
    options = ["--kafka", broker.address, "--topic", topic, "--config", "search.yaml", "--json"]
    done = fairmon("replay", *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    readings = json.loads(done.stdout)["overall"]
    shares = {r["group"]: r["value"] for r in readings if r["metric"] == "exposure_share"}
    second = 1 / math.log2(3)
    assert shares == pytest.approx({"acorn": 1 / (1 + second), "birch": second / (1 + second)})
