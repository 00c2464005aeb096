"""The parity difference: 1 less the gap between the groups' rates of reaching the top."""

from monitor.core.arrays import Bools
from monitor.core.lists import Lists
from monitor.metrics import targets
from monitor.metrics.estimate import Estimate, Estimates, Ratio, estimate_ratio
from monitor.metrics.measure import Measure
from monitor.metrics.skew import SKEW
from monitor.metrics.sums import DEEP_LISTS, LISTS, Sums, Undefined
from monitor.windows.sums import GroupSum, Sum


def _choosing(lists: Lists) -> Bools:
    """The whole lists with candidates below the top. In any other, every rate is 1."""
    return lists.has_candidates & lists.batch.whole


CHOOSING = Sum("choosing_lists", _choosing)
CHOSEN = GroupSum("chosen", lambda each: each.top_count * _choosing(each.lists)[:, None])
ELIGIBLE = GroupSum("eligible", lambda each: each.candidates * _choosing(each.lists)[:, None])


def _estimate(sums: Sums) -> Estimates:
    sums.need_whole_lists()
    sums.need_labels()
    if not sums.count(CHOOSING) or 2 * sums.count(DEEP_LISTS) < sums.count(LISTS):
        raise Undefined("under half of the lists have candidates below the top; log candidates")
    n = sums.count(CHOOSING)
    ratio = Ratio(sums.groups, sums[CHOSEN], sums[ELIGIBLE], n, unit=1.0, y_is_due=True)
    rates = list(estimate_ratio(ratio, sums).values())
    if len(rates) < 2:
        raise Undefined(f"fewer than two groups of {sums.attribute} have candidates")
    least = min(rates, key=lambda rate: (rate.value, rate.rare))
    greatest = max(rates, key=lambda rate: (rate.value, not rate.rare))

    def bounds(alpha: float) -> tuple[float, float]:
        lows, highs = zip(*(rate.bounds(alpha / len(rates)) for rate in rates), strict=True)
        return 1 - (max(highs) - min(lows)), 1 - max(0.0, max(lows) - min(highs))

    value = 1 - (greatest.value - least.value)
    return {None: Estimate(value, bounds, n, least.few_lists, least.rare or greatest.rare)}


PARITY_DIFFERENCE = Measure(
    name="parity_difference",
    summary="1 less the widest gap between two groups' chances that a candidate reaches the top. "
    "1 is even.",
    per="attribute",
    sums=(CHOOSING, CHOSEN, ELIGIBLE),
    custom=_estimate,
    fair_at=1,
    explained_by=SKEW,
    target=targets.PLACES_BY_CANDIDATES,
)
