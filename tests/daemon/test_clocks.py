"""Clocks that are wrong, pauses and replaced topics cost no event, on the real broker."""

import random
import time

import msgspec
import pytest

from monitor.config.settings import Settings
from monitor.core.times import SECOND, parse_time
from monitor.offline.replay import replay
from tests.daemon.deployments import Alone, WithTopic, counts
from tests.making import HALVES, encoded, event

# Seconds stand for the default's minutes, so that a pause needn't take long.
QUICK = {"window": {"size": "5m", "step": "1s", "lateness": "1s"}, "kafka": {"idle_after": "500ms"}}

pytestmark = pytest.mark.parametrize("deployed", [Alone, WithTopic])


def lists(times, seed=0):
    rng = random.Random(seed)
    return [
        event(rng.choices("ab", k=4), [4, 3, 2, 1], rng.sample(range(50), 4), at, id=f"{seed}-{n}")
        for n, at in enumerate(times)
    ]


def spread(start, end, count):
    return [start + (end - start) * n / count for n in range(count)]


def replayed(folder, events, **settings):
    (folder / "log.jsonl").write_bytes(b"\n".join(encoded(events)))
    found = replay([folder / "log.jsonl"], Settings(attributes=HALVES, **settings))
    return msgspec.to_builtins(found.overall)


def past(moment):
    return lambda status: parse_time(status["window"].get("end") or 1) > moment * SECOND


def test_a_fast_host_in_a_backlog_makes_nothing_late(deployed, broker, tmp_path):
    run, now = deployed(broker, tmp_path, attributes=HALVES, kafka=QUICK["kafka"]), time.time()
    times = [at + 180 * (n % 20 == 0) for n, at in enumerate(spread(now - 2400, now - 600, 6000))]
    events = lists(times)
    with broker.producer() as producer:
        for at, value in zip(times, encoded(events), strict=True):
            producer.send(run.topic, value, timestamp_ms=int(at * 1000))
        producer.flush(60)
    with run.running():
        run.until(events=counts(6000))
        run.produce([{"time": now, "items": []}])
        status = run.until(past(now - 400), events=counts(6001))
    assert status["delayed_events"] == {"window": 0, "horizons": 0}
    assert status["readings"] == replayed(tmp_path, events)


def test_an_old_record_timestamp_doesnt_put_an_event_in_the_future(deployed, broker, tmp_path):
    run, now = deployed(broker, tmp_path, attributes=HALVES, **QUICK), time.time()
    events = lists(spread(now - 5, now, 100))
    run.produce([*events, *lists([now + 3600], 1)], timestamp_ms=int(now - 600) * 1000)
    with run.running():
        status = run.until(past(now), events=counts(100, rejected=1))
    assert status["readings"] == replayed(tmp_path, events)


def test_events_held_back_by_a_pause_count_when_they_come(deployed, broker, tmp_path):
    run, now = deployed(broker, tmp_path, 2, attributes=HALVES, **QUICK), time.time()
    before, held = lists(spread(now - 30, now - 20, 200)), lists(spread(now - 20, now - 18, 200), 1)
    run.produce(before)
    with run.running():
        run.until(past(now - 18), events=counts(200))
        run.produce(held)
        status = run.until(events=counts(400))
    assert status["delayed_events"] == {"window": 200, "horizons": 0}
    assert status["readings"] == replayed(tmp_path, before + held)


def test_an_old_day_written_under_a_running_daemon_is_judged(deployed, broker, tmp_path):
    rule = {"name": "parity", "metric": "exposure_parity", "below": 0.8, "hold": "0s"}
    run, now = deployed(broker, tmp_path, attributes=HALVES, rules=[rule], **QUICK), time.time()
    run.produce(lists(spread(now - 10, now - 5, 50)))
    with run.running():
        run.until(past(now - 5), events=counts(50))
        assert run.value("rule_firing") == 0
        day = spread(now - 3 * 86400, now - 2 * 86400, 500)
        run.produce([event("aaab", time=at) for at in [now - 30 * 86400, *day]])
        status = run.until(lambda _: run.value("rule_firing"), events=counts(550, late=1))
    assert status["delayed_events"] == {"window": 0, "horizons": 500}


def test_a_topic_recreated_while_stopped_is_read_from_its_start(deployed, broker, tmp_path, caplog):
    run, now = deployed(broker, tmp_path, attributes=HALVES, **QUICK), time.time()
    old, new = lists(spread(now - 20, now - 10, 100)), lists(spread(now - 10, now - 5, 120), 1)
    run.produce(old)
    with run.running():
        run.until(events=counts(100))
    broker.recreate_topic(run.topic)
    run.produce(new)
    with run.running():
        status = run.until(past(now - 5), events=counts(220), replaced_logs=1)
    assert status["readings"] == replayed(tmp_path, old + new)
    assert "was replaced" in caplog.text


def test_other_topics_or_another_input_start_afresh(deployed, broker, tmp_path):
    run, now = deployed(broker, tmp_path, attributes=HALVES, **QUICK), time.time()
    run.produce(lists(spread(now - 20, now - 10, 100)))
    other, events = broker.create_topic(), lists(spread(now - 20, now - 10, 70), 1)
    broker.produce(other, encoded(events))
    with run.running():
        run.until(events=counts(100))
    with run.running(kafka=QUICK["kafka"] | {"topics": [other]}) as stored:
        assert stored["events"] == counts(0)
        status = run.until(past(now - 10), events=counts(70))
    assert status["readings"] == replayed(tmp_path, events)
    with run.running(input={"paths": {"time": "at", "item": "hits[].id"}}) as stored:
        assert stored["events"] == counts(0)
        run.until(events=counts(0, rejected=100))
    run.produce(lists(spread(now - 10, now - 5, 30), 2))
    with run.running():  # the first settings find their state, and go on from it
        assert run.until(events=counts(130))["lost_offsets"] == 0
