"""The checks that every measure in the registry goes through."""

import random

import pytest

from monitor.config.settings import Settings
from monitor.engine.engine import Engine
from monitor.journal.codec import decode_pane, encode_pane
from monitor.metrics.registry import CORE
from monitor.metrics.view import View
from tests.making import T0, batch_of, measure, total
from tests.metrics import formulas

LABELS = ["a", "a", "b", "c", "x", None, {"a": 0.8, "b": 0.2}, {"b": 0.3, "c": 0.4}]
FIXED = {"a": 0.5, "b": 0.3, "c": 0.2}


def random_events(seed, count=80):
    rng = random.Random(seed)
    events = []
    for _ in range(count):
        length = rng.choice([0, 1, 3, 7, 8, 9, 12, 15])
        odd = rng.choice([None, -1, 0]) if rng.random() < 0.2 else "fine"
        items = [
            {
                "id": item,
                "score": rng.random() if odd == "fine" or (odd != 0 and at) else odd,
                "groups": {"g": rng.choice(LABELS)},
            }
            for at, item in enumerate(rng.sample(range(30), length))
        ]
        fields = {"shown": rng.randrange(8)} if rng.random() < 0.5 else {}
        fields |= {"total": length + rng.randrange(2)} if rng.random() < 0.5 else {}
        context = {"surface": rng.choice("pq")}
        events.append(
            {"time": T0 + rng.randrange(300), "items": items, "context": context} | fields
        )
    return events


def values(readings, name):
    return {r.group: r.value for r in readings if r.metric == name and not r.slice}


def readings_of(engine, pane):
    return View(pane.served, engine.labeller).readings()


@pytest.mark.parametrize("reference", [None, FIXED], ids=["candidates", "fixed"])
@pytest.mark.parametrize("model", ["log", "geometric", "singular"])
@pytest.mark.parametrize("seed", range(4))
def test_equals_the_plain_formula(seed, model, reference):
    events, k = random_events(seed), 3 + seed
    attributes = {"g": {"reference": reference or "candidates"}}
    got = measure(events, k=k, attention={"model": model}, attributes=attributes).all
    expected = formulas.measures(events, k, model, reference)
    for name in (each.name for each in CORE):
        assert values(got, name) == pytest.approx(expected.get(name, {}), abs=1e-9), name
    assert all(r.low <= r.value <= r.high for r in got)


@pytest.mark.parametrize("seed", range(4))
def test_no_split_or_order_changes_a_reading(seed):
    events = random_events(seed)
    engine = Engine(Settings(k=5, slices=["surface"]))
    whole = readings_of(engine, total(engine, batch_of(events, engine.settings)))
    random.Random(seed).shuffle(events)
    parts = [batch_of(events[at : at + seed + 1], engine.settings) for at in range(0, 80, seed + 1)]
    assert readings_of(engine, total(engine, *parts)) == whole


def test_a_slice_reads_as_its_events_alone():
    events = random_events(0)
    sliced = measure(events, k=4, slices=["surface"])
    alone = measure([each for each in events if each["context"]["surface"] == "p"], k=4)
    assert [sliced(r.metric, r.group, surface="p").value for r in alone.all] == [
        r.value for r in alone.all
    ]


def test_renaming_groups_changes_nothing():
    names = {"a": "z", "b": "y", "c": "d", "x": "e", None: None}
    renamed = random_events(1)
    for item in (item for each in renamed for item in each["items"]):
        label = item["groups"]["g"]
        is_mix = isinstance(label, dict)
        item["groups"]["g"] = {names[g]: p for g, p in label.items()} if is_mix else names[label]
    after = measure(renamed, k=5)
    for reading in measure(random_events(1), k=5).all:
        assert after(reading.metric, names[reading.group]).value == pytest.approx(reading.value)


@pytest.mark.parametrize("attributes", [["g"], {"g": {"reference": FIXED}}])
def test_no_data_is_undefined(attributes):
    readings = measure([], attributes=attributes).all
    assert {r.metric for r in readings} == {each.name for each in CORE if not each.rarely_defined}
    assert all(r.status == "undefined" and r.value is None and r.reason for r in readings)


def test_survives_the_journal():
    engine = Engine(Settings(k=5, slices=["surface"]))
    pane = total(engine, batch_of(random_events(2), engine.settings))
    assert readings_of(engine, decode_pane(encode_pane(pane))) == readings_of(engine, pane)
