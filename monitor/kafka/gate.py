"""Holds records back until what they need is there, so that none is rejected for its lack."""

import logging
import time
from collections.abc import Callable, Collection
from dataclasses import replace

from monitor.kafka.source import REMINDER, KafkaSource, PartitionProgress, Poll

log = logging.getLogger(__name__)

Obstacle = Callable[[Poll], str | None]  # why a poll's records can't be used yet


class Gate:
    """While it holds a poll, offsets stand still and lag is unknown, so no window closes."""

    def __init__(self, source: KafkaSource, obstacle: Obstacle) -> None:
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
            standing = {
                name: PartitionProgress(at.position, None) for name, at in self._passed.items()
            }
            return Poll([], standing, {}, problem)
        self._passed = poll.progress
        return replace(poll, problem=poll.problem or problem) if problem else poll

    def pause(self, partitions: Collection[str]) -> None:
        self._source.pause(partitions)

    def close(self) -> None:
        self._source.close()
