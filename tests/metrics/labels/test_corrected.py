import random

import numpy as np
import pytest

from benchmarks import noisy_labels
from monitor.api.reranker import settings_of
from monitor.config.settings import Settings
from monitor.core.errors import InputError
from monitor.engine.engine import Engine
from monitor.metrics.view import View
from tests.making import event, measure

RATES = {"a": {"a": 0.8, "b": 0.2}, "b": {"a": 0.2, "b": 0.8}}
COUNTS = {"a": {"a": 40, "b": 10}, "b": {"a": 10, "b": 40}}


def corrected(confusion=RATES, items=10**9, **fields):
    rng = random.Random(0)
    lists = ((n, rng.sample(range(items), 5)) for n in range(400))
    events = [event(["ab"[i % 25 < 8] for i in ids], ids=ids, id=n, **fields) for n, ids in lists]
    return measure(events, attributes={"g": {"confusion": confusion}})


def test_the_share_is_unmixed_and_each_doubt_widens_its_interval():
    got = corrected()
    share = got("corrected_exposure_share", "b")
    assert share.value == pytest.approx((got("exposure_share", "b").value - 0.2) / 0.6)
    doubts = (corrected(COUNTS), corrected(items=100))
    plain, exact, *wider = (
        each.high - each.low
        for each in (got("exposure_share", "b"), share, *(d(share.metric, "b") for d in doubts))
    )
    assert plain / 0.6 < exact < min(wider) / 1.5


def test_renaming_groups_changes_nothing():
    def share(a, b):
        rows = {a: {a: 90, b: 10}, b: {a: 20, b: 60}}
        events = [event([a, b, a], ids=[n, -n, n + 1000], id=n) for n in range(1, 50)]
        got = measure(events, attributes={"g": {"confusion": rows}})("corrected_exposure_ratio", a)
        return got.value, got.low, got.high

    assert share("a", "b") == pytest.approx(share("z", "b"))


def test_an_order_that_follows_the_labels_is_not_corrected():
    swapped = event("ab")
    for item, position in zip(swapped["items"], (2, 1), strict=True):
        item["original_position"] = position
    got = measure([swapped], attributes={"g": {"confusion": RATES}})
    assert "reranked" in got("corrected_exposure_share", "a").reason


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"a": {"a": 0.6, "b": 0.4}, "b": {"a": 0.6, "b": 0.4}}, "can't be inverted"),
        ({"a": {"a": 3, "b": 2}, "b": {"a": 2, "b": 3}}, "more items"),
        ({"a": {"a": 0.8, "b": 0.1}, "b": RATES["b"]}, "sum to 1"),
        ({"a": COUNTS["a"], "b": {}}, "sum to 1"),
        ({"a": {"a": 1.2, "b": -0.2}, "b": RATES["b"]}, "negative"),
        ({"a": {"a": 0.8, "c": 0.2}, "b": RATES["b"]}, "'c' has no row"),
        (RATES | {"A": RATES["a"]}, "named twice"),
        ({"a": {"a": 1}, "c": {"c": 1}}, "those of the reference"),
    ],
)
def test_an_unusable_matrix_is_refused(rows, message):
    attributes = {"g": {"reference": {"a": 0.5, "b": 0.5}, "confusion": rows}}
    with pytest.raises(InputError, match=rf"attributes\.g\.confusion.*{message}"):
        Engine(settings_of({"attributes": attributes}))


@pytest.mark.parametrize(("items", "tested"), [(200, None), (5000, 50)])
def test_the_corrected_interval_covers_the_true_share_and_the_plain_one_does_not(items, tested):
    (plain, _), (covered, width) = noisy_labels.coverage(items, 0.0, tested, trials=150)
    assert plain < 0.1
    assert covered >= 0.93
    assert width < 0.4


def test_the_corrected_ratio_covers_the_true_one_against_the_candidates():
    rng, covered = np.random.default_rng(0), []
    engine = Engine(Settings(k=5, attributes={"g": {"confusion": RATES}}))
    measures = {each.name: each for each in engine.measures}
    for _ in range(100):
        true = (rng.random(400) < 0.4).astype(np.int64)
        labels = np.where(rng.random(400) < 0.8, true, 1 - true)
        items = rng.integers(400, size=(200, 15))
        order = np.argsort(rng.random(items.shape) + 0.2 * true[items])
        items = np.take_along_axis(items, order, 1)
        batches = (
            noisy_labels.batch_of(items, g[items], items + 1.0, "ab") for g in (labels, true)
        )
        seen, real = (View(engine.tallier.total(b), engine.labeller).sums((), "g") for b in batches)
        low, high = measures["corrected_exposure_ratio"].estimate(seen)["b"].interval()
        covered.append(low <= measures["exposure_ratio"].estimate(real)["b"].value <= high < 1)
    assert np.mean(covered) >= 0.93


def test_reranking_is_truly_fair_only_on_accurate_labels_and_ndcg_shows_nothing():
    accuracies = np.array([0.1, 0.4, 0.6, 0.8, 1.0])
    assert noisy_labels.holds(noisy_labels.finding(12, accuracies), accuracies)
