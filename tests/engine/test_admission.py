import pytest

from monitor.config.settings import Settings
from monitor.core.times import DAY, HOUR, SECOND
from monitor.engine.admission import Admission
from monitor.formats.native.events import decode
from tests.making import T0, encoded, event

START = T0 * SECOND
NOW = START + HOUR


def admit(admission, seconds, ids=None, now=NOW, arrival=0, closed=None, first=0):
    events = [event("ab", time=T0 + s, id=ids and ids[n]) for n, s in enumerate(seconds)]
    offsets, arrivals = range(first, first + len(events)), [arrival] * len(events)
    batch = admission.admit("t:0", decode(encoded(events)), offsets, arrivals, now, closed).batch
    return (batch.time // SECOND - T0).tolist()


@pytest.mark.parametrize("size", [1, 2, 3, 8])
def test_polls_do_not_decide_what_is_repeated(size):
    seconds, ids = [0, 119, 59, 59, 600, 58, 60, 60], list("abccdeff")
    admission = Admission(Settings())
    parts = [admit(admission, seconds[n : n + size], ids[n : n + size]) for n in range(0, 8, size)]
    assert [second for part in parts for second in part] == [0, 119, 59, 600, 58, 60]
    assert admission.state.events == {"accepted": 6, "rejected": 0, "duplicate": 2, "late": 0}


def test_only_the_same_id_and_time_is_a_duplicate():
    admission = Admission(Settings())
    assert admit(admission, [1, 2, 1, 3, 3], ids=[7, 7, "7", None, None]) == [1, 2, 3, 3]


def test_an_event_a_day_ahead_is_rejected():
    admission = Admission(Settings())
    assert admit(admission, [0, 86_400, 3600 + 280]) == [0, 3880]
    assert admission.state.rejected == {"future": 1}


def test_the_brokers_timestamp_still_rejects_it_days_later():
    assert admit(Admission(Settings()), [0, 86_400, 1], now=NOW + 9 * DAY, arrival=NOW) == [0, 1]


def test_an_event_is_late_only_when_no_horizon_holds_its_pane():
    admission, day = Admission(Settings()), 86_400
    seconds = [0, -1, -3600, -3601, -7 * day, -8 * day]
    assert admit(admission, seconds, closed=START) == seconds[:-1]
    assert admission.state.events["late"] == 1
    assert admission.state.delayed == {"window": 2, "horizons": 2}


def test_ids_go_once_their_pane_has_closed_and_is_many_records_back():
    admission = Admission(Settings())
    for first, second in enumerate([120, 0, 60]):
        admit(admission, [second], ["a"], first=first)
    closed = START + 100 * SECOND
    assert admission.ids.forget("t:0", 2, closed, 0) == [("t:0", START)]
    assert admit(admission, [120, 0, 60], ["a"] * 3, first=3) == [0]
    assert admission.ids.first_offsets() == {"t:0": 0}


def test_an_event_from_the_future_isnt_remembered_when_it_is_reread():
    admission, events = Admission(Settings()), [event("ab", time=T0 + s, id=1) for s in (86_400, 0)]
    admission.recall("t:0", decode(encoded(events)), [0, 1], [0, 0], NOW)
    assert admission.ids.first_offsets() == {"t:0": 1}
