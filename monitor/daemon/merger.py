"""Reads the workers' tallies from the journal topic.

All that it decides follows from that one partition's order and the times written in it, never from
its own clock or polls. Two evaluators therefore agree.
"""

import logging
from collections import Counter
from collections.abc import Callable

import msgspec

from monitor.core.errors import InputError
from monitor.core.times import SECOND, format_duration
from monitor.daemon.clock import wall_clock
from monitor.daemon.feed import BEHIND, Uncommitted
from monitor.daemon.plan import Plan
from monitor.engine.admission import Admission
from monitor.journal.codec import decode_pane
from monitor.journal.messages import (
    FORMAT,
    CommandMessage,
    CommitMarker,
    CommitPart,
    FirstOffsets,
    read_header,
    read_message,
    write_message,
)
from monitor.journal.state import ReaderState
from monitor.kafka.poll import Source
from monitor.serving.http import Command

log = logging.getLogger(__name__)


class Merger:
    """The feed of an evaluator. It adds up workers' commits, and leaves out any that repeat."""

    def __init__(
        self,
        plan: Plan,
        source: Source,
        send: Callable[[bytes], None],
        state: ReaderState,
        clock: Callable[[], int] = wall_clock,
    ) -> None:
        self.state, self.uncommitted = state, Uncommitted()
        self.problem: str | None = "connecting"
        self._source, self._send, self._clock = source, send, clock
        # No reload changes these.
        self._journal, self._step = plan.settings.journal, plan.settings.window.step
        self._admission = Admission(plan.settings, state.admission)
        self._partition = f"{self._journal.topic}:0"
        self._unread: int | None = None
        self._warned: set[str] = set()

    def read(self, plan: Plan, closed: int | None) -> None:
        poll = self._source.poll(0.2)
        for records in poll.records:
            for value in records.values if records.partition == self._partition else ():
                self._apply(plan, value or b"")
        self.state.positions |= {name: at.position for name, at in poll.progress.items()}
        progress = poll.progress.get(self._partition)
        self._unread = progress.lag if progress else None
        self.problem = poll.problem or self._silence()

    def submit(self, plan: Plan, command: Command) -> None:
        mode = plan.settings.rerank.mode
        message = CommandMessage(FORMAT, plan.fingerprint, command.kind, command.value, mode)
        self._send(write_message(message))

    def take(self) -> Uncommitted:
        taken, self.uncommitted = self.uncommitted, Uncommitted()
        return taken

    def watermark(self, now: int) -> int | None:
        return self.state.merge.watermark

    def backlog(self, now: int) -> bool:
        merge = self.state.merge
        if self._unread is None or not merge.known or (self._unread and merge.now < now - BEHIND):
            return True
        return any(p not in merge.partitions or merge.partitions[p].backlog for p in merge.known)

    def lag(self) -> dict[str, int | None]:
        merge = self.state.merge
        lags = {name: at.lag for name, at in merge.partitions.items() if name in merge.known}
        return ({} if self.problem else lags) | {self._partition: self._unread}

    def _silence(self) -> str | None:
        journal = self._journal
        patience = 3 * (journal.worker_timeout + journal.commit_every) + 20 * SECOND
        if self._unread == 0 and self._clock() - self.state.merge.now > patience:
            return (
                f"no worker has written to {journal.topic} for over {format_duration(patience)}; "
                "start one with these settings"
            )
        return None

    def _apply(self, plan: Plan, data: bytes) -> None:
        try:
            header = read_header(data)
            if header.format > FORMAT:
                raise InputError(
                    f"journal.topic holds format {header.format}, from a newer fairmon. "
                    "Upgrade evaluators before workers."
                )
            if header.fingerprint != plan.fingerprint:
                return self._warn("tallies that were made under other settings")
            message = read_message(data)
        except msgspec.DecodeError:
            return self._warn("messages that fairmon didn't write")
        if isinstance(message, CommandMessage):
            if message.kind == "reset" or message.configured == plan.settings.rerank.mode:
                command = Command(message.kind, message.value)  # type: ignore[arg-type]
                self.uncommitted.commands.append((self.state.merge.watermark, command))
        elif self._overlaps(message.firsts):
            self.state.merge.overlaps += isinstance(message, CommitMarker)
            self._warn("tallies of offsets that were already counted")
        elif isinstance(message, CommitPart):
            self._add(message)
        else:
            self._apply_marker(message)
        return None

    def _overlaps(self, firsts: FirstOffsets) -> bool:
        partitions = self.state.merge.partitions
        return any(
            first is not None and name in partitions and first < partitions[name].next
            for name, first in firsts.items()
        )

    def _closed(self, start: int) -> bool:
        watermark = self.state.merge.watermark
        return watermark is not None and start + self._step <= watermark

    def _add(self, part: CommitPart) -> None:
        # Until its marker, no pane of this commit may close, or it would be counted in part.
        self.state.merge.idle_until |= dict.fromkeys(part.firsts, 0)
        self.uncommitted.rejects += part.rejects
        if part.addend and not self._closed(part.start):
            self.uncommitted.add(part.start, decode_pane(part.addend))

    def _apply_marker(self, marker: CommitMarker) -> None:
        merge, counts = self.state.merge, self.state.admission
        # A partition that was idle can bring events for panes that closed without it.
        late = sum(count for start, count in marker.counted.items() if self._closed(start))
        for outcome, count in marker.events.items():
            counts.events[outcome] = counts.events.get(outcome, 0) + count
        counts.events["accepted"] -= late
        counts.events["late"] += late
        counts.rejected = dict(Counter(counts.rejected) + Counter(marker.rejected))
        counts.bad_fields = dict(Counter(counts.bad_fields) + Counter(marker.bad_fields))
        self.state.lost += marker.lost
        for name, reached in marker.partitions.items():
            first, last = marker.firsts[name], merge.partitions.get(name)
            if first is not None and last and first > last.next:
                log.warning(
                    "No tallies came for offsets %d to %d of %s", last.next, first - 1, name
                )
                self.state.lost += first - last.next
            merge.partitions[name] = reached
            merge.idle_until[name] = marker.idle_until if reached.idle else 0
            if reached.clock is not None:
                counts.clocks[name] = reached.clock
        merge.known, merge.now = marker.known, max(merge.now, marker.now)
        if counts.clocks:
            counts.last_read = max(counts.last_read or 0, marker.last_read or 0) or merge.now
        busy = [name for name in merge.known if merge.idle_until.get(name, 0) < merge.now]
        if (watermark := self._admission.watermark(busy, merge.now)) is not None:
            merge.watermark = max(watermark, merge.watermark or watermark)

    def _warn(self, what: str) -> None:
        if what not in self._warned:
            self._warned.add(what)
            log.warning("The journal topic holds %s. They are left out.", what)
