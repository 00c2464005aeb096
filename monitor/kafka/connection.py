"""Clients that say why a broker turned them away, where kafka-python only times out."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Literal

from kafka import KafkaAdminClient, KafkaProducer, errors
from kafka.net.compat import KafkaNetClient

from monitor.config.kafka import KafkaSettings
from monitor.config.kafka_options import Role
from monitor.core.errors import InputError

# OpenSSL's names for the alerts with which a server turns down a client's certificate.
_ALERTS = ("CERTIFICATE_REQUIRED", "BAD_CERTIFICATE", "ALERT_CERTIFICATE", "UNKNOWN_CA")


def connection(settings: KafkaSettings, role: Role, **tuning: Any) -> dict[str, Any]:
    """The options of a client that rides out outages."""
    # It logs every retry of every connection and, when debugging, its password.
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    shared = {"client_id": settings.group, "reconnect_backoff_max_ms": 1000}
    return settings.client_options(role, **shared | tuning)


@contextmanager
def connect(
    settings: KafkaSettings, role: Literal["admin", "producer"], **tuning: Any
) -> Iterator[Any]:
    """A client that has reached a broker. Leaving the block gives up whatever is unsent."""
    failures: list[Exception] = []  # the last one
    with ExitStack() as stack:

        def network(**options: Any) -> KafkaNetClient:
            # A constructor that fails to connect would leave this one's thread and sockets behind.
            made = KafkaNetClient(**options)
            unowned.callback(made.close)
            _watch(made._manager, settings, failures)
            return made

        unowned = stack.enter_context(ExitStack())
        kind = KafkaAdminClient if role == "admin" else KafkaProducer
        try:
            client = kind(**connection(settings, role, **tuning), kafka_client=network)
        except errors.KafkaTimeoutError:
            if failures and (refused := refusal(failures[0], settings)):
                raise InputError(refused) from None
            # A proxy with no broker behind it fails like this too, so it had its retries.
            if failures and "Handshake failed" in str(failures[0]):
                raise InputError(
                    f"the TLS handshake with {', '.join(settings.bootstrap_servers)} failed; name "
                    "a listener that uses TLS, or set kafka.tls to false"
                ) from None
            raise
        if role == "producer":
            unowned.pop_all()  # its sender's thread closes the network
            stack.callback(_abandon, client)
        yield client


def refusal(error: Exception, settings: KafkaSettings) -> str | None:
    """Why one side won't trust the other, with the remedy. None for any other error."""
    broker, text = f"Kafka at {', '.join(settings.bootstrap_servers)}", str(error)
    if sasl := settings.sasl:
        if isinstance(error, errors.SaslAuthenticationFailedError):
            return (
                f"{broker} refused the user name or password for {sasl.mechanism}; "
                "correct kafka.sasl.username or its password"
            )
        if isinstance(error, errors.UnsupportedSaslMechanismError):
            return f"{broker} doesn't offer {sasl.mechanism}; correct kafka.sasl.mechanism"
        if isinstance(error, errors.IllegalSaslStateError):
            return f"{broker} doesn't use SASL on that port; name another, or remove kafka.sasl"
    if "CERTIFICATE_VERIFY_FAILED" in text:
        if "mismatch" in text:
            return (
                f"the certificate of {broker} is for another host; "
                "use a name that it holds in kafka.bootstrap_servers"
            )
        if "has expired" in text or "not yet valid" in text:
            return f"the certificate of {broker} is out of date; renew it, or set this clock"
        return (
            f"the certificate of {broker} isn't trusted; "
            "set kafka.tls.ca_file to the authority that signed it"
        )
    if any(alert in text for alert in _ALERTS):
        return (
            f"{broker} wants a client certificate that it trusts; "
            "check kafka.tls.cert_file and kafka.tls.key_file"
        )
    return None


def _watch(manager: Any, settings: KafkaSettings, failures: list[Exception]) -> None:
    """Keep the last failure to connect, and end the first contact at a refusal."""
    get_connection = manager.get_connection

    def failed(error: Exception) -> None:
        failures[:] = [error]

    def watched(*args: Any, **options: Any) -> Any:
        if manager.bootstrapped:
            return get_connection(*args, **options)
        if failures and (refused := refusal(failures[0], settings)):
            raise InputError(refused)
        made = get_connection(*args, **options)
        made.init_future.add_errback(failed)
        _read_before_closing(made)
        return made

    manager.get_connection = watched


def _read_before_closing(link: Any) -> None:
    """A broker sends its refusal and hangs up. If one read finds both, as on a busy machine,
    kafka-python throws the refusal away and reports only that the connection was lost."""
    connection_made = link.connection_made

    def mended(transport: Any) -> None:
        receive = transport._sock_recv

        def data_first() -> tuple[bytes, Exception | None]:
            data, error = receive()
            return data, None if data else error  # the next read meets the end again

        transport._sock_recv = data_first
        connection_made(transport)

    link.connection_made = mended


def _abandon(producer: KafkaProducer) -> None:
    producer._sender.force_close()  # close() flushes first, and raises while the broker is away
    with suppress(errors.KafkaError):
        producer.close(timeout=1)
