"""`kafka.sasl`: how to sign in to Kafka. docs/reference/kafka.md describes it."""

# ruff: noqa: RUF012 (pydantic copies mutable defaults)

import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator

from monitor.config.section import Section

_Text = Annotated[str, Field(min_length=1)]
# For each way to sign in, the keys that it needs and the others that it takes.
_KEYS = {
    "password": ("username", "password password_file"),
    "client_credentials": (
        "token_url client_id",
        "client_secret client_secret_file scope audience token_ca_file extensions",
    ),
    "file": ("token_file", "token_provider extensions"),
    "msk": ("region", "token_provider"),
}


class SaslSettings(Section):
    """`kafka.sasl`: the account to sign in with."""

    mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"],
        BeforeValidator(lambda name: str(name).upper()),
    ] = "SCRAM-SHA-512"
    username: _Text | None = None
    password: SecretStr | None = None
    password_file: Path | None = None
    token_provider: Literal["client_credentials", "file", "msk"] = "client_credentials"
    token_url: str | None = None
    token_ca_file: Path | None = None  # by default, the system's authorities
    client_id: _Text | None = None
    client_secret: SecretStr | None = None
    client_secret_file: Path | None = None
    scope: str | None = None
    audience: str | None = None
    extensions: dict[str, str] = {}  # sent to the broker with the token
    token_file: Path | None = None
    region: _Text | None = None

    @field_validator("token_url")
    @classmethod
    def _plain_address(cls, url: str) -> str:
        if "@" in url or "?" in url:
            raise ValueError("write the address alone; credentials go in keys of their own")
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("write an address such as https://login.example.com/oauth2/token")
        return url

    @field_validator("extensions")
    @classmethod
    def _as_in_rfc_7628(cls, extensions: dict[str, str]) -> dict[str, str]:
        for name, value in extensions.items():
            if name == "auth" or not re.fullmatch("[A-Za-z]+", name):
                raise ValueError("name each extension with letters only, and none `auth`")
            if not re.fullmatch("[ -~]+", value):
                raise ValueError(f"give `{name}` a value in printable ASCII")
        return extensions

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        oauth = self.mechanism == "OAUTHBEARER"
        way = f"the token provider {self.token_provider}" if oauth else self.mechanism
        needed, others = map(str.split, _KEYS[self.token_provider if oauth else "password"])
        fields = type(self).model_fields
        given = [key for key, field in fields.items() if getattr(self, key) != field.default]
        if stray := [key for key in given if key not in ("mechanism", *needed, *others)]:
            change = "`token_provider` or `mechanism`" if oauth else "`mechanism`"
            raise ValueError(f"{way} takes no `{stray[0]}`; remove it, or change {change}")
        if missing := [key for key in needed if key not in given]:
            raise ValueError(f"{way} needs `{missing[0]}`; add it")
        return self
