"""Puts kafka-python's errors into words that name the cause and the remedy."""

from enum import Enum, auto

from kafka import errors

from monitor.config.kafka import KafkaSettings
from monitor.core.errors import InputError
from monitor.kafka.tokens import NoToken

NO_COMPRESSION = (errors.UnsupportedForMessageFormatError, errors.UnsupportedCompressionTypeError)


class TlsFault(Enum):
    """Why a TLS connection failed."""

    OTHER_HOST = auto()
    OUT_OF_DATE = auto()
    UNTRUSTED = auto()
    CLIENT_REFUSED = auto()
    HANDSHAKE = auto()  # for no stated reason


# OpenSSL's names for the alerts with which a server turns down a client's certificate.
_ALERTS = ("CERTIFICATE_REQUIRED", "BAD_CERTIFICATE", "ALERT_CERTIFICATE", "UNKNOWN_CA")
_TLS_REFUSALS = {
    TlsFault.OTHER_HOST: (
        "the certificate of {} is for another host; "
        "use a name that it holds in kafka.bootstrap_servers"
    ),
    TlsFault.OUT_OF_DATE: "the certificate of {} is out of date; renew it, or set this clock",
    TlsFault.UNTRUSTED: (
        "the certificate of {} isn't trusted; set kafka.tls.ca_file to the authority that signed it"
    ),
    TlsFault.CLIENT_REFUSED: (
        "{} wants a client certificate that it trusts; "
        "check kafka.tls.cert_file and kafka.tls.key_file"
    ),
}


def tls_fault(error: Exception) -> TlsFault | None:
    """The one place that reads an error's text: kafka-python keeps no more of OpenSSL's errors."""
    text = str(error)
    if "CERTIFICATE_VERIFY_FAILED" in text:
        if "mismatch" in text:
            return TlsFault.OTHER_HOST
        dated = "has expired" in text or "not yet valid" in text
        return TlsFault.OUT_OF_DATE if dated else TlsFault.UNTRUSTED
    if any(alert in text for alert in _ALERTS):
        return TlsFault.CLIENT_REFUSED
    return TlsFault.HANDSHAKE if "Handshake failed" in text else None


def refusal(error: Exception, settings: KafkaSettings) -> str | None:
    """Why one side won't trust the other, with the remedy. None for any other error."""
    broker = f"Kafka at {', '.join(settings.bootstrap_servers)}"
    if isinstance(error, NoToken):
        return str(error.args[0])
    if sasl := settings.sasl:
        if isinstance(error, errors.SaslAuthenticationFailedError) and not sasl.username:
            return (
                f"{broker} refused the token; check that it trusts the token's issuer and "
                "audience, that the token hasn't expired, and kafka.sasl.extensions"
            )
        if isinstance(error, errors.SaslAuthenticationFailedError):
            return (
                f"{broker} refused the user name or password for {sasl.mechanism}; "
                "correct kafka.sasl.username or its password"
            )
        if isinstance(error, errors.UnsupportedSaslMechanismError):
            return f"{broker} doesn't offer {sasl.mechanism}; correct kafka.sasl.mechanism"
        if isinstance(error, errors.IllegalSaslStateError):
            return f"{broker} doesn't use SASL on that port; name another, or remove kafka.sasl"
    fault = tls_fault(error)
    return _TLS_REFUSALS[fault].format(broker) if fault in _TLS_REFUSALS else None


def refused_setting(error: Exception, session_key: str) -> str | None:
    """Which setting can't work with this broker, with the remedy. None for any other error.

    `session_key` is the setting that gave the session timeout.
    """
    if isinstance(error, errors.InvalidSessionTimeoutError):
        return (
            f"the broker refuses the session timeout; set {session_key} between its "
            "group.min.session.timeout.ms and group.max.session.timeout.ms, "
            "which are 6 s and 30 min by default"
        )
    # kafka-python keeps only the name of this one.
    if errors.InvalidTransactionTimeoutError.__name__ in str(error):
        return (
            "the broker refuses the transaction timeout; set kafka.options.transaction_timeout_ms "
            "between 1 and its transaction.max.timeout.ms, which is 15 min by default"
        )
    if isinstance(error, errors.KafkaConfigurationError):
        return _bad_options(error)
    return None


def _bad_options(error: Exception) -> str:
    return f"the client refuses its options ({error}); correct kafka.options"


def denied_write(topic: str) -> str:
    return f"not authorised to write to topic {topic}; grant this client Describe and Write on it"


def _denied(error: Exception, group: str, topic: str, writes: bool) -> str:
    if isinstance(error, errors.GroupAuthorizationFailedError):
        return (
            "not authorised to use its consumer group; "
            f"grant this client Describe and Read on groups with the prefix {group}-"
        )
    if isinstance(error, errors.TransactionalIdAuthorizationFailedError):
        return (
            "not authorised to use its transactional id; "
            f"grant this client Describe and Write on transactional ids with the prefix {group}-"
        )
    if isinstance(error, errors.ClusterAuthorizationFailedError):
        return (
            "not authorised to write idempotently; grant this client Write on its topic and, "
            "before Kafka 2.8, IdempotentWrite on the cluster"
        )
    if writes:
        return denied_write(topic)
    return f"not authorised to read topic {topic}; grant this client Describe and Read on it"


def explain(
    error: Exception, settings: KafkaSettings, topic: str | None = None, key: str = "kafka.topics"
) -> str:
    """The cause of an error and its remedy, in words that stay the same while it lasts.

    `key` is the setting or option that names the topic.
    """
    topic = topic or ", ".join(settings.topics)
    servers = ", ".join(settings.bootstrap_servers)
    writes = key == "rerank.reranked_topic"
    if isinstance(error, InputError):
        return str(error)
    if refused := refusal(error, settings):
        return refused
    if isinstance(error, errors.KafkaConfigurationError):
        return _bad_options(error)
    if isinstance(error, errors.AuthorizationError):
        return _denied(error, settings.group, topic, writes)
    if isinstance(error, NO_COMPRESSION):
        return "the broker refuses this compression; set kafka.options.compression_type to none"
    if isinstance(error, errors.UnknownTopicOrPartitionError):
        return f"topic {topic} doesn't exist at {servers}; create it, or correct {key}"
    if isinstance(error, errors.InvalidTopicError):
        return f"{topic!r} isn't a valid topic name; correct {key}"
    if isinstance(
        error,
        errors.KafkaConnectionError
        | errors.KafkaTimeoutError
        | errors.RequestTimedOutError
        | errors.NodeNotReadyError
        | errors.UnknownBrokerIdError
        | errors.Cancelled,
    ):
        return (
            f"can't reach Kafka at {servers}; start the broker, or check "
            "kafka.bootstrap_servers, the broker's advertised.listeners, "
            "and that kafka.tls and kafka.sasl match its listener"
        )
    verb = "write to" if writes else "read"
    return (
        f"can't {verb} topic {topic} at {servers} ({type(error).__name__}); "
        "check that kafka.bootstrap_servers is host:port, and see the broker's log"
    )
