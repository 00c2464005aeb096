"""Says why a rule fired: which groups and slices, and whether the traffic or the ranker moved."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Literal

from msgspec.structs import replace

from monitor.core.batch import Context
from monitor.metrics.sums import Undefined
from monitor.metrics.view import View
from monitor.rules.alerts import Contribution, Explanation, Finding
from monitor.rules.profile import Part, Profile, parts, take_profile
from monitor.rules.rule import Rule
from monitor.rules.sentences import Details, narrate
from monitor.rules.slice_gaps import FieldGaps

_SHOWN = 5  # contributions of each kind
_EMPTY = Part(0.0, 0.0, 0.0)

Grid = dict[Context, dict[str | None, Part]]  # one attribute's parts, by slice and group


def explain(rule: Rule, findings: list[Finding], view: View, earlier: Profile) -> Explanation:
    """Explain the first finding, by comparing the view with earlier traffic if there was any."""
    lead, measure = findings[0], rule.measure
    scope: Context = tuple(lead.slice.items())
    group = (lead.surest or lead.group) if measure.per == "group" or measure.parity else None
    current = take_profile(rule, view, [(lead.attribute, group)])
    now, then = _grid(current, lead), _grid(earlier, lead)
    fields: dict[str, list[Context]] = {}
    for slice_ in sorted({*now, *then} - {()}) if not scope else ():
        fields.setdefault(slice_[0][0], []).append(slice_)
    centre = measure.fair_at if measure.fair_at is not None else lead.limit or 0.0
    gaps = [
        FieldGaps(_of_group(now, group, slices), _of_group(then, group, slices), centre)
        for slices in fields.values()
    ]
    groups, are_due = _groups(rule, lead, view, now.get(scope, {}), then.get(scope, {}))
    why = Explanation(
        text="",
        groups=_largest(groups),
        slices=_largest(each for field in gaps for each in field.contributions().values()),
    )
    cause = None
    before = _value(rule, group, then.get(scope, {}))
    if before is not None and _value(rule, group, now.get(scope, {})) is not None:
        # Traffic gets the credit for as much as any one way of slicing it can account for.
        splits = {f: _split(rule, group, slices, now, then) for f, slices in fields.items()}
        whole = _split(rule, group, [scope], now, then)
        if measure.size_dependent:  # its slices' values don't add up to its own
            splits = {f: (sum(whole) - mix, mix) for f, (_, mix) in splits.items()}
        splits = {"": whole, **splits}
        cause = min(splits, key=lambda field: round(abs(splits[field][0]), 6))
        behaviour, mix = splits[cause]
        why = replace(why, before=before, behaviour=behaviour, mix=mix)
    pattern = _pattern(rule, findings, group, fields.values(), now, then)
    # Pooling isn't the cause where the ranker made most of the move. And a measure that depends on
    # the amount of traffic looks better in slices only because they are thinner.
    if pattern == "pooled_only" and (
        measure.size_dependent or abs(why.behaviour or 0) > abs(why.mix or 0)
    ):
        pattern = None
    why = replace(why, pattern=pattern)
    also = [group] if group else []
    sums = {s: view.sums(s, lead.attribute, also) for field in gaps for s in field.now}
    marked = [each for field in gaps for each in field.standing_out(measure, group, sums)]
    standing_out = max(marked, key=lambda each: abs(each[0].amount), default=None)
    details = Details(groups, are_due, standing_out, cause)
    return replace(why, text=narrate(rule, findings, why, details))


def _of_group(grid: Grid, group: str | None, slices: list[Context]) -> dict[Context, Part]:
    return {s: grid[s][group] for s in slices if group in grid.get(s, {})}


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
) -> tuple[list[Contribution], bool]:
    """Every group's contribution, and whether their values are parts of what they were due."""
    measure = rule.measure.explained_by or rule.measure
    found, are_due = [], False
    for attribute in [lead.attribute] if lead.attribute else view.attributes:
        sums = view.sums(tuple(lead.slice.items()), attribute)
        if rule.measure.explained_by:
            now, then = {}, {}
        with suppress(Undefined):
            are_due = bool(measure.ratio and measure.ratio(sums).y_is_due)
            now = parts(measure, sums) if rule.measure.explained_by else now
        for group, part in now.items():
            if group is None:
                continue
            if group in then:
                base = then[group].value
            elif measure.parity and not are_due:
                base = sum(p.x for p in now.values()) / sum(p.y for p in now.values())
            else:
                base = part.supply / part.y if measure.fair_at is None else measure.fair_at
            found.append(Contribution(f"{attribute}={group}", part.value, part.value - base))
    return found, are_due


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
