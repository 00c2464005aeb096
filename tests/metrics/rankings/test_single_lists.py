"""Known values and edge cases of the measures that judge groups."""

import random
from math import log2

import numpy as np
import pytest

from monitor.config.settings import Settings
from monitor.core.errors import InputError
from monitor.engine.engine import Engine
from monitor.metrics.rankings import discounted
from tests.making import HALVES, Run, event, measure, share
from tests.metrics.optional.rankings import OPTIONS, worst
from tests.metrics.test_every_measure import random_events

TERMS = {
    "rnd": discounted.difference,
    "rkl": discounted.divergence,
    "rrd": discounted.odds_difference,
}
LATE = "a" * 9 + "b" + "a" * 7 + "bbbaa" + "b" * 8


def reading(name, lists, group=None, options=None, **settings):
    events = [each if isinstance(each, dict) else event(each) for each in lists]
    return measure(events, measures={name: options}, **settings)(name, group)


@pytest.mark.parametrize(
    ("name", "most", "value"),
    [("rnd", 0.22689364003, 0.601976508962), ("rkl", 0.425009524309, 0.303110852814)],
)
def test_normalised_values(name, most, value):
    assert discounted.maximum(TERMS[name], 10, 30, 12) == pytest.approx(most, abs=1e-9)
    assert reading(name, [LATE], "b").value == pytest.approx(value, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "labels", "raw"),
    [
        ("rnd", LATE, 0.132253497635),
        ("rkl", LATE, 0.124429212847),
        ("rrd", LATE, 0.2554541738),
        ("rkl", "b" * 10 + "a" * 30, 0.630434340465),
    ],
)
def test_the_terms_give_the_authors_sums_under_their_discount(name, labels, raw):
    cuts = range(10, len(labels) + 1, 10)
    shares = np.array([labels[:i].count("b") / i for i in cuts])
    terms = TERMS[name](shares, shares[-1:])
    assert terms @ [1 / log2(i + 1) for i in cuts] == pytest.approx(raw, abs=1e-9)


@pytest.mark.parametrize("name", TERMS)
@pytest.mark.parametrize("step", [2, 3, 5, 10])
def test_the_maximum_is_that_of_all_orders(name, step):
    for size, members in ((n, m) for n in (4, 9, 11) for m in range(n + 1)):
        found = discounted.maximum(TERMS[name], step, size, members)
        assert found == pytest.approx(worst(name, step, size, members))


def test_a_list_too_short_for_rnd_is_not_called_fair():
    assert "lower measures.rnd.step" in reading("rnd", ["aaaaabbbbb"], "b").reason


def test_the_infeasible_index():
    assert reading("infeasible_index", ["aaaabb"], attributes=HALVES).value == pytest.approx(5)
    assert reading("infeasible_index", ["abba"], attributes=HALVES).value == 0


@pytest.mark.parametrize(("count", "violated"), [(28, 1), (29, 0)])
def test_100_times_029_is_29(count, violated):
    options, labels = {"at_least": {"B ": 0.29}, "prefixes": [100]}, ("b" * count).rjust(100, "a")
    found = reading("bound_violations", [labels], None, options, k=100, attributes=["g"])
    assert found.value == pytest.approx(violated)


@pytest.mark.parametrize(
    ("options", "lists", "value"),
    [
        ({"at_least": {"b": 0.5}}, ["aaaa"], 1),  # no list has the group at all
        ({"at_least": {"b": 0.5}}, ["aaaa", "bbbb"], 0.5),
        ({"at_most": {"a": 0.5}}, ["aabb", "abab", "bbbb", "bbaa"], 0.25),
        ({"at_most": {"a": 0.5}, "prefixes": "4"}, ["aabb", "aaab", "aaa"], 0.5),
    ],
)
def test_given_bounds(options, lists, value):
    found = reading("bound_violations", lists, None, options, attributes=["g"])
    assert found.value == pytest.approx(value)


def test_given_bounds_judge_their_own_attribute_only():
    options = {"attribute": "h", "at_least": {"x": 0.5}}
    got = measure([event("ab")], attributes=["g", "h"], measures={"bound_violations": options})
    assert got("bound_violations", attribute="g").reason == "the bounds are for h"


def test_fair_random_lists_fail_the_fair_test_at_its_rate():
    rng, make = random.Random(0), share(0.25, 20)
    lists = [make(rng) | {"id": n} for n in range(3000)]
    attributes = {"g": {"reference": {"a": 0.25, "b": 0.75}}}
    found = reading("fair_test_failures", lists, "a", k=20, attributes=attributes)
    assert found.low < 0.105152473552 < found.high < found.low + 0.04


