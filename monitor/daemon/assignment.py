"""A worker's share of the partitions."""

from bisect import bisect_left
from collections.abc import Callable, Collection

from monitor.config.settings import Settings
from monitor.daemon.reader import Reader
from monitor.journal.messages import FirstOffsets, PartitionState
from monitor.kafka.gate import Gate, Obstacle
from monitor.kafka.membership import CommittedOffsets, Lease, OffsetMetadata
from monitor.kafka.poll import PartitionProgress, Poll, Records
from monitor.kafka.source import KafkaSource


class Assignment:
    """The leased partitions as a source. It first reads again, without passing them on, the
    committed records of their open panes, so that duplicates of those are known."""

    def __init__(
        self,
        settings: Settings,
        lease: Lease,
        marks: CommittedOffsets,
        everyone: CommittedOffsets,
        obstacle: Obstacle,
    ) -> None:
        self.firsts: FirstOffsets = {name: offset for name, (offset, _) in marks.items()}
        self.known: list[str] = []
        self.recall: Callable[[Records], None] = lambda records: None
        self._mine = lease.partitions
        self._committed = {name: offset for name, (offset, _) in marks.items()}
        self._at = {n: at if m.rewind is None else m.rewind for n, (at, m) in marks.items()}
        # For each partition, the offset from which each open pane's events have come.
        self._entries: dict[str, dict[int, int]] = {name: {} for name in self._mine}
        self._polled = dict(self._at)
        # Under `start: latest`, a source that is given any offset reads the other partitions from
        # their beginning. That is right for those added since the group began.
        self._first_known = min((mark.known for _, mark in everyone.values()), default=0)
        added = len(everyone) >= self._first_known
        others = {name: at for name, (at, _) in everyone.items() if added}
        self._source = Gate(KafkaSource(settings.kafka, others | self._at), obstacle)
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
                self._committed[name], self.firsts[name], self._entries[name] = 0, None, {}
                self._polled[name] = offset
            counted = max(0, self._committed.get(name, 0) - self._polled[name])
            lost[name] = max(0, poll.lost.get(name, 0) - counted)
            self._at[name] = progress[name].position
        fresh = []
        for records in mine:
            cut = bisect_left(records.offsets, self._committed.get(records.partition, 0))
            if cut:
                self.recall(_part(records, slice(cut)))
            if cut < len(records.offsets):
                fresh.append(_part(records, slice(cut, None)))
        for name, at in progress.items():
            progress[name] = PartitionProgress(
                max(at.position, self._committed.get(name, 0)), at.lag
            )
        return Poll(fresh, progress, lost, poll.problem)

    def pause(self, partitions: Collection[str]) -> None:
        self._source.pause({*partitions, *self.others})

    def note(self, reader: Reader) -> None:
        for name, start in reader.intake.open_panes():
            self._entries[name].setdefault(start, self._polled[name])

    def mark(self, name: str, standing: PartitionState, reader: Reader) -> OffsetMetadata:
        still = {start for partition, start in reader.intake.open_panes() if partition == name}
        self._entries[name] = {s: at for s, at in self._entries[name].items() if s in still}
        rewind = min([self._at[name], *self._entries[name].values()])
        self._first_known = self._first_known or len(self.known)
        return OffsetMetadata(standing.clock, rewind, standing.idle, self._first_known)

    def close(self) -> None:
        self._source.close()


def _part(records: Records, rows: slice) -> Records:
    return Records(
        records.partition, records.offsets[rows], records.ingested[rows], records.values[rows]
    )
