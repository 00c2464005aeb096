"""A measure that is the mean of a value which only some lists have."""

from collections.abc import Callable
from typing import Any

import numpy as np

from monitor.core.arrays import Bools, Floats
from monitor.core.lists import Lists
from monitor.metrics.estimate import Ratio
from monitor.metrics.sums import Sums, Undefined
from monitor.windows.tallier import Sum


def list_mean(
    name: str, values: Callable[[Lists], Floats], needs: str, most: float = 1.0
) -> dict[str, Any]:
    """Fields for a Measure. `values` gives NaN for a list that lacks what it `needs`."""

    def found(lists: Lists) -> Floats:
        if name not in lists.memo:
            lists.memo[name] = values(lists)
        return np.asarray(lists.memo[name])

    def has(lists: Lists) -> Bools:
        return ~np.isnan(found(lists))

    total = Sum(name, lambda lists: np.nan_to_num(found(lists)))
    counted = Sum(f"{name} lists", has)
    lacking = Sum(f"{name} skipped", lambda lists: ~has(lists) & (lists.top_size > 0))

    def ratio(sums: Sums) -> Ratio:
        sums.need_whole_lists()
        if not (count := sums.count(counted)):
            raise Undefined(f"no list has what it needs: {needs}")
        return Ratio((None,), sums[total][None], sums[counted][None], count, ceiling=most)

    def note(sums: Sums) -> str | None:
        skipped = sums.count(lacking)
        return f"{skipped} skipped: a list needs {needs}" if skipped else None

    return {"sums": (total, counted, lacking), "ratio": ratio, "note": note, "most": most}