def test_a_fair_test_that_cannot_fail_is_not_passed():
    attributes = {"g": {"reference": {"a": 0.9, "b": 0.1}}}
    assert reading("fair_test_failures", ["a" * 10], "b", attributes=attributes).value is None


def test_unfair_lists_show_what_pooling_hides():
    lists = [event("m" * 10 + "f" * 10)] * 16 + [event("f" * 10 + "m" * 10)] * 16
    lists += [event("fm" * 10), event("mf" * 10)] * 12 + [event("mf" * 10)]
    got = measure(lists, measures={"unfair_list_share": {"ratio": 0}})
    assert got("exposure_parity").value > 0.99
    assert got("unfair_list_share", "f").value == pytest.approx(16 / 57)


def test_clean_lists_leave_an_interval_and_a_rare_group_is_a_low_sample():
    lists = [event("abab", id=n, shown=2) for n in range(100)] + [event("acac", shown=2)]
    common, rare = (reading("unfair_list_share", lists, group) for group in "bc")
    assert (common.value, common.status, rare.status) == (0, "ok", "low_sample")
    assert 0.02 < common.high < 0.1


@pytest.mark.parametrize(
    ("name", "group"), [("unfair_list_share", "a"), ("parity_difference", None)]
)
def test_lists_that_are_all_top_prove_nothing(name, group):
    assert "log candidates" in reading(name, ["aabb"], group).reason


def test_the_parity_difference():
    assert reading("parity_difference", ["aaababbb"], k=4).value == pytest.approx(0.5)


def test_impact_parity_of_the_job_seekers():
    seekers = event("aaabbb", [0.82, 0.81, 0.8, 0.79, 0.78, 0.77])
    assert 1 / reading("impact_parity", [seekers]).value == pytest.approx(1.819288705906, abs=1e-9)


def test_a_rule_on_a_group_fires_and_resolves():
    rule = {"name": "r", "metric": "unfair_list_share", "group": "a", "above": 0.4}
    run = Run(attributes=HALVES, rules=[rule]).feed(12, share(0.5))
    assert run.states == []
    assert run.feed(12, share(0.15)).feed(15, share(0.5)).states == ["firing", "resolved"]


def test_renaming_groups_changes_nothing():
    names, renamed = {"a": "z", "b": "y", "c": "d", "x": "e", None: None}, random_events(1)
    for item in (item for each in renamed for item in each["items"]):
        label = item["groups"]["g"]
        is_mix = isinstance(label, dict)
        item["groups"]["g"] = {names[g]: p for g, p in label.items()} if is_mix else names[label]
    after = measure(renamed, k=5, measures=OPTIONS)
    for each in measure(random_events(1), k=5, measures=OPTIONS).all:
        assert after(each.metric, names[each.group]).value == pytest.approx(each.value)


def bounded(**options):
    return {"measures": {"bound_violations": options}}


def ruled(metric, **rerank):
    return {"rules": [{"name": "r", "metric": metric, "above": 0.2, "rerank": rerank}]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (bounded(at_least={"a": 0.7, "b": 0.7}), "sum to more than 1"),
        (bounded(at_least={"a": 0.7}, at_most={"a": 0.2}), "over its `at_most`"),
        (bounded(at_least={"c": 0.2}), "'c' is unknown. Use a or b"),
        (bounded(at_least={"a": 0.2}, attribute="h"), "'h' is unknown. Use g"),
        (bounded(at_least={"a": 0.2}) | {"attributes": ["g", "h"]}, "name the attribute"),
        (bounded(prefixes=[11]), "k is 10"),
        ({"measures": ["fair_test_failures"], "k": 201}, "too slow"),
        (bounded(at_least={"a": 0.2}) | ruled("bound_violations"), "rerank.at_least: it differs"),
        (ruled("fair_test_failures", algorithm="fair", protected="a", alpha=0.01), "it differs"),
        (ruled("fair_test_failures", algorithm="fair", protected="a", share=0.1), "due share"),
    ],
)
def test_unusable_options_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        Engine(Settings(**{"attributes": HALVES} | settings))


@pytest.mark.parametrize("attributes", [["g"], HALVES])
@pytest.mark.parametrize("only", [event("--"), event(""), event("ab" * 8, shown=0)])
def test_a_batch_with_nothing_to_judge_is_undefined(only, attributes):
    got = measure([only], attributes=attributes, measures=OPTIONS).all
    assert {r.status for r in got if r.metric in OPTIONS} == {"undefined"}
