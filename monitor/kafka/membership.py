"""The journal for several workers: a Kafka topic, written in transactions with their offsets.

Kafka's group coordinator hands out the partitions, and refuses a commit from a past generation.
"""

import logging
import queue
import threading
import time
import uuid
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from kafka import (
    ConsumerRebalanceListener,
    KafkaConsumer,
    KafkaProducer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from msgspec import Struct

from monitor.config.settings import Settings
from monitor.core.times import DAY
from monitor.journal.messages import Message

log = logging.getLogger(__name__)

_TRANSACTION_MS = 10_000  # a dead worker's open transaction holds up readers for this long
_PATIENCE_MS = 30_000
_TOPIC = {"cleanup.policy": "delete", "retention.ms": str(7 * DAY // 1000)}


class OffsetMetadata(Struct):
    """Stored with a partition's offset, for its next owner."""

    clock: int | None = None
    rewind: int | None = None  # reading from here finds the ids of the events in its open panes
    idle: bool = False
    known: int = 0  # how many partitions there were when the group began


CommittedOffsets = dict[str, tuple[int, OffsetMetadata]]  # with each partition's next offset


@dataclass(frozen=True)
class Lease:
    """The partitions that are this worker's, for one generation of the group."""

    partitions: frozenset[str]
    generation: Any


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self.lease: Lease | None = None

    def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        self.lease = Lease(frozenset(map(_name, assigned)), self._consumer.group_metadata())

    def on_partitions_revoked(self, revoked: Iterable[Any]) -> None:
        self.lease = None


class Membership:
    """One stay in the group. After any failure, make another: it starts from what was committed."""

    def __init__(self, settings: Settings, fingerprint: str, admin: Any) -> None:
        logging.getLogger("kafka").setLevel(logging.CRITICAL)
        kafka, self._topic = settings.kafka, settings.journal.topic
        # Other settings make other tallies, which need offsets of their own.
        self._group = f"{kafka.group}-{fingerprint[:8]}"
        self._admin = admin
        timeout = settings.journal.worker_timeout // 1000
        self._join_ms = 2 * timeout + _PATIENCE_MS
        with ExitStack() as stack:
            if self._topic not in self._admin.list_topics():
                with suppress(errors.TopicAlreadyExistsError):
                    self._admin.create_topics(
                        {self._topic: {"num_partitions": 1, "configs": _TOPIC}}, _PATIENCE_MS
                    )
            self._producer = KafkaProducer(
                **kafka.client_options("producer")
                | {
                    "transactional_id": f"{self._group}-{uuid.uuid4().hex}",
                    "transaction_timeout_ms": _TRANSACTION_MS,
                    "compression_type": None,  # tallies are compressed already
                }
            )
            stack.callback(_abandon, self._producer)
            self._producer.init_transactions()
            # It only holds this worker's place in the group. A KafkaSource does the reading.
            self._consumer = KafkaConsumer(
                **kafka.client_options("consumer")
                | {
                    "group_id": self._group,
                    "enable_auto_commit": False,
                    "allow_auto_create_topics": False,
                    "isolation_level": "read_committed",  # so that it waits out pending offsets
                    "partition_assignment_strategy": [RoundRobinPartitionAssignor],
                    "session_timeout_ms": timeout,
                    "heartbeat_interval_ms": min(1000, timeout // 6),
                    "metadata_max_age_ms": 5000,
                }
            )
            stack.callback(self._consumer.close, timeout_ms=2000)
            self._consumer._cluster.config["allow_auto_create_topics"] = False  # see Consumer
            self._listener = _Listener(self._consumer)
            self._consumer.subscribe(kafka.topics, listener=self._listener)
            self._stack = stack.pop_all()

    def lease(self) -> Lease:
        """Call it often. It returns at once, unless there is a rebalance to wait out."""
        # The public poll() would also fetch, and it loses a join that outlasts its timeout.
        if not self._consumer._coordinator.poll(self._join_ms) or not self._listener.lease:
            raise errors.KafkaTimeoutError("the group didn't form")
        return self._listener.lease

    def marks(self, lease: Lease) -> CommittedOffsets:
        """Of the leased partitions, once no earlier owner's transaction is still open."""
        found = {
            name: self._consumer.committed(_partition(name), True, _PATIENCE_MS)
            for name in lease.partitions
        }
        return _marks(found)

    def all_marks(self) -> CommittedOffsets:
        """Of the whole group, and perhaps a little behind."""
        found = self._admin.list_group_offsets(self._group)[self._group]
        return _marks({_name(partition): each for partition, each in found.items()})

    def commit(self, lease: Lease, messages: Iterable[Message], marks: CommittedOffsets) -> None:
        """All or nothing. Raises if the lease has passed to another worker."""
        offsets = {
            _partition(name): OffsetAndMetadata(offset, msgspec.json.encode(mark).decode())
            for name, (offset, mark) in marks.items()
        }
        values = [msgspec.msgpack.encode(message) for message in messages]
        self._producer.begin_transaction()
        try:
            self._producer.send_offsets_to_transaction(offsets, lease.generation)
            for sent in [self._producer.send(self._topic, v, partition=0) for v in values]:
                sent.get(_PATIENCE_MS / 1000)
            self._producer.commit_transaction()
        except errors.KafkaError:
            with suppress(errors.KafkaError):  # else it times out
                self._producer.abort_transaction()
            raise

    def close(self) -> None:
        self._stack.close()


class Outbox:
    """Writes an evaluator's few messages in order, trying until each is written."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._waiting: queue.SimpleQueue[Message] = queue.SimpleQueue()
        threading.Thread(target=self._work, daemon=True).start()

    def send(self, message: Message) -> None:
        self._waiting.put(message)

    def _work(self) -> None:
        while True:
            value = msgspec.msgpack.encode(self._waiting.get())
            while not self._write(value):
                time.sleep(5)

    def _write(self, value: bytes) -> bool:
        try:
            options = self._settings.kafka.client_options("producer")
            with closing(KafkaProducer(**options)) as producer:
                producer.send(self._settings.journal.topic, value, partition=0).get(30)
        except errors.KafkaError as error:
            log.warning("Still trying to write a command to the journal topic: %r", error)
            return False
        return True


def _name(partition: Any) -> str:
    return f"{partition.topic}:{partition.partition}"


def _partition(name: str) -> Any:
    topic, _, number = name.rpartition(":")
    return TopicPartition(topic, int(number))


def _marks(found: Mapping[str, Any]) -> CommittedOffsets:
    """Offsets that an operator has set by hand have no mark."""
    return {
        name: (each.offset, msgspec.json.decode(each.metadata or "{}", type=OffsetMetadata))
        for name, each in found.items()
        if each and each.offset >= 0
    }


def _abandon(producer: Any) -> None:
    producer._sender.force_close()  # close() would first wait to flush
    with suppress(errors.KafkaError):
        producer.close(timeout=1)
