"""Horizons, and the older steps of a long window, are stored as coarse panes."""

import random
import sqlite3
from contextlib import closing

import pytest

from monitor.config.settings import Settings
from monitor.journal.database import FILE
from tests.journal.test_stored_formats import Rig
from tests.making import HALVES, T0, encoded, event, measure

PARITY = {"name": "parity", "metric": "exposure_parity", "below": 0.8}
LATER = 40 * 86400  # the wall clock, in seconds from the first event


def traffic(first, last, every):
    """A list every so many seconds, between these hours."""
    events = []
    for time in range(T0 + 3600 * first, T0 + 3600 * last, every):
        rng = random.Random(time)
        labels = ["ab"[rng.random() >= 0.4] for _ in range(10)]
        scores, ids = [rng.random() for _ in labels], rng.sample(range(50), 10)
        events.append(event(labels, scores, ids, time, id=time))
    return events


def rows(folder, table):
    with closing(sqlite3.connect(folder / FILE)) as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def run(folder, settings, stops, every):
    """The status and the engine after a daemon has been restarted at each of these hours."""
    for first, last in zip([0, *stops], stops, strict=False):
        with closing(Rig(folder, settings, LATER)) as rig:
            for hour in range(first, last, 12):
                status = rig.feed(encoded(traffic(hour, min(hour + 12, last), every)))
    return status, rig.daemon.engine


def test_horizons_survive_restarts_and_stay_bounded(tmp_path):
    window = {"size": "1h", "step": "30m"}
    settings = Settings(attributes=HALVES, rules=[PARITY], window=window)
    steady, _ = run(tmp_path / "steady", settings, [240], 900)
    status, _ = run(tmp_path / "stopped", settings, [7, 100, 233, 240], 900)
    assert status["rules"] == steady["rules"]
    assert status["rules"][0]["findings"][0]["period"] in ("1d", "7d")
    assert 24 + 28 <= rows(tmp_path / "stopped", "coarse") <= 62


def test_a_horizon_starts_again_when_a_reference_is_declared(tmp_path):
    run(tmp_path, Settings(attributes=["g"]), [4], 900)
    for attribute, periods in (({}, 1), ({"reference": "candidates"}, 0)):
        with closing(Rig(tmp_path, Settings(attributes={"g": attribute}), LATER)) as rig:
            assert len(rig.daemon.engine.horizons.served) == periods


@pytest.mark.parametrize("stops", [[54], [1, 30, 54]])
def test_a_long_window_keeps_few_panes_and_exact_sums(stops, tmp_path):
    settings = Settings(attributes=HALVES, rules=[], window={"size": "2d"})
    status, engine = run(tmp_path, settings, stops, 200)
    assert max(len(engine.window.copy_panes()), rows(tmp_path, "panes")) < 2 * 24 * 4 + 20
    start, end = engine.window.start // 10**6, engine.window.end // 10**6
    assert 0 <= 2 * 86400 - (end - start) < 15 * 60
    inside = [each for each in traffic(0, 54, 200) if start <= each["time"] < end]
    expected = [reading.value for reading in measure(inside, attributes=HALVES).all]
    assert [reading["value"] for reading in status["readings"]] == expected
