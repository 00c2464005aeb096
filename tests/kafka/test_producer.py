import pytest
from kafka import KafkaConsumer, TopicPartition

from monitor.config.kafka import KafkaSettings
from monitor.core.errors import InputError
from monitor.kafka import producer as topic_module
from monitor.kafka.producer import write_topic
from tests.broker.java import free_ports

# A broker that goes away midway is in test_source.py, which shares its one outage.


def at(address):
    return KafkaSettings(bootstrap_servers=address)


def test_every_message_arrives_in_order_with_its_key(broker):
    topic = broker.create_topic()
    messages = [(b"key-%d" % n, b"value-%d" % n) for n in range(topic_module.CHUNK + 5)]
    assert write_topic(at(broker.address), topic, iter(messages)) == len(messages)
    with KafkaConsumer(
        bootstrap_servers=broker.address, consumer_timeout_ms=30_000, fetch_max_wait_ms=20
    ) as consumer:
        partition = TopicPartition(topic, 0)
        consumer.assign([partition])
        assert consumer.end_offsets([partition]) == {partition: len(messages)}
        consumer.seek(partition, 0)
        records = [next(consumer) for _ in messages]
    assert [(record.key, record.value) for record in records] == messages


def test_a_new_topic_is_made_where_the_broker_allows_it(java_broker):
    assert write_topic(at(java_broker.address), java_broker.topic_name(), [(b"k", b"v")]) == 1


def test_a_message_that_the_broker_refuses_is_an_error(broker):
    topic = broker.create_topic(configs={"max.message.bytes": "100"})
    with pytest.raises(InputError, match=r"after 0 confirmed messages.*too large"):
        write_topic(at(broker.address), topic, [(b"k", bytes(range(256)))])


def test_a_bad_topic_name_is_an_error(broker):
    with pytest.raises(InputError, match="use only letters"):
        write_topic(at(broker.address), "my rankings", [(b"k", b"v")])


def test_an_unreachable_broker_is_an_error_with_the_remedy(monkeypatch):
    monkeypatch.setattr(topic_module, "PATIENCE", 0.5)
    address = f"127.0.0.1:{free_ports(1)[0]}"
    with pytest.raises(InputError, match=f"can't reach Kafka at {address}; start the broker"):
        write_topic(at(address), "rankings", [(b"k", b"v")])
    with pytest.raises(InputError, match="is host:port"):
        write_topic(at("127.0.0.1:mistyped"), "rankings", [(b"k", b"v")])
