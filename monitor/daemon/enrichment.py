"""Decodes live records, adds labels from catalogues, and tallies the lists."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from monitor.core.batch import Batch, Context
from monitor.core.decoded import Decoded
from monitor.daemon.label_topics import LabelTopics
from monitor.daemon.plan import Plan
from monitor.engine.engine import Engine
from monitor.formats.live import LiveDecoder
from monitor.kafka.poll import Poll, Records
from monitor.metrics.sums import LISTS, Sums
from monitor.windows.tallier import Tallier
from monitor.windows.tally import NO_ATTRIBUTE, Pane, Tally


class _Parts(NamedTuple):
    """What is made from one plan."""

    plan: Plan
    decoder: LiveDecoder
    tallier: Tallier

    @classmethod
    def of(cls, plan: Plan, before: "_Parts | None" = None) -> "_Parts":
        deserializer = before.decoder.deserializer if before else None  # with the schemas fetched
        decoder = LiveDecoder(plan.settings, deserializer)
        tallier = Engine(plan.settings, plan.catalog).tallier
        if before:
            tallier.slicer.take_over(before.tallier.slicer)
        return cls(plan, decoder, tallier)


class Enrichment:
    """Turns records into labelled lists and those into panes, and says when records must wait."""

    def __init__(self, plan: Plan, labels: LabelTopics) -> None:
        self.labels = labels
        self._parts = _Parts.of(plan)
        self._waiting: str | None = None  # the latest obstacle
        self._held: tuple[Poll | None, float] = (None, 0)

    @property
    def problem(self) -> str | None:
        return self.labels.problem or self._waiting

    def resume(self, panes: Mapping[int, Pane]) -> None:
        """Go on with the slices that stored panes hold."""
        lists = {start: _lists_by_slice(pane.served) for start, pane in panes.items()}
        self._parts.tallier.slicer.resume(lists)

    def obstacle(self, poll: Poll) -> str | None:
        """Why the poll's records can't be used yet. It fetches the schemas that they need."""
        self._waiting = (
            self.labels.problem or self._missing_schema(poll) or self._unread_labels(poll)
        )
        return self._waiting

    def decode(self, plan: Plan, records: Records) -> Decoded:
        decoded = self._under(plan).decoder.decode(records.values, partition=records.partition)
        decoded = replace(decoded, batch=self.labels.with_histories(decoded.batch))
        return self.labels.with_users(plan, decoded)

    def panes(self, plan: Plan, batch: Batch) -> dict[int, Pane]:
        tallier = self._under(plan).tallier
        self.labels.relabel(tallier.labeller)
        return tallier.panes(batch)

    def _under(self, plan: Plan) -> _Parts:
        if self._parts.plan is not plan:
            self._parts = _Parts.of(plan, self._parts)
        return self._parts

    def _missing_schema(self, poll: Poll) -> str | None:
        prepare = self._parts.decoder.prepare
        problems = (prepare(each.values, each.partition) for each in (*poll.reread, *poll.records))
        return next(filter(None, problems), None)

    def _unread_labels(self, poll: Poll) -> str | None:
        """Say what the poll waits for, if item events written before it are still unread."""
        if not poll.records:
            return None
        if self._held[0] is not poll:
            self._held = (poll, time.monotonic())
        ends = {name: at.position + (at.lag or 0) for name, at in poll.progress.items()}
        return None if self.labels.reach(ends, self._held[1]) else "the latest item events"


def _lists_by_slice(tally: Tally) -> dict[Context, float]:
    slices = (slice_ for slice_, name in tally.tables if slice_ and name == NO_ATTRIBUTE)
    return {slice_: Sums(tally, slice_).total(LISTS) for slice_ in slices}
