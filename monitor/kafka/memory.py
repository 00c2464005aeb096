"""A source in memory, for the demo and for tests."""

from collections.abc import Collection, Mapping, Sequence

from monitor.kafka.poll import PartitionProgress, Poll, Records


class MemorySource:
    """Stands in for Kafka. It keeps a record only until it is read, and a poll never waits."""

    def __init__(self, positions: Mapping[str, int]) -> None:
        """`positions` has each partition, with the offset that its first record will get."""
        self._positions = dict(positions)
        self._unread: dict[str, list[tuple[int, bytes | None]]] = {name: [] for name in positions}
        self._paused: frozenset[str] = frozenset()

    def append(self, partition: str, values: Sequence[bytes | None], arrival: int = 0) -> None:
        self._unread[partition] += [(arrival, value) for value in values]

    def poll(self, timeout: float) -> Poll:
        records, progress = [], {}
        for name, unread in self._unread.items():
            if unread and name not in self._paused:
                offsets = range(self._positions[name], self._positions[name] + len(unread))
                times, values = zip(*unread, strict=True)
                records.append(Records(name, list(offsets), list(times), list(values), [], True))
                self._positions[name] = offsets.stop
                unread.clear()
            progress[name] = PartitionProgress(self._positions[name], len(unread))
        return Poll(records, progress)

    def pause(self, partitions: Collection[str]) -> None:
        self._paused = frozenset(partitions)

    def close(self) -> None:
        self._unread.clear()
