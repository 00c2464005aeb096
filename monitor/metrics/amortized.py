"""Amortized unfairness: whether each item's attention matches its relevance (Biega et al. 2018)."""

from math import pi, sqrt

from monitor.core.arrays import Floats
from monitor.core.lists import Lists
from monitor.metrics.estimate import ENOUGH_LISTS, Estimate, Estimates, quantiles
from monitor.metrics.measure import Measure
from monitor.metrics.sums import SCORED_LISTS, Sums
from monitor.metrics.treatment import TREATMENT_PARITY
from monitor.windows.sum_table import BUCKETS
from monitor.windows.sums import Sum


def _lottery_variance(lists: Lists) -> Floats:
    """At most the variance that one draw of the lottery adds, over all the list's items."""
    return lists.by_list(lists.attention**2) * lists.attention_scale**2


LOTTERY_VARIANCE = Sum("lottery_variance", _lottery_variance)


def _estimate(sums: Sums) -> Estimates:
    sums.need_scores()
    assert sums.debts
    n = sums.count(SCORED_LISTS)
    value, noise = (min(1.0, total / (2 * n)) for total in sums.debts.totals())
    # Both sums of absolute values are themselves random, and |X| has at most 1 - 2/pi of the
    # variance of a normal X. This matters where the items are few.
    std_error = sqrt(2 * (1 - 2 / pi) * sums.total(LOTTERY_VARIANCE) * sums.repeats) / (2 * n)

    def bounds(alpha: float) -> tuple[float, float]:
        net, margin = max(0.0, value - noise), quantiles(alpha, BUCKETS - 1)[1] * std_error
        return max(0.0, net - margin), min(value, net + margin)

    return {None: Estimate(value, bounds, n, n / sums.repeats < ENOUGH_LISTS, noise=noise)}


AMORTIZED_UNFAIRNESS = Measure(
    name="amortized_unfairness",
    summary="The part of all attention that would have to move for each item to get what its "
    "scores earn. Its lower bound leaves out what chance alone would give on this much traffic.",
    per="window",
    sums=(LOTTERY_VARIANCE,),
    custom=_estimate,
    fair_at=0,
    needs_scores=True,
    by_item=True,
    explained_by=TREATMENT_PARITY,
    size=SCORED_LISTS.term,
)
