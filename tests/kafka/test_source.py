import logging
import socket
import threading
import time

import pytest
from kafka import OffsetAndMetadata, TopicPartition, errors
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from monitor.config.settings import KafkaSettings
from monitor.core.errors import InputError
from monitor.kafka import clients, metadata
from monitor.kafka import producer as writer
from monitor.kafka.consumer import Consumer
from monitor.kafka.poll import PartitionProgress
from tests.broker.java import free_ports
from tests.kafka.polling import numbered, read_kafka


@pytest.fixture
def read(monkeypatch):
    monkeypatch.setattr(metadata, "INTERVAL", 0.05)
    readers = []

    def start(*args, **settings):
        readers.append(read_kafka(*args, **settings))
        return readers[-1]

    yield start
    for reader in readers:
        reader.source.close()


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]


def test_it_joins_no_group_and_forgets_topics_that_are_no_longer_read(broker, read):
    topic = broker.create_topic()
    broker.produce(topic, [b"a"])
    read(broker.address, topic, {"no-longer-read:0": 7}, group=topic).reach(topic, 1)
    with broker.admin() as admin:
        assert topic not in str(admin.list_groups())


def test_a_backlog_comes_in_large_polls_with_its_lag(broker, read):
    topic = broker.create_topic()
    broker.produce(topic, numbered(0, 12_000))
    reader = read(broker.address, topic)
    poll = reader.until(lambda poll: poll.records)
    assert poll.progress == {f"{topic}:0": PartitionProgress(10_000, 2_000)}
    reader.reach(topic, 12_000)
    assert reader.values[f"{topic}:0"] == numbered(0, 12_000)


def test_all_four_codecs(broker, read):
    topic = broker.create_topic()
    values = [value * 100 for value in numbered(0, 10)]
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        broker.produce(topic, values, compression_type=codec)
    reader = read(broker.address, topic)
    reader.reach(topic, 40)
    assert reader.values[f"{topic}:0"] == values * 4


def test_only_committed_records_are_seen_and_lag_passes_the_markers(broker, read):
    topic = broker.create_topic()
    reader = read(broker.address, topic)
    with broker.producer(transactional_id=topic) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(topic, b"kept").get(30)
        poll = reader.until(lambda poll: any(at.held for at in poll.progress.values()))
        assert poll.progress[f"{topic}:0"].position == 0
        reader.reach(topic, 0)  # nothing can be read yet, so there is no lag
        producer.commit_transaction()
        reader.reach(topic, 2)
        producer.begin_transaction()
        producer.send(topic, b"aborted").get(30)
        producer.abort_transaction()
    reader.reach(topic, 4)
    assert reader.values == {f"{topic}:0": [b"kept"]}
    assert not reader.lost


def test_latest_skips_only_what_was_there_at_the_start(broker, read):
    topic, later = broker.create_topic(), broker.topic_name()
    broker.produce(topic, [b"old"])
    reader = read(broker.address, [topic, later], start="latest")
    reader.until(lambda poll: poll.progress)
    assert f"topic {later} doesn't exist" in reader.polls[-1].problem
    broker.produce(topic, [b"new"])
    reader.until(lambda poll: poll.records)  # a missing topic doesn't hold up the others

    with broker.admin() as admin:
        admin.create_partitions({topic: 2})
    broker.create_topic(name=later)
    broker.produce(later, [b"new topic"])
    broker.produce(topic, [b"new partition"], 1)
    reader.until(lambda poll: len(reader.values) == 3 and not poll.problem)
    assert reader.values == {
        f"{topic}:0": [b"new"],
        f"{topic}:1": [b"new partition"],
        f"{later}:0": [b"new topic"],
    }


def test_latest_reads_all_of_a_partition_added_between_runs(broker, read):
    topic = broker.create_topic(2)
    broker.produce(topic, [b"meanwhile"], 1)
    reader = read(broker.address, topic, {f"{topic}:0": 0}, start="latest")
    reader.reach(topic, 0, 1)
    assert reader.values == {f"{topic}:1": [b"meanwhile"]}


