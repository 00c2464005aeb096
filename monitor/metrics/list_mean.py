"""The mean over lists of a value that is computed for each list alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from monitor.core.arrays import Bools, Floats
from monitor.core.lists import Labelled, Lists
from monitor.metrics.estimate import Ratio
from monitor.metrics.sums import Sums, Undefined
from monitor.windows.sums import GroupSum, Sum

# As [list, group]: each list's value, and whether it counts. One column if the groups share it.
ListValues = tuple[Floats | Bools, Bools]


@dataclass(frozen=True)
class ListMean:
    """A sum of values over a count of lists. Pass `**mean.parts` to a Measure.

    A `key` names the stored sums, so it must hold every option that changes their meaning.
    """

    total: Sum | GroupSum
    lists: Sum | GroupSum
    lacking: str  # why there is no value, if no list counts
    need: Callable[[Sums], None] = Sums.need_lists  # raises Undefined for any other reason
    ceiling: float = 1.0  # the greatest value of one list
    per_group: bool = False  # each group has a mean of its own
    # Each list is one trial. A run of equal lists then still leaves an interval, and a group that
    # counts in few lists is a low sample.
    trials: bool = False
    skipped: tuple[Sum, str] | None = None  # the lists that didn't count, and what they lack

    @classmethod
    def of_lists(
        cls, key: str, values: Callable[[Lists], Floats], needs: str, ceiling: float = 1.0
    ) -> Self:
        """The mean of a value that reads no labels, and is NaN where a list lacks its `needs`."""

        def found(lists: Lists) -> Floats:
            if key not in lists.memo:
                lists.memo[key] = values(lists)
            return np.asarray(lists.memo[key])

        skipped = Sum(f"{key} skipped", lambda lists: np.isnan(found(lists)) & (lists.top_size > 0))
        return cls(
            Sum(key, lambda lists: np.nan_to_num(found(lists))),
            Sum(f"{key} lists", lambda lists: ~np.isnan(found(lists))),
            f"no list has what it needs: {needs}",
            ceiling=ceiling,
            skipped=(skipped, needs),
        )

    @classmethod
    def of_labelled(
        cls,
        key: str,
        values: Callable[[Labelled], ListValues],
        lacking: str,
        need: Callable[[Sums], None] = Sums.need_reference,
        ceiling: float = 1.0,
        per_group: bool = False,
    ) -> Self:
        """The mean of a value that reads the labels of one attribute."""

        def terms(labelled: Labelled) -> list[Floats]:
            memo: dict[str, list[Floats]] = vars(labelled)  # so that both sums share the work
            if key not in memo:
                found, counted = values(labelled)
                pair = [np.where(counted, each, 0.0) for each in (found, 1.0)]
                memo[key] = pair if per_group else [labelled.spread(each[:, 0]) for each in pair]
            return memo[key]

        total = GroupSum(key, lambda labelled: terms(labelled)[0])
        lists = GroupSum(f"{key} lists", lambda labelled: terms(labelled)[1])
        return cls(total, lists, lacking, need, ceiling, per_group, trials=True)

    @property
    def parts(self) -> dict[str, Any]:
        """Keyword arguments for a Measure."""
        parts = {"sums": (self.total, self.lists), "ratio": self._ratio}
        if self.skipped:
            parts |= {"sums": (self.total, self.lists, self.skipped[0]), "note": self._note}
        return parts

    def _ratio(self, sums: Sums) -> Ratio:
        sums.need_whole_lists()
        self.need(sums)
        x, y = np.atleast_2d(sums[self.total], sums[self.lists])
        if not self.per_group:
            x, y = x.sum(axis=0, keepdims=True), y.sum(axis=0, keepdims=True)
        if not (n := round(y.sum(axis=1).max())):
            raise Undefined(self.lacking)
        groups = sums.groups if self.per_group else (None,)
        unit = self.ceiling if self.trials else None
        return Ratio(groups, x, y, n, self.ceiling, unit, y_is_due=self.per_group)

    def _note(self, sums: Sums) -> str | None:
        assert self.skipped
        count = sums.count(self.skipped[0])
        return f"{count} skipped: a list needs {self.skipped[1]}" if count else None
