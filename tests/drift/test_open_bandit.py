"""Real impressions, one a minute, from 24 to 30 November 2019."""

import pytest

from monitor.config.settings import Settings
from monitor.core.times import parse_time
from monitor.engine.engine import Engine
from monitor.sources.labels.catalog import read_catalog
from monitor.sources.logs import read_logs
from tests.making import shared_data

GROUP = "5c1e29f902c3ad66e0ff9f6020b1aa0b"  # item 0's
SHIFT = {"metric": "exposure_share", "change": 0.04}
PARITY = {"metric": "exposure_parity", "below": 0.8}


def findings(log, step, rule):
    """Each finding that stands at the end of each step, and the rule's last state."""
    data = shared_data("open-bandit")
    settings = Settings.model_validate(
        {
            "input": {"format": "table", "fields": {"time": "timestamp", "item": "item_id"}},
            "catalog": {"path": data / "items.csv", "id": "item_id"},
            "attributes": {"item_feature_3": {"reference": "catalog"}},
            "k": 3,
            "window": {"size": "1d", "step": step},
            "rules": [{"name": "rule", **rule}],
        }
    )
    engine = Engine(settings, read_catalog(settings))
    with read_logs([data / f"{log}.csv.gz"], settings, lambda *_: None) as events:
        found = [
            (moved.end, finding)
            for watermark in engine.feed(events.batches())
            for moved in engine.advance(watermark)
            for finding in engine.evaluators["rule"].state.verdict.findings.values()
        ]
    return found, engine.snapshot().rules[0].state


def test_the_fall_under_thompson_sampling_is_found_by_the_end_of_the_27th():
    found, _ = findings("thompson", "1h", {**SHIFT, "baseline": "24h"})
    end = parse_time("2019-11-28T00:00:00Z")
    [fall] = [finding for time, finding in found if time == end and finding.group == GROUP]
    assert fall.direction == "down"
    assert fall.value < 0.15 < 0.2 < fall.baseline


@pytest.mark.parametrize(
    ("step", "rule"), [("1h", {**SHIFT, "baseline": "24h"}), ("1m", SHIFT), ("1d", PARITY)]
)
def test_the_random_policy_is_silent(step, rule):
    found, state = findings("random", step, rule)
    assert not found
    assert state != "learning"


def test_thompson_sampling_breaks_parity():
    assert findings("thompson", "1d", PARITY)[0]


def test_a_restless_ranker_in_thin_traffic_is_not_taken_for_a_daily_cycle():
    """That group has 3% of attention on the first day, and about 5% on each of the last three."""
    found, _ = findings("thompson", "1h", SHIFT)
    assert found
    assert not [finding for _, finding in found if finding.group.startswith("1ce")]
