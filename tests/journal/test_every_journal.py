"""The contract of a journal: SQLite alone, and the topic with its worker and merger.

Each test runs the daemon's own wiring in this process, on the real broker.
"""

import sqlite3
from contextlib import ExitStack, closing, contextmanager

import msgspec
import pytest
from kafka import errors

from monitor.config.settings import Settings
from monitor.core.times import MINUTE, format_time
from monitor.daemon.label_topics import LabelTopics
from monitor.daemon.reload import Reloader
from monitor.daemon.run import build_daemon
from monitor.journal.messages import read_message
from monitor.journal.sqlite import SqliteJournal
from monitor.journal.trail import read_rejects, read_trail
from monitor.kafka.membership import Membership
from monitor.serving.http import Command
from tests.daemon.parts import KeptPages
from tests.making import T0, encoded, event, measure
from tests.processes import eventually

SETTINGS = {"attributes": ["g"], "window": {"lateness": "0s"}}


def minute(number):
    orders = ("ab", "ba", "ab")
    return [event(orders[n % 3], [2, 1], id=n, time=T0 + 60 * number + n) for n in range(30)]


def counts(accepted, rejected=0, duplicate=0, late=0):
    return {"accepted": accepted, "rejected": rejected, "duplicate": duplicate, "late": late}


class Alone:
    """A deployment whose journal is SQLite alone."""

    def __init__(self, broker, folder):
        self.topic, self.folder, self.journal = broker.create_topic(), folder, {}
        self._broker = broker

    def produce(self, events, *raw):
        self._broker.produce(self.topic, [*encoded(events), *raw])

    @contextmanager
    def running(self, **changes):
        """The daemon ends with no last commit, as in a crash."""
        kafka = {"bootstrap_servers": self._broker.address, "topics": [self.topic]}
        kafka |= {"group": self.topic, "idle_after": "1h"}
        settings = Settings(kafka=kafka, journal=self.journal, **SETTINGS | changes)
        reloader, self.server = Reloader(None, lambda: settings), KeptPages()
        with ExitStack() as stack:
            journal = stack.enter_context(closing(SqliteJournal(self.folder, reloader.plan.shape)))
            self._daemon = build_daemon(
                reloader, journal, LabelTopics(settings), self.server, stack
            )
            self._daemon.commit()
            yield self.server.status()  # of what was stored, as nothing has been read yet

    def until(self, **wanted):
        """The first published status that has these values."""

        def turn():
            self._daemon.turn()
            self._daemon.commit()
            status = self.server.status()
            return all(status[key] == value for key, value in wanted.items()) and status

        return eventually(turn)

    def fail_a_commit(self, monkeypatch, failed):
        write = SqliteJournal._write

        def fail_once(journal, checkpoint):
            write(journal, checkpoint)
            if checkpoint.addends and not failed:
                failed.append(True)
                raise sqlite3.OperationalError("disk I/O error")

        monkeypatch.setattr(SqliteJournal, "_write", fail_once)


class WithTopic(Alone):
    """A deployment whose worker commits to a journal topic."""

    def __init__(self, broker, folder):
        super().__init__(broker, folder)
        self.journal = {"topic": broker.create_topic(), "commit_every": "200ms"}

    def fail_a_commit(self, monkeypatch, failed):
        commit = Membership.commit

        def refuse():
            failed.append(True)
            raise errors.CommitFailedError

        def fail_once(membership, lease, values, offsets):
            if read_message(values[-1]).counted and not failed:  # once all of it has been sent
                monkeypatch.setattr(membership._producer, "commit_transaction", refuse)
            commit(membership, lease, values, offsets)

        monkeypatch.setattr(Membership, "commit", fail_once)


@pytest.fixture(params=[Alone, WithTopic])
def deployment(request, broker, tmp_path):
    return request.param(broker, tmp_path)


def test_what_was_shown_comes_back_and_later_events_add_to_it(deployment):
    deployment.produce(minute(0) + minute(1))
    with deployment.running():
        shown = deployment.until(events=counts(60))
    deployment.produce([*minute(2), {"time": T0 + 180, "items": []}])
    with deployment.running() as stored:
        for key in ("events", "window", "readings"):
            assert stored[key] == shown[key]
        status = deployment.until(events=counts(91))
    assert status["window"]["end"] == format_time(T0 * 10**6 + 3 * MINUTE)
    expected = measure(minute(0) + minute(1) + minute(2), **SETTINGS).all
    assert status["readings"] == msgspec.to_builtins(expected)


def test_a_retry_after_a_restart_is_a_duplicate_even_if_its_pane_has_closed(deployment):
    events = minute(0) + minute(1)
    deployment.produce(events)
    with deployment.running():
        deployment.until(events=counts(60))
    deployment.produce([events[-1], events[0]])
    with deployment.running():
        assert deployment.until(events=counts(60, duplicate=2))["lost_offsets"] == 0


def test_a_commit_that_fails_at_its_end_leaves_nothing_behind(deployment, monkeypatch):
    failed = []
    deployment.fail_a_commit(monkeypatch, failed)
    deployment.produce([*minute(0), {"time": T0 + 60, "items": []}])
    with deployment.running():
        deployment.until(events=counts(31), problem=None)
    with deployment.running() as stored:
        assert failed
        assert stored["readings"] == msgspec.to_builtins(measure(minute(0), **SETTINGS).all)


def test_each_reject_is_listed_once_with_its_offset(deployment):
    for runs in (1, 2):
        deployment.produce(minute(runs), b"{")
        with deployment.running():
            deployment.until(events=counts(30 * runs, rejected=runs))
    listed = [(each.partition, each.offset) for each in read_rejects(deployment.folder)]
    assert listed == [(f"{deployment.topic}:0", 30), (f"{deployment.topic}:0", 61)]


def test_bad_optional_fields_are_counted_once_across_restarts(deployment):
    for runs in (1, 2):
        deployment.produce([each | {"query": {}} for each in minute(runs)])
        with deployment.running():
            status = deployment.until(events=counts(30 * runs))
        assert status["bad_fields"] == {"query": 30 * runs}


def test_an_operators_mode_outlasts_a_restart_but_not_a_new_mode_in_the_settings(deployment):
    def recorded():
        return any(entry["kind"] == "mode" for entry in read_trail(deployment.folder))

    with deployment.running():
        deployment.server.commands.append(Command("mode", "off"))
        eventually(lambda: deployment.until(mode="off") and recorded())
    with deployment.running() as stored:
        assert stored["mode"] == "off"
    with deployment.running(rerank={"mode": "enforce"}) as stored:
        assert stored["mode"] == "enforce"


def test_other_settings_neither_mix_with_stored_tallies_nor_delete_them(deployment, caplog):
    deployment.produce(minute(0) + minute(1))
    with deployment.running():
        shown = deployment.until(events=counts(60))
    with deployment.running(k=1) as stored:
        assert stored["events"] == counts(0)
        other = deployment.until(events=counts(60))
    assert "The settings for k have changed" in caplog.text
    assert other["readings"] == msgspec.to_builtins(measure(minute(0), k=1, **SETTINGS).all)
    with deployment.running(rules=[{"name": "new", "metric": "ndcg", "below": 0.5}]) as stored:
        assert (stored["events"], stored["readings"]) == (counts(60), shown["readings"])
