"""Exposure by true group, from exposure by label and the classifier's confusion matrix.

It assumes that, within a true group, an item's label has no bearing on the attention it gets.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import sqrt

import numpy as np

from monitor.config.confusion import Confusion
from monitor.config.settings import Settings
from monitor.core.arrays import Floats
from monitor.core.errors import InputError
from monitor.core.lists import Lists, quotient
from monitor.labels.labeller import Labeller
from monitor.metrics.estimate import (
    ENOUGH_LISTS,
    Estimate,
    Estimates,
    least_over_greatest,
    quantiles,
)
from monitor.metrics.exposure import DUE_EXPOSURE, EXPOSURE_PARITY, EXPOSURE_RATIO, EXPOSURE_SHARE
from monitor.metrics.measure import Measure
from monitor.metrics.pools import POOL_COUNTS, POOL_LISTS
from monitor.metrics.sums import EXPOSURE, Sums, Undefined
from monitor.windows.item_totals import ItemRows
from monitor.windows.sum_table import BUCKETS
from monitor.windows.sums import GroupSum, ItemSum, Sum

_MOST_RERANKED = 0.01  # of the lists
_ENOUGH_ITEMS = 10  # of equal weight; with fewer, their errors are far from normal
_NO_ROW = "the confusion matrix has no row for the group"


def _reranked(lists: Lists) -> Floats:
    batch = lists.batch
    moved = (batch.original != 0) & (batch.original != batch.position)
    return lists.by_list(moved * lists.in_top).clip(max=1)


_COUNTED = Sum("corrected_lists", lambda lists: lists.top_size > 0)
_RERANKED = Sum("corrected_reranked_lists", _reranked)
_GOT = GroupSum("corrected_exposure", EXPOSURE.term)
_DUE = GroupSum("corrected_due_exposure", DUE_EXPOSURE.term)


def _weights(labeller: Labeller, attribute: str) -> ItemSum:
    """Each labelled item's attention, and what it adds to its group's due."""

    def term(lists: Lists) -> ItemRows:
        labelled = labeller.label(lists, [attribute])[attribute]
        known = labelled.mix.sum(axis=1)[labelled.codes]
        got = known * lists.attention
        claim = known * np.repeat(quotient(lists.by_list(got), lists.by_list(known)), lists.lengths)
        claim *= labelled.by_candidates.repeat(lists.lengths)
        rows = np.flatnonzero(got + claim)
        owner = np.repeat(np.arange(len(lists.batch)), lists.lengths)
        return ItemRows(owner[rows], lists.batch.item[rows], got[rows], claim[rows])

    return ItemSum(f"corrected_weights {attribute}", term)


@dataclass(frozen=True)
class Corrected:
    """Shares of the attention, got and due, in the order of the matrix's groups."""

    confusion: Confusion
    labelled: Floats  # [got or due, label]
    true: Floats  # [got or due, group]; noise may put them outside 0 to 1
    covariance: Floats  # [got or due, got or due, group]
    n: int
    freedom: int
    few_lists: bool
    few_items: bool

    @property
    def clipped(self) -> Floats:
        shares = self.true.clip(0)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True), np.float64)

    def shares(self) -> Estimates:
        return {
            group: self._estimate(value, partial(self._share_bounds, at), False)
            for at, (group, value) in enumerate(
                zip(self.confusion.groups, self.clipped[0].tolist(), strict=True)
            )
        }

    def ratios(self) -> Estimates:
        estimates: Estimates = {}
        for at, group in enumerate(self.confusion.groups):
            got, due = self.clipped[:, at].tolist()
            if due <= 0:
                raise Undefined(f"the classifier's errors alone explain every label {group}")
            unsure = due**2 < 4 * self.covariance[1, 1, at]
            estimates[group] = self._estimate(got / due, partial(self._ratio_bounds, at), unsure)
        return estimates

    def _estimate(
        self, value: float, limits: Callable[[float], tuple[float, float]], rare: bool
    ) -> Estimate:
        def bounds(alpha: float) -> tuple[float, float]:
            low, high = limits(quantiles(alpha, self.freedom)[1])
            return min(value, max(0.0, low)), max(value, high)

        return Estimate(value, bounds, self.n, self.few_lists, bool(rare or self.few_items))

    def _share_bounds(self, at: int, t: float) -> tuple[float, float]:
        share, half = float(self.true[0, at]), t * sqrt(self.covariance[0, 0, at])
        return share - half, min(1.0, share + half)

    def _ratio_bounds(self, at: int, t: float) -> tuple[float, float]:
        """Fieller's: the ratios r for which got - r * due is within t standard errors of 0."""
        shares = self.true[:, at]
        (c, b), (_, a) = (np.outer(shares, shares) - t * t * self.covariance[..., at]).tolist()
        if a <= 0:  # the due share may be 0, so nothing bounds the ratio but the whole
            return 0.0, 1 / float(self.clipped[1, at])
        half = sqrt(max(0.0, b * b - a * c))
        return (b - half) / a, (b + half) / a


