import numpy as np
import pytest

from monitor.config.settings import Settings
from monitor.core.times import HOUR, MINUTE, SECOND
from monitor.engine.admission import AdmissionState
from monitor.engine.watermark import Watermark
from tests.making import T0

NOW = T0 * SECOND


def fresh():
    return Watermark(Settings(window={"lateness": "0s"}), AdmissionState())


def live(watermark, now, **times):
    """Each named partition gets an event, and is read to its end."""
    for partition, time in times.items():
        watermark.read(partition, np.array([time]), now)
        watermark.caught_up(partition, now)
    watermark.find_stragglers(times, now)
    watermark.keep_moving(times, [], now)
    return watermark.at(times, now)


def test_it_waits_for_the_slowest_busy_partition():
    watermark = fresh()
    watermark.read("a", np.array([NOW]), NOW)
    watermark.caught_up("a", NOW)
    assert watermark.at("ab", NOW) is None
    assert live(watermark, NOW, a=NOW, b=NOW - MINUTE) == NOW - MINUTE


def test_a_fast_clock_moves_it_no_further_than_the_present():
    assert live(fresh(), NOW, a=NOW + 3 * MINUTE) == NOW


def test_in_a_backlog_it_stays_behind_events_from_right_clocks():
    watermark, rng = fresh(), np.random.default_rng(0)
    true = NOW - 9 * HOUR + np.arange(6000) * 300_000
    written = true + rng.choice([0, 3 * MINUTE, 5 * HOUR], 6000, p=[0.6, 0.3, 0.1])
    for end in range(200, 6000, 200):
        watermark.read("a", written[end - 200 : end], NOW)
        assert true[end] - 10 * MINUTE < watermark.at("a", NOW) <= true[end]


def test_time_runs_on_when_all_is_quiet():
    watermark = fresh()
    live(watermark, NOW, a=NOW - HOUR)
    assert watermark.at([], NOW + 5 * MINUTE) == NOW - 55 * MINUTE


def test_a_partition_hours_behind_is_waited_for_only_as_a_silent_one_is():
    watermark = fresh()
    times = [NOW + n * SECOND for n in range(12)]
    marks = [live(watermark, now, a=now, b=now - 5 * HOUR) for now in times]
    assert marks == [now - 5 * HOUR for now in times[:10]] + times[10:]
    assert watermark.stragglers() == {"b": 5 * HOUR}
    later = NOW + 10 * MINUTE
    assert live(watermark, later, b=later - 5 * HOUR) == later  # it doesn't stop time running on
    later += 5 * SECOND
    assert live(watermark, later, a=later, b=later - SECOND) == later - SECOND
    assert not watermark.stragglers()


def test_a_backfill_that_keeps_up_with_the_others_is_waited_for():
    watermark = fresh()
    for n in range(60):
        time = NOW - 100 * HOUR + n * HOUR
        assert live(watermark, NOW + n * SECOND, a=time, b=time - 2 * HOUR) == time - 2 * HOUR


def test_one_event_on_a_quiet_partition_leaves_no_other_behind():
    watermark = fresh()
    live(watermark, NOW, a=NOW, b=NOW - 5 * HOUR)
    for now in range(NOW, NOW + 5 * MINUTE, SECOND):
        assert live(watermark, now, b=now - 5 * HOUR) == now - 5 * HOUR


def test_a_partition_that_comes_in_bursts_shows_that_another_is_behind():
    watermark = fresh()
    for n, now in enumerate(range(NOW, NOW + MINUTE, SECOND)):
        mark = live(watermark, now, b=now - 5 * HOUR, **({} if n % 30 else {"a": now}))
    assert (mark, list(watermark.stragglers())) == (now, ["b"])


def test_a_straggler_that_has_gone_silent_is_forgotten():
    watermark = fresh()
    for now in range(NOW, NOW + MINUTE, SECOND):
        live(watermark, now, a=now, b=now - 5 * HOUR)
    for minutes, named in ((9, ["b"]), (11, [])):
        live(watermark, now + minutes * MINUTE, a=now + minutes * MINUTE)
        assert list(watermark.stragglers()) == named


@pytest.mark.parametrize("step", ["1s", "1m"])
def test_it_goes_on_at_half_pace_after_a_clock_has_gone_back(step):
    watermark = Watermark(Settings(window={"lateness": "0s", "step": step}), AdmissionState())
    live(watermark, NOW, a=NOW)
    marks = [
        live(watermark, NOW + n * MINUTE // 6, a=NOW - HOUR + n * MINUTE // 6) for n in range(1081)
    ]
    assert marks[360] == NOW + 30 * MINUTE
    assert marks[1080] == NOW + 2 * HOUR  # the events have caught up


def test_it_stands_still_for_a_partition_that_cant_be_read():
    watermark = fresh()
    live(watermark, NOW, a=NOW)
    for now in range(NOW, NOW + HOUR, MINUTE):
        watermark.keep_moving("a", "a", now)
    watermark.keep_moving("a", [], now + SECOND)
    assert watermark.at("a", now + SECOND) == NOW


def test_quiet_partitions_that_are_behind_cant_take_turns_to_hold_it():
    watermark = fresh()
    for n, now in enumerate(range(NOW, NOW + MINUTE, 4 * SECOND)):
        mark = live(watermark, now, a=now, **{f"b{n}": now - 5 * HOUR})
    assert (mark, f"b{n}" in watermark.stragglers()) == (now, True)


def test_one_event_from_a_fast_clock_leaves_no_partition_behind():
    watermark = fresh()
    live(watermark, NOW, a=NOW + MINUTE, b=NOW - 2 * HOUR)
    for now in range(NOW, NOW + 5 * MINUTE, SECOND):
        assert live(watermark, now, a=now - 2 * HOUR, b=now - 2 * HOUR) == now - 2 * HOUR


@pytest.mark.parametrize("pause", [0, 10 * MINUTE])
def test_it_doesnt_run_away_from_events_that_move_slowly(pause):
    watermark = fresh()
    live(watermark, NOW, a=NOW)
    watermark.keep_moving([], [], NOW + pause)
    marks = [
        live(watermark, NOW + pause + n * 4 * SECOND, a=NOW + n * SECOND) - NOW for n in range(1800)
    ]
    assert marks[1500:] == [n * SECOND for n in range(1500, 1800)]
    assert marks[900] >= pause + 4 * MINUTE  # panes closed meanwhile


def test_it_goes_on_when_event_times_all_but_stop():
    watermark = fresh()
    marks = [live(watermark, NOW + n * SECOND, a=NOW + n * 1000) for n in range(601)]
    assert marks[-1] == NOW + 5 * MINUTE
