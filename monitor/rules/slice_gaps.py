"""Which slices make up an alert's gap, and whether one differs from the rest beyond chance."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import hypot, inf, sqrt

from monitor.core.batch import Context
from monitor.core.reading import slice_text
from monitor.metrics.measure import Measure
from monitor.metrics.sums import Sums, Undefined
from monitor.rules.alerts import Contribution
from monitor.rules.profile import Part

_MARKED = 0.15  # how much more of the gap than of the traffic a slice needs to be named
_ALPHA = 0.01  # the chance that one of a field's slices is named though all are alike


@dataclass(frozen=True)
class FieldGaps:
    """One group's sums in each slice of one field, now and on earlier traffic."""

    now: Mapping[Context, Part]
    then: Mapping[Context, Part]
    centre: float  # what the gap is measured from where there is no earlier traffic

    def contributions(self) -> dict[Context, Contribution]:
        """Their amounts add up to the group's whole move."""
        new_y, old_y = (sum(part.y for part in each.values()) for each in (self.now, self.then))
        centre = sum(part.x for part in self.then.values()) / old_y if old_y else self.centre
        found = {}
        for slice_, new in self.now.items():
            amount = (new.x - centre * new.y) / new_y
            if old := self.then.get(slice_):
                amount -= (old.x - centre * old.y) / old_y
            found[slice_] = Contribution(slice_text(slice_), new.value, amount, new.y / new_y)
        return found

    def standing_out(
        self, measure: Measure, group: str | None, sums: Mapping[Context, Sums]
    ) -> list[tuple[Contribution, float]]:
        """The slices that weigh more in the gap than in the traffic, each with its part of it."""
        found = self.contributions()
        whole = sum(each.amount for each in found.values())
        adding = {s: each for s, each in found.items() if each.amount * whole > 0}
        total = sum(each.amount for each in adding.values())
        marked = [s for s, c in adding.items() if c.amount / total > (c.traffic or 0) + _MARKED]
        if not marked:
            return []
        margins = {s: _margin(measure, group, sums[s], _ALPHA / len(found)) for s in self.now}
        levels = {s: (part.value, margins[s]) for s, part in self.now.items()}
        # The earlier value's margin isn't kept, so it is scaled from the present one.
        moves = {
            s: (new.value - old.value, margins[s] * sqrt(1 + new.y / old.y))
            for s, new in self.now.items()
            if (old := self.then.get(s))
        }
        return [
            (found[s], found[s].amount / total)
            for s in marked
            if self._differs(s, levels) or self._differs(s, moves)
        ]

    def _differs(self, slice_: Context, values: Mapping[Context, tuple[float, float]]) -> bool:
        """Whether a slice's value differs from the mean of the others' by more than chance."""
        rest = {s: self.now[s].y for s, (_, m) in values.items() if s != slice_ and m < inf}
        if slice_ not in values or not (weight := sum(rest.values())):
            return False
        mean = sum(values[s][0] * y for s, y in rest.items()) / weight
        margin = hypot(*(values[s][1] * y for s, y in rest.items())) / weight
        return abs(values[slice_][0] - mean) > hypot(values[slice_][1], margin) + 1e-9


def _margin(measure: Measure, group: str | None, sums: Sums, alpha: float) -> float:
    """How far the true value may be from the group's estimate."""
    with suppress(Undefined):
        estimates = measure.estimate(sums)
        parts = estimates[None].parts if measure.parity else estimates
        if estimate := parts.get(group):  # type: ignore[arg-type]
            low, high = estimate.bounds(alpha)
            return max(estimate.net - low, max(high, estimate.value) - estimate.net)
    return inf
