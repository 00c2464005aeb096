"""How to reach Kafka, and what to read there. docs/reference/kafka.md describes it."""

# ruff: noqa: RUF012 (pydantic copies mutable defaults)

import re
import ssl
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    field_validator,
    model_validator,
)

from monitor.config.kafka_options import Role, convert_options, defaults_of
from monitor.config.section import Duration, Names, Section
from monitor.core.errors import InputError
from monitor.core.times import SECOND


class TlsSettings(Section):
    enabled: bool = True
    ca_file: Path | None = None  # by default, the system's authorities
    cert_file: Path | None = None
    key_file: Path | None = None  # by default, the key is in `cert_file`
    key_password: SecretStr | None = None
    key_password_file: Path | None = None
    check_hostname: bool = True

    @model_validator(mode="after")
    def _key_has_a_certificate(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs the client's certificate; set `cert_file`")
        return self

    def client_options(self) -> dict[str, Any]:
        # With None, OpenSSL would ask for a password on the terminal.
        password = _secret("tls.key_password", self.key_password, self.key_password_file)
        # kafka-python loads the files for each connection, and takes a bad one for an outage.
        trial = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if self.ca_file:
                trial.load_verify_locations(self.ca_file)
        except OSError:
            raise InputError(
                f"`kafka.tls.ca_file`: can't load {self.ca_file}. Name a file of PEM certificates."
            ) from None
        try:
            if self.cert_file:
                trial.load_cert_chain(self.cert_file, self.key_file, password)
        except (OSError, ValueError):
            raise InputError(
                f"`kafka.tls`: can't load the certificate {self.cert_file} with the key in "
                f"{self.key_file or 'it'}. Name PEM files that belong together and, if the key is "
                "encrypted, check `key_password_file` or FAIRMON_KAFKA__TLS__KEY_PASSWORD."
            ) from None
        return {
            "ssl_cafile": self.ca_file,
            "ssl_certfile": self.cert_file,
            "ssl_keyfile": self.key_file,
            "ssl_password": password,
            "ssl_check_hostname": self.check_hostname,
        }


class SaslSettings(Section):
    mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"],
        BeforeValidator(lambda name: str(name).upper()),
    ] = "SCRAM-SHA-512"
    username: Annotated[str, Field(min_length=1)]
    password: SecretStr | None = None
    password_file: Path | None = None

    def client_options(self) -> dict[str, Any]:
        password = _secret("sasl.password", self.password, self.password_file)
        if not password:
            raise InputError(
                "`kafka.sasl` has no password. Set FAIRMON_KAFKA__SASL__PASSWORD, or name a file "
                "that holds it in `kafka.sasl.password_file`."
            )
        return {
            "sasl_mechanism": self.mechanism,
            "sasl_plain_username": self.username,
            "sasl_plain_password": password,
        }


class KafkaSettings(Section):
    bootstrap_servers: Annotated[Names, Field(min_length=1)] = ["localhost:9092"]
    topics: Annotated[Names, Field(min_length=1)] = ["rankings"]
    group: str = "fairmon"
    start: Literal["earliest", "latest"] = "earliest"
    idle_after: Duration = 10 * SECOND
    dead_letter_topic: str | None = None
    tls: TlsSettings | None = None  # by default, on only with `sasl`
    sasl: SaslSettings | None = None
    options: Annotated[dict[str, Any], AfterValidator(convert_options)] = {}

    @field_validator("bootstrap_servers")
    @classmethod
    def _no_credentials(cls, servers: list[str]) -> list[str]:
        if any("@" in server for server in servers):
            raise ValueError("write host:port alone; a user and password go under `kafka.sasl`")
        return servers

    @field_validator("dead_letter_topic")
    @classmethod
    def _topic_name(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
            raise ValueError("use only letters, digits, '.', '_' and '-' in a topic's name")
        return name

    @field_validator("tls", mode="before")
    @classmethod
    def _switch(cls, value: object) -> object:
        return {"enabled": value} if isinstance(value, bool | str) else value

    @model_validator(mode="after")
    def _no_loop(self) -> Self:
        if self.dead_letter_topic in self.topics:
            raise ValueError("`dead_letter_topic` is among the `topics` read; name another")
        return self

    def client_options(self, role: Role | None = None, **tuning: Any) -> dict[str, Any]:
        """What every kafka-python client is made with. It holds secrets, so never show it.

        Pass the client's own options as `tuning`, so that `kafka.options` can override them.
        Without a role, the result suits both consumers and producers. Secrets and certificates
        are read on each call: new clients follow a rotation, and other commands don't need them.
        """
        known = defaults_of(role)
        options = {"bootstrap_servers": self.bootstrap_servers, **tuning}
        if "metrics_enabled" in known:
            options["metrics_enabled"] = False
        options |= {name: value for name, value in self.options.items() if name in known}
        if role == "producer":  # it refuses to start with less time than one attempt takes
            given = known | options
            attempt = given["linger_ms"] + given["request_timeout_ms"]
            if given["delivery_timeout_ms"] < attempt:
                options["delivery_timeout_ms"] = attempt
        tls = self.tls or TlsSettings(enabled=self.sasl is not None)
        protocol = "SSL" if tls.enabled else "PLAINTEXT"
        options["security_protocol"] = f"SASL_{protocol}" if self.sasl else protocol
        if tls.enabled:
            options |= tls.client_options()
        if self.sasl:
            options |= self.sasl.client_options()
        return options


def _secret(key: str, given: SecretStr | None, path: Path | None) -> str:
    if given or not path:
        return given.get_secret_value() if given else ""
    return read_secret(f"kafka.{key}_file", path)


def read_secret(key: str, path: Path) -> str:
    try:
        if text := path.read_text("utf-8-sig").strip():
            return text
    except (OSError, UnicodeError):
        pass
    # The path is left out, in case the secret itself was written in its place.
    raise InputError(f"`{key}`: the file is empty or can't be read. Put the secret in it, as text.")
