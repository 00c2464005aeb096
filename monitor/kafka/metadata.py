"""Which partitions exist, and where their logs begin and end.

kafka-python's calls for this block while a broker is away, so a thread of its own makes them.
"""

import threading
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from kafka import KafkaAdminClient, OffsetSpec, TopicPartition, errors

from monitor.config.kafka import KafkaSettings
from monitor.core.errors import InputError
from monitor.kafka.connection import connect, refusal

INTERVAL = 0.5  # seconds between surveys
PATIENCE = 5.0  # seconds that a broker has to answer


@dataclass(frozen=True)
class PartitionLog:
    first: int
    end: int  # the high watermark, so records held back by an open transaction count as lag
    topic_id: str  # changes when the topic is deleted and created again


@dataclass(frozen=True)
class TopicMetadata:
    began: float  # on the monotonic clock
    problem: str | None
    partitions: Mapping[str, int] = field(default_factory=dict)  # how many each topic has
    logs: Mapping[str, PartitionLog] = field(
        default_factory=dict
    )  # of the partitions that have a leader
    api_version: tuple[int, ...] | None = None


def name_of(partition: TopicPartition) -> str:
    return f"{partition.topic}:{partition.partition}"


def partition_named(name: str) -> TopicPartition:
    topic, _, number = name.rpartition(":")
    return TopicPartition(topic, int(number))


def connect_admin(settings: KafkaSettings) -> AbstractContextManager[KafkaAdminClient]:
    patience = PATIENCE * 1000
    return connect(settings, "admin", bootstrap_timeout_ms=patience, request_timeout_ms=patience)


def explain(error: Exception, settings: KafkaSettings, topic: str | None = None) -> str:
    """The cause of an error and its remedy, in words that stay the same while it lasts."""
    topic = topic or ", ".join(settings.topics)
    servers = ", ".join(settings.bootstrap_servers)
    if isinstance(error, InputError):
        return str(error)
    if refused := refusal(error, settings):
        return refused
    if isinstance(error, errors.KafkaConfigurationError):
        return f"the client refuses its options ({error}); correct kafka.options"
    if isinstance(error, errors.AuthorizationError):
        return f"not authorised to read topic {topic}; grant this client Describe and Read on it"
    if isinstance(error, errors.UnknownTopicOrPartitionError):
        return f"topic {topic} doesn't exist at {servers}; create it, or correct kafka.topics"
    if isinstance(error, errors.InvalidTopicError):
        return f"{topic!r} isn't a valid topic name; correct kafka.topics"
    if isinstance(
        error,
        errors.KafkaConnectionError
        | errors.KafkaTimeoutError
        | errors.RequestTimedOutError
        | errors.NodeNotReadyError
        | errors.Cancelled,
    ):
        return (
            f"can't reach Kafka at {servers}; start the broker, or check "
            "kafka.bootstrap_servers, the broker's advertised.listeners, "
            "and that kafka.tls and kafka.sasl match its listener"
        )
    return (
        f"can't read topic {topic} at {servers} ({type(error).__name__}); "
        "check that kafka.bootstrap_servers is host:port, and see the broker's log"
    )


class MetadataPoller:
    """Keeps `latest` up to date until it is closed."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._closed = threading.Event()
        self._first_counts: Mapping[str, int] | None = None
        self.first_ends: dict[str, int] = {}  # of the partitions that were there at first contact
        self.latest = TopicMetadata(
            time.monotonic(), f"connecting to Kafka at {', '.join(settings.bootstrap_servers)}"
        )
        self.has_tried = False
        threading.Thread(target=self._run, name="kafka-survey", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                with connect_admin(self._settings) as admin:
                    while not self._closed.is_set():
                        self._publish(self._survey(admin))
            except Exception as error:  # whatever it is, it is shown and tried again
                self._publish(TopicMetadata(time.monotonic(), explain(error, self._settings)))

    def _publish(self, survey: TopicMetadata) -> None:
        self.latest = survey
        self.has_tried = True
        self._closed.wait(INTERVAL)

    def _survey(self, admin: KafkaAdminClient) -> TopicMetadata:
        began = time.monotonic()
        problems, counts, topic_ids = [], {}, {}
        for topic in admin.describe_topics(list(dict.fromkeys(self._settings.topics))):
            name = topic["name"]
            if topic["error_code"]:
                problems.append(
                    explain(errors.for_code(topic["error_code"])(), self._settings, name)
                )
                continue
            counts[name] = len(topic["partitions"])
            led = [p["partition_index"] for p in topic["partitions"] if p["leader_id"] >= 0]
            topic_ids.update({TopicPartition(name, n): str(topic.get("topic_id")) for n in led})
            if len(led) < counts[name]:
                problems.append(f"a partition of topic {name} has no leader; start its brokers")
        if self._first_counts is None:
            self._first_counts = counts

        firsts = admin.list_partition_offsets(dict.fromkeys(topic_ids, OffsetSpec.EARLIEST))
        ends = admin.list_partition_offsets(dict.fromkeys(topic_ids, OffsetSpec.LATEST))
        logs = {}
        for partition, topic_id in topic_ids.items():
            logs[name_of(partition)] = PartitionLog(
                firsts[partition].offset, ends[partition].offset, topic_id
            )
            if partition.partition < self._first_counts.get(partition.topic, 0):
                self.first_ends.setdefault(name_of(partition), ends[partition].offset)
        problem = "; ".join(sorted(problems)) or None
        return TopicMetadata(began, problem, counts, logs, admin._manager.broker_version)
