"""Verdicts over a day and a week, where the window is too thin."""

import pytest

from tests.making import HALVES, Run, event, share

PARITY = {"name": "parity", "metric": "exposure_parity", "below": 0.8}
HOUR = 60  # minutes
UNFAIR = 0.42  # a share, which gives a parity of 0.72


def thin(seed=0):
    return Run(seed, attributes=HALVES, rules=[PARITY], window={"size": "1h", "step": "10m"})


def hours(run, count, part):
    """The rule's state after each hour of two lists a minute."""
    return [run.feed(HOUR, share(part), rate=2).status().state for _ in range(count)]


@pytest.mark.parametrize("seed", range(2))
def test_thin_unfair_traffic_is_never_ok_and_fires_within_a_day(seed):
    run = thin(seed)
    assert "ok" not in hours(run, 24, UNFAIR)
    assert run.states == ["firing"]
    status = run.feed(20, share(0.47), rate=2).status()
    assert "over the 1d to" in status.explanation.text


def test_thin_fair_traffic_is_ok_over_the_day():
    run = thin()
    states = hours(run, 12, 0.5)
    assert states[4:].count("ok") >= 7
    assert run.states == []


def test_an_incident_that_is_over_does_not_fire_again_from_the_day():
    run = thin().feed(HOUR, share(0.2), rate=20).feed(80, share(0.5), rate=20)
    assert run.states == ["firing", "resolved"]
    hours(run, 6, 0.5)
    assert run.states == ["firing", "resolved"]


def test_a_good_day_does_not_hide_a_bad_hour():
    run = thin().feed(3 * HOUR, share(0.5), rate=30)
    assert run.feed(HOUR, share(0.41), rate=3).status().state != "ok"


def test_a_good_day_does_not_cover_an_outage():
    run = thin().feed(2 * HOUR, share(0.5), rate=10).feed(70, share(0.5), rate=0)
    assert run.status().reason == "there are no lists in the window"


def test_a_group_too_rare_for_the_window_is_judged_over_the_day():
    shares = {"g": {"reference": {"a": 0.495, "b": 0.495, "c": 0.01}}}
    run = Run(attributes=shares, rules=[PARITY], window={"size": "10m", "step": "10m"})
    run.feed(5 * HOUR, lambda rng: event(rng.sample("ababababab", 10)), rate=4)
    assert run.states == ["firing"]
    assert run.status().findings[0].group == "c"


def test_horizons_can_be_switched_off():
    window = {"size": "1h", "step": "10m", "horizons": []}
    run = Run(attributes=HALVES, rules=[PARITY], window=window)
    assert "cant_measure" in hours(run, 8, 0.5)[4:]


@pytest.mark.parametrize(("seed", "period"), [(3, "1h"), (4, "18h")])
def test_a_thin_window_within_the_incident_is_not_given_as_the_value_before(seed, period):
    run = thin(seed)
    hours(run, 2, 0.5)
    hours(run, 20, UNFAIR)
    (alert,) = run.alerts
    assert alert.findings[0].period == period
    assert alert.explanation.before is None or alert.explanation.before > 0.8
