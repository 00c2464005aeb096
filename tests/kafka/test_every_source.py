"""The contract of a live source, for the real one, its wrappers and the one in memory."""

import time
from collections import defaultdict
from contextlib import ExitStack, closing

import pytest

from monitor.daemon.assignment import Assignment
from monitor.kafka import metadata
from monitor.kafka.gate import Gate
from monitor.kafka.memory import MemorySource
from monitor.kafka.offsets import OffsetMetadata
from monitor.kafka.poll import PartitionProgress
from monitor.kafka.source import KafkaSource
from tests.kafka.polling import Polling, kafka_settings, numbered


class Log(ExitStack):
    """A topic of two partitions. A subclass writes to it, and opens a source on it."""

    def __init__(self, topic):
        super().__init__()
        self.topic, self.partitions = topic, [f"{topic}:0", f"{topic}:1"]
        self.stamp = int(time.time()) * 10**6

    def read(self, positions=None):
        return Polling(self.enter_context(closing(self.open(positions or {}))))


class InMemory(Log):
    def __init__(self, broker):
        super().__init__(broker.topic_name())
        self._written, self._source = defaultdict(list), None

    def write(self, values, partition):
        self._written[self.partitions[partition]] += values
        if self._source:
            self._source.append(self.partitions[partition], values, self.stamp)

    def open(self, positions):
        self._source = MemorySource(dict.fromkeys(self.partitions, 0) | positions)
        for name, values in self._written.items():
            self._source.append(name, values[positions.get(name, 0) :], self.stamp)
        return self._source


class OnKafka(Log):
    def __init__(self, broker):
        super().__init__(broker.create_topic(2))
        self._broker, self.settings = broker, kafka_settings(broker.address, self.topic)

    def write(self, values, partition):
        self._broker.produce(self.topic, values, partition, timestamp_ms=self.stamp // 1000)

    def open(self, positions):
        return KafkaSource(self.settings, positions)


class Gated(OnKafka):
    """Every poll with records is held back once."""

    def open(self, positions):
        held = []

        def obstacle(poll):
            if poll.records and poll not in held:
                held.append(poll)
                return "a schema"
            return None

        return Gate(super().open(positions), obstacle)


class Assigned(OnKafka):
    """It goes back to the start of each partition, as for a pane that is still open."""

    def open(self, positions):
        committed = {name: (at, OffsetMetadata(rewind=0)) for name, at in positions.items()}
        leased = frozenset(self.partitions)
        return Assignment(self.settings, leased, committed, committed, lambda poll: None)


@pytest.fixture(params=[InMemory, OnKafka, Gated, Assigned])
def log(request, broker, monkeypatch):
    monkeypatch.setattr(metadata, "INTERVAL", 0.05)
    with request.param(broker) as made:
        yield made


def test_it_reads_every_partition_from_its_stored_offset(log):
    first, second = log.partitions
    log.write(numbered(0, 5), 0)
    log.write([None, b"", b"\xff"], 1)
    reader = log.read({first: 2})
    reader.reach(log.topic, 5, 3)
    assert reader.values == {first: numbered(2, 5), second: [None, b"", b"\xff"]}
    assert reader.offsets == {first: [2, 3, 4], second: [0, 1, 2]}
    assert {t for p in reader.polls for r in p.records for t in r.timestamps} == {log.stamp}
    assert not reader.lost.total()


def test_an_empty_partition_is_known_and_has_no_lag(log):
    reader = log.read()
    assert reader.reach(log.topic, 0, 0).problem is None
    assert not reader.values


def test_later_records_come_once_and_in_order_across_a_restart(log):
    before = log.read()
    for end in (3, 6):
        log.write(numbered(end - 3, end), 0)
        last = before.reach(log.topic, end, 0)
    after = log.read({name: at.position for name, at in last.progress.items()})
    log.write(numbered(6, 9), 0)
    after.reach(log.topic, 9, 0)
    assert before.values[log.partitions[0]] + after.values[log.partitions[0]] == numbered(0, 9)


def test_a_paused_partition_gives_nothing_but_shows_its_lag(log):
    topic = log.topic
    first, second = f"{topic}:0", f"{topic}:1"
    reader = log.read()
    reader.source.pause([first])
    log.write(numbered(0, 3), 0)
    log.write(numbered(0, 2), 1)
    reader.until(
        lambda poll: (
            poll.progress == {first: PartitionProgress(0, 3), second: PartitionProgress(2, 0)}
        )
    )
    reader.source.pause([second])
    log.write(numbered(2, 4), 1)
    reader.until(
        lambda poll: (
            poll.progress == {first: PartitionProgress(3, 0), second: PartitionProgress(2, 2)}
        )
    )
    reader.source.pause([])
    reader.reach(topic, 3, 4)
    assert reader.values == {first: numbered(0, 3), second: numbered(0, 4)}
