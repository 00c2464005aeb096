"""Events that come after their panes have closed count as if they had come in time."""

import random
from contextlib import closing

import pytest

from monitor.config.settings import Settings
from monitor.core.times import HOUR, MINUTE, SECOND
from monitor.engine.engine import Engine
from tests.journal.test_coarse_panes import LATER, PARITY, traffic
from tests.journal.test_stored_formats import Rig
from tests.making import HALVES, T0, batch_of, encoded, event

START = T0 * SECOND


def held(engine):
    """The readings of the window and of each horizon."""
    periods = [*engine.horizons.served, *engine.horizons.own]
    snapshot = engine.snapshot()
    measures = [each for each in engine.measures if each.name in ("exposure_ratio", "ndkl")]
    longer = [each.view.readings(measures) for each in periods]
    assert all(longer)
    return [snapshot.readings, snapshot.own_readings, *longer]


@pytest.mark.parametrize("window", [{"step": "10m"}, {"size": "2d"}], ids=["hour", "coarse"])
def test_any_order_and_restarts_give_the_same_readings(window, tmp_path):
    settings = Settings(attributes=HALVES, rules=[PARITY], window=window)
    rng, events = random.Random(0), traffic(0, 60, 900)
    for each in events[::7]:
        for position, item in zip(range(10, 0, -1), each["items"], strict=True):
            item["original_position"] = position
    with closing(Rig(tmp_path / "in order", settings, LATER)) as rig:
        rig.feed(encoded(events))
        expected = held(rig.daemon.engine)
    shuffled = rng.sample(events, len(events))
    for part in range(3):
        with closing(Rig(tmp_path / "shuffled", settings, LATER)) as rig:
            for half in (0, 1):
                status = rig.feed(encoded(shuffled[2 * part + half :: 6] + shuffled[:5]))
            found = held(rig.daemon.engine)
    assert status["events"] == {"accepted": len(events), "rejected": 0, "duplicate": 30, "late": 0}
    assert sum(status["delayed_events"].values()) > len(events) / 2
    assert len(expected) >= 4
    assert found == expected
    with closing(Rig(tmp_path / "shuffled", settings, LATER)) as rig:
        assert held(rig.daemon.engine) == expected


def test_a_change_rule_sees_traffic_that_always_comes_after_its_panes_have_closed():
    """A shipper sends every five minutes, and event time runs on in between."""
    rule = {"name": "shift", "metric": "exposure_share", "change": 0.05, "baseline": "1h"}
    settings, rng = Settings(attributes=HALVES, rules=[rule]), random.Random(0)
    engine, alerts = Engine(settings), []
    for minute in range(5, 150, 5):
        share, end = 0.5 if minute <= 120 else 0.3, START + minute * MINUTE
        for closed in engine.advance(end):
            alerts += closed.events
        events = [
            event(["ab"[rng.random() > share] for _ in range(10)], time=T0 + 60 * minute - 1 - n)
            for n in range(300)
        ]
        engine.add(engine.tallier.panes(batch_of(events, settings)))
    assert [each.state for each in alerts] == ["firing"]
    assert engine.evaluators["shift"].state.since > START + 2 * HOUR


def test_what_waits_for_the_next_step_outlasts_a_restart(tmp_path):
    settings = Settings(attributes=HALVES, window={"lateness": "0s"})
    with closing(Rig(tmp_path, settings)) as rig:
        rig.feed(encoded([event("ab", time=T0), event("ab", time=T0 + 60)]))
        rig.feed(encoded([event("ab", time=T0 + 1)] * 3))
    with closing(Rig(tmp_path, settings)) as rig:
        rig.feed(encoded([event("ab", time=T0 + 120)]))
        assert b'fairmon_lists_total{slice="all"} 4' in rig.server.pages["/metrics"]
