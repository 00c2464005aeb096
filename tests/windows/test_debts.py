from dataclasses import replace

import numpy as np
import pytest

from monitor.config.settings import Settings
from monitor.core.hashing import hash_runs
from monitor.core.times import MINUTE
from monitor.engine.engine import Engine
from tests.making import Readings, batch_of, event

CAP = 20_000


def readings(cap, catalogues):
    """A minute of lists from a Zipf catalogue of each size in turn."""
    random = np.random.default_rng(0)
    window = {"size": "5m", "max_items": cap}
    engine = Engine(Settings(window=window, rules=[]))
    blank = batch_of([event("-" * 20, [1] * 20)]).take(np.zeros(4000, np.int64))
    for minute, size in enumerate(catalogues):
        ranks = np.sort((size ** random.random((4000, 20))).astype(np.uint64), axis=1).ravel()
        batch = replace(
            blank,
            time=np.full(4000, minute * MINUTE),
            item=hash_runs(ranks, ranks, np.arange(len(ranks) + 1)),
            score=random.random(len(ranks)),
        )
        engine.add(engine.tallier.panes(batch))
        list(engine.advance((minute + 1) * MINUTE))
        debts = engine.window.total.served.debts[()]
        held = len(debts.heavy) + len(debts.light)
        yield Readings(engine.snapshot().readings)("amortized_unfairness"), held


def test_past_the_cap_it_is_a_marked_estimate_and_then_exact_again():
    catalogues = [1000] * 2 + [10**6] * 8 + [1000] * 12
    capped, exact = (list(readings(cap, catalogues)) for cap in (CAP, 10**7))
    assert max(held for _, held in capped) <= CAP < max(held for _, held in exact) / 4
    for (estimate, _), (truth, _) in zip(capped, exact, strict=True):
        assert estimate.value == pytest.approx(truth.value, rel=0.02)
        assert estimate.approximate or estimate == truth
    assert [capped[at][0].approximate for at in (1, 2, 9, -1)] == [False, True, True, False]
    assert "an estimate" in capped[9][0].note
