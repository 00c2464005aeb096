"""Holds records back until the schemas and labels that they need have arrived."""

import logging
import time
from collections.abc import Callable, Collection
from dataclasses import replace

from monitor.kafka.poll import REMINDER, PartitionProgress, Poll, Source

log = logging.getLogger(__name__)

Obstacle = Callable[[Poll], str | None]  # why a poll's records can't be used yet


class Gate:
    """A source that passes on another's polls once nothing is in their way.

    While it holds one back, offsets stand still and lag is unknown, so no window closes.
    """

    def __init__(self, source: Source, obstacle: Obstacle) -> None:
        self._source, self._obstacle = source, obstacle
        self._held: Poll | None = None
        self._passed: dict[str, PartitionProgress] = {}
        self._logged = -REMINDER

    def poll(self, timeout: float) -> Poll:
        if self._held:
            time.sleep(timeout)
        poll, self._held = self._held or self._source.poll(timeout), None
        problem = self._obstacle(poll)
        if problem and poll.records:
            self._held = poll
            if time.monotonic() - self._logged >= REMINDER:
                self._logged = time.monotonic()
                log.warning("Reading waits for %s", problem)
            halted = {p: replace(at, lag=None) for p, at in self._passed.items()}
            return Poll([], halted, {}, problem)
        self._passed = poll.progress
        return replace(poll, problem=poll.problem or problem) if problem else poll

    def pause(self, partitions: Collection[str]) -> None:
        self._source.pause(partitions)

    def close(self) -> None:
        self._source.close()
