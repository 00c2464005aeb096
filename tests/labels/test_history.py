import random

import numpy as np
import pytest

from monitor.core.hashing import hash_texts
from monitor.core.times import DAY, HOUR
from monitor.labels import history as module
from monitor.labels.history import LabelHistory

IDS = list("uvwxyz")


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(module, "_PRUNE_AFTER", 20)


def label(name):
    return ((str(name), 1.0),)


def held(history):
    return sum(map(len, history._fields["g"].values()))


def at(history, time):
    column = history.columns(hash_texts(IDS), np.full(len(IDS), time))["g"]
    return [column.values[code] for code in column.codes]


@pytest.mark.parametrize("lead", [0, 30, 1000])
def test_pruning_changes_no_label_that_is_still_needed(lead):
    """The labels, some out of order, are read `lead` hours ahead of the time that is needed."""
    rng, pruned, whole = random.Random(lead), LabelHistory(["g"]), LabelHistory(["g"])
    for hour in range(100, 2000):
        change = rng.choice(IDS), (hour - rng.randrange(90)) * HOUR, {"g": label(hour)}
        for history in (pruned, whole):
            history.add(*change)
        pruned.keep_from(needed := (hour - lead) * HOUR)
        for time in (needed, needed + rng.randrange(lead + 1) * HOUR):
            assert at(pruned, time) == at(whole, time)
    assert held(pruned) < lead + 50
    assert len(pruned._distinct["g"]) < lead + 150


def test_nothing_is_dropped_until_tallying_says_how_far_it_is():
    history = LabelHistory(["g"], thin=True)
    for day in range(100):
        history.add("x", day * DAY, {"g": label(day % 2)})
    assert held(history) == 100
