import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from kafka import KafkaConsumer
from kafka.admin import ConfigResource

from monitor.config.settings import Settings
from monitor.serving.topic import build_relay
from tests.making import encoded
from tests.serving.asking import (
    NOW,
    SETTINGS,
    engaged,
    request,
)


@pytest.fixture
def topics(broker):
    """A request topic and a reranked topic, with a relay between them."""
    requests, reranked = broker.create_topic(), broker.create_topic()
    settings = Settings(
        **SETTINGS,
        kafka={"bootstrap_servers": broker.address, "group": requests},
        rerank={"request_topic": requests, "reranked_topic": reranked},
    )
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(build_relay(settings, engaged(settings), lambda: NOW).run, stop)
        yield requests, reranked
        stop.set()


def test_each_request_is_passed_on_with_its_key_and_reason(topics, broker):
    requests, reranked = topics
    broker.produce(
        requests, [*encoded(request("topic", n) for n in range(3)), b"{", None], key=b"k"
    )
    options = {"auto_offset_reset": "earliest", "consumer_timeout_ms": 60_000}
    with closing(KafkaConsumer(reranked, bootstrap_servers=broker.address, **options)) as consumer:
        records = [next(consumer) for _ in range(5)]
    assert [json.loads(r.value)["items"][0]["id"] for r in records[:3]] == [
        "topic0",
        "topic1",
        "topic2",
    ]
    assert [(r.key, r.value) for r in records[3:]] == [(b"k", b"{"), (b"k", None)]
    reasons = [dict(r.headers)["fairmon-reason"] for r in records]
    assert reasons == [b"unchanged", b"reranked", b"reranked", b"malformed", b"malformed"]


def test_an_answer_too_large_for_its_topic_does_not_stop_the_relay(topics, broker, caplog):
    requests, reranked = topics
    (large,) = encoded([request("large") | {"noise": random.Random(0).randbytes(3 << 19).hex()}])
    with broker.admin() as admin:
        wider = ConfigResource("topic", requests, {"max.message.bytes": str(1 << 23)})
        admin.alter_configs([wider])
    with broker.producer(max_request_size=1 << 23) as producer:
        producer.send(requests, large, b"large").get(30)
        producer.send(requests, encoded([request("after")])[0], b"after").get(30)
    options = {"auto_offset_reset": "earliest", "consumer_timeout_ms": 60_000}
    with closing(KafkaConsumer(reranked, bootstrap_servers=broker.address, **options)) as consumer:
        assert any(record.key == b"after" for record in consumer)
    assert "is too large to pass on" in caplog.text
