import random
import threading

import pytest
from kafka.record import MemoryRecords

from monitor.kafka import relay as module
from monitor.kafka.compression import RECORD_BYTES
from tests.kafka.batches import read_values
from tests.kafka.relaying import relaying
from tests.processes import eventually


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(module, "_RETRY", 0.1)


def at(broker, **settings):
    return {"bootstrap_servers": broker.address, "group": broker.topic_name(), **settings}


def test_it_creates_no_topic_and_names_the_one_that_is_missing(java_broker):
    requests, reranked = java_broker.topic_name(), java_broker.topic_name()
    kafka = at(java_broker, options={"allow_auto_create_topics": True})
    with relaying(kafka, requests, reranked) as relay, java_broker.admin() as admin:
        eventually(lambda: "correct rerank.request_topic" in relay.problem)
        assert requests not in admin.list_topics()
        java_broker.produce(java_broker.create_topic(name=requests), [b"a"])
        eventually(lambda: "correct rerank.reranked_topic" in relay.problem)
        assert reranked not in admin.list_topics()
        java_broker.create_topic(name=reranked)
        assert read_values(java_broker, reranked, 1) == [b"A"]
        eventually(lambda: relay.problem is None)


@pytest.mark.parametrize("options", [{}, {"compression_type": "none"}])
def test_it_compresses_only_what_would_not_fit(java_broker, options):
    requests = java_broker.create_topic()
    reranked = java_broker.create_topic(configs={"max.message.bytes": "200000"})
    values = [b"a" * 5000, b"b" * 100_000, b"c" * 300_000]
    java_broker.produce(requests, values)
    with relaying(at(java_broker, options=options), requests, reranked):
        assert read_values(java_broker, reranked, 2)[:2] == [value.upper() for value in values[:2]]
        if not options:
            assert read_values(java_broker, reranked, 3)[2] == values[2].upper()
    (segment,) = (java_broker.data / f"{reranked}-0").glob("*.log")
    codecs = [batch.compression_type for batch in MemoryRecords(segment.read_bytes())]
    assert codecs == ([0, 0] if options else [0, 0, 3])


def test_a_refused_answer_holds_up_and_repeats_no_other(java_broker, caplog):
    requests = java_broker.create_topic()
    reranked = java_broker.create_topic(configs={"max.message.bytes": "200000"})
    noise = random.Random(0).randbytes(300_000)
    answers = {b"a": b"A", b"packs": b"P" * 300_000, b"b": b"B", b"noise": noise, b"c": b"C"}
    java_broker.produce(requests, list(answers))
    with relaying(at(java_broker), requests, reranked, answers.get):
        expected = list((answers | {b"noise": b"noise"}).values())
        assert read_values(java_broker, reranked, 5) == expected
    assert "Still trying" not in caplog.text


def test_a_request_too_large_to_read_is_logged_and_no_filler_is_passed_on(broker, caplog):
    requests, reranked = broker.create_topic(), broker.create_topic()
    options = {"compression_type": "zstd", "max_request_size": 2 * RECORD_BYTES}
    broker.produce(requests, [bytes(RECORD_BYTES + 1), b"a"], **options)
    with relaying(at(broker, options={"max_request_size": 2 * RECORD_BYTES}), requests, reranked):
        assert read_values(broker, reranked, 1) == [b"A"]
    assert f"Offset 0 of {requests} is too large" in caplog.text


def test_a_relay_that_hangs_says_so_and_a_failure_skips_no_request(broker, monkeypatch):
    requests, reranked = broker.create_topic(), broker.create_topic()
    released = threading.Event()

    def hang_once(request):
        if released.is_set():
            return request
        released.wait(90)
        raise TimeoutError

    with relaying(at(broker, start="latest"), requests, reranked, hang_once) as relay:
        eventually(lambda: relay.problem is None)
        monkeypatch.setattr(module, "_STALL", 1.0)
        broker.produce(requests, [b"a"])
        eventually(lambda: "waiting for the broker" in (relay.problem or ""))
        released.set()
        assert read_values(broker, reranked, 1) == [b"a"]


def test_a_topic_that_takes_only_small_messages_holds_nothing_up(broker, caplog):
    requests = broker.create_topic()
    reranked = broker.create_topic(configs={"max.message.bytes": "2000"})
    small = [b"%d" % n + b"a" * 500 for n in range(40)]
    broker.produce(requests, [*small[:20], random.Random(0).randbytes(9000), *small[20:]])
    with relaying(at(broker), requests, reranked):
        assert read_values(broker, reranked, 40) == [each.upper() for each in small]
    assert f"Offset 20 of {requests} is too large" in caplog.text
