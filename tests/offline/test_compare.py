import monitor
from tests.making import HALVES, event


def test_a_measure_that_only_a_rule_names_is_compared():
    fair, unfair = ([event(labels, id=n) for n in range(30)] for labels in ("abab", "aabb"))
    rule = {"name": "r", "metric": "infeasible_index", "above": 0.5, "slice": {"surface": "home"}}
    settings = {"attributes": HALVES, "slices": ["surface"], "rules": [rule]}
    found = monitor.compare(fair, unfair, settings).differences
    assert [(each.a, each.b) for each in found if each.metric == "infeasible_index"] == [(0, 1)]
