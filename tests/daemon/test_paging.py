"""Paging goes on, or a series names what stops it, on the real broker."""

import signal
import time
from contextlib import closing

import pytest

from tests.daemon.deployments import Alone, WithTopic
from tests.making import HALVES, encoded, event
from tests.processes import Running, eventually, write_settings

SETTINGS = {
    "attributes": HALVES,
    "rules": [{"name": "parity", "metric": "exposure_parity", "below": 0.8, "hold": "0s"}],
    "window": {"size": "10s", "step": "1s", "lateness": "1s"},
    "kafka": {"idle_after": "1s"},
}

either_journal = pytest.mark.parametrize("deployed", [Alone, WithTopic])


def flow(run, producer, offsets, wanted):
    """Send unfair lists to each partition, by a clock with its offset, until a status is wanted."""

    def turn(status):
        for partition, offset in enumerate(offsets):
            for value in encoded([event("aaab", time=time.time() + offset)] * 20):
                producer.send(run.topic, value, partition=partition)
        time.sleep(0.05)
        return wanted(status)

    return run.until(turn)


@either_journal
def test_a_partition_in_local_time_is_named_and_not_waited_for(deployed, broker, tmp_path):
    run = deployed(broker, tmp_path, 4, **SETTINGS)
    with run.running(), broker.producer() as producer:
        status = flow(run, producer, [0, 0, 0, -5 * 3600], lambda _: run.value("rule_firing"))
        assert run.value("straggler_seconds") == pytest.approx(5 * 3600, abs=60)
    (warning,) = status["warnings"]
    assert f"partition {run.topic}:3 are 5h behind" in warning
    assert status["events"]["late"] == 0


@either_journal
def test_rules_are_judged_after_the_producers_clock_has_gone_back(deployed, broker, tmp_path):
    run = deployed(broker, tmp_path, **SETTINGS | {"window": {"size": "1h", "step": "1s"}})
    run.produce([event("ab", time=time.time() - ago) for ago in (120, 0)])
    with run.running(), broker.producer() as producer:
        run.until(lambda status: status["window"].get("end"))
        flow(run, producer, [-1800], lambda _: run.value("rule_firing"))


@either_journal
def test_an_open_transaction_stops_no_window_and_loses_nothing(deployed, broker, tmp_path):
    run = deployed(broker, tmp_path, 2, **SETTINGS)
    with closing(broker.producer(transactional_id=run.topic)) as stuck:
        stuck.init_transactions()
        stuck.begin_transaction()
        stuck.send(run.topic, *encoded([event("ab", time=time.time())]), partition=0).get(30)
        with run.running():
            with broker.producer() as producer:
                status = flow(run, producer, [0, 0], lambda _: run.value("rule_firing"))
                producer.flush(30)
            assert not status["catching_up"]
            assert run.value("open_transaction_seconds") > 0
            stuck.commit_transaction()
            half = status["events"]["accepted"]
            status = run.until(lambda now: now["events"]["accepted"] > 2 * half)
            run.until(lambda _: not run.value("open_transaction_seconds"))
    assert status["events"]["late"] == 0


def test_a_loop_that_hangs_is_neither_ready_nor_followed(broker, tmp_path):
    kafka = {"bootstrap_servers": broker.address, "topics": [broker.create_topic()]}
    config = write_settings(tmp_path, kafka=kafka)
    with Running(tmp_path, "run", "--config", config) as daemon:
        daemon.ready().process.send_signal(signal.SIGSTOP)  # its server's process runs on
        try:
            eventually(lambda: daemon.fetch("/readyz")[0] == 503)
            for path in ("/readyz", "/metrics", "/v1/status", "/v1/control"):
                code, text = daemon.fetch(path)
                assert (path, code) == (path, 503)
                assert "hasn't run" in text
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        daemon.ready()
