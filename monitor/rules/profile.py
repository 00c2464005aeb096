"""A measure's sums by group and slice, small enough to store and compare with later."""

from collections import Counter, defaultdict
from collections.abc import Collection
from contextlib import suppress

from msgspec import Struct

from monitor.core import limits
from monitor.core.batch import Context
from monitor.metrics.measure import Measure
from monitor.metrics.sums import CANDIDATES, DEEP_LISTS, LISTS, Sums, Undefined
from monitor.metrics.view import View
from monitor.rules.rule import Cell, Rule
from monitor.windows.slicer import fields_of

_MOST_SLICES = limits.SLICES + limits.DEPARTED  # of one field


class Part(Struct, array_like=True):
    """The numerator and denominator of a measure in one cell."""

    x: float
    y: float
    supply: float  # the part of y that the group's share of the candidates accounts for

    @property
    def value(self) -> float:
        return self.x / self.y


Profile = dict[Cell, Part]
Grid = dict[Context, dict[str | None, Part]]  # one attribute's parts, by slice and group


def value_of(rule: Rule, group: str | None, groups: dict[str | None, Part]) -> float | None:
    """The rule's measure, from the parts of one slice."""
    if not rule.measure.parity:
        return groups[group].value if group in groups else None
    values = [part.value for part in groups.values()]
    return min(values) / max(values) if len(values) > 1 and max(values) else None


def take_profile(
    rule: Rule, view: View, known: Collection[tuple[str | None, str | None]] = ()
) -> Profile:
    """The profile of the rule's measure. The `known` groups count as absent where the view lacks
    them.
    """
    profile = {}
    for attribute in rule.attributes(view):
        also = [group for name, group in known if group and name == attribute]
        for slice_ in view.slices:
            with suppress(Undefined):
                for group, part in parts(rule.measure, view.sums(slice_, attribute, also)).items():
                    profile[attribute, slice_, group] = part
    return profile


def extend(profile: Profile, more: Profile) -> None:
    """Add the sums of more traffic. A field with too many slices keeps the busiest."""
    for cell, part in more.items():
        held = profile.get(cell, Part(0, 0, 0))
        profile[cell] = Part(held.x + part.x, held.y + part.y, held.supply + part.supply)
    if len(profile) > _MOST_SLICES:
        traffic = defaultdict[tuple[str, ...], dict[Context, float]](lambda: defaultdict(float))
        for (_, slice_, _), part in profile.items():
            traffic[fields_of(slice_)][slice_] += part.y
        kept = {s for each in traffic.values() for s, _ in Counter(each).most_common(_MOST_SLICES)}
        for cell in [cell for cell in profile if cell[1] not in kept]:
            del profile[cell]


def parts(measure: Measure, sums: Sums) -> dict[str | None, Part]:
    if measure.ratio is None:
        return {g: Part(e.net * e.n, e.n, e.n) for g, e in measure.estimate(sums).items()}
    ratio = measure.ratio(sums)
    x, y = ratio.x.sum(axis=1), ratio.y.sum(axis=1)
    supply = y
    # With no candidates below the top, their mix is the ranker's doing and not the traffic's.
    if measure.follows_supply and 2 * sums.count(DEEP_LISTS) >= sums.count(LISTS):
        supply = y * sums[CANDIDATES].sum(axis=1) / sums.total(CANDIDATES)
    rows = zip(ratio.groups, x.tolist(), y.tolist(), supply.tolist(), strict=True)
    left_out = sums.facts.small if measure.parity else ()
    return {group: Part(*part) for group, *part in rows if part[1] > 0 and group not in left_out}
