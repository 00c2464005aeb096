"""Every kind of process lets go of Metarank's old labels."""

import threading
from contextlib import closing
from unittest.mock import Mock

import pytest

from monitor.config.settings import Settings
from monitor.core.decoded import LabelEvent
from monitor.core.times import HOUR, SECOND
from monitor.daemon import label_topics, replica
from monitor.daemon.daemon import Daemon
from monitor.daemon.enrichment import Enrichment
from monitor.daemon.label_topics import LabelTopics
from monitor.daemon.plan import Plan
from monitor.daemon.reader import Reader
from monitor.daemon.reload import Reloader
from monitor.daemon.worker import Worker
from monitor.journal.sqlite import SqliteJournal
from monitor.kafka.memory import MemorySource
from monitor.labels.history import with_histories
from tests.daemon.parts import KeptPages
from tests.making import T0, batch_of, encoded, event
from tests.processes import eventually

NOW = T0 * SECOND


@pytest.fixture
def reached(monkeypatch):
    """The watermarks that the labels are told of."""
    told = [0]
    monkeypatch.setattr(LabelTopics, "advance", lambda _, watermark: told.append(watermark))
    return told


@pytest.mark.parametrize(("horizons", "days"), [([], 7), (["1d", "7d"], 14), (["30d"], 37)])
def test_labels_are_kept_for_the_longest_horizon_and_a_week(monkeypatch, horizons, days):
    for name in ("LabelReader", "LabelFollower"):
        monkeypatch.setattr(label_topics, name, lambda *_: None)
    monkeypatch.setattr("monitor.labels.history._PRUNE_AFTER", 20)
    given = {"input": {"format": "metarank"}, "window": {"horizons": horizons}}
    topics = LabelTopics(Settings(attributes=["g"], **given))
    histories = topics._store.histories
    topics.advance(NOW)
    for hour in range(-24 * 300, 24):
        histories.add(LabelEvent("item", "x", NOW + hour * HOUR, {"g": ((str(hour), 1.0),)}))
    late = batch_of([event("-", ids=["x"], time=T0 - days * 86400)])
    labels = with_histories(late, *histories).labels
    assert dict(labels.values[labels.codes[0]])["g"] == ((str(-24 * days), 1.0),)
    assert sum(map(len, histories.items._fields["g"].values())) < 2 * 24 * days


def test_a_daemon_goes_by_its_watermark_and_not_the_wall_clock(tmp_path, reached):
    plan, source = Plan.of(Settings(window={"lateness": "0s"})), MemorySource({"t:0": 0})
    enrichment, now = Enrichment(plan, LabelTopics(plan.settings)), lambda: NOW + 999 * HOUR
    with closing(SqliteJournal(tmp_path, plan.shape)) as journal:
        stored = journal.load()
        reader = Reader(plan, source, enrichment, stored.reader, stored.keys, clock=now)
        daemon = Daemon(plan, journal, stored, reader, enrichment, KeptPages(), clock=now)
        source.append("t:0", encoded([event("ab", time=T0)]))
        daemon.turn()
    assert max(reached) == NOW


def test_a_worker_goes_by_its_watermark(broker, reached):
    topic = broker.create_topic()
    broker.produce(topic, encoded([event("ab", time=T0)]))
    kafka = {"bootstrap_servers": broker.address, "topics": [topic], "group": topic}
    settings = Settings(
        kafka=kafka | {"idle_after": "1h"},
        journal={"topic": broker.topic_name(), "commit_every": "200ms"},
        window={"lateness": "0s"},
    )
    reloader = Reloader(None, lambda: settings)
    with closing(Worker(reloader, Enrichment(reloader.plan, LabelTopics(settings)))):
        assert eventually(lambda: max(reached)) == NOW


def test_a_replica_goes_by_the_wall_clock(monkeypatch, reached):
    stop = threading.Event()
    monkeypatch.setattr(replica, "handle_signals", lambda _: stop)
    monkeypatch.setattr(replica, "wall_clock", lambda: NOW)
    monkeypatch.setattr(replica, "Follower", Mock())
    monkeypatch.setattr(replica, "Server", lambda *_: Mock(publish=lambda *_: stop.set()))
    replica.run_replica(Reloader(None, Settings), "the monitor")
    assert max(reached) == NOW
