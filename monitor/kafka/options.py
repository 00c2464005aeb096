"""Turns the settings into the options of a kafka-python client."""

import ssl
from typing import Any, Literal

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from monitor.config.kafka import KafkaSettings, TlsSettings
from monitor.config.kafka_options import ASCENDING
from monitor.config.sasl import SaslSettings
from monitor.config.secrets import given_secret
from monitor.core.errors import InputError
from monitor.kafka.tokens import token_provider

Role = Literal["consumer", "producer", "admin"]

CLIENTS = {"consumer": KafkaConsumer, "producer": KafkaProducer, "admin": KafkaAdminClient}


def client_options(settings: KafkaSettings, role: Role, **tuning: Any) -> dict[str, Any]:
    """The options to make a client with.

    `kafka.options` override the `tuning`. The result holds secrets, so never show it.
    """
    known = CLIENTS[role].DEFAULT_CONFIG
    options = {
        "bootstrap_servers": settings.bootstrap_servers,
        "client_id": settings.group,
        "reconnect_backoff_max_ms": 1000,
        **tuning,
    }
    if "metrics_enabled" in known:
        options["metrics_enabled"] = False
    if role == "consumer" and "request_timeout_ms" in tuning:  # it must outlast a fetch's wait
        needed = tuning["request_timeout_ms"] + settings.options.get("fetch_max_wait_ms", 0)
        options["request_timeout_ms"] = min(needed, ASCENDING["request_timeout_ms"])
    options |= {name: value for name, value in settings.options.items() if name in known}
    if options.get("compression_type") == "none":
        options["compression_type"] = None
    if role == "producer":  # it refuses to start with less time than one attempt takes
        given = known | options
        attempt = given["linger_ms"] + given["request_timeout_ms"]
        if given["delivery_timeout_ms"] < attempt:
            options["delivery_timeout_ms"] = attempt
    return options | security_options(settings)


def security_options(settings: KafkaSettings) -> dict[str, Any]:
    """Reads secrets and certificates anew, so that new clients follow a rotation.

    Raises InputError if one is missing or unusable.
    """
    tls = settings.tls or TlsSettings(enabled=settings.sasl is not None)
    protocol = "SSL" if tls.enabled else "PLAINTEXT"
    return {
        "security_protocol": f"SASL_{protocol}" if settings.sasl else protocol,
        **(_tls_options(tls) if tls.enabled else {}),
        **(_sasl_options(settings.sasl) if settings.sasl else {}),
    }


def _tls_options(tls: TlsSettings) -> dict[str, Any]:
    # With None, OpenSSL would ask for a password on the terminal.
    password = given_secret("kafka.tls.key_password", tls.key_password, tls.key_password_file)
    # kafka-python loads the files for each connection, and takes a bad one for an outage.
    trial = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if tls.ca_file:
            trial.load_verify_locations(tls.ca_file)
    except OSError:
        raise InputError(
            f"`kafka.tls.ca_file`: can't load {tls.ca_file}. Name a file of PEM certificates."
        ) from None
    try:
        if tls.cert_file:
            trial.load_cert_chain(tls.cert_file, tls.key_file, password)
    except (OSError, ValueError):
        raise InputError(
            f"`kafka.tls`: can't load the certificate {tls.cert_file} with the key in "
            f"{tls.key_file or 'it'}. Name PEM files that belong together and, if the key is "
            "encrypted, check `key_password_file` or FAIRMON_KAFKA__TLS__KEY_PASSWORD."
        ) from None
    return {
        "ssl_cafile": tls.ca_file,
        "ssl_certfile": tls.cert_file,
        "ssl_keyfile": tls.key_file,
        "ssl_password": password,
        "ssl_check_hostname": tls.check_hostname,
    }


def _sasl_options(sasl: SaslSettings) -> dict[str, Any]:
    if sasl.mechanism == "OAUTHBEARER":
        return {"sasl_mechanism": sasl.mechanism, "sasl_oauth_token_provider": token_provider(sasl)}
    password = given_secret("kafka.sasl.password", sasl.password, sasl.password_file)
    if not password:
        raise InputError(
            "`kafka.sasl` has no password. Set FAIRMON_KAFKA__SASL__PASSWORD, or name a file "
            "that holds it in `kafka.sasl.password_file`."
        )
    return {
        "sasl_mechanism": sasl.mechanism,
        "sasl_plain_username": sasl.username,
        "sasl_plain_password": password,
    }
