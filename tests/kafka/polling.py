"""Reading a source until something comes true."""

import time
from collections import Counter, defaultdict

import pytest

from monitor.config.kafka import KafkaSettings
from monitor.kafka.poll import PartitionProgress
from monitor.kafka.source import KafkaSource


def kafka_settings(address, topics, **settings):
    settings = {"options": {"fetch_max_wait_ms": 20}} | settings
    return KafkaSettings(bootstrap_servers=address, topics=topics, **settings)


def read_kafka(address, topics, positions=None, **settings):
    return Polling(KafkaSource(kafka_settings(address, topics, **settings), positions or {}))


def numbered(start, stop):
    return [b"value-%05d" % n for n in range(start, stop)]


class Polling:
    """Polls a source, keeps what it gave, and checks what must hold of every poll."""

    def __init__(self, source):
        self.source = source
        self.values, self.offsets = defaultdict(list), defaultdict(list)
        self.lost, self.replaced = Counter(), {}
        self.polls = []

    def until(self, condition):
        deadline = time.monotonic() + 40
        while time.monotonic() < deadline:
            poll = self.source.poll(0.03)
            self.polls.append(poll)
            self.lost.update(poll.lost)
            self.replaced |= poll.replaced
            for records in poll.records:
                self.values[records.partition] += records.values
                self.offsets[records.partition] += records.offsets
                assert poll.progress[records.partition].position > records.offsets[-1]
            if poll.problem:
                assert all(progress.lag is None for progress in poll.progress.values())
            if condition(poll):
                return poll
        pytest.fail(f"gave up at {poll.progress}, with problem {poll.problem}")

    def reach(self, topic, *ends):
        wanted = {f"{topic}:{n}": PartitionProgress(end, 0) for n, end in enumerate(ends)}
        return self.until(lambda poll: poll.progress == wanted)

    def meet(self, words):
        return self.until(lambda poll: words in (poll.problem or ""))

    def linger(self, seconds):
        end = time.monotonic() + seconds
        return self.until(lambda poll: time.monotonic() > end)
