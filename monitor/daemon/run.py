"""Starts and stops the daemon, in whichever role the settings give it."""

import gc
import logging
import os
import signal
import threading
from contextlib import ExitStack, closing

from monitor.daemon.clock import wall_clock
from monitor.daemon.daemon import Daemon
from monitor.daemon.enrichment import Enrichment
from monitor.daemon.merger import Merger
from monitor.daemon.reader import Reader
from monitor.daemon.reload import Plan, Reloader
from monitor.daemon.server import Server
from monitor.daemon.warm_up import warm_engine
from monitor.daemon.worker import Worker
from monitor.engine.engine import Engine
from monitor.export.prometheus import Sample, render
from monitor.journal.fingerprint import fingerprint, shaping
from monitor.journal.sqlite import SqliteJournal
from monitor.kafka.dead_letters import DeadLetters
from monitor.kafka.gate import Gate
from monitor.kafka.outbox import Outbox
from monitor.kafka.source import KafkaSource
from monitor.serving.http import STARTING
from monitor.windows.tallier import Tallier

log = logging.getLogger(__name__)

_NICENESS = 5  # so that on a busy machine the rerankers, already started, go before consuming


def handle_signals(reloader: Reloader) -> threading.Event:
    """SIGHUP reloads. SIGTERM and SIGINT set the event."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    signal.signal(signal.SIGHUP, lambda *_: setattr(reloader, "forced", True))
    return stop


def run(reloader: Reloader) -> None:
    stop = handle_signals(reloader)
    with ExitStack() as stack:
        if reloader.plan.settings.journal.role == "worker":
            _work(reloader, stop, stack)
        else:
            _evaluate(reloader, stop, stack)
    log.info("Stopped")


def _evaluate(reloader: Reloader, stop: threading.Event, stack: ExitStack) -> None:
    settings, shape = reloader.plan.settings, shaping(reloader.plan.labeller())
    journal = stack.enter_context(closing(SqliteJournal(settings.state.path, shape)))
    server = _open_server(reloader.plan, stack)
    enrichment = _open_enrichment(reloader.plan, server, stop, stack)
    if stop.is_set():
        return
    stored = journal.load()
    kafka, topic = settings.kafka, settings.journal.topic
    if topic:
        kafka = kafka.model_copy(update={"topics": [topic], "start": "earliest"})
    source = stack.enter_context(closing(KafkaSource(kafka, stored.reader.positions)))
    dead_letters = _dead_letters(reloader.plan, stack)
    daemon, worker = Daemon(enrichment.current(reloader.plan), journal, stored, server), None
    warm_engine()
    if topic:
        send = stack.enter_context(closing(Outbox(kafka, topic))).send
        daemon.feed = Merger(settings, fingerprint(shape), source, send, wall_clock, stored.reader)
        if settings.journal.role == "both":
            worker = _start_worker(reloader.plan, dead_letters, enrichment, stack)
    else:
        daemon.feed = Reader(
            Gate(source, enrichment.obstacle),
            lambda: daemon.engine.tallier,
            wall_clock,
            stored.reader,
            stored.keys,
            dead_letters,
            enrichment,
        )
    daemon.health = lambda: _health(reloader, dead_letters)
    daemon.trouble = lambda: enrichment.problem or enrichment.waiting

    def adopt(plan: Plan) -> None:
        daemon.adopt(enrichment.current(plan))
        enrichment.adopt(plan)
        if isinstance(daemon.feed, Merger):
            daemon.feed.settings = plan.settings
        if worker:
            worker.tallier = _tallier(plan)

    os.nice(_NICENESS)
    gc.freeze()  # the collector would go through numba's many objects again and again
    while not stop.is_set():
        _pass_on(enrichment, server)
        enrichment.relabel(daemon.engine.labeller)
        daemon.turn()
        reloader.check(adopt)
    daemon.commit()


def _work(reloader: Reloader, stop: threading.Event, stack: ExitStack) -> None:
    server = _open_server(reloader.plan, stack, rerank=False)
    dead_letters = _dead_letters(reloader.plan, stack)
    enrichment = _open_enrichment(reloader.plan, server, stop, stack)
    if stop.is_set():
        return
    warm_engine()
    worker = _start_worker(reloader.plan, dead_letters, enrichment, stack)

    def adopt(plan: Plan) -> None:
        worker.tallier = _tallier(plan)
        enrichment.adopt(plan)

    while not stop.wait(0.5):
        reloader.check(adopt)
        _pass_on(enrichment, server)
        samples: list[Sample] = [("ready", (), worker.problem is None)]
        samples += [("lag_records", (p,), lag) for p, lag in worker.lag.items() if lag is not None]
        samples += [(name, (), value) for name, value in _health(reloader, dead_letters).items()]
        server.collect(wall_clock())
        server.publish(worker.problem, None, {"/metrics": render(samples)})


def _open_server(plan: Plan, stack: ExitStack, rerank: bool = True) -> Server:
    server = stack.enter_context(closing(Server(plan.settings, plan.catalog, rerank)))
    log.info("Serving on %s", server.url)
    server.publish(STARTING, None)
    return server


def _open_enrichment(
    plan: Plan, server: Server, stop: threading.Event, stack: ExitStack
) -> Enrichment:
    """Returns once every label topic has been read to its end, or on a stop."""
    enrichment = stack.enter_context(closing(Enrichment(plan)))
    server.shadow.with_users = enrichment.with_users
    while (problem := enrichment.problem) and not stop.wait(0.1):
        server.publish(problem, None)
    _pass_on(enrichment, server)
    server.publish(STARTING, None)
    return enrichment


def _pass_on(enrichment: Enrichment, server: Server) -> None:
    for catalog, changes in enrichment.changes():
        server.relabel(catalog, changes)


def _dead_letters(plan: Plan, stack: ExitStack) -> DeadLetters | None:
    kafka = plan.settings.kafka
    return stack.enter_context(closing(DeadLetters(kafka))) if kafka.dead_letter_topic else None


def _start_worker(
    plan: Plan, dead_letters: DeadLetters | None, enrichment: Enrichment, stack: ExitStack
) -> Worker:
    mark = fingerprint(shaping(plan.labeller()))
    return stack.enter_context(closing(Worker(_tallier(plan), mark, dead_letters, enrichment)))


def _tallier(plan: Plan) -> Tallier:
    return Engine(plan.settings, plan.catalog).tallier


def _health(reloader: Reloader, dead_letters: DeadLetters | None) -> dict[str, float]:
    failed = {"failed_dead_letters": dead_letters.failed} if dead_letters else {}
    return {"reload_ok": reloader.ok, **failed}
