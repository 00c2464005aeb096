"""What would have been served, had the rerankers been enforced over a log."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from monitor.core.arrays import Ints
from monitor.core.batch import Batch
from monitor.core.lists import Lists
from monitor.core.own_order import own_order
from monitor.core.reading import Reading
from monitor.engine.engine import ClosedWindow, Engine
from monitor.offline.passes import LogTotal, served_rows
from monitor.rules.alerts import EngagementChange
from monitor.rules.rerankers import build_reranker

Write = Callable[[bytes, Ints], None]  # takes an event as recorded, and its items' new order


@dataclass
class Engagement:
    """A period in which a rule's reranker would have been engaged."""

    rule: str
    start: str
    end: str | None = None


@dataclass
class WhatIfResult:
    """How many lists enforcing would have reranked, at what cost, and the readings after it."""

    reranked: int
    min_quality: float  # of the reranked lists; 1 if there were none
    mean_quality: float
    engagements: list[Engagement]
    overall: list[Reading]
    held_back: dict[str, str] = field(default_factory=dict)  # by rule, the latest reason


class WhatIf:
    """Reranks a log alongside its replay, while the replay's rules are engaged.

    Rules engage on the ranker's own order, which reranking doesn't change. So the engine that
    judges the log as recorded also tells when they would have engaged.
    """

    def __init__(self, engine: Engine, write: Write | None = None) -> None:
        self._engine, self._write = engine, write
        self._reranker = build_reranker(engine.settings, engine.labeller.catalog)
        self._waiting: deque[Batch] = deque()
        # With a tallier of its own, since another thread uses that of the engine.
        self._served = LogTotal(Engine(engine.settings, engine.labeller.catalog))
        self._engagements: list[Engagement] = []
        self._held_back: dict[str, str] = {}
        self._reranked, self._least, self._quality = 0, 1.0, 0.0

    def queued(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Pass batches on, keeping their lists until their pane closes."""
        for batch in batches:
            self._waiting.extend(batch.by_time(self._engine.window.step))
            yield batch

    def follow(self, closed: ClosedWindow) -> None:
        """Rerank the closed pane under the engagements that stood before it, then update them."""
        while self._waiting and self._waiting[0].time[0] < closed.end:
            self._rerank(self._waiting.popleft())
        self._reranker.engaged = self._engine.engaged()
        self._held_back |= {
            name: each.held_back for name, each in self._engine.evaluators.items() if each.held_back
        }
        for event in closed.events:
            if isinstance(event, EngagementChange) and event.state == "engaged":
                self._engagements.append(Engagement(event.rule, event.time))
            elif isinstance(event, EngagementChange):
                next(e for e in self._engagements[::-1] if e.rule == event.rule).end = event.time

    def result(self) -> WhatIfResult:
        return WhatIfResult(
            self._reranked,
            self._least,
            self._quality / self._reranked if self._reranked else 1.0,
            self._engagements,
            self._served.view().readings(
                measure for measure in self._engine.measures if not measure.observed
            ),
            self._held_back,
        )

    def _rerank(self, batch: Batch) -> None:
        batch, recorded = _incoming(Lists(batch, self._engine.settings.weighting))
        decisions = self._reranker.decide(batch)
        rows = served_rows(batch, decisions)
        for decision in decisions:
            if decision.order is not None:
                self._reranked += 1
                self._quality += decision.quality
                self._least = min(self._least, decision.quality)
        if self._write:
            assert batch.text is not None
            for text, (start, stop) in zip(batch.text, pairwise(batch.offsets), strict=True):
                if text:
                    self._write(text, recorded[rows[start:stop]] - start)
        self._served.add(replace(batch, original=batch.position).reordered(rows))


def _incoming(lists: Lists) -> tuple[Batch, Ints]:
    """The ranker's own order where the log holds it, and otherwise the order as recorded.
    Also gives each item's row as recorded."""
    batch = lists.batch
    rows = np.arange(len(batch.item))
    if reranked := own_order(lists):
        restored, usable, own_rows = reranked
        kept = np.repeat(usable, lists.lengths)
        rows = np.where(kept, own_rows, rows)
        batch = replace(
            batch.reordered(rows), position=np.where(kept, restored.position, batch.position)
        )
    return batch.as_incoming(), rows
