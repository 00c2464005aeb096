import random

import pytest

import monitor
from tests.making import HALVES, T0, event
from tests.metrics.feedback.test_measures import rating


def test_a_measure_that_only_a_rule_names_is_compared():
    fair, unfair = ([event(labels, id=n) for n in range(30)] for labels in ("abab", "aabb"))
    rule = {"name": "r", "metric": "infeasible_index", "above": 0.5, "slice": {"surface": "home"}}
    settings = {"attributes": HALVES, "slices": ["surface"], "rules": [rule]}
    found = monitor.compare(fair, unfair, settings).differences
    assert [(each.a, each.b) for each in found if each.metric == "infeasible_index"] == [(0, 1)]


BY_ITEM = ("amortized_unfairness", "gini", "coverage", "expected_exposure_loss")
SETTINGS = {"k": 4, "measures": list(BY_ITEM[1:]), "slices": ["arm"]}
ARMS = ["arm=a", "arm=b"]


def searches(seed, noise=0.2, count=2000):
    """Zipf queries, each with its own items, split 95 to 5. Arm b ranks with the given noise."""
    rng, events = random.Random(seed), []
    for n, query in enumerate(rng.choices(range(80), [1 / q for q in range(1, 81)], k=count)):
        arm = "ab"[rng.random() < 0.05]
        scores = {8 * query + at: 1 + at // 2 / 10 for at in range(8)}
        ids = sorted(scores, key=lambda i: rng.gauss(-scores[i], 0.2 if arm == "a" else noise))
        labels, given = ["ab"[i % 2] for i in ids], [scores[i] for i in ids]
        events.append(event(labels, given, ids, T0 + n, id=f"{seed}-{n}", context={"arm": arm}))
    return events


def by_item(events):
    found = monitor.compare(events, config=SETTINGS, slices=ARMS).differences
    return {each.metric: each for each in found if each.metric in BY_ITEM}


def test_a_ranker_does_not_differ_from_itself_in_arms_of_unlike_sizes():
    rows = [row for seed in range(10) for row in by_item(searches(seed)).values()]
    assert len(rows) == 40
    assert all(row.sampled for row in rows)
    assert sum(not row.low <= 0 <= row.high for row in rows) <= 2


def test_a_small_arm_that_does_differ_is_found():
    row = by_item(searches(0, noise=0, count=8000))["amortized_unfairness"]
    assert row.clear
    assert row.low > 0


def test_the_values_are_those_of_replay():
    events = searches(0)
    readings = monitor.replay(events, SETTINGS).overall
    replayed = {(r.metric, r.group, r.slice.get("arm")): r.value for r in readings}
    for row in monitor.compare(events, config=SETTINGS, slices=ARMS).differences:
        assert [row.a, row.b] == [replayed[row.metric, row.group, arm] for arm in "ab"]


def test_sides_of_equal_size_are_not_sampled():
    for row in monitor.compare(searches(0), searches(1), SETTINGS).differences:
        assert not row.sampled
        assert row.difference == pytest.approx(row.b - row.a)


@pytest.mark.parametrize("split_by", ["request", "user"])
def test_users_who_return_to_their_own_results_make_no_difference(split_by):
    def personal(seed):
        rng, events = random.Random(seed), []
        for n in range(3000):
            user = rng.randrange(300)
            arm = "ab"[rng.random() < 0.05 if split_by == "request" else user < 15]
            ids = [8 * user + at for at in rng.sample(range(8), 8)]
            fields = {"id": n, "user": {"id": f"{seed}-{user}"}, "context": {"arm": arm}}
            events.append(event("ab" * 4, [1 + i % 2 for i in ids], ids, T0 + n, **fields))
        return events

    rows = [row for seed in range(20) for row in by_item(personal(seed)).values()]
    assert sum(not row.low <= 0 <= row.high for row in rows) <= 0.05 * len(rows)


def test_only_scored_lists_count_in_the_size_of_a_measure_of_scores():
    fewer = searches(1)
    for item in (item for n, each in enumerate(fewer) if n % 10 for item in each["items"]):
        del item["score"]
    found = monitor.compare(searches(0), fewer, SETTINGS).differences
    rows = [each for each in found if each.metric in BY_ITEM]
    assert {each.metric for each in rows if each.sampled} == {BY_ITEM[0], BY_ITEM[3]}
    assert not any(each.clear for each in rows)


def test_logs_of_ratings_alone_are_sampled_by_their_ratings():
    def ratings(seed, count):
        rng = random.Random(seed)
        return [rating(rng, bias=0) for _ in range(count)]

    settings = {"measures": ["value_unfairness"], "user_attributes": ["age"]}
    (row,) = monitor.compare(ratings(0, 6000), ratings(1, 300), settings).differences
    assert row.b > 3 * row.a
    assert row.low < 0 < row.high
