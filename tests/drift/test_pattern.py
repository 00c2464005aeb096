"""The daily and weekly pattern, through the detector. Panes are ten minutes long, for speed."""

import msgspec
import numpy as np
import pytest

from benchmarks.drift.seasons import MONDAY
from monitor.core.times import DAY, HOUR, MINUTE
from monitor.drift.cusum import Detector
from tests.drift.test_cusum import Stream

SATURDAY = 120  # hours from Monday 00:00, like all times here
WEEK = 168


def cycle(hour):
    return 0.04 * np.cos(2 * np.pi * (hour - 3) / 24)  # a baseline from midnight is at the peak


def week(hour, size=0.07):
    return cycle(hour) + size * (hour % WEEK >= SATURDAY)


def flat(hour):
    return 0.0


def dropped(shape, *stretches):
    return lambda hour: shape(hour) - 0.08 * any(a <= hour < b for a, b in stretches)


class Site(Stream):
    """About 200 lists a minute, on a local clock."""

    def __init__(self, start=0, zone=0, step=10 * MINUTE, seed=0, **options):
        super().__init__(step, visitors=40 * step / MINUTE, seed=seed, **options)
        self.origin = MONDAY * MINUTE - round(zone * HOUR)
        self.time, self.alarms = self.origin + start * HOUR, []

    @property
    def hour(self):
        return (self.time - self.origin) / HOUR

    def until(self, end, shape):
        while self.hour < end:
            raised = self.raised
            self.run(0.4 + shape(self.hour + self.step / HOUR / 2), 1)
            self.alarms += [self.hour] * (self.raised - raised)
        return self


def soon_after(*hours):
    return pytest.approx([hour + 0.3 for hour in hours], abs=0.25)


@pytest.mark.parametrize("start", range(0, 24, 3))
def test_a_daily_cycle_is_quiet_from_the_first_day(start):
    assert not Site(start, seed=start).until(start + 60, cycle).alarms


@pytest.mark.parametrize("onset", [7, 11, 15, 19, 23, 27, 40])
def test_a_drop_is_found_and_stands_at_any_phase_of_the_first_days(onset):
    site = Site(seed=onset).until(onset + 48, dropped(cycle, (onset, WEEK)))
    assert site.alarms == soon_after(onset)
    shift = site.detector.shift
    assert shift.value - shift.baseline == pytest.approx(-0.08, abs=0.015)


def test_the_allowance_is_the_pattern_less_its_mean_in_the_baseline():
    site = Site().until(2 * WEEK + SATURDAY + 15, week)
    expected = week(site.hour) - np.mean(cycle(np.linspace(0, 6)))
    assert site.detector.allowance == pytest.approx(expected, abs=0.005)


def test_a_small_cycle_is_left_to_the_test():
    assert Site().until(63, lambda hour: cycle(hour) / 4).detector.allowance == 0


@pytest.mark.parametrize(
    ("start", "zone", "size"),
    [(0, 0, 0.07), (60, 14, -0.07), (110, -12, 0.07), (125, 5.5, 0.07), (155, -8, -0.07)],
)
def test_only_the_first_change_between_weekdays_and_weekend_alarms(start, zone, size):
    site = Site(start, zone).until(start + 4 * WEEK, lambda hour: week(hour, size))
    assert site.alarms == soon_after(SATURDAY if start < SATURDAY else WEEK)
    assert not site.detector.shift


def test_a_weekend_of_friday_and_saturday():
    site = Site(zone=3).until(3 * WEEK, lambda hour: week(hour + 24))
    assert site.alarms == soon_after(SATURDAY - 24)


@pytest.mark.parametrize("size", [0.07, -0.07])
def test_a_drop_is_found_late_in_the_second_weekend(size):
    onset = WEEK + SATURDAY + 30
    site = Site().until(onset + 2, dropped(lambda hour: week(hour, size), (onset, 3 * WEEK)))
    assert site.alarms == soon_after(SATURDAY, onset)


@pytest.mark.parametrize(("shape", "onset"), [(flat, 10), (cycle, SATURDAY), (week, WEEK + 30)])
def test_a_regression_that_stands_keeps_its_alarm(shape, onset):
    site = Site().until(onset, shape)
    site.alarms.clear()
    site.until(5 * WEEK, dropped(shape, (onset, 5 * WEEK)))
    assert site.alarms == soon_after(onset)
    assert site.detector.shift


@pytest.mark.parametrize("shape", [flat, cycle])
@pytest.mark.parametrize(
    ("start", "end", "later"), [(10, 13, 24), (34, 37, 24), (34, 37, WEEK), (24, 96, WEEK)]
)
@pytest.mark.parametrize("recurs", [False, True])
def test_a_regression_that_was_fixed_is_not_learned(shape, start, end, later, recurs):
    stretches = [(start, end), (start + later, end + later)][: 1 + recurs]
    site = Site().until(end + later + 30, dropped(shape, *stretches))
    assert site.alarms == soon_after(*(onset for onset, _ in stretches))


