"""The parity difference: 1 less the gap between the groups' rates of reaching the top.

Each rate is taken less what a uniform shuffle would give, since short lists are easier to top.
"""

import numpy as np

from monitor.core.arrays import Bools, Floats
from monitor.core.lists import Labelled, Lists, quotient
from monitor.metrics import targets
from monitor.metrics.estimate import Estimate, Estimates, Ratio, estimate_ratio
from monitor.metrics.measure import Measure
from monitor.metrics.skew import SKEW
from monitor.metrics.sums import DEEP_LISTS, LISTS, NOT_TALLIED, Sums, Undefined
from monitor.windows.sums import GroupSum, Sum


def _choosing(lists: Lists) -> Bools:
    """The whole lists with candidates below the top. In any other, every rate is 1."""
    return lists.has_candidates & lists.batch.whole


def _eligible(labelled: Labelled) -> Floats:
    return labelled.candidates * _choosing(labelled.lists)[:, None]


def _shuffled(labelled: Labelled) -> Floats:
    """The places that a uniform shuffle of each list would give."""
    lists = labelled.lists
    rate = quotient(lists.top_size, lists.lengths.astype(np.float64))
    return _eligible(labelled) * rate[:, None]


CHOOSING = Sum("selection lists", _choosing)
CHOSEN = GroupSum("selected", lambda each: each.top_count * _choosing(each.lists)[:, None])
ELIGIBLE = GroupSum("selectable", _eligible)
SHUFFLED = GroupSum("selected if shuffled", _shuffled)


def _estimate(sums: Sums) -> Estimates:
    sums.need_whole_lists()
    sums.need_labels()
    if 2 * sums.count(DEEP_LISTS) < sums.count(LISTS):
        raise Undefined("under half of the lists have candidates below the top; log candidates")
    if not (n := sums.count(CHOOSING)):
        raise Undefined(NOT_TALLIED)
    eligible = sums[ELIGIBLE]
    chance = quotient(sums[SHUFFLED].sum(axis=1), eligible.sum(axis=1))
    # This has the same total as CHOSEN, but doesn't vary between buckets with their lists' sizes.
    chosen = sums[CHOSEN] - sums[SHUFFLED] + chance[:, None] * eligible
    chosen[~sums[CHOSEN].any(axis=1)] = 0
    rates = estimate_ratio(Ratio(sums.groups, chosen, eligible, n, unit=1.0, y_is_due=True), sums)
    rates = {group: rate for group, rate in rates.items() if not rate.small}
    if len(rates) < 2:
        raise Undefined(f"fewer than two groups of {sums.attribute} have candidates")
    expected = dict[str | None, float](zip(sums.groups, chance.tolist(), strict=True))
    excess = {group: rate.value - expected[group] for group, rate in rates.items()}
    least = min(rates, key=lambda group: (excess[group], rates[group].rare))
    greatest = max(rates, key=lambda group: (excess[group], not rates[group].rare))

    def bounds(alpha: float) -> tuple[float, float]:
        ends = [np.subtract(r.bounds(alpha / len(rates)), expected[g]) for g, r in rates.items()]
        lows, highs = np.transpose(ends).tolist()
        return _from_gap(max(highs) - min(lows)), _from_gap(max(lows) - min(highs))

    value, rare = (
        _from_gap(excess[greatest] - excess[least]),
        rates[least].rare or rates[greatest].rare,
    )
    return {None: Estimate(value, bounds, n, rates[least].few_lists, rare)}


def _from_gap(gap: float) -> float:
    return min(1.0, max(0.0, 1 - gap))


PARITY_DIFFERENCE = Measure(
    name="parity_difference",
    summary="1 less the widest gap between two groups' chances that a candidate reaches the top. "
    "1 is even.",
    per="attribute",
    sums=(CHOOSING, CHOSEN, ELIGIBLE, SHUFFLED),
    custom=_estimate,
    fair_at=1,
    explained_by=SKEW,
    by_reference=True,
    target=targets.PLACES_BY_CANDIDATES,
)
