import socket
from contextlib import closing

from kafka import KafkaConsumer, TopicPartition

from monitor.config.kafka import KafkaSettings
from monitor.kafka import dead_letters
from monitor.kafka.dead_letters import DeadLetters
from tests.processes import eventually


def letters_to(address, topic):
    return DeadLetters(KafkaSettings(bootstrap_servers=address, dead_letter_topic=topic))


def delivered(broker, topic):
    options = {"consumer_timeout_ms": 30_000, "fetch_max_wait_ms": 20}
    with KafkaConsumer(bootstrap_servers=broker.address, **options) as consumer:
        partition = TopicPartition(topic, 0)
        consumer.assign([partition])
        consumer.seek(partition, 0)
        records = [next(consumer) for _ in range(consumer.end_offsets([partition])[partition])]
    return sorted(records, key=lambda record: int(dict(record.headers)["fairmon-offset"]))


def test_letters_arrive_with_their_origin_and_without_a_value_that_is_too_large(broker):
    topic = broker.create_topic(configs={"max.message.bytes": "2000"})
    values = [b"\xff", None, b"", bytes(5000), *[bytes(900)] * 5, bytes(9 << 20)]
    with closing(letters_to(broker.address, topic)) as letters:
        for offset, value in enumerate(values):
            letters.send("rankings:3", offset, value, "not_json", "é \ud800")
    records = delivered(broker, topic)
    assert letters.failed == 0
    assert [record.value for record in records] == [*values[:3], None, *values[4:9], None]
    assert dict(records[0].headers) == {
        "fairmon-partition": b"rankings:3",
        "fairmon-offset": b"0",
        "fairmon-reason": b"not_json",
        "fairmon-detail": "é ?".encode(),
    }
    omitted = [dict(record.headers).get("fairmon-omitted-bytes") for record in records]
    assert [int(size) for size in omitted if size] == [5000, 9 << 20]


def test_a_refused_letter_is_counted_and_later_ones_go_on(broker, caplog):
    topic = broker.create_topic(configs={"max.message.bytes": "400"})
    with closing(letters_to(broker.address, topic)) as letters:
        letters.send("rankings:0", 0, b"v", "bad_field", "long" * 200)
        eventually(lambda: letters.failed)
        letters.send("rankings:0", 1, b"v", "bad_field", "short")
    assert letters.failed == 1
    assert [record.key for record in delivered(broker, topic)] == [b"rankings:0:1"]
    assert "raise its max.message.bytes" in caplog.text


def test_a_silent_broker_costs_bounded_memory_and_one_log_line(monkeypatch, caplog):
    monkeypatch.setattr(dead_letters, "PATIENCE", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        letters = letters_to(f"127.0.0.1:{silent.getsockname()[1]}", "rejected")
        value = bytes(1 << 20)
        for offset in range(100):
            letters.send("rankings:0", offset, value, "not_json", "")
        assert letters.failed == 100 - 31  # the rest wait, so send() didn't
        eventually(lambda: letters.failed == 100)
        letters.send("rankings:0", 100, value, "not_json", "")
        assert letters.failed == 100  # there is room again
        letters.close()
    assert letters.failed == 101
    assert caplog.text.count("Dead letters") == 1


def test_without_a_topic_nothing_happens(broker):
    with closing(letters_to(broker.address, None)) as letters:
        letters.send("rankings:0", 0, b"v", "not_json", "")
    assert letters.failed == 0
