"""What a live source is, and what each poll of it gives. This doesn't load kafka-python."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Protocol

REMINDER = 60.0  # seconds between log lines about one problem


@dataclass(frozen=True)
class Records:
    """Some records of one partition, in order."""

    partition: str
    offsets: list[int]
    timestamps: list[int]  # in microseconds; <= 0 where there is none
    values: list[bytes | None]
    keys: list[bytes | None] = field(default_factory=list)  # if asked for
    log_append_time: bool = False  # whether the broker set the timestamps, and not the producers

    @property
    def arrivals(self) -> list[int]:
        """When the broker received each record; 0 where it didn't note that."""
        return self.timestamps if self.log_append_time else [0] * len(self.offsets)

    def take(self, rows: slice) -> "Records":
        columns = (self.offsets[rows], self.timestamps[rows], self.values[rows], self.keys[rows])
        return Records(self.partition, *columns, self.log_append_time)


@dataclass(frozen=True)
class PartitionProgress:
    """How far a partition has been read."""

    position: int  # the next offset to read; it goes back when the log was replaced or cut
    lag: int | None  # records that can be read now; None while unknown
    topic_id: str = field(default="", compare=False)  # of the log that `position` is in, if known
    # Microseconds for which an open transaction has kept the records after it from being read.
    held: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Poll:
    """New records, and the state of the source once they are read."""

    records: list[Records]
    progress: dict[str, PartitionProgress]  # of every partition known so far
    # Offsets skipped since the last poll: out of retention, or in a damaged batch.
    lost: dict[str, int] = field(default_factory=dict)
    problem: str | None = None  # why something can't be read now, with the remedy
    # Records that were counted before, and are read again only so that their duplicates are known.
    reread: list[Records] = field(default_factory=list)
    # Partitions whose log was replaced or cut, each with the offset that reading went back to.
    # Nobody can tell how much of the old log went unread.
    replaced: dict[str, int] = field(default_factory=dict)
    damaged: bool = False  # whether any of `lost` was in a damaged batch


class Source(Protocol):
    """Gives each record of its partitions once, in order, from the offsets that it was given."""

    def poll(self, timeout: float) -> Poll:
        """Wait up to `timeout` seconds for records."""

    def pause(self, partitions: Collection[str]) -> None:
        """Pause exactly these partitions from now on. Their lag is still kept up to date."""

    def close(self) -> None: ...
