import hashlib
import json

import yaml
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.config.settings import Settings
from monitor.sources.logs import read_logs
from monitor.sources.selection import Selection
from tests.making import T0, encoded, event
from tests.processes import write_settings
from tests.sources.reading import write


def validated(*arguments):
    done = CliRunner().invoke(app, ["validate", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0
    return json.loads(done.stdout) if "--json" in arguments else " ".join(done.stdout.split())


def test_events_are_described_and_their_rules_tried(tmp_path):
    events = [event("ab-a"[: 2 + n % 2 * 2], time=T0 + n, id=n) for n in range(300)]
    events[0]["context"] = {"surface": "home"}
    log = write(tmp_path, "a.jsonl", b"\n".join([*encoded(events), b"{"]))
    rules = [
        {"name": "parity", "metric": "exposure_parity", "below": 0.8},
        {"name": "quality", "metric": "ndcg", "below": 0.8},
    ]
    config = write_settings(tmp_path, rules=rules)
    found = validated(log, "--config", config, "--json")
    assert (found["events"]["accepted"], found["rejected"]) == (300, {"not_json": 1})
    assert (found["start"], found["end"]) == ("2026-03-01T08:00:00Z", "2026-03-01T08:04:59Z")
    assert found["lengths"] == {"least": 2, "median": 2, "most": 4}
    assert found["fields"]["context.surface"] == 1 / 300
    (attribute,) = found["attributes"]
    assert "can't say ok" in attribute.pop("explanation")
    groups = {"a": 0.6, "b": 0.4}
    assert attribute == {"name": "g", "coverage": 5 / 6, "groups": groups, "reference": "listed"}
    measures = {each["metric"]: each for each in found["measures"]}
    assert measures["exposure_parity"]["status"] == "ok"
    assert "missing or negative score" in measures["ndcg"]["reason"]
    assert [(r["rule"], r["judged"]) for r in found["rules"]] == [("parity", 1), ("quality", 0)]
    text = validated(log, "--config", config)
    assert "g: 83% of items have a label. Groups: a (60%), b (40%)" in text
    assert "quality: can't be judged: every list has a missing or negative score" in text


def test_a_table_without_labels_points_to_the_catalogue_beside_it(tmp_path):
    log = write(tmp_path, "log.tsv", "TS\tProduct ID\trank\n5\ta\t1\n6\tb\t2\n")
    write(tmp_path, "items.csv", "id,g\na,x\nb,y\n")
    write(tmp_path, "other.csv", "id,g\nc,x\nd,y\n")
    text = validated(log)
    assert "TSV Fields: time from `ts`, item from `product id`, position from `rank`" in text
    assert "items.csv has labels for these items" in text
    assert "Not possible: amortized_unfairness, ndcg. It needs whole lists" in text


def test_a_topic_is_sampled_from_its_end_and_has_a_checksum_of_what_was_read(broker):
    topic, values = broker.create_topic(), encoded(event("ab", time=10**9 + n) for n in range(50))
    broker.produce(topic, values, 0)
    source = ("--topic", topic, "--kafka", broker.address)
    found = validated(*source, "--sample", 10, "--json")
    assert (found["events"]["accepted"], found["start"]) == (10, "2001-09-09T01:47:20Z")
    written = yaml.safe_load(CliRunner().invoke(app, ["init", *source]).stdout)
    assert written["kafka"] == {"bootstrap_servers": [broker.address], "topics": [topic]}
    selection, settings = Selection(topics=(topic,), sample=10), Settings(**written)
    with read_logs(selection, settings, lambda *_: None, {"checksums", "events"}) as log:
        assert next(log.batches()).text.tolist() == values[40:]
    digest = hashlib.sha256(b"\n".join(values[40:]) + b"\n").hexdigest()
    assert log.checksums == {f"{topic}:0, offsets 40 to 49": digest}
