import pytest

from monitor.config.settings import Settings
from monitor.core.times import DAY, HOUR, MINUTE
from monitor.engine.admission import Admission
from monitor.formats.native.events import decode
from tests.making import T0, encoded, event

NOW = T0 * 10**6 + HOUR


def admit(admission, seconds, partition="t:0", ids=None, now=NOW, ingested=0, closed=None):
    events = [event("ab", time=T0 + s, id=ids and ids[n]) for n, s in enumerate(seconds)]
    batch = admission.admit(
        partition, decode(encoded(events)), [ingested] * len(events), now, closed
    ).batch
    return (batch.time // 10**6 - T0).tolist()


@pytest.mark.parametrize("size", [1, 2, 3, 8])
def test_polls_do_not_decide_what_is_late_or_repeated(size):
    seconds, ids = [0, 119, 59, 59, 120, 58, 60, 60], list("abccdeff")
    admission = Admission(Settings())
    parts = [
        admit(admission, seconds[n : n + size], ids=ids[n : n + size]) for n in range(0, 8, size)
    ]
    assert [second for part in parts for second in part] == [0, 119, 59, 120, 60]
    assert admission.state.events == {"accepted": 5, "rejected": 0, "duplicate": 2, "late": 1}


def test_only_the_same_id_and_time_is_a_duplicate():
    admission = Admission(Settings())
    assert admit(admission, [1, 2, 1, 3, 3], ids=[7, 7, "7", None, None]) == [1, 2, 3, 3]


def test_a_backlog_on_one_partition_holds_the_watermark():
    admission = Admission(Settings())
    admit(admission, [3000], "t:0")
    assert admission.watermark(["t:0", "t:1"], NOW) is None
    assert admit(admission, [0, 100], "t:1") == [0, 100]
    assert admission.watermark(["t:0", "t:1"], NOW) == (T0 + 40) * 10**6


def test_an_event_a_day_ahead_is_rejected_and_makes_nothing_late():
    admission = Admission(Settings())
    assert admit(admission, [0, 86_400, 1]) == [0, 1]
    assert admission.state.rejected == {"future": 1}


def test_it_is_still_rejected_when_read_days_later():
    assert admit(Admission(Settings()), [0, 86_400, 1], now=NOW + 9 * DAY, ingested=NOW) == [0, 1]


def test_a_slightly_fast_clock_counts_and_makes_nothing_late():
    assert admit(Admission(Settings()), [3600 + 280, 3599]) == [3880, 3599]


def test_time_runs_on_when_all_is_quiet():
    admission = Admission(Settings())
    admit(admission, [0])
    assert admission.watermark([], NOW + 5 * MINUTE) == T0 * 10**6 + 4 * MINUTE
    assert admit(admission, [30], closed=T0 * 10**6 + 4 * MINUTE) == []
