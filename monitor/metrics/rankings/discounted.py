"""rND, rKL and rRD: a group's share of each tenth prefix against its share of the whole list
(Yang and Stoyanovich 2017)."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from math import log2
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import rel_entr

from monitor.config.section import Section
from monitor.core.arrays import Floats
from monitor.core.lists import Labelled, quotient
from monitor.labels.labeller import Labeller
from monitor.metrics.list_mean import ListMean, ListValues
from monitor.metrics.measure import Measure
from monitor.metrics.rankings.prefixes import EXACT, Prefixes
from monitor.metrics.sums import Sums

_Divergence = Callable[
    [Floats, Floats], Floats
]  # of a group's share of a prefix, and of the whole list


class DiscountedOptions(Section):
    """Which prefixes are compared with the whole list."""

    step: Annotated[int, Field(ge=2, le=1000)] = 10  # items from one cut-off to the next


def difference(share: Floats, overall: Floats) -> Floats:
    return np.abs(share - overall)


def divergence(share: Floats, overall: Floats) -> Floats:
    """The KL divergence of the two splits, in bits."""
    return np.asarray((rel_entr(share, overall) + rel_entr(1 - share, 1 - overall)) / np.log(2))


def odds_difference(share: Floats, overall: Floats) -> Floats:
    """The gap between the group's odds in the prefix and in the list.

    A prefix with nobody else in it has odds of 0, as in the authors' code.
    """
    return np.abs(quotient(share, 1 - share) - quotient(overall, 1 - overall))


@lru_cache(maxsize=1 << 16)
def maximum(term: _Divergence, step: int, size: int, members: int) -> float:
    """The greatest discounted sum over all orders of a list with so many members of the group."""
    if not 0 < members < size:
        return 0.0
    counts, overall = np.arange(members + 1.0), np.array([members / size])
    best = np.where(counts == 0, 0.0, -np.inf)  # by the members so far
    for cut in range(step, size + 1, step):
        reach = 0  # by doubling: a count can follow any of the `step` below it, or itself
        while reach < min(step, members):
            more = min(reach + 1, step - reach)
            best[more:] = np.maximum(best[more:], best[:-more])
            reach += more
        least, stop = max(0, cut - (size - members)), min(cut, members) + 1
        best[:least] = -np.inf
        best[least:stop] += term(counts[least:stop] / cut, overall) / log2(cut)
    return float(best.max())


def _values(term: _Divergence, step: int, labelled: Labelled) -> ListValues:
    prefixes = Prefixes.of(labelled, below_top=True)
    cuts = np.flatnonzero(prefixes.length % step == 0)
    ends = prefixes.last[cuts]
    share, overall = (quotient(prefixes.counts[at], prefixes.mass[at, None]) for at in (cuts, ends))
    raw = prefixes.by_list(term(share, overall) / np.log2(prefixes.length[cuts, None]), cuts)
    members = np.zeros_like(raw)
    members[prefixes.owner[cuts]] = overall * prefixes.length[ends, None]
    # Labels that are probabilities fall between two whole numbers of members, and their maxima.
    whole, width = np.floor(members + EXACT).astype(np.int64), int(prefixes.sizes.max()) + 2
    part = np.where(members - whole > EXACT, members - whole, 0.0)
    cases = prefixes.sizes[:, None] * width + np.stack([whole, whole + (part > 0)])
    distinct, index = np.unique(cases, return_inverse=True)
    maxima = np.array([maximum(term, step, *divmod(case, width)) for case in distinct.tolist()])
    low, high = maxima[index].reshape(cases.shape)
    most = low + part * (high - low)
    return quotient(raw, most).clip(0, 1), most > EXACT


def _measure(name: str, label: str, term: _Divergence, summary: str) -> Measure:
    def configure(measure: Measure, options: DiscountedOptions, labeller: Labeller) -> Measure:
        lacking = (
            f"no list has two groups and more than {options.step} labelled items; "
            f"log candidates, or lower measures.{name}.step"
        )
        key, values = f"{name} {options.step}", partial(_values, term, options.step)
        mean = ListMean.of_labelled(key, values, lacking, Sums.need_labels, per_group=True)
        return replace(measure, **mean.parts)

    return Measure(
        name=name,
        label=label,
        summary=f"{summary} 0 is evenly spread, and 1 is the worst possible order.",
        per="group",
        fair_at=0,
        by_reference=True,
        options=DiscountedOptions,
        configure=configure,
    )


RND = _measure(
    "rnd",
    "rND",
    difference,
    "How far the group's share of a list's first items is from its share of the whole list.",
)
RKL = _measure(
    "rkl",
    "rKL",
    divergence,
    "How unevenly the group is spread down a list, with most weight on large gaps.",
)
RRD = _measure(
    "rrd",
    "rRD",
    odds_difference,
    "How far a minority's ratio to the rest in a list's first items is from that in the whole.",
)
