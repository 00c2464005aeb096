"""Passes each record of the request topic through a function, and on to the reranked topic."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from kafka import errors

from monitor.config.settings import Settings
from monitor.core import limits
from monitor.kafka.clients import connect, open_consumer
from monitor.kafka.mends import join_group

log = logging.getLogger(__name__)

Outgoing = tuple[bytes | None, list[tuple[str, bytes]]]  # a value, and headers to add

_PATIENCE = 30  # seconds that the broker has to take a message
_LARGE = 1 << 16  # bytes
_RETRY = 2.0  # seconds


def relay(
    settings: Settings, answer: Callable[[bytes | None], Outgoing], stop: threading.Event
) -> None:
    """At least once: offsets are committed only when the answers are safe with the broker."""
    last = None
    while not stop.is_set():
        try:
            _pass_on(settings, answer, stop)
        except Exception as error:  # whatever it is, start again from the committed offsets
            if type(error) is not last:
                log.warning("Still trying to relay %s: %r", settings.rerank.request_topic, error)
            last = type(error)
            stop.wait(_RETRY)


def _pass_on(
    settings: Settings, answer: Callable[[bytes | None], Outgoing], stop: threading.Event
) -> None:
    kafka, most = settings.kafka, 2 * limits.MESSAGE_BYTES
    with (
        connect(
            kafka, "producer", linger_ms=5, compression_type="lz4", max_request_size=most
        ) as producer,
        closing(
            open_consumer(
                kafka,
                group_id=f"{kafka.group}-rerank",
                auto_offset_reset=kafka.start,
                session_timeout_ms=10_000,
                metadata_max_age_ms=5000,
            )
        ) as consumer,
    ):
        consumer.subscribe([settings.rerank.request_topic])
        while not stop.is_set():
            join_group(consumer, _PATIENCE)
            records = [record for each in consumer.poll(200).values() for record in each]
            send, sent = partial(_send, producer, settings.rerank.reranked_topic), []
            for record in records:
                reply = answer(record.value)
                if len(reply[0] or b"") < _LARGE:
                    sent.append(send(record, reply))
                    continue
                # Alone, since a batch that the broker refuses takes those behind it along.
                producer.flush(_PATIENCE)
                if not (_fits(send, record, reply) or _fits(send, record, (record.value, []))):
                    log.error(
                        "Offset %d of %s is too large to pass on", record.offset, record.topic
                    )
            for delivery in sent:
                delivery.get(_PATIENCE)
            if records:
                consumer.commit()


def _send(producer: Any, topic: str | None, record: Any, reply: Outgoing) -> Any:
    value, added = reply
    key = b"" if value is None and record.key is None else record.key
    headers = [*((name, text or b"") for name, text in record.headers), *added]
    return producer.send(topic, value, key, headers)


def _fits(send: Callable[[Any, Outgoing], Any], record: Any, reply: Outgoing) -> bool:
    try:
        send(record, reply).get(_PATIENCE)
    except errors.MessageSizeTooLargeError:
        return False
    return True
