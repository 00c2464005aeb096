"""Says why a rule fired: which groups and slices, and whether the traffic or the ranker moved."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Literal

from msgspec.structs import replace

from monitor.core.batch import Context
from monitor.core.reading import slice_text
from monitor.metrics.sums import Undefined
from monitor.metrics.view import View
from monitor.rules.alerts import Contribution, Explanation, Finding
from monitor.rules.profile import Part, Profile, parts, take_profile
from monitor.rules.rule import Rule
from monitor.rules.sentences import narrate

_SHOWN = 5  # contributions of each kind
_EMPTY = Part(0.0, 0.0, 0.0)

Grid = dict[Context, dict[str | None, Part]]  # one attribute's parts, by slice and group


def explain(rule: Rule, findings: list[Finding], view: View, earlier: Profile) -> Explanation:
    """Explain the first finding, by comparing the view with earlier traffic if there was any."""
    lead = findings[0]
    scope: Context = tuple(lead.slice.items())
    current = take_profile(rule, view, [(lead.attribute, lead.group)])
    now, then = _grid(current, lead), _grid(earlier, lead)
    group = lead.group if rule.measure.per == "group" or rule.measure.parity else None
    fields: dict[str, list[Context]] = {}
    for slice_ in sorted({*now, *then} - {()}) if not scope else ():
        fields.setdefault(slice_[0][0], []).append(slice_)
    explanation = Explanation(
        text="",
        groups=_groups(rule, lead, view, now.get(scope, {}), then.get(scope, {})),
        slices=_largest(
            each
            for slices in fields.values()
            for each in _slices(rule, lead, group, slices, now, then)
        ),
        pattern=_pattern(rule, findings, group, fields.values(), now, then),
    )
    cause = None
    before = _value(rule, group, then.get(scope, {}))
    if before is not None and _value(rule, group, now.get(scope, {})) is not None:
        # Traffic gets the credit for as much as any one way of slicing it can account for.
        splits = {f: _split(rule, group, slices, now, then) for f, slices in fields.items()}
        splits = {"": _split(rule, group, [scope], now, then), **splits}
        cause = min(splits, key=lambda field: round(abs(splits[field][0]), 6))
        behaviour, mix = splits[cause]
        explanation = replace(explanation, before=before, behaviour=behaviour, mix=mix)
    return replace(explanation, text=narrate(rule, findings, explanation, cause))


def _grid(profile: Profile, lead: Finding) -> Grid:
    grid: Grid = {}
    for (attribute, slice_, group), part in profile.items():
        if attribute == lead.attribute:
            grid.setdefault(slice_, {})[group] = part
    return grid


def _value(rule: Rule, group: str | None, groups: dict[str | None, Part]) -> float | None:
    if not rule.measure.parity:
        return groups[group].value if group in groups else None
    values = [part.value for part in groups.values()]
    return min(values) / max(values) if len(values) > 1 and max(values) else None


def _largest(contributions: Iterable[Contribution]) -> list[Contribution]:
    return sorted(contributions, key=lambda each: -abs(each.amount))[:_SHOWN]


def _groups(
    rule: Rule,
    lead: Finding,
    view: View,
    now: dict[str | None, Part],
    then: dict[str | None, Part],
) -> list[Contribution]:
    attributes = [lead.attribute] if lead.attribute else view.attributes
    even = (rule.measure.fair_at or 0.0) if rule.measure.per == "group" else 1.0
    found = []
    for attribute in attributes:
        if rule.measure.explained_by:
            now, then = {}, {}
            with suppress(Undefined):
                sums = view.sums(tuple(lead.slice.items()), attribute)
                now = parts(rule.measure.explained_by, sums)
        for group, part in now.items():
            if group is not None:
                fair = part.supply / part.y if rule.measure.fair_at is None else even
                base = then[group].value if group in then else fair
                found.append(Contribution(f"{attribute}={group}", part.value, part.value - base))
    return _largest(found)


def _slices(
    rule: Rule, lead: Finding, group: str | None, slices: list[Context], now: Grid, then: Grid
) -> Iterable[Contribution]:
    """One field's slices. Their amounts add up to the group's whole move."""
    new, old = ({s: grid.get(s, {}).get(group, _EMPTY) for s in slices} for grid in (now, then))
    new_y, old_y = (sum(part.y for part in each.values()) for each in (new, old))
    if old_y:
        centre = sum(part.x for part in old.values()) / old_y
    else:
        centre = rule.measure.fair_at if rule.measure.fair_at is not None else lead.limit or 0.0
    for slice_ in slices:
        if new[slice_].y:
            amount = (new[slice_].x - centre * new[slice_].y) / new_y
            amount -= (old[slice_].x - centre * old[slice_].y) / old_y if old_y else 0.0
            yield Contribution(slice_text(slice_), new[slice_].value, amount, new[slice_].y / new_y)


def _split(
    rule: Rule, group: str | None, slices: list[Context], now: Grid, then: Grid
) -> tuple[float, float]:
    """Split the move into the ranker's behaviour and the mix of traffic. Each is swapped in alone,
    and the two orders of swapping are averaged.
    """

    def blend(traffic: Grid, ranker: Grid) -> float:
        totals: dict[str | None, Part] = {}
        for slice_ in slices:
            for name, part in traffic.get(slice_, {}).items():
                acting = ranker.get(slice_, {}).get(name, _EMPTY)
                x = part.supply * acting.x / acting.supply if acting.supply else part.x
                held = totals.get(name, _EMPTY)
                totals[name] = Part(held.x + x, held.y + part.y, 0.0)
        return _value(rule, group, totals) or 0.0

    old, new = blend(then, then), blend(now, now)
    behaviour = (blend(then, now) - old + new - blend(now, then)) / 2
    return behaviour, new - old - behaviour


def _pattern(
    rule: Rule,
    findings: list[Finding],
    group: str | None,
    fields: Collection[list[Context]],
    now: Grid,
    then: Grid,
) -> Literal["slices_only", "pooled_only"] | None:
    def fine(slice_: Context) -> bool:
        value, before = (_value(rule, group, grid.get(slice_, {})) for grid in (now, then))
        if value is None:
            return False
        if rule.settings.change is not None:
            return before is not None and abs(value - before) <= rule.settings.change
        above = rule.settings.above
        return (rule.settings.below or 0) <= value and (above is None or value <= above)

    if findings[0].slice:
        return "slices_only" if fine(()) else None
    current = ([slice_ for slice_ in slices if slice_ in now] for slices in fields)
    return "pooled_only" if any(slices and all(map(fine, slices)) for slices in current) else None
