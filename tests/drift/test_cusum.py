import msgspec
import numpy as np
import pytest

from monitor.core.times import DAY, HOUR, MINUTE, SECOND
from monitor.drift.cusum import Detector
from monitor.windows.sum_table import BUCKETS

CHANGE = 0.04
EVEN = np.full(BUCKETS, 50.0)
EMPTY = np.zeros(BUCKETS)


class Stream:
    """Feeds a detector as a rule does. A visitor's share has a standard deviation of 0.17."""

    def __init__(self, step=MINUTE, baseline=6 * HOUR, visitors=200, seed=0, tests=1):
        self.detector, self.rng = Detector(), np.random.default_rng(seed)
        self.step, self.baseline, self.visitors, self.tests = step, baseline, visitors, tests
        self.time, self.ready, self.raised = 0, False, 0

    def draw(self, level):
        y = self.rng.poisson(self.visitors / BUCKETS, BUCKETS).astype(float)
        return level * y + self.rng.normal(0, 0.17, BUCKETS) * np.sqrt(y), y

    def put(self, x, y):
        detector, start, was = self.detector, self.time, self.detector.shift
        self.time += self.step
        if self.ready:
            detector.update(start, self.time, x, y, CHANGE, self.tests)
        else:
            detector.learn(start, self.time, x, y)
            self.ready = detector.ready(self.baseline, CHANGE)
        self.raised += bool(detector.shift and not was)

    def run(self, level, panes):
        for _ in range(panes):
            self.put(*self.draw(level))
        return self.detector.shift

    def learned(self, level=0.4):
        for _ in range(50_000):
            self.run(level, 1)
            if self.ready:
                return self
        raise AssertionError("never ready")


@pytest.mark.parametrize(("baseline", "level"), [(0.4, 0.32), (0.4, 0.48), (1.02, 1.1)])
def test_a_shift_has_its_level_and_start(baseline, level):
    stream = Stream().learned(baseline)
    assert not stream.run(baseline, 100)
    onset = stream.time
    shift = stream.run(level, 60)
    assert shift.baseline == pytest.approx(baseline, abs=0.003)
    assert shift.low < level < shift.high < shift.low + 0.02
    assert abs(shift.start - onset) <= 2 * MINUTE


def test_half_the_change_stays_quiet_and_does_not_hide_more():
    stream = Stream().learned()
    stream.run(0.38, 5000)
    assert not stream.raised
    assert stream.run(0.345, 30)


def test_the_baseline_does_not_creep():
    stream = Stream().learned()
    baseline = stream.detector.baseline
    for level in np.linspace(0.4, 0.34, 10_000):
        stream.run(level, 1)
    assert stream.detector.shift.baseline == baseline
    assert stream.raised == 1


def test_the_alarm_stands_then_clears_promptly():
    stream = Stream().learned()
    assert stream.run(0.2, 5000)
    assert not stream.run(0.4, 10)
    stream.run(0.4, 500)
    assert stream.raised == 1
    assert stream.run(0.32, 10)


def test_a_swing_to_the_other_side_turns_the_alarm_round():
    stream = Stream().learned()
    stream.run(0.3, 200)
    assert stream.run(0.5, 5).value == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("level", [0.355, 0.36, 0.365])
def test_no_flapping_near_the_limit(level):
    stream = Stream(visitors=40).learned()
    stream.run(0.3, 30)
    assert stream.run(level, 3000)
    assert stream.raised == 1


def test_missing_or_thin_data_never_clears():
    stream = Stream().learned()
    stream.run(0.3, 30)
    lone = np.eye(BUCKETS)[3]
    for x, y in [(EMPTY, EMPTY), (EVEN * np.nan, EVEN), (0.4 * lone, lone)]:
        for _ in range(300):
            stream.put(x, y)
    assert stream.detector.shift
    assert stream.raised == 1


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_bad_number_does_not_blind_it(bad):
    stream = Stream()
    for _ in range(2):  # while learning, and after
        stream.put(np.r_[bad, 0.4 * EVEN[1:]], EVEN)
        stream.put(0.4 * EVEN, np.full(BUCKETS, bad))
        stream.learned()
    assert not stream.run(0.4, 20)
    assert stream.run(0.32, 10)


@pytest.mark.parametrize("baseline", [0.0, 0.5, 1.0])
def test_traffic_with_no_noise(baseline):
    stream, sign = Stream(), -1 if baseline else 1
    for level in [baseline] * 400 + [baseline + sign * 0.039] * 400:
        stream.put(level * EVEN, EVEN)
    assert not stream.raised
    stream.put((baseline + sign * 0.1) * EVEN, EVEN)
    assert stream.detector.shift.value == pytest.approx(baseline + sign * 0.1)
    stream.put(baseline * EVEN, EVEN)
    assert not stream.detector.shift


