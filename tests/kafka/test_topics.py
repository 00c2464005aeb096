import pytest

from monitor.core.errors import InputError
from monitor.kafka.topics import ensure_topic

# Three brokers are in tests/daemon/test_cluster.py, which shares its one cluster.


def test_a_lone_broker_gets_one_replica_and_one_warning(java_broker, caplog):
    name = java_broker.topic_name()
    with java_broker.admin() as admin:
        ensure_topic(admin, name, 2)
        ensure_topic(admin, name, 5)
        admin.wait_for_topics([name])
        (topic,) = admin.describe_topics([name])
    assert [partition["replica_nodes"] for partition in topic["partitions"]] == [[1], [1]]
    assert caplog.text.count("replication factor of 1") == 1


def test_a_topic_that_the_cluster_refuses_is_named(broker):
    with broker.admin() as admin, pytest.raises(InputError, match="create it yourself"):
        ensure_topic(admin, broker.topic_name(), configs={"retention.ms": "long"})
