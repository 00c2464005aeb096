"""Passes each record of the request topic through a function, and on to the reranked topic."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any

from kafka import errors

from monitor.config.kafka import KafkaSettings
from monitor.config.settings import Settings
from monitor.core import limits
from monitor.core.errors import InputError
from monitor.kafka.clients import FAILOVER, NO_NEW_TOPIC, connect, open_consumer
from monitor.kafka.compression import RECORD_BYTES
from monitor.kafka.mends import Fetches, join_group
from monitor.kafka.metadata import MetadataPoller
from monitor.kafka.partitions import name_of
from monitor.kafka.problems import NO_COMPRESSION, explain, refused_setting

log = logging.getLogger(__name__)

Outgoing = tuple[bytes | None, list[tuple[str, bytes]]]  # a value, and headers to add

STARTING = "the relay is starting"
_PATIENCE = 30  # seconds that the broker has to take a message
_STALL = 20.0  # seconds without a poll, after which it isn't ready
_LARGE = 1 << 16  # bytes
_RETRY = 2.0  # seconds
_REQUESTS, _RERANKED = "rerank.request_topic", "rerank.reranked_topic"
_PRODUCER: dict[str, Any] = {"linger_ms": 5, "max_request_size": 2 * limits.MESSAGE_BYTES}


class _Producer:
    """Once a broker has refused a message, kafka-python's producer fails every later one too."""

    def __init__(self, kafka: KafkaSettings, **tuning: Any) -> None:
        self._connect = partial(connect, kafka, "producer", NO_NEW_TOPIC, **_PRODUCER, **tuning)
        self._stack = ExitStack()
        self._client: Any = None

    def client(self) -> Any:
        """After `close`, this is a new one."""
        self._client = self._client or self._stack.enter_context(self._connect())
        return self._client

    def close(self) -> None:
        self._client = None
        self._stack.close()


