import base64
import json
import logging
import os
import socket
import ssl
import sys
import threading
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from monitor.config.sasl import SaslSettings
from monitor.config.settings_file import load_settings
from monitor.core.errors import InputError
from monitor.kafka import tokens
from monitor.kafka.tokens import NoToken, token_provider
from tests.kafka.polling import read_kafka
from tests.processes import free_port, write_settings

SECRET = "hunter2 +:"


def web_token(seconds):
    """Unsigned, as the test broker takes them."""
    now = time.time()
    parts = ({"alg": "none"}, {"sub": "fairmon", "iat": now - 60, "exp": now + seconds})
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in parts)
    return "".join(f"{part.rstrip('=')}." for part in encoded)


class Issuer(BaseHTTPRequestHandler):
    def do_POST(self):
        issuer = self.server
        issuer.forms.append(parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        issuer.issued.append(web_token(issuer.seconds))
        answer = {"access_token": issuer.issued[-1], "expires_in": str(issuer.seconds)}
        account = base64.b64decode(self.headers["Authorization"].removeprefix("Basic "))
        self.send_response(issuer.status if account == b"monitor:hunter2+%2B%3A" else 401)
        self.end_headers()
        self.wfile.write(issuer.body or json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@contextmanager
def issuing(keys=None):
    with HTTPServer(("127.0.0.1", 0), Issuer) as server:
        server.forms, server.issued = [], []
        server.seconds, server.status, server.body = 600, 200, None
        if keys:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(keys / "broker.pem")
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.sasl = {
            "mechanism": "OAUTHBEARER",
            "token_url": f"{'https' if keys else 'http'}://127.0.0.1:{server.server_port}/token",
            "client_id": "monitor",
            "client_secret": SECRET,
        }
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def issuer():
    with issuing() as server:
        yield server


@pytest.fixture(autouse=True)
def no_kept_tokens():
    tokens._shared.cache_clear()


@pytest.fixture
def topic(java_broker):
    name = java_broker.create_topic()
    java_broker.produce(name, [b"a"])
    return name


@contextmanager
def reading(broker, topic, sasl):
    tls = {"ca_file": broker.keys / "ca.crt"}
    reader = read_kafka(broker.sasl_address, topic, tls=tls, sasl=sasl)
    with closing(reader.source):
        yield reader


def test_clients_share_a_token_from_client_credentials(java_broker, topic):
    with issuing(java_broker.keys) as issuer:
        with pytest.raises(NoToken, match="token_ca_file"):
            token_provider(SaslSettings(**issuer.sasl)).token()
        more = {"scope": "a b", "audience": "kafka", "extensions": {"logicalCluster": "lkc-1"}}
        sasl = issuer.sasl | more | {"token_ca_file": java_broker.keys / "ca.crt"}
        with reading(java_broker, topic, sasl) as reader:
            reader.reach(topic, 1)
    assert issuer.forms == [
        {"grant_type": ["client_credentials"], "scope": ["a b"], "audience": ["kafka"]}
    ]
    assert token_provider(SaslSettings(**sasl)).extensions() == {"logicalCluster": "lkc-1"}


def test_reading_outlasts_tokens_and_an_outage_of_their_issuer(java_broker, topic, issuer):
    issuer.seconds = 2
    with reading(java_broker, topic, issuer.sasl) as reader:
        reader.reach(topic, 1)
        reader.until(lambda _: len(issuer.issued) > 1)
        issuer.status = 503
        reader.meet("answered 503")
        java_broker.produce(topic, [b"b"])
        issuer.status = 200
        reader.reach(topic, 2)
    assert reader.values == {f"{topic}:0": [b"a", b"b"]}


@pytest.mark.parametrize(
    ("words", "answers", "sasl"),
    [
        ("refused the client (401)", {}, {"client_secret": "hunter2"}),
        ("refused the token", {"seconds": -30}, {}),
        ("no access_token", {"body": b"<p>hunter2</p>"}, {}),
        ("one word of ASCII", {"body": b'{"access_token": "hunter2\\u0001"}'}, {}),
        ("can't be reached", {}, {"token_url": "http://127.0.0.1:{}/token"}),
    ],
)
def test_a_failure_is_named_and_shows_no_secret(java_broker, issuer, caplog, words, answers, sasl):
    caplog.set_level(logging.DEBUG)
    vars(issuer).update(answers)
    sasl = {key: value.format(free_port()) for key, value in sasl.items()}
    with reading(java_broker, "rankings", issuer.sasl | sasl) as reader:
        shown = reader.meet(words).problem + caplog.text
    assert not [secret for secret in ("hunter2", *issuer.issued) if secret in shown]


def test_a_token_is_renewed_early_and_kept_while_it_lasts(issuer, monkeypatch):
    provider = token_provider(SaslSettings(**issuer.sasl))

    def token_at(seconds):
        monkeypatch.setattr(tokens, "time", SimpleNamespace(time=lambda: seconds))
        return issuer.issued.index(provider.token())

    assert [token_at(seconds) for seconds in (0, 479, 480)] == [0, 0, 1]
    issuer.status = 503
    assert [token_at(seconds) for seconds in (1000, 1000.5)] == [1, 1]
    assert len(issuer.forms) == 3
    with pytest.raises(NoToken, match="answered 503"):
        token_at(1080)


def test_a_lifetime_of_null_is_none(issuer):
    issuer.body = b'{"access_token": "abc", "expires_in": null}'
    assert token_provider(SaslSettings(**issuer.sasl)).token() == "abc"


def test_a_slow_endpoint_is_named_as_slow(monkeypatch, issuer):
    monkeypatch.setattr(tokens, "TIMEOUT", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/token"
        with pytest.raises(NoToken, match=r"took over 0\.1 s"):
            token_provider(SaslSettings(**issuer.sasl | {"token_url": url})).token()


def test_a_client_secret_is_needed_used_as_it_is_and_never_shown(tmp_path, monkeypatch, issuer):
    del issuer.sasl["client_secret"]
    config = write_settings(tmp_path, kafka={"sasl": issuer.sasl})
    with pytest.raises(InputError, match="FAIRMON_KAFKA__SASL__CLIENT_SECRET"):
        token_provider(load_settings(config).kafka.sasl)
    monkeypatch.setenv("FAIRMON_KAFKA__SASL__CLIENT_SECRET", "[hunter2]")
    settings = load_settings(config)
    assert settings.kafka.sasl.client_secret.get_secret_value() == "[hunter2]"
    assert "hunter2" not in f"{settings!r} {settings.model_dump(mode='json')}"


def test_a_token_file_is_read_for_each_sign_in(java_broker, topic, tmp_path):
    file = tmp_path / "token"
    sasl = {"mechanism": "OAUTHBEARER", "token_provider": "file", "token_file": file}
    with pytest.raises(InputError, match="token_file"):
        token_provider(SaslSettings(**sasl))
    file.write_text(web_token(-30))
    with reading(java_broker, topic, sasl) as reader:
        reader.meet("refused the token")
        file.write_text(web_token(600) + "\n")
        assert reader.reach(topic, 1).problem is None


MSK = {"mechanism": "OAUTHBEARER", "token_provider": "msk", "region": "eu-west-1"}


@pytest.fixture
def no_aws_account(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))


def test_an_msk_token_is_signed_and_sent(java_broker, no_aws_account, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "FAKEKEY")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "hunter2-too")
    token = token_provider(SaslSettings(**MSK)).token()
    query = parse_qs(urlsplit(base64.urlsafe_b64decode(token + "==").decode()).query)
    key, _, region, service, _ = query["X-Amz-Credential"][0].split("/")
    assert (key, region, service) == ("FAKEKEY", "eu-west-1", "kafka-cluster")
    with reading(java_broker, "rankings", MSK) as reader:  # only MSK knows such tokens
        shown = reader.meet("refused the token").problem + caplog.text
    assert "hunter2" not in shown and token not in shown


def test_msk_without_credentials_or_its_signer_gives_the_remedy(no_aws_account, monkeypatch):
    with pytest.raises(NoToken, match="no usable AWS credentials"):
        token_provider(SaslSettings(**MSK)).token()
    tokens._shared.cache_clear()
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", None)
    with pytest.raises(InputError, match=r'pip install "\.\[msk\]"'):
        token_provider(SaslSettings(**MSK))