@pytest.mark.parametrize("running", [False, True])
def test_an_offset_out_of_retention_is_a_reported_gap(broker, read, caplog, running):
    topic = broker.create_topic()
    name = f"{topic}:0"
    broker.produce(topic, numbered(0, 10))
    if running:
        reader = read(broker.address, topic, {name: 2})
        reader.source.pause([name])
        reader.until(lambda poll: poll.progress[name].lag == 8)
    with broker.admin() as admin:
        admin.delete_records({TopicPartition(topic, 0): 7})
    if not running:
        reader = read(broker.address, topic, {name: 2}, start="latest")
    reader.source.pause([])
    reader.reach(topic, 10)
    assert reader.values[name] == numbered(7, 10)
    assert reader.lost == {name: 5}
    assert sum("offsets 2 to 6" in line for line in warnings(caplog)) == 1


def test_offsets_of_a_topic_that_was_replaced_between_runs(broker, read, caplog):
    topic = broker.create_topic()
    broker.produce(topic, numbered(0, 3))
    reader = read(broker.address, topic, {f"{topic}:0": 50, f"{topic}:1": 9})
    reader.reach(topic, 3)
    assert reader.values == {f"{topic}:0": numbered(0, 3)}
    assert reader.replaced == {f"{topic}:0": 0, f"{topic}:1": 0}
    assert any("offset 50 was replaced" in line for line in warnings(caplog))


def test_a_deleted_topic_stays_deleted_and_its_successor_is_read_whole(broker, read):
    topic = broker.create_topic()
    broker.produce(topic, numbered(0, 3))
    reader = read(broker.address, topic)
    reader.reach(topic, 3)
    with broker.admin() as admin:
        admin.delete_topics([topic])
        reader.meet("doesn't exist")
        reader.linger(0.4)  # several requests for metadata
        assert topic not in admin.list_topics()
    broker.create_topic(name=topic)
    broker.produce(topic, numbered(3, 9))  # past the old position, so no offset is out of range
    reader.reach(topic, 6)
    assert reader.values[f"{topic}:0"] == numbered(0, 9)
    assert reader.replaced == {f"{topic}:0": 0}


@pytest.mark.parametrize(("recreated", "goes_on_from"), [(False, 2), (True, 0)])
def test_a_truncation_is_one_gap_even_if_it_turns_out_to_be_a_new_topic(
    broker, read, monkeypatch, recreated, goes_on_from
):
    topic, poll = broker.create_topic(), Consumer.poll
    broker.produce(topic, numbered(0, 3))
    reader = read(broker.address, topic)
    reader.reach(topic, 3)

    def truncated(*_):
        monkeypatch.setattr(Consumer, "poll", poll)
        if recreated:
            broker.recreate_topic(topic)
        broker.produce(topic, numbered(3, 9))
        raise errors.LogTruncationError({TopicPartition(topic, 0): OffsetAndMetadata(2, "")})

    monkeypatch.setattr(Consumer, "poll", truncated)
    reader.reach(topic, 6 if recreated else 9)
    name = f"{topic}:0"
    assert [each.replaced for each in reader.polls if each.replaced] == [{name: goes_on_from}]
    assert reader.offsets[name][:4] == [0, 1, 2, goes_on_from]


def test_a_message_larger_than_a_fetch(broker, read):
    topic = broker.create_topic(configs={"max.message.bytes": str(32 << 20)})
    values = [b"before", bytes(26 << 20), b"after"]
    broker.produce(topic, values, max_request_size=32 << 20)
    reader = read(broker.address, topic)
    reader.reach(topic, 3)
    assert list(map(len, reader.values[f"{topic}:0"])) == list(map(len, values))


@pytest.mark.parametrize("damaged", [0, 1, 2])
def test_a_damaged_batch_is_skipped_and_reported(java_broker, read, damaged):
    topic = java_broker.create_topic()
    batches = [numbered(n, n + 3) for n in (0, 3, 6)]
    for batch in batches:
        java_broker.produce(topic, batch, linger_ms=5000)
    (segment,) = (java_broker.data / f"{topic}-0").glob("*.log")
    with segment.open("r+b") as file:
        file.seek(file.read().index(batches.pop(damaged)[1]))
        file.write(b"?")
    reader = read(java_broker.address, topic)
    reader.reach(topic, 9)
    assert reader.values[f"{topic}:0"] == batches[0] + batches[1]
    assert reader.lost == {f"{topic}:0": 3}


