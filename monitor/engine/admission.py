"""Decides which live records count, and how far event time has come.

A record's fate depends on its own partition alone, never on how records fell into polls.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct

from monitor.config.settings import Settings
from monitor.core.arrays import Bools, Hashes, Ints
from monitor.core.batch import Batch
from monitor.core.decoded import Decoded, Rejection
from monitor.core.times import format_duration

OUTCOMES = ("accepted", "rejected", "duplicate", "late")

Keys = dict[tuple[str, int], set[int]]  # of the events counted, by partition and pane


class AdmissionState(Struct, rename={"last_read": "heard"}):  # its name in stored state
    """The clocks and counts that are stored with the offsets."""

    clocks: dict[str, int] = {}  # each partition's latest event time
    last_read: int | None = None  # the wall time at which the last event was read
    events: dict[str, int] = {}  # by outcome
    rejected: dict[str, int] = {}  # by reason
    bad_fields: dict[str, int] = {}  # events accepted without an optional field, by the field


@dataclass
class Admitted:
    """The lists that count, the records that were rejected, and the ids that are new."""

    batch: Batch
    rejections: list[Rejection]
    keys: Keys = field(default_factory=dict)
    ignored: int = 0  # sound records that are no rankings


class Admission:
    """Leaves out events that are late, repeated or from the future, and gives the watermark."""

    def __init__(
        self, settings: Settings, state: AdmissionState | None = None, keys: Keys | None = None
    ) -> None:
        self._window = settings.window
        self.state = state or AdmissionState()
        self.state.events = dict.fromkeys(OUTCOMES, 0) | self.state.events
        self._keys = keys or {}

    def admit(
        self,
        partition: str,
        decoded: Decoded,
        ingested: Sequence[int],
        now: int,
        closed: int | None,
    ) -> Admitted:
        """Decide which of one partition's decoded records count, and move its clock.

        `ingested` has the broker's time of each record, and `closed` is the window's end.
        """
        batch, rejections = decoded.batch, list(decoded.rejections)
        indices = decoded.records
        stamps = np.array(ingested, np.int64)[indices]
        arrival = np.where((stamps > 0) & (stamps < now), stamps, now)
        future = batch.time > arrival + self._window.max_ahead
        ahead = f"`time` is more than {format_duration(self._window.max_ahead)} in the future"
        rejections += [Rejection(index, "future", ahead) for index in indices[future].tolist()]
        # A clock that runs a little fast counts, but can't make other events late.
        ticks = np.where(future, 0, np.minimum(batch.time, arrival))
        clock = np.maximum.accumulate(np.append(self.state.clocks.get(partition, 0), ticks))
        start = batch.time - batch.time % self._window.step
        limit = np.maximum(clock[:-1] - self._window.lateness, closed or 0)
        late = ~future & (start + self._window.step <= limit)
        keys: Keys = {}
        repeated = self._repeats(partition, batch.key * ~(future | late), start, keys)
        counted = ~(future | late | repeated)
        if not counted.all():
            batch = batch.take(np.flatnonzero(counted))
        if not future.all():
            self.state.clocks[partition], self.state.last_read = int(clock[-1]), now
        self._forget(partition, int(max(clock[-1] - self._window.lateness, closed or 0)))
        counts = (int(counted.sum()), len(rejections), int(repeated.sum()), int(late.sum()))
        for outcome, count in zip(OUTCOMES, counts, strict=True):
            self.state.events[outcome] += count
        if ignored := len(decoded.ignored):  # the outcome exists only for mixed streams
            self.state.events["ignored"] = self.state.events.get("ignored", 0) + ignored
        reasons = Counter(self.state.rejected) + Counter(each.reason for each in rejections)
        self.state.rejected = dict(reasons)
        bad_fields = Counter(each.field for each in decoded.bad_fields)
        self.state.bad_fields = dict(Counter(self.state.bad_fields) + bad_fields)
        return Admitted(batch, sorted(rejections), keys, ignored)

    def recall(self, partition: str, decoded: Decoded, ingested: Sequence[int], now: int) -> None:
        """Learn the ids of records that were counted before, without counting them again."""
        counted, self.state = self.state, deepcopy(self.state)
        self.admit(partition, decoded, ingested, now, None)
        self.state = counted

    def open_panes(self) -> list[tuple[str, int]]:
        """The panes that are still checked for duplicates, each with its partition."""
        return list(self._keys)

    def _repeats(self, partition: str, keys: Hashes, start: Ints, new: Keys) -> Bools:
        repeated = np.zeros(len(keys), np.bool_)
        for pane in np.unique(start[keys != 0]).tolist():
            rows = np.flatnonzero((start == pane) & (keys != 0))
            seen = self._keys.setdefault((partition, pane), set())
            listed = keys[rows].tolist()
            fresh = new[partition, pane] = set(listed) - seen
            if len(fresh) < len(listed):
                for row, key in zip(rows.tolist(), listed, strict=True):
                    repeated[row] = key in seen
                    seen.add(key)
            seen |= fresh
        return repeated

    def watermark(self, busy: Collection[str], now: int) -> int | None:
        """The time before which no more events are expected. `busy` partitions may have some.

        With none busy, event time runs on at the pace of the wall clock, so windows still close.
        """
        clocks, last_read = self.state.clocks, self.state.last_read
        if last_read is None or any(partition not in clocks for partition in busy):
            return None
        if busy:
            return min(clocks[partition] for partition in busy) - self._window.lateness
        return min(now, max(clocks.values()) + now - last_read) - self._window.lateness

    def _forget(self, partition: str, limit: int) -> None:
        """Drop the event ids of panes that end by the limit, since their repeats are late."""
        for at in [at for at in self._keys if at[0] == partition]:
            if at[1] + self._window.step <= limit:
                del self._keys[at]
