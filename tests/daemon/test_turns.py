"""The daemon's loop on a source in memory, by a clock that the test moves."""

from contextlib import closing

from monitor.config.settings import Settings
from monitor.daemon.pages import Pages
from tests.journal.test_stored_formats import Rig
from tests.making import HALVES, T0, encoded, event

PARITY = {"name": "parity", "metric": "exposure_parity", "below": 0.8}
SETTINGS = Settings(attributes=HALVES, rules=[PARITY])


def test_rules_are_judged_while_a_stream_resumes_where_it_paused(tmp_path):
    with closing(Rig(tmp_path, SETTINGS, 0)) as rig:
        rig.feed(encoded([event("ab", time=T0)]))
        rig.seconds = 2400
        assert not rig.feed([])["rules"][0]["firing"]
        for rig.seconds in range(2405, 2400 + 15 * 60, 5):
            status = rig.feed(encoded([event("aaab", time=T0 + rig.seconds - 2400)] * 5))
    assert status["rules"][0]["firing"]


def test_a_quiet_partition_is_no_straggler_after_a_restart(tmp_path):
    with closing(Rig(tmp_path, SETTINGS, 0, ["t:1"])) as rig:
        rig.feed(encoded([event("ab", time=T0)]), "t:1")
    with closing(Rig(tmp_path, SETTINGS, 3600)) as rig:
        for rig.seconds in range(3600, 3630):
            assert not rig.feed(encoded([event("ab", time=T0 + rig.seconds)]))["warnings"]


def test_a_commit_of_many_steps_isnt_taken_for_a_hang(tmp_path, monkeypatch):
    follow, shown = Pages.follow, []

    def slowly(*given):
        rig.seconds += 1
        follow(*given)

    with closing(Rig(tmp_path, SETTINGS, 9000)) as rig:
        rig.feed([])
        monkeypatch.setattr(Pages, "follow", slowly)
        monkeypatch.setattr(rig.server, "publish", lambda *_: shown.append(rig.seconds))
        rig.feed(encoded([event("ab", time=T0 + 60 * n) for n in range(100)]))
    assert shown[-1] > 9090
    assert max(b - a for a, b in zip([9000, *shown], shown, strict=False)) <= 5