class Relay:
    """At least once: offsets are committed only when the answers are safe with the broker."""

    def __init__(self, settings: Settings, answer: Callable[[bytes | None], Outgoing]) -> None:
        self._kafka, self._answer = settings.kafka, answer
        self._requests = str(settings.rerank.request_topic)
        self._reranked = str(settings.rerank.reranked_topic)
        self.refusal: str | None = None  # of a setting, which no retry will mend
        self._failure: str | None = STARTING
        self._topics: list[MetadataPoller] = []
        self._polled = time.monotonic()

    @property
    def problem(self) -> str | None:
        """Why requests can't pass now, with the remedy. Any thread may ask."""
        cause = self._topic_problem() or self._failure
        if not cause and time.monotonic() - self._polled > _STALL:
            cause = "it is waiting for the broker, or for a rebalance"
        return cause if cause in (None, STARTING) else f"can't relay {self._requests}: {cause}"

    def run(self, stop: threading.Event) -> None:
        """Returns once `stop` is set."""
        with ExitStack() as stack:
            for key, topic in ((_REQUESTS, self._requests), (_RERANKED, self._reranked)):
                poller = MetadataPoller(self._kafka.model_copy(update={"topics": [topic]}), key)
                self._topics.append(stack.enter_context(closing(poller)))
            logged = None
            while not stop.is_set():
                try:
                    self._pass_on(stop)
                except Exception as error:  # whatever it is, go on from the committed offsets
                    log.debug("The relay failed", exc_info=error)
                    self.refusal = refused_setting(error, "kafka.options.session_timeout_ms")
                    self._failure = self.refusal or explain(
                        error, self._kafka, self._requests, _REQUESTS
                    )
                    if self._failure != logged:
                        log.warning("Still trying to relay %s: %s", self._requests, self._failure)
                    logged = self._failure
                    stop.wait(_RETRY)

    def _topic_problem(self) -> str | None:
        problems = (topic.latest.problem for topic in self._topics if topic.has_tried)
        return next(filter(None, problems), None)

    def _pass_on(self, stop: threading.Event) -> None:
        while not all(topic.has_tried for topic in self._topics):
            if stop.wait(0.05):
                return
        if problem := self._topic_problem():
            raise InputError(problem)
        with ExitStack() as stack:
            producer = stack.enter_context(closing(_Producer(self._kafka, **FAILOVER)))
            producer.client()  # so that it isn't ready if it can't connect
            consumer = open_consumer(
                self._kafka,
                group_id=f"{self._kafka.group}-rerank",
                auto_offset_reset=self._kafka.start,
                session_timeout_ms=10_000,
                **FAILOVER,
            )
            stack.callback(consumer.close, timeout_ms=2000)
            consumer.subscribe([self._requests])
            fetches, assigned = Fetches(consumer), set[Any]()
            while not stop.is_set():
                join_group(consumer, _PATIENCE)
                if consumer.assignment() != assigned:
                    assigned = consumer.assignment()
                    _commit_start(consumer)
                records = [record for each in fetches.poll(0.2).values() for record in each]
                damaged = fetches.take_damaged()
                for partition, offsets in damaged:
                    name = name_of(partition)
                    log.error("Skipped %d damaged records of partition %s", len(offsets), name)
                self._deliver(producer, records)
                if records or damaged:
                    consumer.commit(timeout_ms=_PATIENCE * 1000)
                self._polled = time.monotonic()
                # An empty poll proves nothing until each partition has answered a fetch.
                if records or all(consumer.highwater(p) is not None for p in consumer.assignment()):
                    self._failure = None

    def _deliver(self, producer: _Producer, records: list[Any]) -> None:
        try:
            small: list[tuple[Any, Outgoing, Any]] = []
            for record in records:
                reply = self._answer(record.value)
                if _size(record, reply) < _LARGE:
                    small.append((record, reply, self._try(producer, record, reply)))
                    continue
                # Alone, since a batch that the broker refuses takes those behind it along.
                self._settle(producer, small)
                self._deliver_alone(producer, record, reply)
                small = []
            self._settle(producer, small)
        except errors.KafkaError as error:
            raise InputError(explain(error, self._kafka, self._reranked, _RERANKED)) from error

    def _try(self, producer: _Producer, record: Any, reply: Outgoing) -> Any:
        """The delivery, or None if the producer has already failed."""
        try:
            return self._send(producer, record, reply)
        except errors.KafkaTimeoutError:
            raise
        except errors.KafkaError:
            return None

    def _settle(self, producer: _Producer, sent: list[tuple[Any, Outgoing, Any]]) -> None:
        """Wait for deliveries. If the topic finds a batch too large, the rest go one by one."""
        for at, (_, _, delivery) in enumerate(sent):
            with suppress(errors.MessageSizeTooLargeError):
                if delivery:
                    delivery.get(_PATIENCE)
                    continue
            producer.close()
            for record, reply, later in sent[at:]:
                if not (later and later.succeeded()):
                    self._deliver_alone(producer, record, reply)
            return

    def _deliver_alone(self, producer: _Producer, record: Any, reply: Outgoing) -> None:
        if not self._deliver_large(producer, record, reply):
            log.error("Offset %d of %s is too large to pass on", record.offset, record.topic)

    def _deliver_large(self, producer: _Producer, record: Any, reply: Outgoing) -> bool:
        """Send the answer or else the request, compressed if the topic won't take it otherwise."""
        if len(record.value or b"") >= RECORD_BYTES:  # only a filler was read
            return False
        if self._fits(producer, record, reply):
            return True
        plain: Outgoing = record.value, []
        with closing(_Producer(self._kafka, compression_type="lz4")) as compressing:
            attempts = ((compressing, reply), (producer, plain), (compressing, plain))
            return any(self._fits(sender, record, each) for sender, each in attempts)

    def _fits(self, producer: _Producer, record: Any, reply: Outgoing) -> bool:
        try:
            self._send(producer, record, reply).get(_PATIENCE)
        except errors.MessageSizeTooLargeError:
            pass
        except NO_COMPRESSION:
            if self._kafka.options.get("compression_type", "none") != "none":
                raise
        else:
            return True
        producer.close()
        return False

    def _send(self, producer: _Producer, record: Any, reply: Outgoing) -> Any:
        value, added = reply
        key = b"" if value is None and record.key is None else record.key
        headers = [*((name, text or b"") for name, text in record.headers), *added]
        return producer.client().send(self._reranked, value, key, headers)


def _size(record: Any, reply: Outgoing) -> int:
    return len(reply[0] or b"") + int(record.serialized_key_size + record.serialized_header_size)


def _commit_start(consumer: Any) -> None:
    """Store where reading starts, or with `start: latest` a failure would skip requests."""
    for partition in consumer.assignment():
        consumer.position(partition, _PATIENCE * 1000)
    consumer.commit(timeout_ms=_PATIENCE * 1000)
