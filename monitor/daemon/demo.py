"""Runs simulated traffic through the real daemon and its HTTP reranker, on a fast clock."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from monitor.config.settings import Settings
from monitor.core.times import MINUTE
from monitor.daemon.clock import wall_clock
from monitor.daemon.daemon import Daemon
from monitor.daemon.enrichment import Enrichment
from monitor.daemon.label_topics import LabelTopics
from monitor.daemon.plan import Plan
from monitor.daemon.reader import Reader
from monitor.daemon.server import Server
from monitor.daemon.warm_up import warm_engine
from monitor.engine.engine import Snapshot
from monitor.journal.sqlite import SqliteJournal
from monitor.journal.state import Stored
from monitor.kafka.memory import MemorySource
from monitor.serving.client import Client
from monitor.simulate.marketplace import Marketplace, Traffic

MINUTES = 75
BIAS_FROM, BIAS_UNTIL = 25, 60  # minutes

_PARTITION = "demo:0"
_SETTINGS = {
    "attributes": ["gender"],
    "window": {"size": "10m", "step": "1m", "lateness": "0s"},
    "slices": ["surface"],
    "rules": [
        {"name": "parity", "metric": "exposure_parity", "below": 0.8, "slice": {}, "hold": "1m"},
        {
            "name": "attention",
            "metric": "amortized_unfairness",
            "above": 0.08,
            "hold": "1m",
            "slice": {},
            "rerank": {"algorithm": "equity_of_attention", "min_quality": 0.97},
        },
    ],
    "rerank": {"mode": "enforce", "deadline": "1s"},
}


@dataclass(frozen=True)
class Frame:
    """The daemon's state after one simulated minute."""

    minute: int
    phase: str
    snapshot: Snapshot
    quality: float | None  # the mean over the lists that were reranked in this minute


class Demo:
    """A daemon and a ranker that sends it every list to rerank, and then logs what it served."""

    def __init__(
        self, plan: Plan, journal: SqliteJournal, labels: LabelTopics, server: Server
    ) -> None:
        self.url = server.url
        self._now = wall_clock() // MINUTE * MINUTE - MINUTES * MINUTE
        self._source = MemorySource({_PARTITION: 0})
        warm_engine()
        stored, enrichment = Stored(), Enrichment(plan, labels)
        reader = Reader(plan, self._source, enrichment, stored.reader, {}, clock=self._clock)
        self._daemon = Daemon(plan, journal, stored, reader, enrichment, server, clock=self._clock)
        traffic = Traffic(
            self._now,
            rate=100,
            swing=0,
            items=60,
            bias_from=BIAS_FROM * MINUTE,
            bias_until=BIAS_UNTIL * MINUTE,
            bias_ramp=10 * MINUTE,
            bias=0.15,
        )
        self._minutes = Marketplace(traffic).minutes()
        self._client = Client(server.url, timeout=30)
        self._phase = "healthy"
        self._daemon.commit()
        while self._client.request("GET", "/readyz")[0] != 200:
            time.sleep(0.1)
            self._daemon.turn()
            self._daemon.commit()

    def story(self) -> Iterator[Frame]:
        for minute in range(1, MINUTES + 1):
            quality = self._serve_minute()
            yield Frame(minute, self._next_phase(minute), self._daemon.pages.snapshot, quality)

    def carry_on(self) -> None:
        """Healthy traffic in real time, for ever."""
        while True:
            self._daemon.turn()
            self._daemon.commit()  # its clock moves only once a minute, but the server's doesn't
            time.sleep(0.2)
            if wall_clock() >= self._now + MINUTE:
                self._serve_minute()

    def _clock(self) -> int:
        return self._now

    def _serve_minute(self) -> float | None:
        answers = [self._client.rerank(event) for event in next(self._minutes)]
        self._now += MINUTE
        self._source.append(_PARTITION, [msgspec.json.encode(a.event) for a in answers], self._now)
        self._daemon.turn()
        qualities = [answer.quality for answer in answers if answer.reranked]
        return sum(qualities) / len(qualities) if qualities else None

    def _next_phase(self, minute: int) -> str:
        """Read from the daemon's own rules, but for `drifting`, which only the simulator knows."""
        rules = self._daemon.pages.snapshot.rules
        firing, engaged = any(r.firing for r in rules), any(r.engaged for r in rules)
        if firing:
            self._phase = "reranking" if engaged else "alerting"
        elif self._phase in ("reranking", "recovered", "released"):
            self._phase = "recovered" if engaged else "released"
        elif minute > BIAS_FROM:
            self._phase = "drifting"
        return self._phase


@contextmanager
def demo(port: int) -> Iterator[Demo]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fairmon-")))
        plan = Plan.of(Settings.model_validate(_SETTINGS | {"server": {"port": port}}))
        journal = stack.enter_context(closing(SqliteJournal(folder, plan.shape)))
        labels = stack.enter_context(closing(LabelTopics(plan.settings)))
        yield Demo(plan, journal, labels, stack.enter_context(closing(Server(plan, labels))))
