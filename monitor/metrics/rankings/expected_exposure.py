"""Expected exposure loss: attention against that of an ideal ranker, which sorts by relevance and
breaks ties at random (Diaz et al. 2020)."""

from math import sqrt

import numpy as np

from monitor.core.arrays import Floats, Hashes, Ints
from monitor.core.lists import Lists
from monitor.metrics.estimate import ENOUGH_LISTS, Estimate, Estimates, quantiles
from monitor.metrics.measure import Measure
from monitor.metrics.sums import SCORED_LISTS, Sums, Undefined
from monitor.windows.item_totals import ItemRows
from monitor.windows.sum_table import BUCKETS
from monitor.windows.sums import ItemSum, Sum


def _gaps(lists: Lists) -> tuple[Ints, Hashes, Floats, Floats]:
    """Each scored item's list, key, attention less its target, and variance under the ideal."""
    owner = np.repeat(np.arange(len(lists.batch)), lists.lengths)
    rows = np.flatnonzero(lists.scored[owner])
    owner, relevance = owner[rows], lists.relevance[rows]
    attention = lists.attention[rows] / lists.weighting.attention[0]
    ideal = np.lexsort((-relevance, owner))  # the item that belongs in each row's position
    begins = (np.diff(relevance[ideal], prepend=-1) != 0) | (np.diff(owner, prepend=-1) != 0)
    grade = np.cumsum(begins) - 1
    sizes = np.bincount(grade)
    target = (np.bincount(grade, attention) / sizes)[grade]
    variance = (np.bincount(grade, (attention - target) ** 2) / sizes)[grade]
    return owner, lists.batch.item[rows[ideal]], attention[ideal] - target, variance


def _excess(lists: Lists) -> ItemRows:
    owner, items, gap, _ = _gaps(lists)
    return ItemRows(owner, items, gap, np.ones(len(gap)))


def _scatter(lists: Lists) -> ItemRows:
    owner, items, gap, variance = _gaps(lists)
    return ItemRows(owner, items, variance, gap**2)


COUNTED = Sum("expected_exposure_lists", lambda lists: lists.scored)
EXCESS = ItemSum("exposure_over_target", _excess)
SCATTER = ItemSum("exposure_scatter", _scatter)


def _estimate(sums: Sums) -> Estimates:
    sums.need_scores()
    items, excess, listings = sums.by_item(EXCESS)
    if not (n := sums.count(COUNTED)) or not len(items):
        raise Undefined("no scored list has been tallied by item yet")
    # An item's squared mean gap counts once for each list that it is in. Where queries have
    # different items, that gives the mean of the queries' own losses.
    losses = excess**2 / listings
    scattered, variance, squares = sums.by_item(SCATTER)
    at = np.searchsorted(items, scattered)
    value = float(losses.sum()) / n
    noise = float((variance / listings[at]).sum()) * sums.repeats / n
    # The square of a normal with mean m and variance v has variance 4 m^2 v + 2 v^2. That is
    # doubled, since one item's gain is another's loss.
    spread = np.maximum(variance, squares) / listings[at] * sums.repeats
    std_error = sqrt(2 * float((4 * losses[at] * spread + 2 * spread**2).sum())) / n

    def bounds(alpha: float) -> tuple[float, float]:
        net, margin = max(0.0, value - noise), quantiles(alpha, BUCKETS - 1)[1] * std_error
        return max(0.0, net - margin), net + margin

    return {None: Estimate(value, bounds, n, n / sums.repeats < ENOUGH_LISTS, noise=noise)}


EXPECTED_EXPOSURE_LOSS = Measure(
    name="expected_exposure_loss",
    summary="How far items' attention is from what they would get if better scores always came "
    "first and equal scores took turns. Its lower bound leaves out what chance alone would give.",
    per="window",
    sums=(COUNTED, EXCESS, SCATTER),
    custom=_estimate,
    fair_at=0,
    most=None,
    needs_scores=True,
    size=SCORED_LISTS.term,
)
