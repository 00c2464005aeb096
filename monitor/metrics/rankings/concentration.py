"""How much of the catalogue is shown, and how evenly: coverage and the Gini coefficient."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import exp, sqrt

import numpy as np
from scipy import special

from monitor.config.section import Section
from monitor.core.arrays import Floats
from monitor.core.lists import Lists
from monitor.labels.catalog import Catalog
from monitor.labels.labeller import Labeller
from monitor.metrics.estimate import ENOUGH_LISTS, Estimate, Estimates, quantiles
from monitor.metrics.measure import Measure
from monitor.metrics.sums import DEEP_LISTS, LISTS, Sums, Undefined
from monitor.windows.item_totals import ItemRows
from monitor.windows.sum_table import BUCKETS
from monitor.windows.sums import ItemSum, Sum

_MOST_MISSED = 0.05  # if an even lottery would miss more of the items, coverage is a low sample


@dataclass(frozen=True)
class ItemDistribution:
    """How attention or appearances were distributed over the items."""

    amounts: Floats  # of some of them; the rest got nothing
    items: int
    draws: float  # the independent appearances of equal weight that it all comes to
    lists: int
    few_lists: bool


def _gini(spread: ItemDistribution) -> Estimate:
    amounts, items = np.sort(spread.amounts), spread.items
    ranks = np.arange(items - len(amounts), items) + 0.5
    value = max(0.0, float(((2 * ranks / items - 1) * amounts).sum() / amounts.sum()))
    # An even lottery gives each item a Poisson count, and this is the Gini of those.
    rate = spread.draws / items
    noise = float(special.i0e(2 * rate) + special.i1e(2 * rate))

    def bounds(alpha: float) -> tuple[float, float]:
        # One appearance moves the value by about 1 / draws at most.
        net, margin = max(0.0, value - noise), quantiles(alpha, BUCKETS - 1)[1] / sqrt(spread.draws)
        return max(0.0, net - margin), min(value, net + margin)

    return Estimate(value, bounds, spread.lists, spread.few_lists, noise=noise)


def _coverage(spread: ItemDistribution) -> Estimate:
    value = int(np.count_nonzero(spread.amounts)) / spread.items
    missed = exp(-spread.draws / spread.items)  # by an even lottery

    def bounds(alpha: float) -> tuple[float, float]:
        margin = quantiles(alpha, BUCKETS - 1)[1] * sqrt(missed / spread.items)
        return value, min(1.0, value / (1 - missed) + margin)

    return Estimate(value, bounds, spread.lists, spread.few_lists or missed > _MOST_MISSED)


def _catalogue(labeller: Labeller) -> Catalog | None:
    return labeller.catalog if labeller.catalog and labeller.catalog.is_reference else None


def _rows(amount: Callable[[Lists], Floats], shown_only: bool, lists: Lists) -> ItemRows:
    """Candidates get a row too where they stand in for the catalogue."""
    owner = np.repeat(np.arange(len(lists.batch)), lists.lengths)
    rows = np.flatnonzero(lists.in_top if shown_only else lists.top_size[owner])
    return ItemRows(owner[rows], lists.batch.item[rows], amount(lists)[rows], np.ones(len(rows)))


def _configure(
    amount: Callable[[Lists], Floats],
    judge: Callable[[ItemDistribution], Estimate],
    measure: Measure,
    options: Section,
    labeller: Labeller,
) -> Measure:
    listed = _catalogue(labeller) is not None
    key = f"{measure.name} of {'catalog' if listed else 'candidates'}"
    by_item = ItemSum(key, partial(_rows, amount, listed))
    counted = Sum(f"{key} lists", lambda lists: lists.top_size > 0)
    total = Sum(f"{key} total", lambda lists: lists.by_list(amount(lists)))
    squares = Sum(f"{key} squared", lambda lists: lists.by_list(amount(lists) ** 2))

    def estimate(sums: Sums) -> Estimates:
        sums.need_lists()
        catalog = _catalogue(labeller)  # looked up each time, since a topic changes it
        if not catalog and 2 * sums.count(DEEP_LISTS) < sums.count(LISTS):
            raise Undefined(
                "nothing tells which items were never shown; set catalog.path, or log candidates"
            )
        keys, amounts, _ = sums.by_item(by_item)
        if not len(keys):
            raise Undefined("no list has been tallied by item yet")
        if catalog:
            amounts = amounts[catalog.rows(keys) >= 0]
        if not (amounts.any() and sums.total(squares)):
            raise Undefined("no item of the catalogue got any attention; check that the ids match")
        unit, n = sums.total(squares) / sums.total(total), sums.count(counted)
        items, draws = len(catalog.items if catalog else keys), amounts.sum() / unit / sums.repeats
        few_lists = n / sums.repeats < ENOUGH_LISTS
        return {None: judge(ItemDistribution(amounts, items, float(draws), n, few_lists))}

    return replace(
        measure,
        sums=(by_item, counted, total, squares),
        custom=estimate,
        note=lambda sums: None if listed else "of the window's candidates, for want of a catalogue",
    )


GINI = Measure(
    name="gini",
    summary="How unevenly attention falls on the catalogue's items: 0 is equal, and near 1 is all "
    "on one. Its lower bound leaves out what chance alone would give on this much traffic.",
    per="window",
    fair_at=0,
    size=LISTS.term,
    configure=partial(_configure, lambda lists: lists.attention, _gini),
)
COVERAGE = Measure(
    name="coverage",
    summary="The share of the catalogue's items that reached the top of some list. It is a low "
    "sample while there is too little traffic to show nearly all of them.",
    per="window",
    fair_at=1,
    size=LISTS.term,
    configure=partial(_configure, lambda lists: lists.in_top, _coverage),
)
