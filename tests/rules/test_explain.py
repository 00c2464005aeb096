import pytest

import monitor
from tests.making import HALVES, Run, event, share, shared_data

SHIFT = {"name": "shift", "metric": "exposure_share", "change": 0.04, "baseline": "20m"}
PARITY = {"name": "parity", "metric": "exposure_parity", "below": 0.8}


def mixed(weight, x, y):
    def make(rng):
        name, p = ("x", x) if rng.random() < weight else ("y", y)
        return share(p, context={"s": name})(rng)

    return make


def as_arms(traffic):
    """The same slices as arms of a test, between which a move isn't demand."""
    return lambda rng: (made := traffic(rng)) | {"context": {"arm": made["context"]["s"]}}


def explained(rule, before, after, field="s", **settings):
    run = Run(rules=[rule], slices=[field], **settings).feed(25, before, rate=100)
    assert run.states == []
    return run.feed(12, after, rate=100).status().explanation


def test_a_ranker_that_changes_in_one_slice():
    why = explained(SHIFT, mixed(0.3, 0.4, 0.4), mixed(0.3, 0.1, 0.4))
    assert why.slices[0].name == "s=x"
    assert why.groups[0].amount == pytest.approx(-why.groups[1].amount)
    assert (why.behaviour, why.mix) == pytest.approx((-0.09, 0), abs=0.015)
    assert sum(each.amount for each in why.slices) == pytest.approx(why.behaviour, abs=0.005)
    assert "s=x makes" in why.text
    assert why.pattern is None


def test_traffic_that_moves_between_slices():
    why = explained(SHIFT, *map(as_arms, (mixed(0.2, 0.2, 0.6), mixed(0.7, 0.2, 0.6))), field="arm")
    assert (why.behaviour, why.mix) == pytest.approx((0, -0.2), abs=0.025)
    assert why.pattern == "pooled_only"
    assert "mix of traffic by arm" in why.text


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


def test_the_groups_that_decide_a_parity_are_named():
    # c is due so little that its absence proves nothing; a is surely behind b.
    shares = {"g": {"reference": {"a": 0.4995, "b": 0.4995, "c": 0.001}}}
    run = Run(rules=[PARITY], attributes=shares).feed(12, share(0.25), rate=20)
    (finding,), why = run.alerts[0].findings, run.alerts[0].explanation
    assert (finding.value, finding.group, finding.surest) == (0, "c", "a")
    assert "Worst off is g=c, with 0% of its due, and best off is g=b" in why.text
    assert "g=a is the most surely behind" in why.text
    assert run.feed(25, share(0.5), rate=20).states == ["firing", "resolved"]


def test_a_rate_is_not_called_a_part_of_a_due():
    def make(rng):
        made = event("abab")
        for item, rate in zip(made["items"], (0.1, 0.4, 0.1, 0.4), strict=True):
            item["click"] = rng.random() < rate
        return made

    rule = {"name": "clicks", "metric": "click_parity", "below": 0.8}
    why = Run(rules=[rule]).feed(12, make, rate=100).status().explanation
    rates = {each.name: each.value for each in why.groups}
    assert rates == pytest.approx({"g=a": 0.1, "g=b": 0.4}, abs=0.03)
    assert f"Worst off is g=a, at {rates['g=a']:.3g}, and best off is g=b" in why.text
    assert "due" not in why.text


@pytest.mark.parametrize("seed", range(12))
def test_neither_of_two_identical_arms_is_credited_with_the_gap(seed):
    """The move is small, so chance alone often gives one arm most of it."""
    run = Run(seed, rules=[PARITY | {"slice": {}}], slices=["s"], attributes=HALVES)
    run.feed(25, mixed(0.5, 0.46, 0.46))
    while not run.alerts:
        assert run.feed(1, mixed(0.5, 0.41, 0.41)).minute < 70
    assert "No slice stands out" in run.alerts[0].explanation.text


def test_a_slice_that_moves_the_other_way_is_not_credited_with_the_gap():
    why = explained(SHIFT | {"slice": {}}, mixed(0.1, 0.4, 0.4), mixed(0.1, 0.95, 0.2))
    assert "s=x makes" not in why.text


