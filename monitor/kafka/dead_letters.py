"""Copies rejected records to a topic, from a thread of its own."""

import logging
import threading
import time
from collections import deque
from itertools import islice
from typing import Any, NamedTuple

from kafka import errors

from monitor.config.kafka import KafkaSettings
from monitor.core import limits
from monitor.kafka.clients import connect
from monitor.kafka.poll import REMINDER
from monitor.kafka.problems import explain
from monitor.kafka.topics import ensure_topic

log = logging.getLogger(__name__)

MOST_BYTES = 32 << 20  # waiting or on their way; further letters fail
OVERHEAD = 1000  # bytes charged for each letter besides its value and detail
DETAIL_CHARS = 1000
BATCH = 1000  # letters between checks of delivery
PATIENCE = 5.0  # seconds that the broker has for each step, and that close() waits

_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)


class _Letter(NamedTuple):
    partition: str
    offset: int
    value: bytes | None
    reason: str
    detail: str
    omitted: int = 0  # the size of a value that was left out

    @property
    def size(self) -> int:
        return OVERHEAD + len(self.value or b"") + len(self.detail)

    def bare(self) -> "_Letter":
        return self._replace(value=None, omitted=len(self.value or b""))


class DeadLetters:
    """Sends rejected records on. One that can't be delivered is counted in `failed`, and dropped.

    Without `kafka.dead_letter_topic` it does nothing.
    """

    def __init__(self, settings: KafkaSettings) -> None:
        self.failed = 0
        self._settings, self._topic = settings, settings.dead_letter_topic
        self._changed = threading.Condition()
        self._letters: deque[_Letter] = deque()  # each stays until its fate is known
        self._bytes = 0
        self._closed = False
        self._logged = -REMINDER
        self._thread = threading.Thread(target=self._run, name="dead-letters", daemon=True)
        if self._topic:
            self._thread.start()

    def send(
        self, partition: str, offset: int, value: bytes | None, reason: str, detail: str
    ) -> None:
        """Queue a record for the topic. It never waits for the broker, and never raises."""
        if not self._topic:
            return
        letter = _Letter(partition, offset, value, reason, detail[:DETAIL_CHARS])
        if len(value or b"") > 2 * limits.MESSAGE_BYTES:
            letter = letter.bare()
        with self._changed:
            if self._closed or self._bytes + letter.size > MOST_BYTES:
                self._fail(1, "they come faster than the broker takes them")
                return
            self._letters.append(letter)
            self._bytes += letter.size
            self._changed.notify()

    def close(self) -> None:
        """Wait a few seconds for the letters on their way. The rest count as failed."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        if self._topic:
            self._thread.join(PATIENCE)
        with self._changed:
            self._fail(len(self._letters), "the broker hadn't taken them at shutdown")
            self._letters.clear()

    def _run(self) -> None:
        patience = int(PATIENCE * 1000)
        while batch := self._next():
            try:
                with connect(
                    self._settings,
                    "admin",
                    bootstrap_timeout_ms=patience,
                    request_timeout_ms=patience,
                ) as admin:
                    ensure_topic(admin, str(self._topic))
                with connect(
                    self._settings,
                    "producer",
                    enable_idempotence=False,  # a refused batch would upset its sequence numbers
                    linger_ms=5,
                    batch_size=256 << 10,
                    max_request_size=3 * limits.MESSAGE_BYTES,
                    bootstrap_timeout_ms=patience,
                    max_block_ms=patience,
                    request_timeout_ms=patience,
                    delivery_timeout_ms=2 * patience,
                ) as producer:
                    while batch := self._next():
                        producer.partitions_for(self._topic)  # or each letter would wait for it
                        self._settle(batch, self._deliver(producer, batch))
            except Exception as error:  # whatever it is, the next letters get a new producer
                self._settle(batch, [error] * len(batch))
                time.sleep(PATIENCE / 10)

    def _next(self) -> list[_Letter]:
        """The oldest letters; none only once it is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._letters or self._closed)
            return list(islice(self._letters, BATCH))

    def _deliver(self, producer: Any, letters: list[_Letter]) -> list[Exception]:
        sent = [self._post(producer, letter) for letter in letters]
        failures, again = [], []
        for letter, delivery in zip(letters, sent, strict=True):
            try:
                if isinstance(delivery, Exception):
                    raise delivery
                delivery.get(producer.config["delivery_timeout_ms"] / 1000 + PATIENCE)
            except errors.KafkaError as error:
                if letter.value and isinstance(error, _TOO_LARGE):
                    again.append(letter.bare())
                else:
                    failures.append(error)
        return failures + (self._deliver(producer, again) if again else [])

    def _post(self, producer: Any, letter: _Letter) -> Any:
        fields = {
            "partition": letter.partition,
            "offset": letter.offset,
            "reason": letter.reason,
            "detail": letter.detail,
            **({"omitted-bytes": letter.omitted} if letter.omitted else {}),
        }
        headers = [(f"fairmon-{k}", str(v).encode(errors="replace")) for k, v in fields.items()]
        key = f"{letter.partition}:{letter.offset}".encode()
        try:
            return producer.send(self._topic, letter.value, key, headers)
        except _TOO_LARGE as error:
            return error

    def _settle(self, batch: list[_Letter], failures: list[Exception]) -> None:
        with self._changed:
            if not self._letters:  # close() has counted them
                return
            for _ in batch:
                self._bytes -= self._letters.popleft().size
            if failures:
                self._fail(len(failures), self._cause(failures[0]))

    def _cause(self, error: Exception) -> str:
        if isinstance(error, errors.AuthorizationError):
            return "grant this client Describe and Write on it"
        if isinstance(error, _TOO_LARGE):
            return "raise its max.message.bytes"
        if isinstance(error, errors.KafkaTimeoutError | errors.BrokerResponseError):
            return f"check that it exists and that the broker is running ({type(error).__name__})"
        return explain(error, self._settings, self._topic)

    def _fail(self, count: int, cause: str) -> None:
        self.failed += count
        if count and time.monotonic() - self._logged >= REMINDER:
            self._logged = time.monotonic()
            log.warning(
                "Dead letters aren't reaching topic %s (%d so far): %s. "
                "For a minute, more are only counted.",
                self._topic,
                self.failed,
                cause,
            )
