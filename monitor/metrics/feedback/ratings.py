"""Whether predicted ratings err alike for all groups of users (Yao and Huang 2017)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf, sqrt

import numpy as np

from monitor.core.arrays import Bools, Floats
from monitor.core.hashing import hash_texts
from monitor.core.labels import USER
from monitor.core.limits import RATING
from monitor.core.lists import Lists
from monitor.labels.labeller import Labeller
from monitor.metrics.estimate import ENOUGH_LISTS, Estimate, Estimates, quantiles
from monitor.metrics.group_rate import touching
from monitor.metrics.measure import Measure
from monitor.metrics.sums import Sums, Undefined
from monitor.windows.item_totals import ItemRows
from monitor.windows.sums import GroupSum, ItemSum, Sum

_PREDICTION = 5 * RATING  # at most; with _SQUARES, it keeps a list's terms within a sum's range
_SQUARES = 1000  # the unit of squared errors
_TAG = np.uint64(2**24 - 1)  # the bits of a key that tell the group; the others tell the item
_DRAWS = 30


def _usable(lists: Lists) -> Bools:
    rated: Bools = ~np.isnan(lists.batch.extra("rating"))
    return rated & (np.abs(lists.batch.score) <= _PREDICTION)


def _count(lists: Lists) -> Floats:
    return lists.by_list(_usable(lists).astype(np.float64))


def _errors(lists: Lists) -> Floats:
    return np.where(_usable(lists), lists.batch.score - lists.batch.extra("rating"), 0.0)


def _by_user(name: str, values: Callable[[Lists], Floats]) -> GroupSum:
    return GroupSum(name, lambda each: each.by_group(values(each.lists)), True, "user")


_RATINGS = _by_user("ratings", lambda lists: _usable(lists).astype(np.float64))
_PREDICTED = _by_user("predicted ratings", lambda it: np.where(_usable(it), it.batch.score, 0.0))
_SQUARED = _by_user("squared rating errors", lambda lists: _errors(lists) ** 2 / _SQUARES)
_LISTS = GroupSum("rated lists", lambda each: touching(_RATINGS.term(each)), True, "user")
_SKIPPED = Sum(
    "ratings without a prediction",
    lambda lists: lists.by_list(1.0 * (~np.isnan(lists.batch.extra("rating")) & ~_usable(lists))),
    feedback=True,
)


def _rows(attribute: str, lists: Lists) -> ItemRows:
    """Each rating's error and weight, under its item and its user's group."""
    batch, rows = lists.batch, np.flatnonzero(_usable(lists))
    owner = np.searchsorted(batch.offsets, rows, "right") - 1
    labels = [dict(each).get(attribute.removeprefix(USER), ()) for each in batch.user_labels.values]
    pairs = [
        (at, group, weight)
        for at, code in enumerate(batch.user_labels.codes[owner].tolist())
        for group, weight in labels[code]
    ]
    at, weight = np.array([p[0] for p in pairs], np.int64), np.array([p[2] for p in pairs])
    keys = batch.item[rows[at]] & ~_TAG | hash_texts([p[1] for p in pairs]) & _TAG
    return ItemRows(owner[at], keys, _errors(lists)[rows[at]] * weight, weight)


def _by_item(attribute: str) -> ItemSum:
    return ItemSum(f"rating errors by {attribute}", partial(_rows, attribute), feedback=True)


def _need_two_groups(sums: Sums) -> Bools:
    rated: Bools = sums[_RATINGS].sum(axis=1) > 0
    if rated.sum() < 2:
        raise Undefined(
            f"it needs items with a `rating` and a `score` from two groups of {sums.attribute}"
        )
    return rated


def _sample(sums: Sums, rated: Bools) -> tuple[int, bool]:
    """The lists, and whether they are too few: it takes two groups with enough."""
    second = np.sort(sums[_LISTS].sum(axis=1)[rated])[-2]
    return sums.count(_LISTS), bool(second / sums.repeats < ENOUGH_LISTS)


def _mean_gap(part: Callable[[Floats], Floats], sums: Sums) -> Estimates:
    rated = _need_two_groups(sums)
    keys, errors, counts = sums.by_item(_by_item(str(sums.attribute)))
    squares, total = sums.total(_SQUARED) * _SQUARES, counts.sum()
    if total - len(keys) >= ENOUGH_LISTS:  # the spread of one item's errors within a group
        variance = (squares - np.sum(errors**2 / counts)) / (total - len(keys))
    else:
        variance = squares / total - (errors.sum() / total) ** 2
    _, groups = np.unique(keys & ~_TAG, return_counts=True)
    shared = np.repeat(groups > 1, groups)
    errors, counts, groups = errors[shared], counts[shared], groups[groups > 1]
    if not len(groups):
        raise Undefined(f"no item was rated by two groups of {sums.attribute}")
    starts = np.cumsum(groups) - groups

    def gap(means: Floats) -> float:
        each = part(means)
        return float(np.mean(np.maximum.reduceat(each, starts) - np.minimum.reduceat(each, starts)))

    # Means of a few ratings differ by chance. Draws in which the groups err alike tell how much.
    alike = np.repeat(np.add.reduceat(errors, starts) / np.add.reduceat(counts, starts), groups)
    spread, rng = np.sqrt(max(variance, 0.0) / np.maximum(counts, 1)), np.random.default_rng(0)
    chance = [gap(alike + spread * rng.standard_normal(len(spread))) for _ in range(_DRAWS)]
    value, noise = gap(errors / counts), float(np.mean(chance))
    std_error = float(np.std(chance, ddof=1)) * sqrt(1 + 1 / _DRAWS)

    def bounds(alpha: float) -> tuple[float, float]:
        margin = quantiles(alpha, _DRAWS - 1)[1] * std_error
        return max(0.0, value - noise - margin), value + margin

    return {None: Estimate(value, bounds, *_sample(sums, rated))}


def _nonparity(sums: Sums) -> Estimates:
    rated = _need_two_groups(sums)
    x, y = sums[_PREDICTED][rated], sums[_RATINGS][rated]
    means, buckets = x.sum(axis=1) / y.sum(axis=1), np.count_nonzero(y, axis=1)
    freedom = np.maximum(buckets - 1, 1)
    residuals = np.sum((x - means[:, None] * y) ** 2, axis=1) * buckets / freedom
    errors = np.where(buckets > 1, np.sqrt(residuals) / y.sum(axis=1), inf)
    value = float(np.ptp(means))

    def bounds(alpha: float) -> tuple[float, float]:
        margins = errors * [quantiles(alpha / len(means), each)[1] for each in freedom.tolist()]
        lows, highs = means - margins, means + margins
        most = min(float(highs.max() - lows.min()), 2.0 * _PREDICTION)
        return max(0.0, float(lows.max() - highs.min())), most

    return {None: Estimate(value, bounds, *_sample(sums, rated))}


def _note(sums: Sums) -> str | None:
    count = sums.count(_SKIPPED)
    return f"{count} ratings left out: each needs the predicted one as `score`" if count else None


def _with_items(measure: Measure, _: object, labeller: Labeller) -> Measure:
    return replace(measure, sums=(*measure.sums, *map(_by_item, labeller.beyond_items("user"))))


_measure = partial(
    Measure,
    per="attribute",
    of="user",
    fields=("rating", "score"),
    sums=(_RATINGS, _PREDICTED, _SQUARED, _LISTS, _SKIPPED),
    fair_at=0,
    most=None,
    note=_note,
)

VALUE_UNFAIRNESS = _measure(
    name="value_unfairness",
    summary="How far apart the errors of an item's predicted rating are for groups of users.",
    custom=partial(_mean_gap, lambda error: error),
    configure=_with_items,
    size=_count,
)
ABSOLUTE_UNFAIRNESS = _measure(
    name="absolute_unfairness",
    summary="How unequal the sizes of rating errors are for groups of users, in either direction.",
    custom=partial(_mean_gap, np.abs),
    configure=_with_items,
    size=_count,
)
UNDERESTIMATION_UNFAIRNESS = _measure(
    name="underestimation_unfairness",
    summary="How unevenly groups of users have their liking for an item underestimated.",
    custom=partial(_mean_gap, lambda error: np.maximum(-error, 0)),
    configure=_with_items,
    size=_count,
)
OVERESTIMATION_UNFAIRNESS = _measure(
    name="overestimation_unfairness",
    summary="How unevenly groups of users have their liking for an item overestimated.",
    custom=partial(_mean_gap, lambda error: np.maximum(error, 0)),
    configure=_with_items,
    size=_count,
)
NONPARITY_UNFAIRNESS = _measure(
    name="nonparity_unfairness",
    summary="The gap between the mean predicted ratings of groups of users.",
    custom=_nonparity,
)
