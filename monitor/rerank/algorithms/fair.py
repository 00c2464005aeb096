"""FA*IR (Zehlike et al. 2017): no prefix holds fewer protected items than chance could explain."""

import numpy as np

from monitor.metrics.rankings.fair_table import ALPHA, DEEPEST, corrected_table
from monitor.rerank.algorithm import Algorithm, Problem, Proposal
from monitor.rerank.algorithms import prefixes
from monitor.rerank.algorithms.prefixes import EXACT, Queues, fill, judged, places


def _arrange(problem: Problem) -> Proposal:
    groups, remedy = problem.groups, problem.remedy
    assert groups and remedy.protected
    protected = groups.names.index(remedy.protected)
    # Rounded, so that the shares of different lists' candidates meet in the cache.
    share = remedy.share or round(float(groups.target[protected]), 3)
    needed = corrected_table(len(places(problem)), share, remedy.alpha or ALPHA)
    queues = Queues(problem, (groups.likeliest == protected).astype(np.int64), 2)

    def choose(length: int, counts: list[float]) -> int:
        if counts[protected] + EXACT < needed[length - 1] and 1 in queues.stocked:
            return queues.take(1)
        return queues.take(min(queues.stocked, key=queues.rank))

    least = np.zeros((len(needed), len(groups.names)))
    least[:, protected] = needed
    return judged(problem, fill(problem, choose), least)


FAIR = Algorithm(
    name="fair",
    scope=prefixes.SCOPE,
    moves=(*prefixes.MOVES, "fair_test_failures"),
    arrange=_arrange,
    by_prefix=True,
    options=("protected", "share", "alpha"),
    deepest=DEEPEST,
)
