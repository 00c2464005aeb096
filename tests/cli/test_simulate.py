import json
import re

import pytest

from tests.processes import fairmon


def test_the_options_shape_the_traffic():
    shape = ("--rate", "100", "--items", "30", "--candidates", "12")
    done = fairmon("simulate", "--start", "2026-03-01T09:00:00Z", "--duration", "5m", *shape)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert 400 < len(events) < 600
    assert {len(event["items"]) for event in events} == {12}
    assert len({item["id"] for event in events for item in event["items"]}) == 30


def test_settings_alone_never_choose_the_topic(tmp_path):
    done = fairmon("simulate", "--config", tmp_path / "fairmon.yaml")
    assert done.returncode == 2
    assert "Name the topic with --topic" in done.stderr


def test_search_prints_the_parity_that_its_whole_lists_replay_to(tmp_path):
    shape = ("--pool-size", "20", "--pool-field", "total", "--bias", "0.5", "--duration", "5m")
    done = fairmon("simulate", "--traffic", "search", *shape, "-o", tmp_path / "log.jsonl")
    truth = float(re.search(r"True exposure parity: ([\d.]+)\n", done.stderr)[1])
    replayed = json.loads(fairmon("replay", tmp_path / "log.jsonl", "--json").stdout)
    (parity,) = (r["value"] for r in replayed["overall"] if r["metric"] == "exposure_parity")
    assert replayed["events"]["rejected"] == 0
    assert truth < 0.8 and parity == pytest.approx(truth, abs=0.001)


def test_the_options_of_search_reach_its_events(tmp_path):
    done = fairmon(
        *("simulate", "--traffic", "search", "--duration", "2m", "--add", "pages,ads"),
        *("--add", "clicks", "--bias-in", "arm=b,category=sales", "--pool-field", "pool"),
        *("--labels", "inferred", "--catalog", tmp_path / "people.csv"),
    )
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert {"offset", "pool", "session", "query"} <= {key for event in events for key in event}
    keys = {key for event in events for item in event["items"] for key in item}
    assert keys == {"id", "score", "sponsored", "click"}
    assert {event["context"]["arm"] for event in events} == {"a", "b"}
    assert (tmp_path / "people.csv").read_text().startswith("item_id,gender,category\n")
    assert "in the biased searches" in done.stderr and '{"f": 0.75, "m": 0.25}' in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--pool-size 50", "--pool-size is only for --traffic search"),
        ("--bias 2", "Give 0 to 1"),
        ("--traffic search --items 200", "--items is only for --traffic marketplace"),
        ("--traffic search --add page", "'page' is unknown. Use pages,"),
        ("--traffic search --add bot,reloads", "bot needs one"),
        ("--traffic search --bias-in arm=c", "there is no arm 'c'. Use a, b"),
        ("--traffic search --bias-in nursing", "write arm=b"),
        ("--traffic search --pools one --surge-at 1h", "Remove --pools one"),
        ("--traffic search --labels probabilities --catalog c.csv", "can't hold probabilities"),
        ("--traffic search --catalog none/c.csv", "--catalog: can't write"),
        ("--traffic search --catalog c.csv -o c.csv", "the same file"),
    ],
)
def test_options_that_do_not_apply_are_refused(arguments, message, tmp_path):
    done = fairmon("simulate", *arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
