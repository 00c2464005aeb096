import msgspec
import pytest

from monitor.core.errors import InputError
from monitor.engine.engine import Engine, EngineState
from tests.making import HALVES, Run, event, share

PARITY = {"name": "parity", "metric": "exposure_parity", "below": 0.8}
SHARE = {"name": "share", "metric": "exposure_share", "attribute": "g", "group": "a"}


def parity_run(seed=0, **rule):
    return Run(seed, attributes=HALVES, rules=[PARITY | rule], slices=["s"])


def test_fires_once_and_resolves_once():
    run = parity_run().feed(15, share(0.5))
    assert (run.states, run.status().state) == ([], "ok")
    assert run.feed(15, share(0.3)).states == ["firing"]
    assert run.status().findings[0].group == "a"
    assert run.feed(15, share(0.5)).states == ["firing", "resolved"]


def test_above():
    run = Run(rules=[SHARE | {"above": 0.6}]).feed(12, share(0.5)).feed(12, share(0.8))
    assert [alert.findings[0].direction for alert in run.alerts] == ["up"]


def test_holds_before_it_fires():
    run = parity_run(hold="5m").feed(4, share(0.1))
    assert (run.states, run.status().state) == ([], "pending")
    assert run.feed(1, share(0.1)).alerts[0].time == "2026-03-01T08:05:00Z"


@pytest.mark.parametrize("seed", range(3))
def test_noise_on_thin_traffic_does_not_fire(seed):
    run = parity_run(seed, hold="0s").feed(200, share(0.45, length=3), rate=4)
    assert run.states == []


def test_one_visitor_repeating_an_unfair_list_does_not_fire():
    def traffic(rng):
        return event("b" * 10, user={"id": "bot"}) if rng.random() < 0.5 else share(0.5)(rng)

    run = parity_run().feed(15, traffic)
    reading = run.engine.snapshot().readings[0]
    assert reading.value > 0.9
    assert "one visitor repeats a list" in reading.note
    assert run.states == []


def test_a_value_that_hovers_at_the_limit_does_not_flap():
    run = parity_run().feed(10, share(0.3), rate=200).feed(60, share(0.444), rate=200)
    assert run.states == ["firing"]


@pytest.mark.parametrize("rate", [0, 1])
def test_thin_or_missing_data_never_resolves(rate):
    run = parity_run().feed(10, share(0.2)).feed(30, lambda _: event("abbaabbaab"), rate=rate)
    status = run.status()
    assert (run.states, status.firing, status.measurable) == (["firing"], True, False)


def test_no_data_is_a_state_of_its_own():
    run = parity_run().feed(5, share(0.5)).feed(11, share(0.5), rate=0)
    assert (run.status().state, run.status().reason) == (
        "cant_measure",
        "there are no lists in the window",
    )


def test_a_named_group_that_vanishes_has_a_share_of_zero():
    run = Run(rules=[SHARE | {"below": 0.2}]).feed(5, share(0))
    assert run.alerts[0].findings[0].value == 0


def test_a_stray_label_neither_fires_nor_blocks_resolving():
    def traffic(p):
        def make(rng):
            labels = sorted("aaaaabbbbb", key=lambda g: rng.random() + p * (g == "a"))
            return event([*labels, "typo" if rng.random() < 0.005 else "a"], shown=5)

        return make

    run = Run(rules=[PARITY]).feed(20, traffic(0))
    assert run.states == []
    assert run.feed(12, traffic(1)).feed(20, traffic(0)).states == ["firing", "resolved"]


def test_a_rule_watches_slices_unless_told_which():
    def traffic(rng):
        return share(0.2, context={"s": "x"})(rng) if rng.random() < 0.08 else share(0.52)(rng)

    (finding,) = parity_run().feed(12, traffic, rate=150).alerts[0].findings
    assert finding.slice == {"s": "x"}
    assert parity_run(slice={}).feed(12, traffic, rate=150).states == []


