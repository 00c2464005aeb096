"""Small versions of benchmarks/drift, on seeds of their own."""

from statistics import median

import numpy as np
import pytest

from benchmarks.drift import lottery, trials
from benchmarks.drift.intervals import coverage
from benchmarks.drift.seasons import Seasonal
from benchmarks.drift.traffic import Traffic
from benchmarks.drift.watchers import detector, engine

SEED = 7


def test_ninety_healthy_days():
    assert trials.false_alarms(detector, trials.healthy(Traffic(), SEED, runs=6, days=15)) <= 1


@pytest.mark.parametrize(
    "traffic", [Traffic(rate=20), Traffic(rate=2000), Traffic(wander=0.02), Traffic(gap=2)]
)
def test_other_healthy_traffic(traffic):
    assert trials.false_alarms(detector, trials.healthy(traffic, SEED, runs=2, days=2)) == 0


@pytest.mark.parametrize(
    ("rate", "move", "runs", "minutes"),
    [
        (200, trials.Move(-0.08, 30), 41, 6),
        (60, trials.Move(-0.08, 30), 21, 20),
        (200, trials.Move(-0.05, 130), 15, 120),
        (200, trials.SLOW_8, 5, 1440),
    ],
)
def test_median_delay(rate, move, runs, minutes):
    streams = trials.moved(Traffic(rate), move, SEED, runs)
    assert median(trials.delays(detector, streams)) <= minutes


@pytest.mark.parametrize("traffic", [Seasonal(), Seasonal(rate=20), Seasonal(edge=24)])
def test_seasonal_traffic_alarms_once_at_most(traffic):
    assert trials.false_alarms(detector, trials.healthy(traffic, SEED, runs=1, days=25)) <= 1


@pytest.mark.parametrize(("days", "runs", "drops"), [((0, 1), 15, 1), ((14, 28), 1, 9)])
def test_median_delay_on_seasonal_traffic(days, runs, drops):
    streams = trials.dipping(Seasonal(), SEED, runs, days, drops)
    assert median(trials.dip_delays(detector, streams)) <= 12


def test_the_engine_on_batches_agrees_with_the_detector_on_sums():
    move = np.repeat([0, -0.08, 0], [480, 60, 120])
    visits = Traffic(gap=1).visits(np.random.default_rng(SEED), move)
    (fired, _), (resolved, _) = turns = list(engine(visits))
    assert 480 < fired < 540 < resolved
    assert turns == list(detector(visits))


@pytest.mark.parametrize("share", [0.4, 0.01])
def test_a_share_s_interval_is_honest_and_tight(share):
    result = coverage("exposure_share", (share, 1 - share), 2000, 3, windows=500, seed=SEED)
    assert result.covered >= 0.93
    assert result.width <= 1.3


def test_parity_of_equal_groups_reaches_one():
    assert coverage("exposure_parity", (1 / 3,) * 3, 600, 3, windows=300, seed=SEED).covered >= 0.95


@pytest.mark.parametrize(("rate", "items"), [(20, 20), (20, 1000), (200, 1000)])
def test_a_fixed_order_fires_and_a_fair_lottery_does_not(rate, items):
    assert lottery.alarms(rate, items, fair=True, limit=0.01, hours=3, seed=SEED) == 0
    assert lottery.alarms(rate, items, fair=False, limit=0.1, hours=2, seed=SEED) == 1
