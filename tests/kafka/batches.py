"""Reading one partition with a bare consumer."""

import time
from contextlib import closing

from monitor.kafka.consumer import Consumer
from tests.kafka.polling import kafka_settings


def read_batches(broker, topic, end):
    """The polls that reach the offset `end`, and the batches that were skipped."""
    name, polls, deadline = f"{topic}:0", [], time.monotonic() + 40
    with closing(Consumer(kafka_settings(broker.address, topic), {name: 0}, None)) as consumer:
        while consumer.positions()[name] < end:
            assert time.monotonic() < deadline, consumer.positions()
            polls += consumer.poll(0.1, keyed=True)
        return polls, [offsets for _, offsets in consumer.take_damaged()]


def read_values(broker, topic, end):
    return [value for poll in read_batches(broker, topic, end)[0] for value in poll.values]
