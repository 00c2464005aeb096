"""Writes an evaluator's commands to the journal topic, from a thread of its own."""

import logging
import queue
import threading

from kafka import errors

from monitor.config.kafka import KafkaSettings
from monitor.core.errors import InputError
from monitor.kafka.clients import FAILOVER, NO_NEW_TOPIC, connect
from monitor.kafka.problems import denied_write, explain

log = logging.getLogger(__name__)

_PATIENCE = 30  # seconds that the broker has to take a message
_RETRY = 5.0  # seconds


class Outbox:
    """Writes a few messages in order, trying until each is written or it is closed."""

    def __init__(self, settings: KafkaSettings, topic: str) -> None:
        self._settings, self._topic = settings, topic
        self._waiting: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="outbox", daemon=True).start()

    def send(self, value: bytes) -> None:
        self._waiting.put(value)

    def close(self) -> None:
        self._closed.set()
        self._waiting.put(None)

    def _run(self) -> None:
        for value in iter(self._waiting.get, None):
            while not self._write(value):
                if self._closed.wait(_RETRY):
                    return

    def _write(self, value: bytes) -> bool:
        try:
            with connect(self._settings, "producer", NO_NEW_TOPIC, **FAILOVER) as producer:
                producer.send(self._topic, value, partition=0).get(_PATIENCE)
        except (errors.KafkaError, InputError) as error:
            cause = explain(error, self._settings, self._topic, "journal.topic")
            if isinstance(error, errors.AuthorizationError):
                cause = denied_write(self._topic)
            log.warning("Still trying to write a command to the journal topic: %s", cause)
            return False
        return True
