import pytest

from tests.making import HALVES, Run, event, share

SHIFT = {"name": "shift", "metric": "exposure_share", "change": 0.04, "baseline": "20m"}
PARITY = {"name": "parity", "metric": "exposure_parity", "below": 0.8}


def mixed(weight, x, y):
    def make(rng):
        name, p = ("x", x) if rng.random() < weight else ("y", y)
        return share(p, context={"s": name})(rng)

    return make


def explained(rule, before, after, **settings):
    run = Run(rules=[rule], slices=["s"], **settings).feed(25, before, rate=100)
    assert run.states == []
    return run.feed(12, after, rate=100).status().explanation


def test_a_ranker_that_changes_in_one_slice():
    why = explained(SHIFT, mixed(0.3, 0.4, 0.4), mixed(0.3, 0.1, 0.4))
    assert why.slices[0].name == "s=x"
    assert why.groups[0].amount == pytest.approx(-why.groups[1].amount)
    assert (why.behaviour, why.mix) == pytest.approx((-0.09, 0), abs=0.015)
    assert sum(each.amount for each in why.slices) == pytest.approx(why.behaviour + why.mix)
    assert "s=x makes" in why.text
    assert why.pattern is None


def test_traffic_that_moves_between_slices():
    why = explained(SHIFT, mixed(0.2, 0.2, 0.6), mixed(0.7, 0.2, 0.6))
    assert (why.behaviour, why.mix) == pytest.approx((0, -0.2), abs=0.025)
    assert why.pattern == "pooled_only"
    assert "mix of traffic by s" in why.text


def test_candidates_that_change_are_traffic_too():
    why = explained(SHIFT, share(0.5, length=20), share(0.3, length=20))
    assert (why.behaviour, why.mix) == pytest.approx((0, -0.2), abs=0.02)


def test_slices_that_cancel_out_are_flagged():
    why = explained(PARITY, mixed(0.5, 0.5, 0.5), mixed(0.5, 0.3, 0.7), attributes=HALVES)
    assert why.pattern == "slices_only"


def test_a_threshold_rule_compares_with_the_traffic_before_it():
    why = explained(PARITY, mixed(0.5, 0.5, 0.5), mixed(0.5, 0.3, 0.3), attributes=HALVES)
    assert why.before > 0.95
    assert (why.before + why.behaviour, why.mix) == pytest.approx((3 / 7, 0), abs=0.04)
    assert "Worst off is g=a" in why.text
    assert "No slice stands out" in why.text


def test_a_measure_without_groups_still_names_them():
    rule = {"name": "a", "metric": "amortized_unfairness", "above": 0.3}
    why = Run(rules=[rule], k=1).feed(15, lambda _: event("ba", [1, 1])).alerts[0].explanation
    assert "Worst off is g=a, with 0% of its due" in why.text
    assert why.before is None
