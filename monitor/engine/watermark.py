"""Works out how far event time has come, without trusting any one producer's clock."""

from collections.abc import Collection

import numpy as np

from monitor.config.settings import Settings
from monitor.core.arrays import Ints
from monitor.engine.admission import AdmissionState, Wait

_RECENT = 1000  # events whose median time stands for a partition's place in a backlog
_ENOUGH = 100


class Watermark:
    """Keeps a clock for each partition. The watermark follows the slowest that is waited for."""

    def __init__(self, settings: Settings, state: AdmissionState) -> None:
        self._window, self._idle_after = settings.window, settings.kafka.idle_after
        self._state = state
        self._recent: dict[str, Ints] = {}

    def read(self, partition: str, times: Ints, now: int) -> None:
        """Note the times of a partition's next events, while more may be waiting.

        In a backlog nothing shows which events came from a fast clock, so this moves the
        partition's clock only to `max_ahead` before most of them.
        """
        if not len(times):
            return
        state = self._state
        state.last_read = now
        self.note_lead(int(times.max()), now)
        state.latest[partition] = max(state.latest.get(partition, 0), int(times.max()))
        recent = np.append(self._recent.get(partition, times[:0]), times)[-_RECENT:]
        self._recent[partition] = recent
        if len(recent) >= _ENOUGH:
            self._move(partition, int(np.median(recent)) - self._window.max_ahead)

    def note_lead(self, time: int, now: int) -> None:
        """Note when an event was read, unless it is far behind: event time runs on from then."""
        if time >= max(self._state.clocks.values(), default=0) - self._window.max_ahead:
            self._state.last_led = now

    def caught_up(self, partition: str, time: int) -> None:
        """All that was written before this wall time has been read."""
        if partition in self._state.latest:
            self._move(partition, min(self._state.latest[partition], time))

    def at(self, busy: Collection[str], now: int) -> int | None:
        """The time before which no more events are expected. `busy` partitions may have some.

        With none busy, event time runs on at the pace of the wall clock, so windows still close.
        """
        clocks, last_read, stragglers = self._state.clocks, self._state.last_read, self.stragglers()
        waited = [partition for partition in busy if partition not in stragglers]
        if last_read is None or not clocks or any(each not in clocks for each in waited):
            return None
        if waited:
            return min(clocks[partition] for partition in waited) - self._window.lateness
        quiet = now - (self._state.last_led or last_read)
        return min(now, max(clocks.values()) + quiet) - self._window.lateness

    def find_stragglers(self, busy: Collection[str], caught_up: Collection[str], now: int) -> None:
        """Stop waiting for a partition that is read to its end, but stays far behind another.

        It has `idle_after` to come within `max_ahead` of where the other was.
        """
        state, clocks = self._state, self._state.clocks
        goal = max((clocks.get(each, 0) for each in busy), default=0) - self._window.max_ahead
        for partition, clock in clocks.items():
            wait = state.waits.pop(partition, None)
            if wait and clock >= wait.goal:
                wait = None
            if wait and wait.over:
                state.waits[partition] = Wait(wait.since, max(wait.goal, goal), over=True)
            elif clock < goal and partition in busy and partition in caught_up:
                wait = wait or Wait(now, goal)
                wait.over = now - wait.since >= self._idle_after
                state.waits[partition] = wait

    def stragglers(self) -> dict[str, int]:
        """The partitions that aren't waited for, each with how far it is behind the leader."""
        clocks, waits = self._state.clocks, self._state.waits
        return {p: max(clocks.values()) - clocks[p] for p, wait in waits.items() if wait.over}

    def _move(self, partition: str, time: int) -> None:
        self._state.clocks[partition] = max(self._state.clocks.get(partition, time), time)
