import time
from contextlib import closing

from monitor.kafka.consumer import Consumer
from tests.kafka.polling import kafka_settings


def read(broker, topic, end):
    """The polls that reach the offset `end`, and the batches that were skipped."""
    name, polls, deadline = f"{topic}:0", [], time.monotonic() + 40
    with closing(Consumer(kafka_settings(broker.address, topic), {name: 0}, None)) as consumer:
        while consumer.positions()[name] < end:
            assert time.monotonic() < deadline, consumer.positions()
            polls += consumer.poll(0.1, keyed=True)
        return polls, [offsets for _, offsets in consumer.take_damaged()]


def test_a_schema_id_in_a_header_is_put_in_front(broker):
    topic = broker.create_topic()
    both = [("__key_schema_id", b"K"), ("__value_schema_id", b"old"), ("__value_schema_id", b"V")]
    with broker.producer() as producer:
        producer.send(topic, b"value", b"key", both)
        producer.send(topic, None, b"key", both)
        producer.send(topic, b"value", None, both)
        producer.send(topic, b"value", b"key", [("trace", b"T")])
        producer.send(topic, b"value", b"key").get(30)
    polls, _ = read(broker, topic, 5)
    assert [pair for poll in polls for pair in zip(poll.keys, poll.values, strict=True)] == [
        (b"Kkey", b"Vvalue"),
        (b"Kkey", None),
        (None, b"Vvalue"),
        (b"key", b"value"),
        (b"key", b"value"),
    ]
