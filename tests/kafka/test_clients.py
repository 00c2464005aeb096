import json
import logging
import os
from contextlib import closing

import pytest

from monitor.config.kafka import KafkaSettings
from monitor.core.errors import InputError
from monitor.kafka import clients
from monitor.kafka.source import KafkaSource
from tests.kafka.polling import read_kafka
from tests.processes import Running, eventually, fairmon, write_settings


def account(broker, **changes):
    return {
        "address": broker.sasl_address,
        "tls": {"ca_file": broker.keys / "ca.crt"},
        "sasl": {"username": broker.user, "password": broker.password} | changes,
    }


def certified(broker, name):
    tls = {"ca_file": broker.keys / "ca.crt"}
    if name:
        tls |= {"cert_file": broker.keys / f"{name}.crt", "key_file": broker.keys / f"{name}.key"}
    return {"address": broker.mutual_address, "tls": tls | {"key_password": broker.password}}


@pytest.fixture(scope="module")
def topic(java_broker):
    name = java_broker.create_topic()
    java_broker.produce(name, [b"a"])
    return name


@pytest.mark.parametrize("way", ["PLAIN", "SCRAM-SHA-256", "scram-sha-512", "certificate"])
def test_each_way_to_sign_in_over_tls(java_broker, topic, way):
    by_certificate = way == "certificate"
    how = (
        certified(java_broker, "client") if by_certificate else account(java_broker, mechanism=way)
    )
    reader = read_kafka(topics=topic, **how)
    with closing(reader.source):
        reader.reach(topic, 1)
    assert reader.values == {f"{topic}:0": [b"a"]}


REFUSALS = {
    "refused the user name or password for SCRAM": lambda b: account(b, password="hunter2"),
    "refused the user name or password for PLAIN": lambda b: account(
        b, password="hunter2", mechanism="plain"
    ),
    "isn't trusted": lambda b: account(b) | {"tls": {"ca_file": b.keys / "stranger.crt"}},
    "set kafka.tls.ca_file": lambda b: account(b) | {"tls": None},
    "is for another host": lambda b: (
        account(b) | {"address": b.sasl_address.replace("127.0.0.1", "localhost")}
    ),
    "wants a client certificate": lambda b: certified(b, None),
    "check kafka.tls.cert_file": lambda b: certified(b, "stranger"),
    "doesn't use SASL": lambda b: account(b) | {"address": b.address, "tls": False},
    "a listener that uses TLS": lambda b: account(b) | {"address": b.address},
    "kafka.tls and kafka.sasl match": lambda b: {"address": b.sasl_address},
}


@pytest.mark.parametrize("words", REFUSALS)
def test_a_refusal_is_named_and_shows_no_secret(java_broker, topic, words, monkeypatch, caplog):
    if "listener" in words or "match" in words:  # these are told only after the retries
        monkeypatch.setattr(clients, "PATIENCE", 0.4)
    caplog.set_level(logging.DEBUG)
    reader = read_kafka(topics=topic, **REFUSALS[words](java_broker))
    with closing(reader.source):
        problem = reader.meet(words).problem
    assert words in caplog.text
    for secret in ("hunter2", java_broker.password):
        assert secret not in problem + caplog.text


def test_files_that_cannot_be_used_stop_the_start(java_broker, tmp_path):
    keys = java_broker.keys
    client = {"cert_file": keys / "client.crt", "key_file": keys / "client.key"}
    for words, settings in [
        ("ca_file`: can't load", {"tls": {"ca_file": tmp_path / "absent"}}),
        ("ca_file`: can't load", {"tls": {"ca_file": keys / "ca.key"}}),
        ("if the key is encrypted", {"tls": client}),
        ("if the key is encrypted", {"tls": client | {"key_password": "hunter2"}}),
        ("belong together", {"tls": client | {"key_file": keys / "stranger.key"}}),
        ("has no password", {"sasl": {"username": "u"}}),
        ("can't be read", {"sasl": {"username": "u", "password_file": tmp_path / "hunter2"}}),
    ]:
        with pytest.raises(InputError, match=words) as raised:
            KafkaSource(KafkaSettings(bootstrap_servers=java_broker.address, **settings), {})
        assert "hunter2" not in str(raised.value)


def test_the_commands_sign_in_and_keep_the_password_to_themselves(java_broker, tmp_path):
    topic, secret = java_broker.create_topic(), tmp_path / "password"
    kafka = {
        "bootstrap_servers": java_broker.sasl_address,
        "topics": topic,
        "tls": {"ca_file": str(java_broker.keys / "ca.crt")},
        "sasl": {"username": java_broker.user, "password_file": "password"},
    }
    config = write_settings(tmp_path, kafka=kafka)
    simulate = ("simulate", "-c", config, "--topic", topic, "--duration", "1m")
    wrong = fairmon(*simulate, env=os.environ | {"FAIRMON_KAFKA__SASL__PASSWORD": "hunter2"})
    assert wrong.returncode == 2
    assert "refused the user name or password" in wrong.stderr
    secret.write_text(java_broker.password + "\n")
    done = fairmon(*simulate)
    assert done.returncode == 0, done.stderr
    count = int(done.stderr.split()[1])

    secret.unlink()
    env = os.environ | {"FAIRMON_KAFKA__SASL__PASSWORD": java_broker.password}
    with Running(tmp_path, "run", "-c", config, env=env) as daemon:
        eventually(lambda: daemon.status()["events"].get("accepted") == count)
        shown = [daemon.fetch(path)[1] for path in ("/", "/v1/status", "/readyz", "/metrics")]
    trail = fairmon("audit", "-c", config, "--json").stdout  # it needs no password
    assert json.loads(trail.splitlines()[0])["settings"]["kafka"]["sasl"]["username"] == "fairmon"
    everything = "".join([*shown, trail, daemon.log, wrong.stderr, done.stderr])
    assert java_broker.password not in everything
    assert "hunter2" not in everything
