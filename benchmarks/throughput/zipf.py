"""Amortized unfairness past window.max_items, against a dense array of every item's debt."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.throughput.bench import Bench, Figure, apart
from benchmarks.throughput.workload import LENGTH, SETTINGS, START, events
from monitor.config.settings import Settings
from monitor.core.arrays import Floats, Ints
from monitor.core.hashing import hash_runs
from monitor.core.times import MINUTE
from monitor.engine.engine import Engine
from monitor.formats.native.events import decode

CATALOGUE = 10_000_000
RATE = 30_000  # lists a minute
MINUTES = 80
WINDOW = 60


def _minutes() -> Iterator[tuple[Ints, Floats]]:
    """Each minute's items and scores, as [list, position]. Item r is drawn in proportion to 1/r."""
    random = np.random.default_rng(0)
    reach = np.cumsum(1 / np.arange(1, CATALOGUE + 1))
    for _ in range(MINUTES):
        items = np.searchsorted(reach, random.random((RATE, LENGTH)) * reach[-1])
        scores = (0.2 + items * 0.6180339887 % 1) * random.lognormal(0, 0.3, items.shape)
        order = np.argsort(-scores, axis=1)
        yield np.take_along_axis(items, order, 1), np.take_along_axis(scores, order, 1)


def _estimate() -> float:
    engine = Engine(Settings.model_validate(SETTINGS))
    blank = decode(list(events(RATE))).batch
    for minute, (items, scores) in enumerate(_minutes()):
        numbers = items.ravel().view(np.uint64) + np.uint64(1)
        item = hash_runs(numbers, numbers, np.arange(items.size + 1))
        time = np.full(RATE, START + minute * MINUTE)
        batch = replace(blank, time=time, item=item, score=scores.ravel())
        for start in range(0, RATE, 3000):
            engine.add(engine.tallier.panes(batch.span(start, start + 3000)))
        list(engine.advance(START + (minute + 1) * MINUTE))
    (reading,) = (r for r in engine.snapshot().readings if r.metric == "amortized_unfairness")
    assert reading.approximate and reading.n == WINDOW * RATE
    return reading.value


def _exact() -> tuple[float, int]:
    """With the number of distinct items in the window."""
    attention = np.zeros(LENGTH)
    attention[: SETTINGS["k"]] = 1 / np.log2(np.arange(SETTINGS["k"]) + 2)
    debts = np.zeros(CATALOGUE)
    for minute, (items, scores) in enumerate(_minutes()):
        if minute >= MINUTES - WINDOW:
            owed = scores / scores.sum(axis=1, keepdims=True) - attention / attention.sum()
            np.add.at(debts, items.ravel(), owed.ravel())
    return np.abs(debts).sum() / (2 * WINDOW * RATE), np.count_nonzero(debts)


def catalogue(_: Bench) -> Iterator[Figure]:
    (estimate, peak), (exact, distinct) = apart(_estimate), _exact()
    detail = f"{estimate:.5f} against {exact:.5f}, with {distinct:,} items in the window"
    yield Figure("Zipf catalogue, error in %", 100 * abs(estimate / exact - 1), detail, at_most=2)
    yield Figure("Zipf catalogue, peak memory in GB", peak / 1000, at_most=2)
