import random
from itertools import product

import pytest

from monitor.config.settings import Settings
from monitor.engine.engine import Engine
from monitor.metrics.view import View
from tests.making import HALVES, Run, batch_of, event, measure
from tests.metrics.formulas import measures
from tests.metrics.optional.label_bounds import OPTIONS, PLAIN

THIRDS = {"a": 0.5, "b": 0.3, "c": 0.2}


def spans(lists, reference):
    attributes = {"g": {"reference": reference or "candidates"}}
    engine = Engine(Settings(k=3, attributes=attributes, measures=OPTIONS))
    tally = engine.tallier.total(batch_of([event(each) for each in lists]))
    sums = View(tally, engine.labeller).sums((), "g")
    return {
        (each.name.removesuffix("_bounds"), group): estimate.span
        for each in engine.measures
        if each.name in OPTIONS
        for group, estimate in each.estimate(sums).items()
    }


@pytest.mark.parametrize("reference", [None, THIRDS, {"a": 0.6, "b": 0.4}], ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_every_way_of_labelling_the_unknown_items_lies_within(seed, reference):
    rng, groups = random.Random(seed), "".join(reference or "ab")
    letters = [rng.choice(groups) for _ in range(14)] + ["-"] * 4
    rng.shuffle(letters)
    text = " ".join([groups + "ab", *("".join(letters[at : at + 6]) for at in (0, 6, 12))])
    found = spans(text.split(), reference)
    truths = []
    for filling in product(groups, repeat=4):
        events = [event(each) for each in (text.replace("-", "%s") % filling).split()]
        events = [each | {"items": [i | {"score": 1} for i in each["items"]]} for each in events]
        truths.append(measures(events, 3, "log", reference))
    assert {name for name, _ in found} == set(PLAIN)
    for (name, group), (least, most) in found.items():
        values = [truth[name][group] for truth in truths]
        assert least - 1e-9 <= min(values) <= max(values) <= most + 1e-9
        if name == "exposure_share" or (reference and group):
            assert (least, most) == pytest.approx((min(values), max(values)))


def test_without_unknown_items_the_reading_is_the_plain_one():
    rng = random.Random(0)
    events = [event(rng.choices("ab", k=8), id=n) for n in range(200)]
    got = measure(events, k=4, measures=OPTIONS)
    for name in PLAIN:
        group = None if "parity" in name else "a"
        plain, bounded = got(name, group), got(f"{name}_bounds", group)
        assert (bounded.value, bounded.low, bounded.high) == pytest.approx(
            (plain.value, plain.low, plain.high)
        )


def test_renaming_groups_changes_nothing():
    before, after = spans(["ab-ba", "a-abb"], None), spans(["zb-bz", "z-zbb"], None)
    for (name, group), span in before.items():
        assert after[name, "z" if group == "a" else group] == pytest.approx(span)


def drawn(a, b, unknown):
    return lambda rng: event(rng.choices("ab-", (a, b, unknown), k=10))


def test_straddling_a_limit_is_never_ok_and_resolves_nothing():
    rule = {"name": "r", "metric": "exposure_parity_bounds", "below": 0.8, "hold": "0s"}
    run = Run(attributes=HALVES, rules=[rule], window={"size": "3m"})
    assert run.feed(3, drawn(49, 49, 2), rate=400).status().state == "ok"
    status = run.feed(3, drawn(20, 40, 40)).status()
    assert (status.state, status.measurable, run.states) == ("cant_measure", False, [])
    assert status.reason.startswith("can't tell")
    assert run.feed(3, drawn(15, 75, 10)).status().state == "firing"
    status = run.feed(6, drawn(35, 35, 30)).status()
    assert (status.state, run.states) == ("firing", ["firing"])
    assert status.reason.startswith("can't tell")
    assert run.feed(3, drawn(49, 49, 2)).states == ["firing", "resolved"]


def test_one_group_that_straddles_keeps_the_rule_from_ok():
    rule = {"name": "r", "metric": "exposure_ratio_bounds", "below": 0.8}
    status = Run(attributes=HALVES, rules=[rule]).feed(3, drawn(30, 50, 20)).status()
    assert status.state == "cant_measure"
    assert "could put a anywhere" in status.reason


def test_with_the_bounds_on_a_rule_on_the_plain_measure_fires_as_before_but_is_not_cleared():
    run = Run(attributes=HALVES, measures=["exposure_parity_bounds"], window={"size": "3m"})
    assert run.feed(3, drawn(35, 35, 30)).status().reason.startswith("can't tell")
    assert run.feed(6, drawn(20, 40, 40)).status().state == "firing"
    assert run.feed(8, drawn(35, 35, 30)).states == ["firing"]
    assert run.feed(6, drawn(49, 49, 2)).states == ["firing", "resolved"]
