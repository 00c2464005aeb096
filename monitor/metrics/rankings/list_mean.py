"""A measure that judges each list alone, and takes the mean."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from monitor.core.arrays import Bools, Floats
from monitor.core.lists import Labelled
from monitor.metrics.estimate import Ratio
from monitor.metrics.measure import Measure
from monitor.metrics.sums import Sums, Undefined
from monitor.windows.tallier import GroupSum

# As [list, group]: each list's value, and whether it counts. One column if the groups share it.
Judged = tuple[Floats | Bools, Bools]


@dataclass(frozen=True)
class ListMean:
    key: str  # names the sums, so it holds every option that changes their meaning
    judge: Callable[[Labelled], Judged]
    lacking: str  # the reason, if no list counts
    need: Callable[[Sums], None] = Sums.need_reference
    ceiling: float = 1.0

    def fitted(self, measure: Measure) -> Measure:
        by_group = measure.per == "group"

        def terms(labelled: Labelled) -> tuple[Floats, Floats]:
            memo = vars(labelled)  # where its cached properties are, so both sums share the work
            if self.key not in memo:
                values, counted = self.judge(labelled)
                pair = [np.where(counted, each, 0.0) for each in (values, 1.0)]
                memo[self.key] = pair if by_group else [labelled.spread(x[:, 0]) for x in pair]
            return memo[self.key][0], memo[self.key][1]

        total = GroupSum(self.key, lambda labelled: terms(labelled)[0])
        lists = GroupSum(f"{self.key} lists", lambda labelled: terms(labelled)[1])

        def ratio(sums: Sums) -> Ratio:
            sums.need_whole_lists()
            self.need(sums)
            x, y = sums[total], sums[lists]
            if not by_group:
                x, y = x.sum(axis=0, keepdims=True), y.sum(axis=0, keepdims=True)
            if not (n := round(y.sum(axis=1).max())):
                raise Undefined(self.lacking)
            # A list is one trial. So a run of equal lists still leaves an interval, and a group
            # that few lists speak of is a low sample.
            groups = sums.groups if by_group else (None,)
            return Ratio(groups, x, y, n, self.ceiling, unit=self.ceiling, y_is_due=by_group)

        return replace(measure, sums=(total, lists), ratio=ratio)
