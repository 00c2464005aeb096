from pathlib import Path

import pytest

from monitor.config.settings import Settings
from monitor.config.settings_file import load_settings
from monitor.core.errors import InputError
from tests.sources.reading import write

RULES = """rules:
  - &first {name: a, metric: exposure_parity, below: 0.8}
  - {<<: *first, name: b, %s}
"""


def load(tmp_path, text, overrides={}):  # noqa: B006
    return load_settings(write(tmp_path, "fairmon.yaml", text), overrides)


def test_no_file_gives_the_defaults():
    assert load_settings(None) == Settings()


def test_scalars_mean_what_they_say(tmp_path):
    settings = load(
        tmp_path,
        "\ufeffrerank: {mode: off}\r\nkafka: {group: no, topics: [007, 1.50]}\nk: 010\nwindow:\n"
        "attributes: {local: {reference: {yes: 0.5, null: 0.5}}}\n" + RULES % "above: 2",
    )
    assert (settings.rerank.mode, settings.kafka.group, settings.k) == ("off", "no", 10)
    assert settings.kafka.topics == ["007", "1.50"]
    assert settings.attributes["local"].reference == {"yes": 0.5, "null": 0.5}
    assert (settings.rules[1].name, settings.rules[1].below) == ("b", 0.8)


def test_the_later_source_wins(tmp_path, monkeypatch):
    for name, value in {
        "KAFKA__BOOTSTRAP_SERVERS": "[::1]:1,b:2",
        "KAFKA__GROUP": "1.50",
        "KAFKA__TOPICS": '["x", "y"]',
        "SERVER__PORT": "2",
        "RULES__1__BELOW": "0.5",
        "SLICES": "a, b",
        "PORT": "tcp://10.0.0.1:80",
        "KAFKA_PORT": "tcp://10.0.0.1:80",
        "TEST_KAFKA": "c:3",
    }.items():
        monkeypatch.setenv(f"FAIRMON_{name}", value)
    text = "kafka: {group: file, start: latest}\nserver: {port: 1}\n" + RULES % "above: 2"
    settings = load(tmp_path, text, {"server": {"port": 3, "host": None}})
    kafka = settings.kafka
    assert (kafka.bootstrap_servers, kafka.topics) == (["[::1]:1", "b:2"], ["x", "y"])
    assert (kafka.group, kafka.start, settings.server.port) == ("1.50", "latest", 3)
    assert ([rule.below for rule in settings.rules], settings.slices) == ([0.8, 0.5], ["a", "b"])


def test_paths_start_at_the_file_unless_typed(tmp_path):
    settings = load(tmp_path, "catalog: {path: items.csv}")
    assert settings.catalog.path == tmp_path / "items.csv"
    assert settings.state.path == tmp_path / "fairmon-state"
    assert load(tmp_path, "", {"catalog": {"path": "a.csv"}}).catalog.path == Path("a.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RULES % "below: low", r"`rules\[1\]\.below`: write a number"),
        (RULES % "abov: 1", r"`rules\[1\]\.abov`: unknown key. Did you mean `above`"),
        (RULES % "rerank: {min_quality: 2}", r"`rules\[1\]\.rerank\.min_quality`: it should"),
        ("attributes: {reference: {referense: catalog}}", "Did you mean `reference`"),
        ("server: {zzz: 1}", "The keys here are host, port"),
        ("windows: {}", "Did you mean `window`"),
        ("window: {size: 60}", r"`window\.size`: write a duration"),
        ("catalog: {id: a}", r"`catalog`: set either `path`"),
        ("k: 1\nslices: []\nk: 2", "line 3: `k` is already set on line 1"),
        ("kafka:\n\tgroup: a", "line 2.*Indent with spaces"),
        ("- k", "keys with values"),
        (b"k: \xe9", "UTF-8"),
    ],
)
def test_faults_name_their_place_and_remedy(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"fairmon\.yaml.*{message}"):
        load(tmp_path, text)


def test_a_fault_in_the_environment_names_the_variable(monkeypatch):
    monkeypatch.setenv("FAIRMON_KAFKA__TOPIC", "a")
    with pytest.raises(InputError, match=r"FAIRMON_KAFKA__TOPIC\).*Did you mean `topics`"):
        load_settings(None)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        load_settings(tmp_path / "gone.yaml")


def test_a_token_file_is_read_like_any_other_secret(tmp_path):
    (tmp_path / "token").write_text("abc\r\n", "utf-8-sig")
    settings = load_settings(None, {"server": {"token_file": tmp_path / "token"}})
    assert settings.server.token.get_secret_value() == "abc"
    with pytest.raises(InputError, match="token_file") as raised:
        load_settings(None, {"server": {"token_file": "hunter2"}})
    assert "hunter2" not in str(raised.value)
