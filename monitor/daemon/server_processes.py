"""Rerankers serve from processes of their own, so consuming never holds their interpreter lock."""

import gc
import logging
import multiprocessing
import os
import queue
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection

import uvicorn

from monitor.config.settings import Settings
from monitor.daemon.clock import wall_clock
from monitor.daemon.logging import log_to_stderr
from monitor.daemon.reload import Plan
from monitor.daemon.warm_up import warm_reranker
from monitor.labels.catalog import Catalog, Changes
from monitor.rerank.activity import Activity
from monitor.rules.rerankers import build_reranker
from monitor.serving.http import STARTING, Command, ServedPages, Service
from monitor.serving.listener import listen, url_of
from monitor.serving.responder import Control, Responder
from monitor.serving.topic import serve_topic

log = logging.getLogger(__name__)

_REPORT_EVERY = 0.1  # seconds

_Basis = Plan | Catalog | Changes  # what a reranker is made anew from


@dataclass(frozen=True)
class ServerUpdate:
    """From the monitor to an outpost. A part that is None stays as it was."""

    board: ServedPages
    control: Control | None = None
    obeyed: int = 0  # commands from this outpost that `control` reflects


class ServerProcesses:
    """The monitor's handle on those processes. One that dies is started again."""

    def __init__(self, settings: Settings, catalog: Catalog | None) -> None:
        self._listener = listen(settings.server)
        self.url = url_of(self._listener)
        self._processes = [_ServerProcess(_serve_http, settings, catalog, self._listener)]
        if settings.rerank.request_topic:
            self._processes.append(_ServerProcess(_serve_topic, settings, catalog))

    def publish(self, board: ServedPages, control: Control | None) -> None:
        for process in self._processes:
            process.send(ServerUpdate(board, control))

    def adopt(self, plan: Plan) -> None:
        for process in self._processes:
            process.adopt(plan)

    def relabel(self, catalog: Catalog, changes: Changes | None) -> None:
        for process in self._processes:
            process.relabel(catalog, changes)

    def reports(self) -> Iterator[Activity | Command]:
        for process in self._processes:
            yield from process.receive()

    def close(self) -> None:
        for process in self._processes:
            process.close()
        self._listener.close()


class _ServerProcess:
    def __init__(self, work: Callable[..., None], *arguments: object) -> None:
        self._work, self._arguments = work, arguments
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=self._work, args=(theirs, *self._arguments))
        self._process.start()
        self._obeyed = 0
        theirs.close()

    def adopt(self, plan: Plan) -> None:
        self._arguments = (plan.settings, plan.catalog, *self._arguments[2:])
        self.send(plan)

    def relabel(self, catalog: Catalog, changes: Changes | None) -> None:
        self._arguments = (self._arguments[0], catalog, *self._arguments[2:])
        self.send(changes or catalog)

    def send(self, news: ServerUpdate | _Basis) -> None:
        try:
            self._pipe.send(
                replace(news, obeyed=self._obeyed) if isinstance(news, ServerUpdate) else news
            )
        except OSError:
            log.error("A reranker's process has ended. Starting another.")
            self.close()
            self._start()

    def receive(self) -> Iterator[Activity | Command]:
        with suppress(EOFError, OSError):
            while self._pipe.poll():
                report = self._pipe.recv()
                self._obeyed += isinstance(report, Command)
                yield report

    def close(self) -> None:
        self._pipe.close()
        self._process.join(5)
        self._process.kill()


class _Link:
    """An outpost's end of the pipe. The outpost lives until it closes, as it does on any death."""

    def __init__(self, pipe: Connection, settings: Settings, catalog: Catalog | None) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        log_to_stderr()
        self.responder = Responder(settings, catalog)
        self.responder.ready = False
        self._pipe, self._plan = pipe, Plan(settings, catalog)
        self._commands: queue.SimpleQueue[Command] = queue.SimpleQueue()
        self._plans: queue.SimpleQueue[_Basis] = queue.SimpleQueue()
        self._given = 0
        for work in (self._warm, self._report):
            threading.Thread(target=work, daemon=True).start()

    def obey(self, command: Command) -> None:
        self._given += 1
        if command.kind == "mode":  # at once, without waiting for the monitor
            self.responder.mode = command.value  # type: ignore[assignment]
        self._commands.put(command)

    def updates(self) -> Iterator[ServedPages]:
        with suppress(EOFError, OSError):
            while True:
                update: ServerUpdate | _Basis = self._pipe.recv()
                if not isinstance(update, ServerUpdate):
                    self._plans.put(update)
                    continue
                if update.control and update.obeyed == self._given:
                    self.responder.follow(update.control, wall_clock())
                yield update.board

    def _warm(self) -> None:
        warm_reranker(rule.algorithm for rule in self.responder.reranker.rules)
        gc.freeze()  # going through numba's many objects would stall a request
        self.responder.ready = True
        plan = self._plan
        while news := self._plans.get():
            if isinstance(news, Changes):
                assert plan.catalog
                news = plan.catalog.updated(news)
            plan = self._plan = news if isinstance(news, Plan) else replace(plan, catalog=news)
            reranker = build_reranker(plan.settings, plan.catalog, self.responder.reranker)
            if isinstance(news, Plan):
                warm_reranker(rule.algorithm for rule in reranker.rules)
            self.responder.adopt(reranker)

    def _report(self) -> None:
        with suppress(OSError):
            while True:
                with suppress(queue.Empty):
                    self._pipe.send(self._commands.get(timeout=_REPORT_EVERY))
                if activity := self.responder.take_activity():
                    self._pipe.send(activity)


def _serve_topic(pipe: Connection, settings: Settings, catalog: Catalog | None) -> None:
    link, stop = _Link(pipe, settings, catalog), threading.Event()
    arguments = (settings, link.responder, wall_clock, stop)
    relaying = threading.Thread(target=serve_topic, args=arguments, daemon=True)
    for board in link.updates():
        # Requests can wait in their topic, so none has to pass through for a cold start.
        if relaying.ident is None and link.responder.ready and board.problem != STARTING:
            relaying.start()
    stop.set()
    if relaying.ident:
        relaying.join(4)
    os._exit(0)


def _serve_http(
    pipe: Connection, settings: Settings, catalog: Catalog | None, listener: socket.socket
) -> None:
    link = _Link(pipe, settings, catalog)
    service = Service(settings, link.responder, wall_clock, link.obey)
    config = uvicorn.Config(
        service.app,
        log_level="error",
        access_log=False,
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=120,
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    serving = threading.Thread(target=server.run, args=([listener],), daemon=True)
    for board in link.updates():
        service.board = board
        if serving.ident is None:  # until now, connections wait rather than find nothing to show
            serving.start()
    service.board, server.should_exit = ServedPages("stopping"), True
    if serving.ident:
        serving.join(2)
    os._exit(0)  # a kernel that is still compiling would hold up a normal exit
