"""Pooled measures on lists of unlike sizes, where the truth is known from how they were made."""

import random

import pytest

import monitor
from monitor.config.settings import Settings
from monitor.engine.engine import Engine
from monitor.metrics.attention_bias import ATTENTION_BIAS_RATIO
from monitor.metrics.sums import SHARED
from monitor.metrics.view import View
from monitor.windows.tallier import Tallier
from tests.making import T0, batch_of, event, measure
from tests.metrics.feedback.test_measures import live

POOLED = ["impact_parity", "observed_impact_parity", "parity_difference"]
CURVE = [1, 0.7, 0.55, 0.43, 0.36, 0.3, 0.26, 0.23, 0.2, 0.18]


def pools(seed, handicap=0.0, count=3000):
    """Group a fills most of the pools of 12, which show 3, and b those of 60, which show 10."""
    rng, events = random.Random(seed), []
    for n in range(count):
        size, shown, part, clicked = rng.choice([(12, 3, 0.9, 1), (60, 10, 0.1, 0.5)])
        labels = ["ab"[rng.random() >= part] for _ in range(size)]
        labels.sort(key=lambda label: rng.random() + handicap * (label == "a"))
        made = event(labels, [rng.uniform(0.3, 0.7) for _ in labels], id=n, shown=shown)
        for item, seen in zip(made["items"][:shown], CURVE, strict=False):
            item["click"] = rng.random() < seen * item["score"] * clicked
        events.append(made)
    return measure(events, measures=POOLED)


@pytest.mark.parametrize("seed", range(2))
def test_a_uniform_shuffle_is_even(seed):
    found = pools(seed)
    for name in [
        *POOLED,
        "exposure_parity",
        "demographic_parity",
        "treatment_parity",
        "attention_bias_ratio",
    ]:
        assert found(name).value > 0.94, name
        assert found(name).high == 1, name


def test_a_handicap_still_shows():
    found = pools(0, handicap=0.3)
    assert all(found(name).high < 0.95 for name in POOLED)


def test_the_attention_bias_ratio_ignores_the_items_below_the_top():
    for labels in ("abab", "ababbbbb", "ababaaaa"):
        found = measure([event(labels)], k=4, attention={"model": "geometric"})
        assert found("attention_bias_ratio").value == pytest.approx(0.5)
    assert measure([event("aabb")], k=2)("attention_bias_ratio").value == 0


def short_and_long(count=12_000):
    """Lists of 3 are clicked six times as often as lists of 10, in a random order."""
    rng = random.Random(0)
    for n in range(count):
        size, rate = rng.choice([(3, 0.9), (10, 0.15)])
        made = event("a" * size, time=T0 + n / 100, id=n)
        for item, seen in zip(made["items"], CURVE, strict=False):
            item["click"] = rng.random() < seen * rate
        yield made


def test_position_bias_compares_positions_within_the_same_lists():
    result = monitor.replay(short_and_long(), {"measures": {"position_bias": {"randomised": True}}})
    assert result.attention["weights"] == pytest.approx(CURVE, abs=0.05)
    readings = [each for each in result.overall if each.metric == "position_bias"]
    assert all(r.low <= CURVE[int(r.group) - 1] <= r.high for r in readings)


def test_no_curve_is_offered_unless_the_order_was_random():
    assert monitor.replay(short_and_long(2000), {"measures": ["position_bias"]}).attention is None


def test_clicks_without_their_lists_give_only_the_positions_that_all_lists_have():
    events = []
    for made in short_and_long(4000):
        clicked = [at for at, item in enumerate(made["items"]) if item.pop("click")]
        entries = [{"id": at, "click": True, "position": at + 1} for at in clicked]
        events += [made, {"time": T0, "feedback": entries}] if entries else [made]
    curve = [r for r in live(events, measures=["position_bias"]).all if r.metric == "position_bias"]
    assert [r.value for r in curve[:3]] == pytest.approx(CURVE[:3], abs=0.05)
    assert len(curve) == 10
    assert all(r.value is None and "`ranking`" in r.reason for r in curve[3:])


def test_the_attention_bias_ratio_waits_for_lists_stored_without_its_sums_to_leave():
    engine, batch = Engine(Settings()), batch_of([event("abab")])
    tally = Tallier(engine.labeller, SHARED).total(batch)
    tally.add(engine.tallier.total(batch))
    (reading,) = View(tally, engine.labeller).readings([ATTENTION_BIAS_RATIO])
    assert reading.value is None
    assert "stored lists" in reading.reason