def allow(broker, topic, operation):
    resource = ResourcePattern(ResourceType.TOPIC, topic)
    acl = ACL("User:ANONYMOUS", "*", operation, ACLPermissionType.ALLOW, resource)
    with broker.admin() as admin:
        admin.create_acls([acl])
        deadline = time.monotonic() + 30
        while topic not in str(admin.describe_acls(acl)) and time.monotonic() < deadline:
            time.sleep(0.05)


def test_read_access_is_needed_and_is_enough(java_broker, read):
    topic = java_broker.create_topic()
    java_broker.produce(topic, [b"a"])
    allow(java_broker, topic, ACLOperation.DESCRIBE)
    reader = read(java_broker.address, topic)
    reader.meet("not authorised")
    seen = len(reader.polls)
    reader.linger(0.4)  # several requests for metadata and fetches
    assert all("not authorised" in poll.problem for poll in reader.polls[seen:])
    allow(java_broker, topic, ACLOperation.READ)
    reader.reach(topic, 1)
    assert reader.values == {f"{topic}:0": [b"a"]}


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_an_outage_stops_a_writer_and_is_shown_logged_once_and_outlived_by_readers(
    java_broker, read, caplog, monkeypatch
):
    topic = java_broker.create_topic()
    java_broker.produce(topic, numbered(0, 3))
    early = read(java_broker.address, topic)
    early.reach(topic, 3)
    written = java_broker.create_topic(4)
    monkeypatch.setattr(writer, "CHUNK", 10)
    monkeypatch.setattr(writer, "PATIENCE", 1.5)

    def messages():
        for n in range(20):
            if n == 10:
                monkeypatch.setattr(clients, "PATIENCE", 0.3)
                java_broker.stop()
            yield b"%d" % n, b"v"

    try:
        with pytest.raises(InputError, match="after 10 confirmed messages; check that the broker"):
            writer.write_topic(
                KafkaSettings(bootstrap_servers=java_broker.address), written, messages()
            )
        late = read(java_broker.address, topic)
        poll = early.meet("can't reach Kafka")
        assert poll.progress == {f"{topic}:0": PartitionProgress(3, None)}
        assert late.meet("can't reach Kafka").progress == {}
        early.linger(0.5)
    finally:
        monkeypatch.undo()
        java_broker.start()
    java_broker.produce(topic, numbered(3, 5))
    for reader in (early, late):
        assert reader.reach(topic, 5).problem is None
        assert reader.values[f"{topic}:0"] == numbered(0, 5)
        assert not reader.lost
    assert sum("can't reach Kafka" in line for line in warnings(caplog)) == 2
    assert not [record for record in caplog.records if record.name.startswith("kafka")]


def test_a_server_that_never_answers_holds_up_nothing(read, monkeypatch):
    monkeypatch.setattr(clients, "PATIENCE", 1)
    monkeypatch.setattr("monitor.kafka.source.LONGEST_WAIT", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        reader = read(f"127.0.0.1:{silent.getsockname()[1]}", "rankings", {"rankings:0": 4})
        poll = reader.source.poll(3600)
        assert poll.problem.startswith("connecting")  # it came back before the attempt ended
        assert poll.progress == {"rankings:0": PartitionProgress(4, None)}
        reader.meet("can't reach Kafka")


def test_retries_leave_no_threads_behind(read, monkeypatch):
    monkeypatch.setattr(clients, "PATIENCE", 0.05)
    monkeypatch.setattr(metadata, "INTERVAL", 0.01)
    before = set(threading.enumerate())
    reader = read(f"127.0.0.1:{free_ports(1)[0]}", "rankings")
    assert "can't reach Kafka" in reader.linger(0.5).problem
    assert len(set(threading.enumerate()) - before) <= 2


def test_mistyped_settings_are_named(broker, read):
    assert "kafka.topics" in read(broker.address, "my rankings").meet("valid topic name").problem
    assert "kafka.bootstrap_servers" in read("127.0.0.1:port", "a").meet("host:port").problem
