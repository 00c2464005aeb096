"""What tests do with a broker."""

import time
import uuid

from kafka import KafkaAdminClient, KafkaProducer, OffsetSpec, TopicPartition, errors


class Broker:
    def __init__(self, address):
        self.address = address

    def bootstrap_servers(self):
        return self.address

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.bootstrap_servers())

    def producer(self, **options):
        defaults = {"linger_ms": 20, "batch_size": 256 << 10, "metrics_enabled": False}
        return KafkaProducer(bootstrap_servers=self.bootstrap_servers(), **defaults | options)

    def topic_name(self):
        return f"fairmon-test-{uuid.uuid4().hex[:12]}"

    def create_topic(self, partitions=1, name=None, configs=None):
        """Create a topic, and return its name once every partition answers."""
        name = name or self.topic_name()
        with self.admin() as admin:
            admin.create_topics({name: {"num_partitions": partitions, "configs": configs or {}}})
            ends = {TopicPartition(name, n): OffsetSpec.LATEST for n in range(partitions)}
            deadline = time.monotonic() + 30
            while True:
                try:
                    admin.list_partition_offsets(ends)
                    return name
                except errors.KafkaError:
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.05)

    def recreate_topic(self, name, partitions=1):
        with self.admin() as admin:
            admin.delete_topics([name])
        self.create_topic(partitions, name)

    def produce(self, topic, values, partition=None, key=None, timestamp_ms=None, **options):
        """Write values (None is a tombstone) and wait for delivery. Options go to the producer."""
        with self.producer(**options) as producer:
            sent = [
                producer.send(
                    topic,
                    value,
                    b"" if key is None and value is None else key,
                    partition=partition,
                    timestamp_ms=timestamp_ms,
                )
                for value in values
            ]
            producer.flush(60)
            for delivery in sent:
                delivery.get(60)
