"""Gets the tokens that OAUTHBEARER signs in with. No message holds a token or a secret."""

import base64
import http.client
import logging
import re
import ssl
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple
from urllib.parse import quote_plus, urlencode

import msgspec
from kafka import errors
from kafka.net.sasl.oauth import AbstractTokenProvider

from monitor.config.sasl import SaslSettings
from monitor.config.secrets import given_secret, read_secret
from monitor.core.errors import InputError

TIMEOUT = 3.0  # seconds for the token endpoint's answer
RETRY = 1.0  # seconds between tries while a provider fails
_RENEW_AFTER = 0.8  # of a token's life. A connection signs in again after 0.85 at the earliest.
_ANSWER_BYTES = 1 << 20
_PRINTABLE = re.compile(r"[!-~]+")


class NoToken(errors.KafkaConnectionError):  # type: ignore[misc]
    """The provider gave no token. To a client it is a failed connection, which it tries again."""


class _Token(NamedTuple):
    text: str
    seconds: float  # for which it is valid


class _Answer(msgspec.Struct):
    access_token: str
    expires_in: float | None = None


_Fetch = Callable[[], _Token]


class _Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """Keeps a token for most of its life, and for the rest too if no new one can be had."""

    def __init__(self, fetch: _Fetch, extensions: dict[str, str]) -> None:
        self._fetch, self._extensions = fetch, extensions
        self._lock = threading.Lock()
        self._token, self._failure = "", ""
        self._renews = self._expires = 0.0

    def token(self) -> str:
        with self._lock:
            now = time.time()  # the monotonic clock stops while a machine sleeps
            if now >= self._renews:
                try:
                    self._token, seconds = self._checked(self._fetch())
                except InputError as error:
                    self._failure, self._renews = str(error), time.time() + RETRY
                else:
                    self._failure = ""
                    self._renews, self._expires = now + _RENEW_AFTER * seconds, now + seconds
            if self._failure and now >= self._expires:
                raise NoToken(self._failure)
            return self._token

    def extensions(self) -> dict[str, str]:
        return self._extensions

    @staticmethod
    def _checked(token: _Token) -> _Token:
        if not _PRINTABLE.fullmatch(token.text):
            raise InputError("the token isn't one word of ASCII; check kafka.sasl's provider")
        return token


def token_provider(sasl: SaslSettings) -> AbstractTokenProvider:
    """All the clients of a process share it. Raises InputError if something is missing."""
    secret = given_secret("kafka.sasl.client_secret", sasl.client_secret, sasl.client_secret_file)
    return _shared(sasl.model_dump_json(exclude={"password", "client_secret"}), secret)


@lru_cache(maxsize=4)
def _shared(settings: str, secret: str) -> _Tokens:
    sasl = SaslSettings.model_validate_json(settings)
    return _Tokens(_PROVIDERS[sasl.token_provider](sasl, secret), sasl.extensions)


def _client_credentials(sasl: SaslSettings, secret: str) -> _Fetch:
    """The grant of RFC 6749, section 4.4."""
    if not secret:
        raise InputError(
            "`kafka.sasl` has no client secret. Set FAIRMON_KAFKA__SASL__CLIENT_SECRET, or name a "
            "file that holds it in `kafka.sasl.client_secret_file`."
        )
    try:
        tls = ssl.create_default_context(cafile=sasl.token_ca_file)
    except OSError:
        raise InputError(
            f"`kafka.sasl.token_ca_file`: can't load {sasl.token_ca_file}. "
            "Name a file of PEM certificates."
        ) from None
    fields = {"grant_type": "client_credentials", "scope": sasl.scope, "audience": sasl.audience}
    form = urlencode({name: value for name, value in fields.items() if value}).encode()
    account = base64.b64encode(f"{quote_plus(sasl.client_id or '')}:{quote_plus(secret)}".encode())
    return partial(_ask, str(sasl.token_url), form, f"Basic {account.decode()}", tls)


def _ask(url: str, form: bytes, authorization: str, tls: ssl.SSLContext) -> _Token:
    request = urllib.request.Request(url, form, {"Accept": "application/json"})
    request.add_unredirected_header("Authorization", authorization)
    try:
        with urllib.request.urlopen(request, timeout=TIMEOUT, context=tls) as reply:
            answer = msgspec.json.decode(reply.read(_ANSWER_BYTES), type=_Answer, strict=False)
            seconds = 60 if answer.expires_in is None else answer.expires_in
            return _Token(answer.access_token, seconds)
    except urllib.error.HTTPError as error:
        error.close()
        problem = f"answered {error.code}; check kafka.sasl.token_url, and that server's log"
        if error.code in (400, 401, 403):
            problem = (
                f"refused the client ({error.code}); "
                "check kafka.sasl.client_id, its secret, and the scope and audience"
            )
    except (OSError, http.client.HTTPException) as error:
        problem = "can't be reached; start it, or correct kafka.sasl.token_url"
        if isinstance(error, TimeoutError):  # one while connecting comes wrapped
            problem = f"took over {TIMEOUT:g} s to answer; see that server's load and log"
        elif isinstance(getattr(error, "reason", None), ssl.SSLCertVerificationError):
            problem = "has a certificate that isn't trusted; set kafka.sasl.token_ca_file"
    except ValueError:
        problem = "answered with no access_token; correct kafka.sasl.token_url"
    raise InputError(f"the token endpoint {url} {problem}")


def _file(sasl: SaslSettings, _: str) -> _Fetch:
    def read() -> _Token:
        assert sasl.token_file
        return _Token(read_secret("kafka.sasl.token_file", sasl.token_file), 0)

    read()
    return read


def _msk(sasl: SaslSettings, _: str) -> _Fetch:
    try:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
    except ImportError:
        raise InputError(
            "`kafka.sasl.token_provider`: msk needs AWS's signer. "
            'In fairmon\'s folder, run: pip install ".[msk]"'
        ) from None
    logging.getLogger("botocore").setLevel(logging.CRITICAL)  # it logs what it signs

    def sign() -> _Token:
        with suppress(Exception):  # with no credentials, it is an AttributeError
            text, expires_ms = MSKAuthTokenProvider.generate_auth_token(sasl.region)
            # The credentials may expire before the token does, so it is kept only briefly.
            return _Token(text, min(60, expires_ms / 1000 - time.time()))
        raise InputError(
            "found no usable AWS credentials for MSK; give this process a role, or set AWS_PROFILE"
        )

    return sign


_PROVIDERS: dict[str, Callable[[SaslSettings, str], _Fetch]] = {
    "client_credentials": _client_credentials,
    "file": _file,
    "msk": _msk,
}
