import os

import pytest
from pydantic import ValidationError

from monitor.config.kafka_options import _NUMBERS, _SWITCHES, _TEXTS, ASCENDING, KNOWN
from monitor.config.settings import Settings
from monitor.config.settings_file import load_settings
from monitor.core.errors import InputError
from monitor.kafka.options import CLIENTS, client_options, security_options
from tests.making import encoded, event
from tests.processes import fairmon, write_settings


@pytest.fixture
def load(tmp_path):
    def load(kafka, rest=""):
        (tmp_path / "f.yaml").write_text(f"kafka: {kafka}\n{rest}")
        return load_settings(tmp_path / "f.yaml")

    return load


def test_the_listed_options_are_those_of_the_library():
    defaults = {k: v for kind in CLIENTS.values() for k, v in kind.DEFAULT_CONFIG.items()}
    assert sorted(KNOWN) == sorted(defaults)
    assert ASCENDING.items() <= CLIENTS["consumer"].DEFAULT_CONFIG.items()
    for kind, names in [(bool, _SWITCHES), (int | float, _NUMBERS), (str, _TEXTS)]:
        assert all(isinstance(defaults[name], kind | None) for name in names)


def test_a_command_on_files_does_not_load_the_library(tmp_path):
    config = write_settings(tmp_path, kafka={"options": {"linger_ms": 7}})
    (tmp_path / "log.jsonl").write_bytes(encoded([event("ab")])[0])
    traced = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = fairmon("replay", tmp_path / "log.jsonl", "--config", config, env=traced)
    assert done.returncode == 0, done.stderr
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert loaded & {"numpy", "kafka"} == {"numpy"}


def test_options_are_converted_and_go_to_the_clients_that_know_them(load, monkeypatch):
    monkeypatch.setenv("FAIRMON_KAFKA__OPTIONS__SEND_BUFFER_BYTES", "65536")
    kafka = load(
        "{options: {client_id: 007, client_rack: a, linger_ms: 7, exclude_internal_topics: False}}"
    ).kafka
    shared = {"client_id": "007", "send_buffer_bytes": 65536}
    for role, own in [
        ("consumer", {"client_rack": "a", "exclude_internal_topics": False}),
        ("producer", {"linger_ms": 7}),
        ("admin", {}),
    ]:
        options = client_options(kafka, role, client_id="overridden")
        assert {name: options[name] for name in kafka.options if name in options} == shared | own
    assert Settings(kafka=kafka.model_dump(mode="json")).kafka == kafka


def test_a_longer_request_timeout_extends_the_time_for_delivery(load):
    kafka = load("{options: {request_timeout_ms: 60000}}").kafka
    options = client_options(kafka, "producer", linger_ms=5, delivery_timeout_ms=8000)
    assert options["delivery_timeout_ms"] == 60_005


@pytest.mark.parametrize(
    ("kafka", "words"),
    [
        ("{options: {fetch.max.bytes: 1}}", r"Did you mean `fetch_max_bytes`\?$"),
        ("{options: {isolation_level: read_uncommitted}}", "exactly once"),
        ("{options: {enable_auto_commit: true}}", "exactly once"),
        ("{options: {acks: 1}}", "exactly once"),
        ("{options: {group_id: a}}", "set `kafka.group`"),
        ("{options: {linger_ms: hunter2}}", "whole number"),
        ("{options: {max_poll_records: 0}}", "from 1"),
        ("{options: {compression_type: zip}}", "gzip or snappy"),
        ("{options: {value_deserializer: json}}", "Python object"),
        ("{options: {request_timeout_ms: 100}}", "must rise"),
        ("{options: {sasl_plain_password: hunter2}}", "use `kafka.sasl`"),
        ("{options: {proxy_url: 'socks5://u:hunter2@proxy'}}", "remove the user"),
        ("{bootstrap_servers: 'u:hunter2@a:1'}", "host:port alone"),
        ("{sasl: {username: u, password: hunter2}}", "Set FAIRMON_KAFKA__SASL__PASSWORD"),
        ("{sasl: {username: u, password:hunter2}}", "Set FAIRMON_KAFKA__SASL__PASSWORD"),
        ("{tls: {key_password: hunter2}}", "`key_password_file`"),
        ("{sasl: {username: u, pasword: hunter2}}", "Did you mean `password`"),
        ("{sasl: {}}", "SCRAM-SHA-512 needs `username`"),
        ("{sasl: {username: u, scope: a}}", "takes no `scope`"),
        ("{sasl: {mechanism: oauthbearer, client_id: a}}", "needs `token_url`"),
        ("{sasl: {mechanism: oauthbearer, token_file: a}}", "change `token_provider`"),
        ("{sasl: {mechanism: oauthbearer, token_provider: msk}}", "needs `region`"),
        ("{sasl: {mechanism: oauthbearer, token_provider: 'os:getlogin'}}", "'file' or 'msk'"),
        ("{sasl: {client_secret: hunter2}}", "Set FAIRMON_KAFKA__SASL__CLIENT_SECRET"),
        ("{sasl: {token_url: 'https://u:hunter2@a'}}", "the address alone"),
        ("{sasl: {token_url: 'file:///token'}}", "such as https"),
        ("{sasl: {extensions: {auth: hunter2}}}", "letters only"),
        ("{}\njournal: {topic: a b}", "only letters"),
        ("{}\nrerank: {request_topic: a, reranked_topic: a b}", "only letters"),
        ("{tls: {key_file: a}}", "set `cert_file`"),
        ("{dead_letter_topic: rankings}", "among the `topics` read"),
        ("{dead_letter_topic: a b}", "only letters"),
        ("{dead_letter_topic: a}\nrerank: {request_topic: a, reranked_topic: b}", "of `rerank`"),
    ],
)
def test_bad_settings_get_the_remedy_and_no_echo(load, kafka, words):
    with pytest.raises(InputError, match=words) as raised:
        load(kafka)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("password", ["hunter2", "[hunter2]", "{hunter2: 1}", "007"])
def test_a_password_from_the_environment_is_used_as_it_is_and_never_shown(
    load, monkeypatch, password
):
    monkeypatch.setenv("FAIRMON_KAFKA__SASL__PASSWORD", password)
    settings = load("{sasl: {username: u}}")
    assert security_options(settings.kafka)["sasl_plain_password"] == password
    assert password not in f"{settings!r} {settings.model_dump(mode='json')}"
    with pytest.raises(ValidationError) as raised:
        Settings(kafka={"sasl": {"password": password}})
    assert password not in str(raised.value)


@pytest.mark.parametrize(
    ("kafka", "protocol"),
    [
        ("{}", "PLAINTEXT"),
        ("{tls: true}", "SSL"),
        ("{sasl: {username: u, password_file: secret}}", "SASL_SSL"),
        ("{sasl: {username: u, password_file: secret}, tls: false}", "SASL_PLAINTEXT"),
    ],
)
def test_a_password_travels_over_tls_unless_that_is_turned_off(load, tmp_path, kafka, protocol):
    (tmp_path / "secret").write_bytes(b"\xef\xbb\xbfhunter2\r\n")
    options = security_options(load(kafka).kafka)
    assert options["security_protocol"] == protocol
    assert options.get("sasl_plain_password") == ("hunter2" if "sasl" in kafka else None)
