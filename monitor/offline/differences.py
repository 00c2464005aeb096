"""The differences in each measure between two sets of lists, with intervals."""

from collections.abc import Iterable, Iterator
from math import hypot

from msgspec import Struct

from monitor.core.batch import Context
from monitor.metrics.estimate import Estimate, Estimates
from monitor.metrics.measure import Measure
from monitor.metrics.sums import Undefined
from monitor.metrics.view import View

Side = tuple[View, Context]


class Difference(Struct, frozen=True, kw_only=True):
    """One measure's value on each side, and the difference with its 95% interval."""

    metric: str
    attribute: str | None
    group: str | None
    a: float | None
    b: float | None
    difference: float | None = None  # b less a
    low: float | None = None
    high: float | None = None
    clear: bool = False  # the 95% interval leaves out 0, and neither side is a low sample


def differences(a: Side, b: Side, measures: Iterable[Measure]) -> Iterator[Difference]:
    """Each measure's difference between two sides, unless it is undefined on both."""
    for measure in measures:
        for attribute in dict.fromkeys(
            n for view, _ in (a, b) for n in view.attributes_for(measure)
        ):
            groups = {g for view, slice_ in (a, b) for g in view.sums(slice_, attribute).groups}
            left, right = (_estimates(measure, side, attribute, groups) for side in (a, b))
            for group in sorted({*left, *right}, key=str):
                yield _difference(measure, attribute, group, left.get(group), right.get(group))


def _estimates(measure: Measure, side: Side, attribute: str | None, groups: set[str]) -> Estimates:
    view, slice_ = side
    try:
        return measure.estimate(
            view.sums(slice_, attribute, groups if measure.per == "group" else ())
        )
    except Undefined:
        return {}


def _difference(
    measure: Measure,
    attribute: str | None,
    group: str | None,
    a: Estimate | None,
    b: Estimate | None,
) -> Difference:
    """The interval combines the two sides' margins (Zou and Donner 2008). Net values are compared,
    or the thinner side would seem the less fair."""
    known = {"metric": measure.name, "attribute": attribute, "group": group}
    if a is None or b is None:
        return Difference(**known, a=a and a.net, b=b and b.net)  # type: ignore[arg-type]
    (a_low, a_high), (b_low, b_high), gap = a.bounds(0.05), b.bounds(0.05), b.net - a.net
    low = gap - hypot(b.net - b_low, a_high - a.net)
    high = gap + hypot(b_high - b.net, a.net - a_low)
    clear = (low > 1e-9 or high < -1e-9) and not (a.thin or b.thin)
    return Difference(**known, a=a.net, b=b.net, difference=gap, low=low, high=high, clear=clear)  # type: ignore[arg-type]