@pytest.mark.parametrize("first", [SATURDAY, WEEK + SATURDAY])
def test_a_regression_over_one_weekend_is_outvoted(first):
    third = 2 * WEEK + SATURDAY
    site = Site().until(third + 2, dropped(cycle, (first, first + 48), (third, third + 48)))
    assert site.alarms == soon_after(first, third)


@pytest.mark.parametrize(("onset", "hours"), [(WEEK + 24, 24), (WEEK + 24, 240), (4 * WEEK, 240)])
def test_a_slow_drift_is_found(onset, hours):
    site = Site().until(onset + hours, lambda h: week(h) - 0.08 * max(0, h - onset) / hours)
    assert onset + 0.4 * hours < site.alarms[1] < onset + 0.75 * hours


def office(hour):
    return 0.08 * (9 <= hour % 24 < 18)


@pytest.mark.parametrize("clocks", [-1, 1])
@pytest.mark.parametrize("shape", [week, office])
def test_a_change_of_the_clocks_is_quiet(shape, clocks):
    site = Site().until(2 * WEEK + 50, shape)
    site.alarms.clear()
    assert not site.until(5 * WEEK, lambda hour: shape(hour + clocks)).alarms


def test_a_sharp_daily_edge_alarms_until_it_has_recurred():
    alarms = Site().until(2 * WEEK, office).alarms
    assert alarms[:3] == soon_after(9, 33, 57)
    assert len(alarms) <= 5


@pytest.mark.parametrize("gap", [100 * 24 + 5, -100 * 24 + 5])
@pytest.mark.parametrize("days", [9, 30])
def test_a_baseline_from_an_old_log_brings_its_pattern(days, gap):
    site = Site(baseline=days * DAY).until(days * 24, week)
    site.time += gap * HOUR
    onset = site.hour + 2 * WEEK + 3
    assert site.until(onset + 2, dropped(week, (onset, onset + 2))).alarms == soon_after(onset)


@pytest.mark.parametrize(("start", "hours"), [(30, 9), (WEEK + 100, 30), (WEEK + 30, 1000)])
def test_an_outage_is_quiet(start, hours):
    site = Site().until(start, week)
    site.time += hours * HOUR
    assert site.until(site.hour + 3 * WEEK, week).alarms == soon_after(SATURDAY)


@pytest.mark.parametrize("baseline", [6, 24])
def test_after_forgetting_the_old_cycle_is_not_expected(baseline):
    site = Site(baseline=baseline * HOUR).until(baseline, lambda hour: 2 * cycle(hour - 6))
    site.detector.forget_pattern()
    assert not site.until(60, flat).alarms
    assert site.until(WEEK + 50, lambda hour: 0.07 * (SATURDAY <= hour < WEEK)).raised == 1
    assert site.detector.pattern.weekend


def without_pattern(detector):
    fields = msgspec.to_builtins(detector)
    del fields["pattern"], fields["allowance"]
    return msgspec.convert(fields, Detector)


def test_a_detector_stored_without_a_pattern_learns_one():
    site = Site().until(6, cycle)
    site.detector = without_pattern(site.detector)
    assert not site.until(80, cycle).alarms


def test_a_detector_stored_without_a_pattern_keeps_its_alarm():
    shape = dropped(flat, (20, WEEK))
    site = Site().until(38, shape)
    site.detector = without_pattern(site.detector)
    assert site.until(100, shape).alarms == soon_after(20)
    assert site.detector.shift


@pytest.mark.parametrize(("step", "hours"), [(MINUTE // 6, 20), (7 * MINUTE, 72), (HOUR, 72)])
def test_any_step_up_to_an_hour(step, hours):
    site = Site(step=step).until(hours, cycle)
    assert not site.alarms
    assert site.detector.allowance


def test_longer_panes_have_no_pattern():
    site = Site(step=2 * HOUR).until(WEEK, cycle)
    assert site.detector.allowance == 0
    assert site.raised >= 6


def test_the_state_is_small_and_survives_restarts():
    steady, restarted, sizes = Site(step=HOUR), Site(step=HOUR), []
    for hour in range(7, 4 * WEEK, 7):
        steady.until(hour, week)
        saved = msgspec.json.encode(restarted.until(hour, week).detector)
        restarted.detector = msgspec.json.decode(saved, type=Detector)
        assert restarted.detector == steady.detector
        sizes.append(len(msgspec.json.encode(steady.detector.pattern)))
    assert max(sizes) < 5000
    assert sizes[-1] < 500
