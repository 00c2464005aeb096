import random
from contextlib import closing

import pytest

from monitor.config.settings import Settings
from monitor.core.errors import InputError
from monitor.daemon.plan import Plan
from tests.journal.test_stored_formats import Rig, encoded
from tests.making import HALVES, T0, Run, event, measure, share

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


def test_a_restart_and_a_reload_keep_the_places(tmp_path):
    settings, rng = Settings(slices=["s"]), random.Random(0)

    def sliced(rig, minute):
        events = [crowd(rng) | {"time": T0 + 60 * minute + n / 10} for n in range(600)]
        return {r["slice"].get("s") for r in rig.feed(encoded(events))["readings"]}

    with closing(Rig(tmp_path, settings)) as rig:
        *_, before = (sliced(rig, minute) for minute in range(4))
    with closing(Rig(tmp_path, settings)) as rig:
        sliced(rig, 4)
        rig.plan = Plan.of(settings)
        *_, after = (sliced(rig, minute) for minute in range(5, 9))
    assert len(before) > 100
    assert len(after - before) <= 1


def test_a_named_slice_has_a_place_in_a_full_horizon():
    run = Run(slices=["s"], rules=[PARITY | {"slice": {"s": "late"}}], window={"size": "1m"})
    for minute in range(0, 10, 2):
        run.feed(1, lambda r, m=minute: event("ab", context={"s": f"{m} {r.randrange(100)}"}), 300)
        run.feed(1, share(0.5), rate=1)
    run.feed(1, lambda r: event("ab", context={"s": r.choice(["late", "other"])}))
    (day, _) = run.feed(2, share(0.5), rate=1).engine.horizons.copy_panes().values()
    held = {dict(slice_).get("s") for pane in day.values() for slice_, _ in pane.served.tables}
    assert held & {"late", "other"} == {"late"}