def correct(labeller: Labeller, sums: Sums) -> Corrected:
    """Correct the shares by label with the confusion matrix.

    Raises Undefined where there is no matrix, or where its assumption is known to fail.
    """
    name = sums.attribute or ""
    given = labeller.settings.attributes.get(name)
    if not (given and given.confusion):
        raise Undefined(f"it needs the classifier's matrix; set attributes.{name}.confusion")
    sums.need_labels()
    confusion, n = Confusion.of(given.confusion), sums.count(_COUNTED)
    if sums.total(_RERANKED) > _MOST_RERANKED * n:
        raise Undefined(
            "lists were reranked, and an order that follows the labels can't be corrected; "
            "read it on the ranker's own order"
        )
    pick = np.array([[a == b for b in sums.groups] for a in confusion.groups], np.float64)
    buckets = np.stack([pick @ sums[_GOT], pick @ sums[_DUE]])  # [got or due, label, bucket]
    totals = buckets.sum(axis=2)
    if not totals[0].any():
        raise Undefined(f"no shown item has a label that is in attributes.{name}.confusion")
    if not totals[1].any():  # impressions apart from their lists have a share, but no due
        buckets[1], totals[1] = buckets[0], totals[0]
    # Fixed shares are true as they stand. Other references are made of the same noisy labels.
    fixed = sums.facts.reference == "fixed"
    maps = np.stack([confusion.inverse, np.eye(len(pick)) if fixed else confusion.inverse])
    labelled = totals / totals.sum(axis=1, keepdims=True)
    true = np.einsum("sgl,sl->sg", maps, labelled)

    rest = totals[..., None] - buckets
    left_out = maps @ quotient(rest, np.broadcast_to(rest.sum(axis=1, keepdims=True), rest.shape))
    left_out -= left_out.mean(axis=2, keepdims=True)
    visitors = np.einsum("sgb,tgb->stg", left_out, left_out) * (BUCKETS - 1) / BUCKETS
    visitors *= sums.facts.copies
    visitors[0, 0] += (sums.attention_unit / totals[0].sum()) ** 2  # one appearance, at least

    # An item keeps its wrong label however often it is shown, so its error grows with its weight.
    weights = np.stack(sums.by_item(_weights(labeller, name))[1:]) / totals[0].sum()
    squares = weights @ weights.T
    if not (fixed or sums.by_candidates):
        squares[1, 1] = 1 / _labelled_items(sums)
    items = squares[..., None] * confusion.noise.max(axis=0)

    moved = true.clip(0, 1) * [[1], [not fixed]]
    matrix = np.einsum("sh,th,hg->stg", moved, moved, confusion.noise / confusion.tested[:, None])
    return Corrected(
        confusion,
        labelled,
        true,
        visitors + items + matrix,
        n,
        freedom=max(1, int(np.count_nonzero(sums[_COUNTED])) - 1),
        few_lists=n / sums.repeats < ENOUGH_LISTS,
        few_items=bool(items.any() and squares[0, 0] * _ENOUGH_ITEMS > 1),
    )


def _labelled_items(sums: Sums) -> float:
    """At least how many items the due shares rest on."""
    in_catalog = sum(sums.facts.catalog.sizes.values()) if sums.facts.catalog else 0.0
    if sums.facts.reference == "catalog":
        return max(1.0, in_catalog)
    # The pools may all be one, or share no item. Their listed items tell which.
    return max(1.0, sums.total(POOL_COUNTS) / max(1.0, sums.total(POOL_LISTS)), sums.facts.members)


def _shares(labeller: Labeller, sums: Sums) -> Estimates:
    return correct(labeller, sums).shares()


def _ratios(labeller: Labeller, sums: Sums) -> Estimates:
    corrected = correct(labeller, sums)
    sums.need_reference()
    return corrected.ratios()


def _parity(labeller: Labeller, sums: Sums) -> Estimates:
    return {None: least_over_greatest(_ratios(labeller, sums))}


def _configure(
    read: Callable[[Labeller, Sums], Estimates], measure: Measure, _: object, labeller: Labeller
) -> Measure:
    matrices = {n: a.confusion for n, a in labeller.settings.attributes.items() if a.confusion}
    for name, rows in matrices.items():
        if (reference := labeller.settled_reference(name)) and rows.keys() != reference.keys():
            raise InputError(
                f"attributes.{name}.confusion: its groups must be those of the reference. "
                f"Give it a row for each of {', '.join(reference)}, and no other."
            )
    sums: tuple[Sum | GroupSum | ItemSum, ...] = (
        _COUNTED,
        _RERANKED,
        _GOT,
        _DUE,
        *(_weights(labeller, name) for name in matrices),
    )
    return replace(measure, sums=sums, custom=partial(read, labeller))


def _has_matrix(settings: Settings) -> bool:
    return any(attribute.confusion for attribute in settings.attributes.values())


def _note(sums: Sums) -> str:
    return "it assumes that, within a true group, a wrong label has no bearing on attention"


CORRECTED_EXPOSURE_SHARE = Measure(
    name="corrected_exposure_share",
    summary="The group's part of the attention, corrected for the known errors in inferred labels.",
    per="group",
    configure=partial(_configure, _shares),
    corrects=EXPOSURE_SHARE,
    absent=_NO_ROW,
    note=_note,
    implied=_has_matrix,
)
CORRECTED_EXPOSURE_RATIO = Measure(
    name="corrected_exposure_ratio",
    summary="The attention that the group got over what it was due, corrected for the known "
    "errors in inferred labels. Under 1 is too little.",
    per="group",
    configure=partial(_configure, _ratios),
    corrects=EXPOSURE_RATIO,
    absent=_NO_ROW,
    fair_at=1,
    by_reference=True,
    most=None,
    note=_note,
    implied=_has_matrix,
)
CORRECTED_EXPOSURE_PARITY = Measure(
    name="corrected_exposure_parity",
    summary="The worst-off group's attention over the best-off group's, corrected for the known "
    "errors in inferred labels. 1 is even.",
    per="attribute",
    configure=partial(_configure, _parity),
    corrects=EXPOSURE_PARITY,
    fair_at=1,
    by_reference=True,
    note=_note,
    implied=_has_matrix,
)
