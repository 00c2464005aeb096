"""An evaluator's feed: the workers' tallies, from the journal topic.

All that it decides follows from that one partition's order and the times written in it, never from
its own clock or polls. Two evaluators therefore agree.
"""

import logging
from collections import Counter
from collections.abc import Callable

import msgspec

from monitor.config.settings import Settings
from monitor.core.errors import InputError
from monitor.core.times import SECOND, format_duration
from monitor.daemon.feed import BEHIND, Uncommitted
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
    def __init__(
        self,
        settings: Settings,
        fingerprint: str,
        source: Source,
        send: Callable[[bytes], None],
        clock: Callable[[], int],
        state: ReaderState,
    ) -> None:
        self.state, self.uncommitted = state, Uncommitted()
        self.problem: str | None = "connecting"
        self.settings = settings  # a reload may replace them
        self._fingerprint, self._source, self._send, self._clock = fingerprint, source, send, clock
        self._admission = Admission(settings, state.intake)
        self._partition = f"{settings.journal.topic}:0"
        self._unread: int | None = None
        self._warned: set[str] = set()

    def read(self, closed: int | None) -> None:
        poll = self._source.poll(0.2)
        for records in poll.records:
            for value in records.values if records.partition == self._partition else ():
                self._apply(value or b"")
        self.state.positions |= {name: at.position for name, at in poll.progress.items()}
        progress = poll.progress.get(self._partition)
        self._unread = progress.lag if progress else None
        self.problem = poll.problem or self._silence()

    def submit(self, command: Command) -> None:
        mode = self.settings.rerank.mode
        message = CommandMessage(FORMAT, self._fingerprint, command.kind, command.value, mode)
        self._send(write_message(message))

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
        journal = self.settings.journal
        patience = 3 * (journal.worker_timeout + journal.commit_every) + 20 * SECOND
        if self._unread == 0 and self._clock() - self.state.merge.now > patience:
            return (
                f"no worker has written to {journal.topic} for over {format_duration(patience)}; "
                "start one with these settings"
            )
        return None

    def _apply(self, data: bytes) -> None:
        try:
            header = read_header(data)
            if header.format > FORMAT:
                raise InputError(
                    f"journal.topic holds format {header.format}, from a newer fairmon. "
                    "Upgrade evaluators before workers."
                )
            if header.fingerprint != self._fingerprint:
                return self._warn("tallies that were made under other settings")
            message = read_message(data)
        except msgspec.DecodeError:
            return self._warn("messages that fairmon didn't write")
        if isinstance(message, CommandMessage):
            if message.kind == "reset" or message.configured == self.settings.rerank.mode:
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
        return watermark is not None and start + self.settings.window.step <= watermark

    def _add(self, piece: CommitPart) -> None:
        # Until the seal, no pane of this commit may close, or it would be counted in part.
        self.state.merge.idle_until |= dict.fromkeys(piece.firsts, 0)
        self.uncommitted.rejects += piece.rejects
        if piece.addend and not self._closed(piece.start):
            self.uncommitted.add(piece.start, decode_pane(piece.addend))

    def _apply_marker(self, marker: CommitMarker) -> None:
        merge, intake = self.state.merge, self.state.intake
        # A partition that was idle can bring events for panes that closed without it.
        late = sum(count for start, count in marker.counted.items() if self._closed(start))
        for outcome, count in marker.events.items():
            intake.events[outcome] = intake.events.get(outcome, 0) + count
        intake.events["accepted"] -= late
        intake.events["late"] += late
        intake.rejected = dict(Counter(intake.rejected) + Counter(marker.rejected))
        self.state.lost += marker.lost
        for name, standing in marker.partitions.items():
            first, last = marker.firsts[name], merge.partitions.get(name)
            if first is not None and last and first > last.next:
                log.warning(
                    "No tallies came for offsets %d to %d of %s", last.next, first - 1, name
                )
                self.state.lost += first - last.next
            merge.partitions[name] = standing
            merge.idle_until[name] = marker.idle_until if standing.idle else 0
            if standing.clock is not None:
                intake.clocks[name] = standing.clock
        merge.known, merge.now = marker.known, max(merge.now, marker.now)
        if intake.clocks:
            intake.heard = max(intake.heard or 0, marker.heard or 0) or merge.now
        busy = [name for name in merge.known if merge.idle_until.get(name, 0) < merge.now]
        if (watermark := self._admission.watermark(busy, merge.now)) is not None:
            merge.watermark = max(watermark, merge.watermark or watermark)

    def _warn(self, what: str) -> None:
        if what not in self._warned:
            self._warned.add(what)
            log.warning("The journal topic holds %s. They are left out.", what)
