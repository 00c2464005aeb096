import random

import pytest

from monitor.config.settings import Settings
from monitor.core.errors import InputError
from tests.making import HALVES, Run, event, measure, share

PARITY = {"name": "parity", "metric": "exposure_parity", "below": 0.8}


def lists_by_slice(run):
    readings = run.engine.snapshot().readings
    return {
        r.slice.get("s"): r.n for r in readings if (r.metric, r.group) == ("exposure_share", "a")
    }


def crowd(rng):
    return event("ab", context={"s": rng.randrange(150)})


def test_a_slice_that_a_rule_names_always_has_a_place():
    run = Run(slices=["s"], rules=[PARITY | {"slice": {"s": "late"}}]).feed(3, crowd, rate=300)
    assert (
        lists_by_slice(run.feed(1, lambda _: event("ab", context={"s": "late"}), rate=2))["late"]
        == 2
    )


def test_a_busy_newcomer_takes_the_quietest_place():
    def traffic(rng):
        return event("ab", context={"s": "late"}) if rng.random() < 0.2 else crowd(rng)

    found = lists_by_slice(Run(slices=["s"]).feed(3, crowd, rate=300).feed(4, traffic, rate=300))
    assert found["late"] > 200
    assert len(found) < 115
    assert sum(found.values()) == 2 * found[None]


def test_a_crossed_slice_reads_as_its_events_alone():
    rng = random.Random(0)
    events = [
        share(0.5, context={"c": rng.choice("xy"), "arm": rng.choice("AB")})(rng) for _ in range(40)
    ]
    own = [each for each in events if each["context"] == {"c": "y", "arm": "B"}]
    got = measure(events, slices=[["c", "arm"]])("exposure_share", "a", c="y", arm="B")
    assert (got.value, got.n) == (measure(own)("exposure_share", "a").value, len(own))


@pytest.mark.parametrize("named", [None, {"arm": "B", "c": "y"}])
def test_a_regression_in_one_category_of_one_arm_names_both(named):
    def traffic(rng):
        context = {"c": rng.choice("wxyz"), "arm": rng.choice("AB")}
        return share(0.1 if context == {"c": "y", "arm": "B"} else 0.5, context=context)(rng)

    run = Run(attributes=HALVES, slices=["c", ["c", "arm"]], rules=[PARITY | {"slice": named}])
    assert "c=y,arm=B" in run.feed(5, traffic, rate=300).alerts[0].explanation.text


def test_a_rule_needs_its_crossing_to_be_sliced():
    with pytest.raises(InputError, match=r"\[c, arm\] isn't sliced"):
        Run(slices=["c", "arm"], rules=[PARITY | {"slice": {"c": "y", "arm": "B"}}])
    with pytest.raises(ValueError, match="different fields"):
        Settings(slices=[["c", "c"]])
