import json
import re
from copy import deepcopy
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from monitor.config import settings_file
from monitor.config.schemas import settings_schema
from monitor.config.settings_file import load_settings
from monitor.core.errors import InputError
from monitor.core.kinds import WantedFields
from monitor.formats.native.events import decode
from monitor.formats.schema import event_schema
from monitor.rerank.registry import OPTIONS
from monitor.rules.rerankers import build_reranker
from tests.sources.reading import write

ROOT = Path(__file__).parents[2]
EVENT = {
    "id": "r",
    "time": 5,
    "shown": 1,
    "items": [
        {"id": "a", "score": 1, "groups": {"g": {"f": 1}}, "original_position": 1, "pinned": False}
    ],
    "user": {"id": "u", "groups": {"age": "young"}},
    "context": {"surface": "home"},
}
SETTINGS = {
    "kafka": {"topics": ["a"], "tls": {"enabled": True}, "sasl": {"username": "u"}},
    "catalog": {"path": "items.csv", "id": "sku"},
    "input": {"first_position": 1, "fields": {"time": "t"}},
    "attributes": {"g": {"reference": {"f": 1}, "intersect": []}},
    "k": 3,
    "window": {"size": "1h", "lateness": "1m"},
    "slices": ["s"],
    "rules": [{"name": "r", "metric": "ndkl", "above": 0.5, "rerank": {"min_quality": 0.5}}],
}
VALUES = [
    *(None, True, False, 0, 1, 2.0, 0.5, -1, 10**20, [], ["a", 1], {}, {"a": 1}),
    *("", "a", "a, b", "1", "2.0", " 2", "1e0", "nan", "null", "TRUE", "0", "catalog"),
    *("1H 30m", "2026-03-01T12:00:00Z"),
]


def changed(value):
    """With each of VALUES in each place, one at a time."""
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in keys:
        for new in [*VALUES, *changed(value[key])]:
            copy = deepcopy(value)
            copy[key] = new
            yield copy


def validator(schema):
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(json.loads(json.dumps(schema)))


def test_the_event_schema_accepts_what_the_decoder_does_and_little_else():
    events, schema = list(changed(EVENT)), validator(event_schema())
    decoded = decode(
        [json.dumps(event).encode() for event in events], WantedFields(user_attributes=("age",))
    )
    refused = {fault.record for fault in (*decoded.rejections, *decoded.bad_fields)}
    invalid = {at for at, event in enumerate(events) if not schema.is_valid(event)}
    assert [events[at] for at in invalid - refused] == []
    assert len(invalid) > 0.9 * len(refused) > 100


def test_the_settings_schema_accepts_what_the_settings_do(tmp_path, monkeypatch):
    monkeypatch.setattr(settings_file, "_environment", dict)  # slow, and empty here
    schema = validator(settings_schema(OPTIONS))
    sections = [{name: value} for name, value in SETTINGS.items()]
    assert all(map(schema.is_valid, sections))
    invalid = [
        each for section in sections for each in changed(section) if not schema.is_valid(each)
    ]
    assert len(invalid) > 200
    for written in invalid:
        with pytest.raises(InputError):
            build_reranker(load_settings(write(tmp_path, "a.yaml", json.dumps(written))))


@pytest.mark.parametrize(
    "text",
    ["kk: 1", "k: ten", "k: 0", "window: {size: 5}", "rules: [{below: 1}]", "rerank: {mode: x}"],
)
def test_the_settings_schema_refuses_slips(text):
    assert not validator(settings_schema(OPTIONS)).is_valid(yaml.safe_load(text))


def test_the_settings_schema_describes_the_rerankers_options():
    def valid(**rerank):
        rule = {"name": "r", "metric": "skew", "below": 0.8, "rerank": rerank}
        return validator(settings_schema(OPTIONS)).is_valid({"rules": [rule]})

    assert valid(algorithm="fair", protected="f", alpha=0.1)
    assert not valid(algorithm="fair", alpha=0.9)
    assert not valid(algorithm="fair", alfa=0.1)


def test_the_settings_schema_accepts_the_manuals_examples_and_its_own_defaults():
    schema, made = validator(settings_schema(OPTIONS)), settings_schema(OPTIONS)
    blocks = re.findall(
        r"```yaml\n(.*?)```", (ROOT / "docs/reference/settings.md").read_text(), re.S
    )
    assert blocks
    for block in blocks:
        schema.validate(yaml.safe_load(block))
    window = made["$defs"]["WindowSettings"]["properties"]
    assert window["size"]["default"] == "1h"
    schema.validate({k: v["default"] for k, v in made["properties"].items() if "default" in v})
