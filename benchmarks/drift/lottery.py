"""A rule on amortized_unfairness, where all items are equally relevant."""

from collections.abc import Iterator

import numpy as np

from benchmarks.drift.traffic import Traffic, batch_of
from benchmarks.drift.watchers import turns
from monitor.core.batch import Batch

CANDIDATES = 20  # in each list; the first ten get attention


def alarms(rate: float, items: int, fair: bool, limit: float, hours: int, seed: int) -> int:
    batches = _batches(np.random.default_rng([seed, 4]), Traffic(rate), items, fair, hours)
    rule = {"metric": "amortized_unfairness", "above": limit}
    return sum(raised for _, raised in turns(rule, batches))


def _batches(
    rng: np.random.Generator, traffic: Traffic, items: int, fair: bool, hours: int
) -> Iterator[Batch]:
    """Each visitor asks one query, which has candidates of its own, and sees one draw of them."""
    visits = traffic.visits(rng, np.zeros(60 * hours))
    for part in np.array_split(np.arange(len(visits.minute)), 4 * hours):
        order = np.tile(np.arange(CANDIDATES), (len(part), 1))
        query = rng.integers(items // CANDIDATES, size=(len(part), 1))
        ranked = query * CANDIDATES + (rng.permuted(order, axis=1) if fair else order)
        lists, ranked = np.repeat(part, visits.times[part]), ranked.repeat(visits.times[part], 0)
        yield batch_of(visits.minute[lists], visits.visitor[lists], ranked % 2, ranked)
