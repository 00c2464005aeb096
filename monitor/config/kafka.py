"""How to reach Kafka, and what to read there. docs/reference/kafka.md describes it."""

# ruff: noqa: RUF012 (pydantic copies mutable defaults)

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    SecretStr,
    field_validator,
    model_validator,
)

from monitor.config.kafka_options import convert_options
from monitor.config.sasl import SaslSettings
from monitor.config.section import Duration, Names, Section
from monitor.core.times import SECOND


def _topic_name(name: str) -> str:
    if name in (".", "..") or not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
        raise ValueError("use only letters, digits, '.', '_' and '-' in a topic's name")
    return name


TopicName = Annotated[str, AfterValidator(_topic_name)]


class TlsSettings(Section):
    """`kafka.tls`: whom to trust, and the client's own certificate."""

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


class KafkaSettings(Section):
    """`kafka`: the brokers, the topics of events, and options for every client."""

    bootstrap_servers: Annotated[Names, Field(min_length=1)] = ["localhost:9092"]
    topics: Annotated[Names, Field(min_length=1)] = ["rankings"]
    group: str = "fairmon"
    start: Literal["earliest", "latest"] = "earliest"
    idle_after: Duration = 10 * SECOND
    dead_letter_topic: TopicName | None = None
    tls: TlsSettings | None = None  # by default, on only with `sasl`
    sasl: SaslSettings | None = None
    options: Annotated[dict[str, Any], AfterValidator(convert_options)] = {}

    @field_validator("bootstrap_servers")
    @classmethod
    def _no_credentials(cls, servers: list[str]) -> list[str]:
        if any("@" in server for server in servers):
            raise ValueError("write host:port alone; a user and password go under `kafka.sasl`")
        return servers

    @field_validator("tls", mode="before")
    @classmethod
    def _switch(cls, value: object) -> object:
        return {"enabled": value} if isinstance(value, bool | str) else value

    @model_validator(mode="after")
    def _no_loop(self) -> Self:
        if self.dead_letter_topic in self.topics:
            raise ValueError("`dead_letter_topic` is among the `topics` read; name another")
        return self
