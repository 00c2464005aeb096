"""Gini, coverage and expected exposure loss."""

import random

import pytest

import monitor
from monitor.core.coded import Coded
from monitor.labels.catalog import Catalog
from tests.making import Run, event, measure, shared_data

LOSS = "expected_exposure_loss"


def catalog(size):
    return Catalog([str(n) for n in range(size)], {"g": Coded.constant((("a", 1.0),), size)})


def lottery(items, length=10, **fields):
    """Equal scores, in a random order."""
    return lambda rng: event("a" * length, [1] * length, rng.sample(range(items), length), **fields)


def drawn(make, count):
    rng = random.Random(0)
    return [make(rng) | {"id": n} for n in range(count)]


@pytest.mark.parametrize(("policy", "gini"), [("random", 0.057065), ("thompson", 0.655376)])
def test_the_open_bandit_logs(policy, gini):
    folder = shared_data("open-bandit")
    settings = {"catalog": {"path": folder / "items.csv"}, "attributes": ["item_feature_3"], "k": 3}
    settings |= {"window": {"size": "1d", "step": "1d"}, "measures": ["gini", "coverage"]}
    settings["rules"] = [{"name": "gini", "metric": "gini", "above": 0.1, "hold": "0s"}]
    result = monitor.replay(folder / f"{policy}.csv.gz", settings)
    got = {each.metric: each for each in result.overall}
    assert got["gini"].value == pytest.approx(gini, abs=1e-6)
    assert got["coverage"].value == 1
    assert bool(result.alerts) == (policy == "thompson")


def test_items_never_shown_count_and_those_outside_the_catalogue_do_not():
    got = measure([event("aa", ids=[0, "other"])], catalog(4), measures=["gini", "coverage"])
    assert (got("gini").value, got("coverage").value) == (0.75, 0.25)


@pytest.mark.parametrize("name", ["gini", "coverage"])
def test_without_the_items_that_were_left_out_there_is_no_value(name):
    assert "set catalog.path" in measure([event("aa")], measures=[name])(name).reason
    strangers = [event("a", ids=["other"])]
    assert "ids match" in measure(strangers, catalog(4), measures=[name])(name).reason


@pytest.mark.parametrize("lists", [50, 400, 2000])
def test_chance_explains_the_gini_and_coverage_of_an_even_lottery(lists):
    got = measure(drawn(lottery(2000), lists), catalog(2000), measures=["gini", "coverage"])
    assert got("gini").low < 0.03 < 0.15 < got("gini").value
    assert got("coverage").high > 0.99
    assert got("coverage").status == ("ok" if lists == 2000 else "low_sample")


def test_real_concentration_shows_through():
    got = measure(drawn(lottery(40), 1000), catalog(400), measures=["gini", "coverage"])
    assert got("gini").low > 0.75
    assert (got("coverage").value, got("coverage").status) == (0.1, "ok")
    assert got("coverage").high < 0.11


def test_the_loss_of_one_list():
    got = measure([event("aaa", [1, 1, 0])], attention={"model": "geometric"}, measures=[LOSS])
    assert got(LOSS).value == pytest.approx(0.125, abs=1e-9)


def test_ties_that_take_turns_lose_nothing_and_other_queries_hide_no_loss():
    def loss(*orders):
        lists = [event("aa", [1, 1], list(ids)) for ids in orders]
        return measure(lists, attention={"model": "singular"}, measures=[LOSS])(LOSS).value

    assert loss("xy", "yx") == 0
    assert loss("xy", "xy") == loss("xy", "xy", "uv", "uv") == 0.5


def test_chance_explains_the_loss_of_an_ideal_ranker():
    found = measure(drawn(lottery(1000), 200), measures=[LOSS])(LOSS)
    assert found.low < 0.02 < 0.15 < found.value


def test_a_rule_on_the_loss_is_quiet_on_thin_traffic_and_fires_on_a_fixed_order():
    run = Run(rules=[{"name": "r", "metric": LOSS, "above": 0.05}]).feed(15, lottery(1000), rate=20)
    assert run.states == []
    assert run.feed(12, lambda rng: event("a" * 10, [1] * 10), rate=20).states == ["firing"]


def test_a_limit_above_1_on_the_loss_is_judged():
    run = Run(rules=[{"name": "r", "metric": LOSS, "above": 1.5}]).feed(12, lottery(20), rate=20)
    assert run.status().state == "ok"


def test_past_the_cap_on_items_they_say_so():
    names = ["gini", "coverage", LOSS]
    run = Run(measures=names, window={"size": "5m", "max_items": 1000})
    readings = run.feed(3, lottery(10**6, shown=5)).engine.snapshot().readings
    assert [r.metric for r in readings if "window.max_items" in (r.reason or "")] == [
        LOSS,
        *names[:2],
    ]
