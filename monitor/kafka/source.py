"""Reads topics from the offsets that the caller keeps.

Partitions are assigned by hand and nothing is committed, so read access is enough. A partition is
named "topic:number". Every change and failure takes one path: drop the consumer, wait for metadata
that was requested afterwards, check the positions against it, and make a new consumer.
"""

import logging
import time
from collections.abc import Collection, Mapping

from kafka import errors

from monitor.config.kafka import KafkaSettings
from monitor.core.times import SECOND
from monitor.kafka.consumer import Consumer
from monitor.kafka.metadata import MetadataPoller, PartitionLog, TopicMetadata
from monitor.kafka.options import security_options
from monitor.kafka.partitions import name_of, partition_named
from monitor.kafka.poll import REMINDER, PartitionProgress, Poll, Records
from monitor.kafka.problems import explain

log = logging.getLogger(__name__)

LONGEST_WAIT = 1.0  # seconds, whatever the timeout
_STALE = 15.0  # seconds, after which metadata no longer shows where a log ends


class KafkaSource:
    """A live source for one thread. It retries for ever, and never raises for a broker's faults."""

    def __init__(
        self,
        settings: KafkaSettings,
        positions: Mapping[str, int],
        keyed: bool = False,
        key: str = "kafka.topics",
        topic_ids: Mapping[str, str] = {},
    ) -> None:
        """With `keyed`, records have their keys. `key` is the setting that names the topics.

        `topic_ids` has, by partition, the id of the topic that its position was in.
        """
        security_options(settings)  # a missing secret or certificate stops the start
        self._settings, self._keyed, self._key = settings, keyed, key
        self._positions = {
            name: offset
            for name, offset in positions.items()
            if partition_named(name).topic in settings.topics
        }
        # After a restart, a partition with no stored offset is one that appeared meanwhile.
        self._from_end = settings.start == "latest" and not self._positions
        self._topic_ids = {name: topic_ids[name] for name in self._positions if name in topic_ids}
        self._paused: frozenset[str] = frozenset()
        self._lost: dict[str, int] = {}
        self._replaced: dict[str, int] = {}
        self._cuts: dict[str, int] = {}  # truncations, until metadata shows if the topic is new
        self._damaged = False
        self._held: dict[str, tuple[int, float]] = {}  # at which offset, and since when
        self._consumer: Consumer | None = None
        self._assigned: dict[str, str] = {}  # the consumer's partitions, with their topic ids
        self._dropped_at = 0.0
        self._failure: str | None = None  # of the last fetch
        self._logged: dict[str, float] = {}  # when each problem was last logged
        self._warned = False
        self._metadata = MetadataPoller(settings, key)

    @property
    def has_tried(self) -> bool:
        """Whether the first attempt to connect has finished."""
        return self._metadata.has_tried

    def poll(self, timeout: float) -> Poll:
        """Wait for records for up to `timeout` seconds, and at most one."""
        deadline = time.monotonic() + min(timeout, LONGEST_WAIT)
        records: list[Records] = []
        while True:
            metadata = self._metadata.latest
            try:
                self._follow(metadata)
                if self._consumer:
                    records = self._read(self._consumer, max(0, deadline - time.monotonic()))
                    break
            except Exception as error:  # whatever it is, it is shown and tried again
                self._recover(error)
            if time.monotonic() >= deadline:
                break
            time.sleep(0.02)
        metadata = self._metadata.latest
        problem = metadata.problem or self._failure
        self._log(problem)
        progress = self._progress(metadata, problem)
        poll = Poll(records, progress, self._lost, problem, [], self._replaced, self._damaged)
        self._lost, self._replaced, self._damaged = {}, {}, False
        return poll

    def pause(self, partitions: Collection[str]) -> None:
        self._paused = frozenset(partitions)
        if self._consumer:
            self._consumer.pause(self._paused)

    def close(self) -> None:
        self._metadata.close()
        self._drop()

    def _drop(self) -> None:
        if self._consumer:
            self._consumer.close()
        self._consumer = None
        self._dropped_at = time.monotonic()

    def _follow(self, metadata: TopicMetadata) -> None:
        """Keep the consumer on the partitions that the metadata lists."""
        found = _topic_ids(metadata)
        if self._consumer and found != self._assigned:
            self._drop()
        if self._consumer or not found or metadata.began < self._dropped_at:
            return
        for name in list(self._positions):
            topic, number = partition_named(name)
            if number >= metadata.partitions.get(topic, number + 1):
                self._go_back(name, 0, "its topic was created again with fewer partitions")
                del self._positions[name]
                self._cuts.pop(name, None)
        for name, partition_log in metadata.logs.items():
            self._positions[name] = self._start(name, partition_log)
        self._topic_ids.update(found)
        self._assigned = found
        positions = {name: self._positions[name] for name in found}
        self._consumer = Consumer(self._settings, positions, metadata.api_version)
        self._consumer.pause(self._paused)

    def _start(self, name: str, found: PartitionLog) -> int:
        position = self._positions.get(name)
        if position is None:
            if not self._from_end or name in self._topic_ids:
                return found.first
            position = self._metadata.first_ends.get(name, found.first)
        known = found.topic_id and self._topic_ids.get(name)
        kept = self._cuts.pop(name, position)
        if (known and known != found.topic_id) or (not known and kept > found.end):
            cause = f"the log that held offset {position} was replaced, with anything unread in it"
            if found.first:
                self._lose(name, found.first, "the new log's first records fell out of retention")
            return self._go_back(name, found.first, f"{cause}; going on from offset {found.first}")
        if (kept := min(kept, found.end)) < position:
            return self._go_back(name, kept, f"the broker cut the log to offset {kept}")
        if position < found.first:
            cause = f"offsets {position} to {found.first - 1} fell out of retention unread"
            self._lose(name, found.first - position, f"{cause}; keep the topic's records longer")
            return found.first
        return position

    def _read(self, consumer: Consumer, timeout: float) -> list[Records]:
        polled = consumer.poll(timeout, self._keyed)
        self._positions.update(consumer.positions())
        damaged: dict[str, int] = {}
        for name, offsets in consumer.take_damaged():
            damaged[name] = damaged.get(name, 0) + len(offsets)
        for name, count in damaged.items():
            self._damaged = True
            self._lose(name, count, f"skipped {count} damaged records; check the broker's disk")
        if self._failure and self._assigned.keys() - self._paused <= consumer.ends().keys():
            self._failure = None
        return polled

    def _recover(self, error: Exception) -> None:
        self._drop()
        if isinstance(error, errors.LogTruncationError):
            for partition, common in error.divergent_offsets.items():
                if common is not None:
                    self._cuts[name_of(partition)] = common.offset
        elif not isinstance(error, errors.OffsetOutOfRangeError):  # _start mends that
            log.debug("A fetch failed", exc_info=error)
            self._failure = explain(error, self._settings, key=self._key)

    def _lose(self, name: str, count: int, cause: str) -> None:
        self._lost[name] = self._lost.get(name, 0) + count
        log.warning("Gap in partition %s: %s", name, cause)

    def _go_back(self, name: str, offset: int, cause: str) -> int:
        self._replaced[name] = offset
        log.warning("Gap in partition %s: %s", name, cause)
        return offset

    def _progress(
        self, metadata: TopicMetadata, problem: str | None
    ) -> dict[str, PartitionProgress]:
        now, lags, held = time.monotonic(), {}, {}
        known = not problem and now - metadata.began < _STALE
        if self._consumer and known and _topic_ids(metadata) == self._assigned:
            fetched = self._consumer.ends()
            for name, found in metadata.logs.items():
                position, end = self._positions[name], max(found.end, fetched.get(name, 0))
                if found.stable < found.end:
                    offset, since = self._held.get(name, (-1, now))
                    held[name] = found.stable, since if offset == found.stable else now
                    end = max(found.stable, position)
                if (name in fetched or name in self._paused) and end >= position:
                    lags[name] = end - position
            self._held = held
        return {
            name: PartitionProgress(
                position,
                lags.get(name),
                self._topic_ids.get(name, ""),
                int((now - held[name][1]) * SECOND) if name in held else 0,
            )
            for name, position in self._positions.items()
        }

    def _log(self, problem: str | None) -> None:
        now = time.monotonic()
        if problem is None:
            if self._warned:
                log.info("Reading from Kafka")
            self._warned = False
        elif self._metadata.has_tried and now - self._logged.get(problem, -REMINDER) >= REMINDER:
            log.warning("Still trying: %s", problem)
            self._logged[problem] = now
            self._warned = True


def _topic_ids(metadata: TopicMetadata) -> dict[str, str]:
    return {name: found.topic_id for name, found in metadata.logs.items()}
