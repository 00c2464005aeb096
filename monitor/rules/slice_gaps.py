"""Which slices make up an alert's gap, and whether one differs from the rest beyond chance."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import copysign, hypot, inf, sqrt
from typing import Self

from msgspec.structs import replace

from monitor.core.batch import Context
from monitor.core.reading import slice_text
from monitor.metrics.measure import Measure
from monitor.metrics.sums import Sums, Undefined
from monitor.rules.alerts import Contribution
from monitor.rules.move import SHIFTED
from monitor.rules.profile import Grid, Part

_MARKED = 0.15  # how much more of the gap than of the traffic a slice needs to be named
_NEARLY_ALL = 0.8  # the part of the gap that a new or growing slice needs
_ALPHA = 0.01  # the chance that one of a field's slices is named though all are alike


@dataclass(frozen=True)
class FieldGaps:
    """One group's sums in each slice of one field, now and on earlier traffic."""

    now: Mapping[Context, Part]
    then: Mapping[Context, Part]
    centre: float  # what the gap is measured from where there is no earlier traffic
    traffic: Mapping[Context, Part]  # `now` and `then` as counted, before they were made relative
    old_traffic: Mapping[Context, Part]

    @classmethod
    def of(
        cls,
        now: Grid,
        then: Grid,
        group: str | None,
        slices: list[Context],
        centre: float,
        relative: bool,
    ) -> Self:
        """With `relative`, the group's rate is taken over that of all groups in its slice."""

        def counted(grid: Grid) -> dict[Context, Part]:
            return {s: grid[s][group] for s in slices if group in grid.get(s, {})}

        def scaled(grid: Grid) -> dict[Context, Part]:
            if not relative:
                return counted(grid)
            totals = {
                s: (sum(p.x for p in g.values()), sum(p.y for p in g.values()))
                for s, g in grid.items()
            }
            return {
                s: replace(part, y=part.y * totals[s][0] / totals[s][1])
                for s, part in counted(grid).items()
                if totals[s][0]
            }

        return cls(scaled(now), scaled(then), centre, counted(now), counted(then))

    @property
    def _origin(self) -> float:
        old_y = sum(part.y for part in self.then.values())
        return sum(part.x for part in self.then.values()) / old_y if old_y else self.centre

    def contributions(self) -> dict[Context, Contribution]:
        """Their amounts add up to the group's move. A slice that is gone has its last value."""
        origin, new_shares, old_shares = self._origin, _shares(self.now), _shares(self.then)
        found, traffic = {}, _shares(self.traffic)
        for slice_, part in {**self.then, **self.now}.items():
            amount = (part.value - origin) * new_shares.get(slice_, 0.0)
            if old := self.then.get(slice_):
                amount -= (old.value - origin) * old_shares[slice_]
            found[slice_] = Contribution(
                slice_text(slice_), part.value, amount, traffic.get(slice_, 0.0)
            )
        return found

    def standing_out(
        self, measure: Measure, group: str | None, sums: Mapping[Context, Sums]
    ) -> list[tuple[Contribution, float]]:
        """The slices that weigh more in the gap than in the traffic, each with its part of it."""
        found, old_shares = self.contributions(), _shares(self.old_traffic)
        whole = sum(each.amount for each in found.values())
        total = sum(each.amount for each in found.values() if each.amount * whole > 0)
        marked = {}
        for slice_ in self.now if total else ():
            traffic = found[slice_].traffic or 0.0
            # A slice that has just grown holds more of the window's latest lists than the others.
            grown = self.then and traffic > old_shares.get(slice_, -inf) + SHIFTED
            part = found[slice_].amount / total
            if part > max(traffic + _MARKED, _NEARLY_ALL if grown else 0):
                marked[slice_] = part
        if not marked:
            return []
        margins = {
            s: _margin(measure, group, sums[s], _ALPHA / len(found)) * self.traffic[s].y / part.y
            for s, part in self.now.items()
        }
        sign = copysign(1, whole)
        levels = {s: (sign * part.value, margins[s]) for s, part in self.now.items()}
        # The earlier value's margin isn't kept, so it is scaled from the present one.
        moves = {
            s: (sign * (new.value - old.value), margins[s] * sqrt(1 + new.y / old.y))
            for s, new in self.now.items()
            if (old := self.then.get(s))
        }
        return [
            (found[s], part)
            for s, part in marked.items()
            if self._exceeds(s, levels) or self._exceeds(s, moves)
        ]

    def _exceeds(self, slice_: Context, values: Mapping[Context, tuple[float, float]]) -> bool:
        """Whether a slice's value is above the mean of the others' by more than chance."""
        rest = {s: self.now[s].y for s, (_, m) in values.items() if s != slice_ and m < inf}
        if slice_ not in values or not (weight := sum(rest.values())):
            return False
        mean = sum(values[s][0] * y for s, y in rest.items()) / weight
        margin = hypot(*(values[s][1] * y for s, y in rest.items())) / weight
        return values[slice_][0] - mean > hypot(values[slice_][1], margin) + 1e-9


def _shares(parts: Mapping[Context, Part]) -> dict[Context, float]:
    total = sum(part.y for part in parts.values())
    return {slice_: part.y / total for slice_, part in parts.items()}


def _margin(measure: Measure, group: str | None, sums: Sums, alpha: float) -> float:
    """How far the true value may be from the group's estimate."""
    with suppress(Undefined):
        estimates = measure.estimate(sums)
        parts = estimates[None].parts if measure.parity else estimates
        if estimate := parts.get(group):  # type: ignore[arg-type]
            low, high = estimate.bounds(alpha)
            return max(estimate.net - low, max(high, estimate.value) - estimate.net)
    return inf