def test_thinner_slices_do_not_put_the_rankers_move_down_to_traffic():
    def ranker(bias):
        def make(rng):
            ids = rng.sample(range(60), 10)
            ids.sort(key=lambda n: rng.random() + bias * (n % 2))
            labels, arm = ["ab"[n % 2] for n in ids], rng.choice("wxyz")
            return event(labels, [1] * 10, ids, context={"s": arm})

        return make

    rule = {"name": "r", "metric": "amortized_unfairness", "above": 0.02, "slice": {}}
    run = Run(rules=[rule], slices=["s"]).feed(30, ranker(0), rate=100)
    while not run.alerts:
        assert run.feed(1, ranker(0.35), rate=100).minute < 60
    (finding,), why = run.alerts[0].findings, run.alerts[0].explanation
    assert why.pattern is None
    assert why.before + why.behaviour + why.mix == pytest.approx(finding.low)
    assert "No slice stands out" in why.text


def test_the_thompson_log_has_true_explanations():
    folder = shared_data("open-bandit")
    settings = {
        "catalog": {"path": str(folder / "items.csv"), "id": "item_id"},
        "attributes": ["item_feature_3"],
        "k": 3,
        "window": {"size": "1d", "step": "1h"},
    }
    alerts = monitor.replay(folder / "thompson.csv.gz", settings).alerts
    assert alerts[0].findings[0].value == 0
    assert "with 0% of its due" in alerts[0].explanation.text
    assert "over the 8h to 2019-11-24T08:00:00Z" in alerts[0].explanation.text
    assert "over the 1h to 2019-11-25T14:00:00Z" in alerts[1].explanation.text
    assert all(0 <= f.low <= f.value <= f.high <= 1 for a in alerts for f in a.findings)


def test_a_parity_of_rates_blames_the_slice_whose_groups_differ():
    def clicks(**rates):
        def make(rng):
            name = rng.choice("xy")
            made = event("abab", context={"s": name})
            for item, rate in zip(made["items"], rates[name] * 2, strict=True):
                item["click"] = rng.random() < rate
            return made

        return make

    rule = {"name": "clicks", "metric": "click_parity", "below": 0.8, "slice": {}}
    why = explained(rule, clicks(x=(0.6, 0.6), y=(0.2, 0.2)), clicks(x=(0.1, 0.1), y=(0.2, 0.6)))
    assert (why.slices[0].name, why.slices[0].traffic) == ("s=y", pytest.approx(0.5, abs=0.05))
    assert "s=y makes" in why.text


@pytest.mark.parametrize(("old", "named"), [(0.3, False), (0.5, True)])
@pytest.mark.parametrize("seed", range(4))
def test_a_new_arm_is_named_only_if_it_differs(old, named, seed):
    run = Run(seed, rules=[PARITY | {"slice": {}}], slices=["s"], attributes=HALVES)
    run.feed(24, mixed(1, 0.5, 0.5)).feed(14, mixed(0.5, old, 0.3 if old < 0.5 else 0.15))
    assert ("s=y makes" in run.alerts[0].explanation.text) == named
    why = run.status().explanation  # the window has turned over by now
    assert (why.behaviour if named else why.mix) == pytest.approx(0, abs=0.08)


def test_a_slice_that_is_gone_has_its_part_of_the_move():
    traffic = map(as_arms, (mixed(0.8, 0.4, 0.9), mixed(1, 0.4, 0.9)))
    why = explained(SHIFT | {"slice": {}}, *traffic, field="arm")
    assert (why.slices[0].name, why.slices[0].traffic) == ("arm=y", 0)
    assert sum(each.amount for each in why.slices) == pytest.approx(-0.1, abs=0.02)
    assert "arm=x makes" not in why.text


def test_a_move_that_the_slices_do_not_add_up_to_is_not_split():
    def opposite(weight):
        def make(rng):
            name = "xy"[rng.random() >= weight]
            labels = sorted("ab" * 4, key=lambda g: rng.random() + 0.5 * (g == "ab"[name == "y"]))
            return event(labels, context={"s": name})

        return make

    rule = {"name": "r", "metric": "parity_difference", "below": 0.8, "slice": {}}
    why = explained(rule, opposite(0.5), opposite(0.9), k=4)
    assert why.before > 0.9
    assert (why.behaviour, why.mix) == (None, None)
    assert "can't be split" in why.text


def test_the_parts_of_a_paritys_change_add_up_to_its_headline():
    rule = {"name": "r", "metric": "exposure_parity", "change": 0.2, "baseline": "12m"}
    run = Run(rules=[rule], attributes=HALVES).feed(25, share(0.5)).feed(12, share(0.3))
    (finding,), why = run.status().findings, run.status().explanation
    assert why.before == finding.baseline
    assert why.before + why.behaviour + why.mix == pytest.approx(finding.value)
