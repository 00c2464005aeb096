"""The differences in each measure between two sets of lists, with intervals."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from math import hypot

from msgspec import Struct
from msgspec.structs import replace

from monitor.core.batch import Context
from monitor.metrics.estimate import Estimate, Estimates, quantiles
from monitor.metrics.measure import Measure
from monitor.metrics.sums import Undefined
from monitor.metrics.view import View
from monitor.offline.equal_samples import FOLDS, Key

Gap = tuple[float, float, float]  # a difference, and the ends of its 95% interval


@dataclass(frozen=True)
class Side:
    """One of the two sets of lists."""

    view: View
    slice: Context
    sample: Mapping[Key, tuple[float, float]]  # size-dependent values, with their standard errors
    is_thinned: bool  # whether that sample leaves lists out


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
    sampled: bool = False  # the difference is that of samples of equal size, so it isn't b less a


def differences(a: Side, b: Side, measures: Iterable[Measure]) -> Iterator[Difference]:
    """Each measure's difference between two sides, unless it is undefined on both."""
    for measure in measures:
        for attribute in dict.fromkeys(n for s in (a, b) for n in s.view.attributes_for(measure)):
            groups = {g for side in (a, b) for g in side.view.sums(side.slice, attribute).groups}
            left, right = (_estimates(measure, side, attribute, groups) for side in (a, b))
            for group in sorted({*left, *right}, key=str):
                first, second = left.get(group), right.get(group)
                row = Difference(
                    metric=measure.name,
                    attribute=attribute,
                    group=group,
                    a=first.value if first else None,
                    b=second.value if second else None,
                )
                if first and second:
                    key = (measure.name, attribute, group)
                    gap = _sampled_gap(a, b, key) if measure.size_dependent else _gap(first, second)
                    if gap:
                        row = _with_gap(row, gap, first.thin or second.thin)
                        thinned = measure.size_dependent and (a.is_thinned or b.is_thinned)
                        row = replace(row, sampled=thinned)
                yield row


def _estimates(measure: Measure, side: Side, attribute: str | None, groups: set[str]) -> Estimates:
    try:
        return measure.estimate(
            side.view.sums(side.slice, attribute, groups if measure.per == "group" else ())
        )
    except Undefined:
        return {}


def _gap(a: Estimate, b: Estimate) -> Gap:
    """The interval combines the two sides' margins (Zou and Donner 2008)."""
    (a_low, a_high), (b_low, b_high), gap = a.bounds(0.05), b.bounds(0.05), b.value - a.value
    low = gap - hypot(b.value - b_low, a_high - a.value)
    return gap, low, gap + hypot(b_high - b.value, a.value - a_low)


def _sampled_gap(a: Side, b: Side, key: Key) -> Gap | None:
    if key not in a.sample or key not in b.sample:
        return None
    (first, first_error), (second, second_error) = a.sample[key], b.sample[key]
    gap, margin = second - first, quantiles(0.05, FOLDS - 1)[1] * hypot(first_error, second_error)
    return gap, gap - margin, gap + margin


def _with_gap(row: Difference, gap: Gap, thin: bool) -> Difference:
    difference, low, high = gap
    clear = (low > 1e-9 or high < -1e-9) and not thin
    return replace(row, difference=difference, low=low, high=high, clear=clear)
