"""Makes and closes every kafka-python client.

A client says why a broker turned it away, where kafka-python only times out.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, Literal

from kafka import KafkaAdminClient, KafkaConsumer, errors

from monitor.config.kafka import KafkaSettings
from monitor.core.errors import InputError
from monitor.kafka.mends import Network, abandon
from monitor.kafka.options import CLIENTS, Role, client_options
from monitor.kafka.problems import TlsFault, refusal, tls_fault

PATIENCE = 5.0  # seconds that a broker has to answer an admin client
# For clients that must leave a frozen broker soon, and don't fetch a backlog.
FAILOVER: dict[str, Any] = {"request_timeout_ms": 5000, "metadata_max_age_ms": 5000}
NO_NEW_TOPIC = {"allow_auto_create_topics": False}


def open_consumer(
    settings: KafkaSettings, fixed: Mapping[str, Any] = {}, **tuning: Any
) -> KafkaConsumer:
    """A consumer of committed records that commits no offset and creates no topic by itself.

    The caller closes it. `kafka.options` override the `tuning`, but not what is `fixed`.
    """
    always = {"enable_auto_commit": False, "isolation_level": "read_committed", **NO_NEW_TOPIC}
    return _create(settings, "consumer", {**always, **fixed}, tuning)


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
    client = _create(settings, role, fixed, tuning)
    try:
        yield client
    finally:
        if role == "producer":
            abandon(client)
        else:
            client.close()


def _create(
    settings: KafkaSettings, role: Role, fixed: Mapping[str, Any], tuning: dict[str, Any]
) -> Any:
    # It logs every retry of every connection and, when debugging, its password.
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    options = client_options(settings, role, **tuning) | dict(fixed)
    # With a version, a client connects in the background, where it must outlast a refusal.
    waits = options.get("api_version") is None
    made: list[Network] = []
    with ExitStack() as unowned:

        def network(**given: Any) -> Network:
            made.append(Network(lambda error: waits and refusal(error, settings), **given))
            unowned.callback(made[0].close)  # a constructor that fails leaves its thread behind
            return made[0]

        try:
            client = CLIENTS[role](**options, kafka_client=network)
        except Exception as error:
            failure = made[0].failure if made else None
            if failure and (refused := refusal(failure, settings)):
                raise InputError(refused) from None
            # A proxy with no broker behind it fails like this too, so it had its retries.
            timed_out = isinstance(error, errors.KafkaTimeoutError)
            if timed_out and failure and tls_fault(failure) is TlsFault.HANDSHAKE:
                raise InputError(
                    f"the TLS handshake with {', '.join(settings.bootstrap_servers)} failed; name "
                    "a listener that uses TLS, or set kafka.tls to false"
                ) from None
            raise
        unowned.pop_all()
    return client