@pytest.mark.parametrize(("share", "found"), [(0.01, False), (0.1, True)])
def test_unknown_items_appear_in_sparse_traffic(share, found):
    stream = Stream()
    for pane in range(4000):
        y = np.eye(BUCKETS)[stream.rng.integers(BUCKETS)]
        stream.put(y * (pane > 1000 and stream.rng.random() < share), y)
    assert stream.detector.baseline == 0
    assert stream.raised == found


@pytest.mark.parametrize("visitors", [20, 200, 2000])
@pytest.mark.parametrize("arrives", [100, 500])
def test_a_bot_neither_raises_an_alarm_nor_hides_one(visitors, arrives):
    stream, bot = Stream(visitors=visitors), visitors * np.eye(BUCKETS)[7]
    stream.run(0.4, arrives)
    for level, panes, raised in [(0.4, 1000, 0), (0.32, 45, 1)]:
        for _ in range(panes):
            x, y = stream.draw(level)
            stream.put(x + bot, y + bot)
        assert stream.raised == raised
    assert stream.detector.shift.value == pytest.approx(0.32, abs=0.02)


@pytest.mark.parametrize(
    ("step", "baseline", "visitors", "quiet", "soon"),
    [
        (SECOND, HOUR, 1, 10_000, 900),
        (MINUTE, 6 * HOUR, 0.5, 10_000, 1500),
        (HOUR, 6 * HOUR, 4000, 500, 1),
        (DAY, 6 * HOUR, 5_000_000, 100, 1),
    ],
)
def test_any_step_and_rate(step, baseline, visitors, quiet, soon):
    stream = Stream(step, baseline, visitors).learned()
    assert stream.time <= max(1.01 * baseline, step) or visitors < 1
    stream.run(0.4, quiet)
    assert not stream.raised
    assert stream.run(0.3, soon)
    assert len(msgspec.json.encode(stream.detector)) < 12_000


@pytest.mark.parametrize("unit", [2.0**-30, 2.0**30])
def test_the_unit_of_y_does_not_matter(unit):
    plain, scaled = Stream(), Stream()
    for level in [0.4] * 400 + [0.34] * 50 + [0.4] * 50:
        x, y = plain.draw(level)
        plain.put(x, y)
        scaled.put(x * unit, y * unit)
        assert plain.detector.shift == scaled.detector.shift
    assert plain.raised == 1


def test_more_tests_need_more_evidence():
    def wait(tests, seed):
        stream = Stream(visitors=10, seed=seed, tests=tests).learned()
        return next(pane for pane in range(1000) if stream.run(0.32, 1))

    assert sum(wait(1, seed) for seed in range(5)) < sum(wait(1000, seed) for seed in range(5))


def test_a_restart_at_any_pane_changes_nothing():
    steady, restarted = Stream(), Stream()
    for level in [0.4] * 400 + [0.34] * 50 + [0.4] * 50:
        pane = steady.draw(level)
        steady.put(*pane)
        restarted.put(*pane)
        saved = msgspec.json.encode(restarted.detector)
        restarted.detector = msgspec.json.decode(saved, type=Detector)
        assert restarted.detector == steady.detector
    assert steady.raised == 1


@pytest.mark.parametrize("skipped", [False, True])
def test_an_outage_is_not_time_spent_learning(skipped):
    stream = Stream()
    stream.run(0.4, 60)
    for _ in range(0 if skipped else 1440):
        stream.put(EMPTY, EMPTY)
    stream.time += DAY * skipped
    stream.run(0.4, 280)
    assert not stream.ready
    stream.run(0.4, 20)
    assert stream.ready


def test_the_gaps_in_sparse_traffic_are():
    stream = Stream(visitors=2000)
    for _ in range(14):
        stream.run(0.4, 1)
        stream.time += 29 * MINUTE
    assert stream.ready


def test_too_little_is_no_baseline():
    assert not Detector().ready(0, CHANGE)
    few, lone, noisy = Stream(baseline=0), Stream(baseline=0), Stream(baseline=0, visitors=40)
    for bucket in few.rng.integers(BUCKETS, size=50):
        few.put(EMPTY, np.eye(BUCKETS)[bucket])
    for _ in range(1000):
        lone.put(EMPTY, np.eye(BUCKETS)[0])
    noisy.run(0.4, 20)
    assert not few.ready
    assert not lone.ready
    assert noisy.ready
    assert not noisy.detector.ready(0, CHANGE / 10)
