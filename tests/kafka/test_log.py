import json
import os
import time

import pytest

from monitor.config.settings import Settings
from monitor.core.errors import InputError
from monitor.core.times import MINUTE, format_time, parse_time
from monitor.kafka import clients
from monitor.kafka import log as kafka_log
from monitor.sources.logs import read_logs
from monitor.sources.selection import Selection
from tests.broker.java import free_ports
from tests.processes import fairmon
from tests.sources.reading import plain, write

NOON = parse_time("2024-03-01T12:00:00Z")


def at(minute):
    return NOON + minute * MINUTE


def event(minute):
    items = [{"id": n, "groups": {"gender": "fm"[(n + minute) % 2]}} for n in range(3)]
    return json.dumps({"id": minute, "time": format_time(at(minute)), "items": items}).encode()


def read(selection, address="127.0.0.1:0", progress=lambda *_: None):
    kafka = {"bootstrap_servers": address, "options": {"fetch_max_wait_ms": 20}}
    with read_logs(selection, Settings(kafka=kafka), progress) as log:
        return log, [entry for batch in log.batches() for entry in plain(batch)]


def minutes(lists):
    return [(entry["time"] - NOON) // MINUTE for entry in lists]


def test_a_topic_replays_as_its_file_does_with_no_group(broker, tmp_path):
    topic, values = broker.create_topic(3), [*map(event, range(40)), event(7), b"{"]
    broker.produce(topic, values[::-2], 0)
    broker.produce(topic, values[::2], 1)
    path = write(tmp_path, "log.jsonl", b"\n".join(values))
    span = ("--from", "2024-03-01T12:05:00Z", "--to", "2024-03-01T12:30:00Z", "--json")
    source = ("--topic", topic, "--kafka", broker.address)
    done = fairmon("replay", *source, *span, env=os.environ | {"FAIRMON_KAFKA__GROUP": topic})
    assert done.returncode == 0, done.stderr
    assert f"Reading topic {topic}" in done.stderr
    result, expected = json.loads(done.stdout), json.loads(fairmon("replay", path, *span).stdout)
    assert result.pop("rejected_examples")[0].startswith(f"{topic}:0, offset 0: ")
    del expected["rejected_examples"]
    assert result == expected
    assert result["events"] == {"accepted": 25, "rejected": 1, "duplicate": 1, "late": 0}
    assert json.loads(fairmon("backtest", *source, *span).stdout)["start"] == result["start"]
    with broker.admin() as admin:
        assert topic not in str(admin.list_groups())


def test_the_brokers_timestamps_skip_records_and_show_events_from_the_future(broker):
    topic = broker.create_topic(configs={"message.timestamp.type": "LogAppendTime"})
    broker.produce(topic, [b"skipped"])
    time.sleep(0.01)
    start = time.time_ns() // 1000 + 5 * MINUTE
    minute = (start - NOON) // MINUTE
    broker.produce(topic, [event(minute), event(minute + 60)])
    log, lists = read(Selection(topics=(topic,)), broker.address)
    assert (minutes(lists), log.rejected) == ([minute], {"future": 1, "not_json": 1})
    settings = Settings(kafka={"bootstrap_servers": broker.address, "topics": [topic]}).kafka
    parts = kafka_log.read_committed(settings, lambda _: None, start - 5 * MINUTE)
    assert [offset for part in parts for offset in part.offsets] == [1, 2]


def test_the_producers_timestamps_decide_nothing(broker):
    topic = broker.create_topic(configs={"retention.ms": "-1"})
    with broker.producer() as producer:
        for minute, stamp in [(11, -600), (10, 0), (9, 9), (19, 6), (20, 20), (12, 5000)]:
            producer.send(topic, event(minute), timestamp_ms=at(stamp) // 1000)
        producer.flush(30)
    log, lists = read(Selection(topics=(topic,), start=at(10), end=at(20)), broker.address)
    assert (minutes(lists), log.rejected) == ([10, 11, 12, 19], {})
    with pytest.raises(InputError, match=r"no event at or after .* Widen --from"):
        read(Selection(topics=(topic,), start=at(9000)), broker.address)


def test_it_ends_at_a_marker_or_an_open_transaction(broker, caplog):
    topic = broker.create_topic()
    selection = Selection(topics=(topic,))
    with broker.producer(transactional_id=topic) as producer:
        producer.init_transactions()
        for minute, end in enumerate([producer.commit_transaction, producer.abort_transaction]):
            producer.begin_transaction()
            producer.send(topic, event(minute)).get(30)
            end()
            producer.begin_transaction()  # it waits for the marker before it writes
            producer.send(f"{topic}-other", b"x").get(30)
            producer.abort_transaction()
            assert minutes(read(selection, broker.address)[1]) == [0]
        producer.begin_transaction()
        producer.send(topic, event(2)).get(30)
        assert minutes(read(selection, broker.address)[1]) == [0]
        producer.abort_transaction()
    assert "wait for an open transaction" in caplog.text


def test_what_is_written_after_the_start_is_left(broker):
    topic, fractions = broker.create_topic(), []
    broker.produce(topic, [event(0)])

    def progress(stage, fraction):
        fractions.append(fraction)
        broker.produce(topic, [event(1)])

    assert minutes(read(Selection(topics=(topic, topic)), broker.address, progress)[1]) == [0]
    assert fractions == [0, 1]


def test_damaged_records_count_as_rejected(java_broker):
    topic = java_broker.create_topic()
    for minute in range(2):
        java_broker.produce(topic, [event(minute)])
    (segment,) = (java_broker.data / f"{topic}-0").glob("*.log")
    with segment.open("r+b") as file:
        file.seek(file.read().index(event(1)))
        file.write(b"?")
    log, lists = read(Selection(topics=(topic,)), java_broker.address)
    assert (minutes(lists), log.rejected.total()) == ([0], 1)
    assert "offset 1: the record is damaged" in log.examples[0]


def test_what_cannot_be_read_gets_its_remedy(broker, monkeypatch):
    empty, foreign, absent = broker.create_topic(), broker.create_topic(), broker.topic_name()
    broker.produce(foreign, [b"\0avro"])
    for topic, words in [
        (empty, "no committed record"),
        (foreign, "no usable record.*offset 0"),
        (absent, "doesn't exist.*correct --topic"),
        ("a b", "valid topic name"),
    ]:
        with pytest.raises(InputError, match=words):
            read(Selection(topics=(topic,)), broker.address)
    with broker.admin() as admin:
        assert absent not in admin.list_topics()
    monkeypatch.setattr(kafka_log, "STALL", 0.1)
    monkeypatch.setattr(kafka_log.Consumer, "poll", lambda *_: [])
    with pytest.raises(InputError, match="can't reach Kafka"):
        read(Selection(topics=(foreign,)), broker.address)
    monkeypatch.setattr(clients, "PATIENCE", 0.2)
    with pytest.raises(InputError, match=r"can't reach Kafka.*start the broker"):
        read(Selection(topics=("a",)), f"127.0.0.1:{free_ports(1)[0]}")


def test_a_range_over_files(tmp_path):
    early = write(tmp_path, "early.jsonl", event(0) + b"\nbad")
    rows = "".join(f"{format_time(at(minute))},a,1\n" for minute in (1, 2, 3))
    paths = (early, write(tmp_path, "late.csv", "time,item,position\n" + rows))
    log, lists = read(Selection(paths, start=at(1), end=at(3)))
    assert (minutes(lists), log.start, log.end, log.accepted) == ([1, 2], at(1), at(2), 2)
    with pytest.raises(InputError, match=r"no event before.*run from 2024-03-01T12:00.*12:03"):
        read(Selection(paths, end=at(0)))


def test_a_selection_that_makes_no_sense_gets_its_remedy(tmp_path):
    for words, given in [
        ("No log was given", {}),
        ("not both", {"paths": (tmp_path,), "topics": ("a",)}),
        ("Make --from earlier", {"topics": ("a",), "start": NOON, "end": NOON}),
    ]:
        with pytest.raises(InputError, match=words):
            Selection(**given)
