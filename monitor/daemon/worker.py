"""A worker: it tallies its share of the partitions, and holds only what it hasn't committed."""

import logging
import threading
import time
from contextlib import ExitStack, closing

from monitor.core.times import SECOND
from monitor.daemon.assignment import Assignment
from monitor.daemon.clock import wall_clock
from monitor.daemon.enrichment import Enrichment
from monitor.daemon.feed import Uncommitted
from monitor.daemon.reader import Reader
from monitor.engine.admission import AdmissionState
from monitor.journal.messages import (
    FORMAT,
    CommitMarker,
    PartitionState,
    commit_parts,
    write_message,
)
from monitor.journal.state import ReaderState
from monitor.kafka.clients import connect_admin
from monitor.kafka.dead_letters import DeadLetters
from monitor.kafka.membership import Lease, LeaseLost, Membership
from monitor.kafka.problems import explain
from monitor.windows.tallier import Tallier

log = logging.getLogger(__name__)

_MOST_PANES = 200  # in one commit
_STALL = 15.0  # seconds without work, after which it isn't ready
_HANG = 15.0  # seconds, beyond the longest rebalance, after which it starts again


class Worker:
    """Works in a thread. On a rebalance or any failure it drops its tallies and reads again from
    the committed offsets, which costs a few seconds' work and needs no handover."""

    def __init__(
        self,
        tallier: Tallier,
        fingerprint: str,
        dead_letters: DeadLetters | None,
        enrichment: Enrichment,
    ) -> None:
        self.tallier = tallier  # a reload may replace it
        self._problem: str | None = "joining the group"
        self._worked = time.monotonic()
        self.lag: dict[str, int | None] = {}
        self._settings, self._fingerprint = tallier.labeller.settings, fingerprint
        self._dead_letters, self._enrichment = dead_letters, enrichment
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        stalled = time.monotonic() - self._worked > _STALL
        return self._problem or ("waiting for the broker, or for a rebalance" if stalled else None)

    def close(self) -> None:
        self._stop.set()
        self._thread.join(10)

    def _run(self) -> None:
        """After a broker restart, kafka-python can wait for ever on a call. So each stay in the
        group has its own thread, and one that hangs is left behind: the broker fences its lease."""
        patience = _HANG + 2 * self._settings.journal.worker_timeout / SECOND
        while not self._stop.is_set():
            abandoned, clients, began = threading.Event(), ExitStack(), time.monotonic()
            stay = threading.Thread(target=self._stay, args=(clients, abandoned), daemon=True)
            stay.start()
            while stay.is_alive() and time.monotonic() < max(began, self._worked) + patience:
                stay.join(0.2)
            if stay.is_alive():
                abandoned.set()
                threading.Thread(target=clients.close, daemon=True).start()
                self._fail("the broker hasn't answered")
            self._stop.wait(1)

    def _stay(self, clients: ExitStack, abandoned: threading.Event) -> None:
        try:
            with clients:
                admin = clients.enter_context(connect_admin(self._settings.kafka))
                membership = Membership(self._settings, self._fingerprint, admin)
                clients.callback(membership.close)
                while not (self._stop.is_set() or abandoned.is_set()):
                    self._work(membership, membership.lease(), abandoned)
        except Exception as error:  # whatever it is, it is shown and tried again
            log.debug("The worker failed", exc_info=error)
            if isinstance(error, LeaseLost) and not abandoned.is_set():
                self._fail("its partitions went to another worker before it could commit")
            elif not abandoned.is_set():
                self._fail(explain(error, self._settings.kafka))

    def _fail(self, problem: str) -> None:
        if problem != self._problem:
            log.warning("Rejoining the group, from the committed offsets: %s", problem)
        self._problem, self.lag = problem, {}

    def _work(self, membership: Membership, lease: Lease, abandoned: threading.Event) -> None:
        log.info("This worker reads %s", ", ".join(sorted(lease.partitions)) or "no partition")
        marks, enrichment = membership.committed(lease), self._enrichment
        with closing(
            Assignment(
                self._settings, lease, marks, membership.committed_by_all(), enrichment.obstacle
            )
        ) as assignment:
            clocks = {name: mark.clock for name, (_, mark) in marks.items() if mark.clock}
            state = ReaderState(intake=AdmissionState(clocks))
            reader = Reader(
                assignment,
                lambda: self.tallier,
                wall_clock,
                state,
                {},
                self._dead_letters,
                enrichment,
            )
            assignment.recall = lambda r: reader.intake.recall(
                r.partition, reader.decode(r), r.ingested, wall_clock()
            )
            due = wall_clock() + SECOND
            while not abandoned.is_set() and membership.lease() is lease:
                stopping = self._stop.is_set()
                reader.read(None)
                assignment.note(reader)
                self._problem, self.lag = reader.problem, reader.lag()
                self._worked = time.monotonic()
                if stopping or wall_clock() >= due or len(reader.uncommitted.panes) > _MOST_PANES:
                    self._commit(membership, lease, assignment, reader)
                    due = wall_clock() + self._settings.journal.commit_every
                if stopping:
                    return

    def _commit(
        self, membership: Membership, lease: Lease, assignment: Assignment, reader: Reader
    ) -> None:
        if not reader.progress:
            return
        now, state, done = wall_clock(), reader.state, reader.uncommitted
        busy, clocks = reader.busy(now), state.intake.clocks
        standings = {
            name: PartitionState(
                p.position, clocks.get(name), p.lag, name not in busy, reader.behind(name, now)
            )
            for name, p in reader.progress.items()
        }
        firsts = {name: assignment.firsts.get(name) for name in standings}
        marker = CommitMarker(
            FORMAT,
            self._fingerprint,
            firsts,
            standings,
            assignment.known,
            dict(done.counted),
            state.intake.events,
            state.intake.rejected,
            state.lost,
            state.intake.heard,
            now,
            now + 2 * self._settings.journal.commit_every + SECOND,
        )
        marks = {
            name: (at.next, assignment.mark(name, at, reader)) for name, at in standings.items()
        }
        messages = [*commit_parts(self._fingerprint, firsts, done.panes, done.rejects), marker]
        membership.commit(lease, [*map(write_message, messages)], marks)
        assignment.firsts = {name: at.next for name, at in standings.items()}
        reader.uncommitted, state.lost = Uncommitted(), 0
        state.intake.events, state.intake.rejected = dict.fromkeys(state.intake.events, 0), {}
        reader.slowest_elsewhere = None
        if any(at.lag for at in standings.values()):
            others = (
                m
                for name, (_, m) in membership.committed_by_all().items()
                if name in assignment.others
            )
            waited = [mark.clock for mark in others if mark.clock and not mark.idle]
            reader.slowest_elsewhere = min(waited, default=None)
