"""Makes and closes every kafka-python client.

Admin clients and producers say why a broker turned them away, where kafka-python only times out.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any, Literal

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net.compat import KafkaNetClient

from monitor.config.kafka import KafkaSettings
from monitor.core.errors import InputError
from monitor.kafka.options import CLIENTS, Role, client_options
from monitor.kafka.problems import TlsFault, refusal, tls_fault

PATIENCE = 5.0  # seconds that a broker has to answer an admin client


def open_consumer(
    settings: KafkaSettings, fixed: Mapping[str, Any] = {}, **tuning: Any
) -> KafkaConsumer:
    """A consumer of committed records that commits no offset by itself. The caller closes it.

    `kafka.options` override the `tuning`, but not what is `fixed`.
    """
    always = {"enable_auto_commit": False, "isolation_level": "read_committed"}
    consumer = _create(settings, "consumer", {**always, **fixed}, tuning)
    # Version 3.0 takes this option, but doesn't pass it on to its metadata requests.
    creates = "allow_auto_create_topics"
    consumer._cluster.config[creates] = consumer.config[creates]
    return consumer


def connect_admin(settings: KafkaSettings) -> AbstractContextManager[KafkaAdminClient]:
    patience = PATIENCE * 1000
    return connect(settings, "admin", bootstrap_timeout_ms=patience, request_timeout_ms=patience)


@contextmanager
def connect(
    settings: KafkaSettings,
    role: Literal["admin", "producer"],
    fixed: Mapping[str, Any] = {},
    **tuning: Any,
) -> Iterator[Any]:
    """A client that has reached a broker. Leaving the block gives up whatever is unsent.

    Raises InputError for a refusal. `fixed` and `tuning` are as for `open_consumer`.
    """
    failures: list[Exception] = []  # the last one
    with ExitStack() as stack:

        def network(**options: Any) -> KafkaNetClient:
            # A constructor that fails to connect would leave this one's thread and sockets behind.
            made = KafkaNetClient(**options)
            unowned.callback(made.close)
            _watch(made._manager, settings, failures)
            return made

        unowned = stack.enter_context(ExitStack())
        try:
            client = _create(settings, role, {**fixed, "kafka_client": network}, tuning)
        except errors.KafkaTimeoutError:
            if failures and (refused := refusal(failures[0], settings)):
                raise InputError(refused) from None
            # A proxy with no broker behind it fails like this too, so it had its retries.
            if failures and tls_fault(failures[0]) is TlsFault.HANDSHAKE:
                raise InputError(
                    f"the TLS handshake with {', '.join(settings.bootstrap_servers)} failed; name "
                    "a listener that uses TLS, or set kafka.tls to false"
                ) from None
            raise
        if role == "producer":
            unowned.pop_all()  # its sender's thread closes the network
            stack.callback(_abandon, client)
        yield client


def _create(
    settings: KafkaSettings, role: Role, fixed: dict[str, Any], tuning: dict[str, Any]
) -> Any:
    # It logs every retry of every connection and, when debugging, its password.
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    return CLIENTS[role](**client_options(settings, role, **tuning) | fixed)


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
    """Make a connection deliver the data that it has read before it reports being closed.

    A broker sends its refusal and hangs up. If one read finds both, as on a busy machine, kafka-
    python throws the refusal away and reports only that the connection was lost.
    """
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
