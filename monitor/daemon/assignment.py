"""Reads the partitions that the group has assigned to one worker."""

from bisect import bisect_left
from collections.abc import Collection

from monitor.config.kafka import KafkaSettings
from monitor.journal.messages import FirstOffsets, PartitionState
from monitor.kafka.gate import Gate, Obstacle
from monitor.kafka.offsets import CommittedOffsets, OffsetMetadata
from monitor.kafka.poll import PartitionProgress, Poll
from monitor.kafka.source import KafkaSource

OpenPanes = Collection[tuple[str, int]]  # each pane's partition and start


class Assignment:
    """The leased partitions as a source.

    It starts before the committed offsets, at the first events of the panes that are still open.
    Those records come as `Poll.reread`, so that their duplicates are known.
    """

    def __init__(
        self,
        kafka: KafkaSettings,
        leased: frozenset[str],
        mine: CommittedOffsets,
        everyone: CommittedOffsets,
        obstacle: Obstacle,
    ) -> None:
        self.known: list[str] = []  # every partition, whoever reads it
        self._mine = leased
        self._committed = {name: offset for name, (offset, _) in mine.items()}
        self._firsts: FirstOffsets = dict(self._committed)
        self._at = {n: at if m.rewind is None else m.rewind for n, (at, m) in mine.items()}
        # For each partition, the offset from which each open pane's events have come.
        self._entries: dict[str, dict[int, int]] = {name: {} for name in leased}
        self._polled = dict(self._at)
        # Under `start: latest`, a source that is given any offset reads the other partitions from
        # their beginning. That is right for those added since the group began.
        self._first_known = min((metadata.known for _, metadata in everyone.values()), default=0)
        added = len(everyone) >= self._first_known
        others = {name: at for name, (at, _) in everyone.items() if added}
        self._source = Gate(KafkaSource(kafka, others | self._at), obstacle)
        self._source.pause(everyone.keys() - self._mine)

    @property
    def others(self) -> set[str]:
        return set(self.known) - self._mine

    def poll(self, timeout: float) -> Poll:
        poll = self._source.poll(timeout)
        self.known, self._polled = sorted(poll.progress), dict(self._at)
        progress = {name: at for name, at in poll.progress.items() if name in self._mine}
        reached = {name: at.position for name, at in progress.items()}
        mine = [records for records in poll.records if records.partition in self._mine]
        reached |= {records.partition: records.offsets[0] for records in mine}
        lost = {}
        for name, offset in reached.items():
            if offset < self._polled.setdefault(name, offset):  # the log was replaced
                self._committed[name], self._firsts[name], self._entries[name] = 0, None, {}
                self._polled[name] = offset
            counted = max(0, self._committed.get(name, 0) - self._polled[name])
            lost[name] = max(0, poll.lost.get(name, 0) - counted)
            self._at[name] = progress[name].position
        fresh, reread = [], []
        for records in mine:
            cut = bisect_left(records.offsets, self._committed.get(records.partition, 0))
            if cut:
                reread.append(records.take(slice(cut)))
            if cut < len(records.offsets):
                fresh.append(records.take(slice(cut, None)))
        for name, at in progress.items():
            progress[name] = PartitionProgress(
                max(at.position, self._committed.get(name, 0)), at.lag
            )
        return Poll(fresh, progress, lost, poll.problem, reread)

    def pause(self, partitions: Collection[str]) -> None:
        self._source.pause({*partitions, *self.others})

    def note(self, open_panes: OpenPanes) -> None:
        """Record which panes are open. Call it after admitting each poll."""
        for name, start in open_panes:
            self._entries[name].setdefault(start, self._polled[name])

    def checkpoint(
        self, states: dict[str, PartitionState], open_panes: OpenPanes
    ) -> tuple[FirstOffsets, CommittedOffsets]:
        """Where a commit of these states begins, and the offsets to store with it.

        If that commit fails, this assignment must not be used again.
        """
        firsts = {name: self._firsts.get(name) for name in states}
        self._firsts = {name: state.next for name, state in states.items()}
        self._first_known = self._first_known or len(self.known)
        offsets, still = {}, set(open_panes)
        for name, state in states.items():
            entries = {s: at for s, at in self._entries[name].items() if (name, s) in still}
            self._entries[name], rewind = entries, min([self._at[name], *entries.values()])
            metadata = OffsetMetadata(state.clock, rewind, state.idle, self._first_known)
            offsets[name] = state.next, metadata
        return firsts, offsets

    def close(self) -> None:
        self._source.close()
