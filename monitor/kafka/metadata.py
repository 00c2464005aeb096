"""Finds which partitions exist, and where their logs begin and end.

kafka-python's calls for this block while a broker is away, so a thread of its own makes them.
"""

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from uuid import UUID

from kafka import KafkaAdminClient, OffsetSpec, TopicPartition, errors

from monitor.config.kafka import KafkaSettings
from monitor.kafka.clients import connect_admin
from monitor.kafka.mends import api_version
from monitor.kafka.partitions import name_of
from monitor.kafka.problems import explain

INTERVAL = 0.5  # seconds between requests


@dataclass(frozen=True)
class PartitionLog:
    """The offsets that a partition holds."""

    first: int
    end: int  # the high watermark
    stable: int  # the end of what can be read, which is earlier while a transaction is open
    topic_id: str  # changes when the topic is created again; empty if the broker gives none


@dataclass(frozen=True)
class TopicMetadata:
    """What the brokers said of the topics at one time, or why they couldn't."""

    began: float  # on the monotonic clock
    problem: str | None
    partitions: Mapping[str, int] = field(default_factory=dict)  # how many each topic has
    logs: Mapping[str, PartitionLog] = field(default_factory=dict)  # of those with a leader
    api_version: tuple[int, ...] | None = None


class MetadataPoller:
    """Keeps `latest` up to date until it is closed."""

    def __init__(self, settings: KafkaSettings, key: str) -> None:
        self._settings, self._key = settings, key
        self._closed = threading.Event()
        self._first_counts: Mapping[str, int] | None = None
        self.first_ends: dict[str, int] = {}  # of the partitions that were there at first contact
        self.latest = TopicMetadata(
            time.monotonic(), f"connecting to Kafka at {', '.join(settings.bootstrap_servers)}"
        )
        self.has_tried = False
        threading.Thread(target=self._run, name="kafka-metadata", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                with connect_admin(self._settings) as admin:
                    while not self._closed.is_set():
                        self._publish(self._request(admin))
            except Exception as error:  # whatever it is, it is shown and tried again
                problem = explain(error, self._settings, key=self._key)
                self._publish(TopicMetadata(time.monotonic(), problem))

    def _publish(self, metadata: TopicMetadata) -> None:
        self.latest = metadata
        self.has_tried = True
        self._closed.wait(INTERVAL)

    def _request(self, admin: KafkaAdminClient) -> TopicMetadata:
        began = time.monotonic()
        problems, counts, topic_ids = [], {}, {}
        for topic in admin.describe_topics(list(dict.fromkeys(self._settings.topics))):
            name = topic["name"]
            if topic["error_code"]:
                error = errors.for_code(topic["error_code"])()
                problems.append(explain(error, self._settings, name, self._key))
                continue
            counts[name] = len(topic["partitions"])
            led = [p["partition_index"] for p in topic["partitions"] if p["leader_id"] >= 0]
            topic_id = str(topic.get("topic_id") or "").replace(str(UUID(int=0)), "")
            topic_ids.update({TopicPartition(name, n): topic_id for n in led})
            if len(led) < counts[name]:
                problems.append(f"a partition of topic {name} has no leader; start its brokers")
        if self._first_counts is None:
            self._first_counts = counts

        firsts = admin.list_partition_offsets(dict.fromkeys(topic_ids, OffsetSpec.EARLIEST))
        latest = dict.fromkeys(topic_ids, OffsetSpec.LATEST)
        ends = admin.list_partition_offsets(latest, "read_uncommitted")
        # Asked for afterwards, so that only an open transaction can make it the smaller.
        stable = admin.list_partition_offsets(latest, "read_committed")
        logs = {}
        for partition, topic_id in topic_ids.items():
            first, end, readable = (each[partition].offset for each in (firsts, ends, stable))
            logs[name_of(partition)] = PartitionLog(first, max(end, readable), readable, topic_id)
            if partition.partition < self._first_counts.get(partition.topic, 0):
                self.first_ends.setdefault(name_of(partition), ends[partition].offset)
        problem = "; ".join(sorted(problems)) or None
        return TopicMetadata(began, problem, counts, logs, api_version(admin))
