from tests.kafka.batches import read_batches


def test_a_schema_id_in_a_header_is_put_in_front(broker):
    topic = broker.create_topic()
    both = [("__key_schema_id", b"K"), ("__value_schema_id", b"old"), ("__value_schema_id", b"V")]
    with broker.producer() as producer:
        producer.send(topic, b"value", b"key", both)
        producer.send(topic, None, b"key", both)
        producer.send(topic, b"value", None, both)
        producer.send(topic, b"value", b"key", [("trace", b"T")])
        producer.send(topic, b"value", b"key").get(30)
    polls, _ = read_batches(broker, topic, 5)
    assert [pair for poll in polls for pair in zip(poll.keys, poll.values, strict=True)] == [
        (b"Kkey", b"Vvalue"),
        (b"Kkey", None),
        (None, b"Vvalue"),
        (b"key", b"value"),
        (b"key", b"value"),
    ]
