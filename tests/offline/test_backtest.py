import json

import pytest

from monitor.config.settings import Settings
from monitor.core.errors import InputError
from monitor.offline.backtest import backtest
from tests.making import T0, Run, encoded, share
from tests.processes import fairmon, write_settings

SHIFT = {"name": "shift", "metric": "exposure_share", "change": 0.04, "baseline": "20m"}
LAX = {"name": "lax", "metric": "exposure_parity", "below": 0.3}
SETTINGS = {"k": 5, "window": {"size": "10m"}, "rules": [SHIFT, LAX]}


def log_of(path, minutes):
    """Each entry of `minutes` is group a's share in that minute."""
    rng = Run().random
    events = [
        share(p)(rng) | {"time": T0 + 60 * minute + n / 2}
        for minute, p in enumerate(minutes)
        for n in range(120)
    ]
    path.write_bytes(b"\n".join(encoded(events)))
    return path


def test_a_healthy_log_gives_no_alerts_and_a_delay(tmp_path):
    log, config = log_of(tmp_path / "log", [0.4] * 90), write_settings(tmp_path, **SETTINGS)
    shift, lax = json.loads(fairmon("backtest", log, "--config", config, "--json").stdout)["rules"]
    assert (shift["alerts_per_week"], shift["shift"]["group"]) == (0, "a")
    assert shift["shift"]["shifted_share"] == pytest.approx(0.32, abs=0.01)
    assert len(shift["delays_seconds"]) == 5
    assert 60 <= shift["median_delay_seconds"] <= 600
    assert (lax["delays_seconds"], lax["median_delay_seconds"]) == ([None] * 5, None)
    assert "not found" in fairmon("backtest", log, "--config", config).stdout


def test_alerts_a_week(tmp_path):
    log = log_of(tmp_path / "log", [0.4] * 30 + [0.2] * 10 + [0.4] * 20)
    result = backtest([log], Settings(**SETTINGS)).rules[0]
    assert (result.alerts, result.alerts_per_week) == (1, 168)
    assert 0.1 < result.firing_share < 0.4
    with pytest.raises(InputError, match="The log has g=a, g=b"):
        backtest([log], Settings(**SETTINGS), target=("g", "c"))


def test_single_impressions_are_thinned(tmp_path):
    rng = Run().random
    rows = [f"{T0 + n / 10},{n % 50},1,{'ab'[rng.random() >= 0.4]}" for n in range(36_000)]
    (tmp_path / "log.csv").write_text("\n".join(["time,item,position,g", *rows]))
    result = backtest([tmp_path / "log.csv"], Settings(**SETTINGS), shift=0.15, trials=2).rules[0]
    assert result.median_delay_seconds <= 600