def test_a_vanished_slice_needs_a_reset():
    run = parity_run(slice=None).feed(10, share(0.2, context={"s": "x"})).feed(25, share(0.5))
    assert "fairmon reset parity" in run.status().reason
    assert [each.state for each in run.engine.reset("parity")] == ["resolved"]
    assert run.feed(1, share(0.5)).status().state == "ok"


def test_amortized_unfairness_waits_for_a_full_window():
    rule = {"name": "a", "metric": "amortized_unfairness", "above": 0.3, "hold": "0s"}
    run = Run(rules=[rule], k=1).feed(9, lambda _: event("abab", [1] * 4))
    assert run.status().state == "learning"
    assert run.feed(1, lambda _: event("abab", [1] * 4)).states == ["firing"]


def test_a_backlog_is_recorded_but_does_not_page():
    run = parity_run().feed(10, share(0.2), backlog=True)
    assert (run.alerts[0].backlog, run.status().firing) == (True, False)
    run.engine.go_live()
    assert run.status().firing


def test_an_alert_survives_a_restart_and_a_new_limit():
    run = parity_run().feed(10, share(0.2))
    state = msgspec.msgpack.decode(msgspec.msgpack.encode(run.engine.state()), type=EngineState)
    run.engine = Engine(parity_run(below=0.7).engine.settings, None, state)
    assert run.status().firing
    assert run.feed(5, share(0.2)).states == ["firing"]


@pytest.mark.parametrize("edit", [{"below": 0.05}, {"above": 0.8}])
def test_an_alert_resolves_once_its_limit_is_edited_away(edit):
    def steady(_):
        return event("bbbbbbbbaa")

    run = Run(rules=[SHARE | {"below": 0.4}]).feed(5, steady)
    settings, old = Run(rules=[SHARE | edit]).engine.settings, run.engine
    run.engine = Engine(settings, None, old.state(), old.window.copy_panes())
    assert run.feed(3, steady).states == ["firing", "resolved"]


def test_a_firing_rule_tells_its_present_value():
    run = parity_run(hold="20m").feed(20, share(0.2)).feed(12, share(0.5))
    assert run.status().findings[0].value > 0.9
    assert "not yet surely clear of its limit" in run.status().explanation.text


def test_what_a_rule_cannot_see_is_never_just_ok():
    run = Run(attributes=["g", "h"], rules=[PARITY]).feed(5, share(0.5))
    assert (run.status().state, run.status().reason[:9]) == ("cant_measure", "h has too")
    run = parity_run().feed(5, share(0.5)).feed(1, lambda _: event("--", context={"s": "x"}))
    assert run.status().reason == "too little data to judge: s=x"


def test_each_attribute_found_gets_the_default_rules():
    rules = Run().feed(1, share(0.5)).engine.snapshot().rules
    assert [(rule.name, rule.metric, rule.condition) for rule in rules] == [
        ("g_parity", "exposure_parity", "below 0.8"),
        ("g_shift", "exposure_share", "moves by more than 0.04"),
    ]


def test_a_vanished_attribute_keeps_its_rules_until_it_is_reset():
    run = Run().feed(1, share(0.5)).feed(11, lambda _: event("-"))
    assert run.status().state == "cant_measure"
    run.engine.reset("g_shift")
    assert run.feed(1, lambda _: event("-")).engine.snapshot().rules == []
    assert len(run.feed(1, share(0.5)).engine.snapshot().rules) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"metric": "exposure_party"}, r"rules\[0\].metric.*Use exposure_parity\."),
        ({"attribute": "age"}, r"rules\[0\].attribute: 'age' is unknown. Use g"),
        ({"group": "a"}, r"rules\[0\].group"),
        ({"metric": "skew", "attribute": "g", "group": "c"}, "Use a or b"),
        ({"below": 80}, "0.8 for 80%"),
        ({"slice": {"t": "x"}}, "Add it to `slices`"),
        ({"rerank": {"algorithm": "magic"}}, r"rerank\.algorithm"),
        ({"metric": "unknown_share", "rerank": True}, "no reranker can repair"),
    ],
)
def test_a_rule_that_could_never_work_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        parity_run(**change)
