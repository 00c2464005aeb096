from monitor.config.settings import Settings
from monitor.offline.validate import validate
from monitor.sources.selection import Selection
from tests.making import encoded, event


def test_a_measure_that_only_a_rule_names_is_tried_where_no_rule_is_judged(tmp_path):
    (tmp_path / "log").write_bytes(b"\n".join(encoded([event("abab")])))
    settings = Settings(rules=[{"name": "r", "metric": "infeasible_index", "above": 0.5}])
    found = validate(Selection((tmp_path / "log",)), settings, judge=False)
    assert "infeasible_index" in {each.metric for each in found.measures}
    assert found.rules is None
