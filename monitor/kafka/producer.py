"""Writes messages to a Kafka topic."""

from collections.abc import Iterable
from contextlib import ExitStack
from itertools import islice

from kafka import errors

from monitor.config.kafka import KafkaSettings
from monitor.core.errors import InputError
from monitor.kafka.clients import connect, connect_admin
from monitor.kafka.problems import NO_COMPRESSION, explain
from monitor.kafka.topics import ensure_topic

PATIENCE = 8  # seconds that the broker has for each step
CHUNK = 2000  # messages between checks of delivery; the producer's own buffer has no limit


def write_topic(
    settings: KafkaSettings, topic: str, messages: Iterable[tuple[bytes, bytes]]
) -> int:
    """Send (key, value) pairs as they come. Return their number once the broker has them all."""
    with ExitStack() as stack:
        try:
            producer = stack.enter_context(
                connect(
                    settings,
                    "producer",
                    client_id="fairmon-simulate",
                    compression_type="lz4",
                    batch_size=256 << 10,
                    linger_ms=20,
                    bootstrap_timeout_ms=PATIENCE * 1000,
                    max_block_ms=PATIENCE * 1000,
                    request_timeout_ms=int(PATIENCE * 500),  # it goes on the wire
                    delivery_timeout_ms=PATIENCE * 1000,
                )
            )
            with connect_admin(settings) as admin:
                ensure_topic(admin, topic)
        except Exception as error:
            raise InputError(explain(error, settings, topic)) from None
        written, rest = 0, iter(messages)
        try:
            try:
                producer.partitions_for(topic)
            except ValueError as error:
                raise errors.InvalidTopicError from error
            while sent := [producer.send(topic, value, key) for key, value in islice(rest, CHUNK)]:
                for delivery in sent:
                    delivery.get(PATIENCE)
                    written += 1
        except errors.KafkaError as error:
            raise InputError(
                f"can't write to topic {topic!r} at {', '.join(settings.bootstrap_servers)} "
                f"after {written} confirmed messages; {_remedy(error)}"
            ) from None
    return written


def _remedy(error: Exception) -> str:
    if isinstance(error, errors.AuthorizationError):
        return "grant this client Write on it"
    if isinstance(error, NO_COMPRESSION):
        return "set kafka.options.compression_type to none"
    if isinstance(error, errors.InvalidTopicError):
        return "use only letters, digits, '.', '_' and '-' in its name"
    if isinstance(error, errors.MessageSizeTooLargeError):
        return "a message is too large, so make the lists shorter"
    return (
        "check that the broker is running, that its advertised.listeners can be reached, "
        f"and that the topic exists ({type(error).__name__})"
    )
