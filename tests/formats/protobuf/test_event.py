"""Our own .proto says all that a JSON event can."""

from datetime import UTC, datetime

import pytest

from monitor.config.settings import Settings
from monitor.core.fields import FIELDS
from monitor.engine.engine import Engine
from monitor.formats.decoder import Decoder
from tests.formats.decoding import as_json, decoded_by, decoder_for, lists_of
from tests.making import T0, encoded, total
from tests.metrics.optional import FAMILIES
from tests.metrics.test_every_optional_measure import events_of, readings_of, settings_of
from tests.serializers import EVENT_PROTO, Compiled, Serializers
from tests.sources.reading import plain

EVENT = "fairmon.v1.Event"


@pytest.fixture(scope="module")
def types(tmp_path_factory):
    return Compiled(tmp_path_factory.mktemp("types"), event=EVENT_PROTO.read_text())


def as_protobufs_json(event):
    """With its time in RFC 3339, its ids as text, and no counts of clicks."""
    time = datetime.fromtimestamp(event["time"], UTC).isoformat()
    items = [item | {"id": str(item["id"])} for item in event["items"]]
    for item in items:
        if item.get("click") is not None:
            item["click"] = bool(item["click"])
    return event | {"time": time, "items": items}


def test_it_has_every_field_of_the_table(types):
    for field in FIELDS.values():
        message = types.pool.FindMessageTypeByName(EVENT)
        if field.parent:
            message = message.fields_by_name[field.parent].message_type
        found = message.fields_by_name[field.key]
        assert found.has_presence or found.is_repeated, field.name


@pytest.mark.parametrize("family", FAMILIES)
def test_every_measure_reads_as_it_does_from_json(family, types):
    events = [as_protobufs_json(each) for each in events_of(FAMILIES[family], 0)]
    given = settings_of(FAMILIES[family], slices=["surface"])
    settings = Settings(input={"protobuf": types.settings(EVENT)}, **given)
    messages = [types.message(EVENT, each).SerializeToString() for each in events]
    found = []
    for records in (messages, encoded(events)):
        decoded, engine = Decoder(settings).decode(records), Engine(settings)
        assert len(decoded.batch) == len(events)
        found.append(readings_of(engine, total(engine, decoded.batch)))
    assert found[0] == found[1]
    assert {r.metric for r in found[0] if r.value is not None} >= set(FAMILIES[family].OPTIONS)


def test_a_zero_is_kept_apart_from_no_value(types, registry):
    items = [{"id": "a", "score": 0}, {"id": "b"}]
    lists = [{"items": items, "shown": 0}, {"items": items}, {"items": []}]
    events = [as_protobufs_json(each | {"time": T0}) for each in lists]
    records = [Serializers(registry.url).protobuf(types.message(EVENT, each)) for each in events]
    found = lists_of(decoder_for(registry.url), records)
    assert found == as_json(events)
    assert [(each["shown"], each["score"]) for each in found] == [
        (0, [0, None]),
        (2, [0, None]),
        (0, []),
    ]


def test_feedback_is_no_list(types):
    entries = [{"id": "a", "click": True, "position": 2, "groups": {"g": "f"}}]
    event = {"time": "2026-03-01T12:00:09Z", "ranking": "r", "feedback": entries}
    settings = Settings(input={"protobuf": types.settings(EVENT)}, measures=["click_rate"])
    records = [types.message(EVENT, event).SerializeToString(), *encoded([event])]
    decoded = decoded_by(Decoder(settings), records)
    first, second = plain(decoded.feedback.entries)
    assert (len(decoded.batch), first) == (0, second)
    assert decoded.feedback.entries.extra("position").tolist() == [2, 2]
