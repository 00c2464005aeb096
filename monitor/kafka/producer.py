"""Write messages to a Kafka topic."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from kafka import KafkaProducer, errors

from monitor.config.kafka import KafkaSettings
from monitor.core.errors import InputError

PATIENCE = 8  # seconds that the broker has for each step
CHUNK = 2000  # messages between checks of delivery; the producer's own buffer has no limit


def write_topic(
    settings: KafkaSettings, topic: str, messages: Iterable[tuple[bytes, bytes]]
) -> int:
    """Send (key, value) pairs as they come. Return their number once the broker has them all."""
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    address = ", ".join(settings.bootstrap_servers)
    options = settings.client_options(
        "producer",
        client_id="fairmon-simulate",
        compression_type="lz4",
        batch_size=256 << 10,
        linger_ms=20,
        bootstrap_timeout_ms=PATIENCE * 1000,
        max_block_ms=PATIENCE * 1000,
        request_timeout_ms=int(PATIENCE * 500),  # it goes on the wire
        delivery_timeout_ms=PATIENCE * 1000,
        reconnect_backoff_max_ms=1000,
    )
    try:
        producer = KafkaProducer(**options)
    except (errors.KafkaError, ValueError):
        raise InputError(
            f"can't reach Kafka at {address}; start the broker, or correct its address (host:port)"
        ) from None

    written = 0
    remaining = iter(messages)
    try:
        try:
            producer.partitions_for(topic)
        except ValueError as error:
            raise errors.InvalidTopicError from error
        while sent := [producer.send(topic, value, key) for key, value in islice(remaining, CHUNK)]:
            for delivery in sent:
                delivery.get(PATIENCE)
                written += 1
        producer.flush(PATIENCE)
    except errors.KafkaError as error:
        raise InputError(
            f"can't write to topic {topic!r} at {address} after {written} confirmed messages; "
            f"{_remedy(error)}"
        ) from None
    finally:
        # close() flushes first, and raises while the broker is away, so give up what is unsent.
        producer._sender.force_close()
        with suppress(errors.KafkaError):
            producer.close(timeout=1)
    return written


def _remedy(error: Exception) -> str:
    if isinstance(error, errors.AuthorizationError):
        return "grant this client Write on it"
    if isinstance(error, errors.InvalidTopicError):
        return "use only letters, digits, '.', '_' and '-' in its name"
    if isinstance(error, errors.MessageSizeTooLargeError):
        return "a message is too large, so make the lists shorter"
    return (
        "check that the broker is running, that its advertised.listeners can be reached, "
        f"and that the topic exists ({type(error).__name__})"
    )
