"""Says why a rule fired: which groups and slices, and whether the traffic or the ranker moved."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Literal

from msgspec.structs import replace

from monitor.core.batch import Context
from monitor.metrics.labels.luck import luck
from monitor.metrics.sums import Undefined
from monitor.metrics.view import View
from monitor.rules.alerts import Contribution, Explanation, Finding
from monitor.rules.move import Move, split_move
from monitor.rules.profile import Grid, Part, Profile, parts, take_profile, value_of
from monitor.rules.rule import Rule
from monitor.rules.sentences import Details, narrate
from monitor.rules.slice_gaps import FieldGaps
from monitor.windows.slicer import fields_of

_SHOWN = 5  # contributions of each kind
_NEARLY = 0.8


def explain(rule: Rule, findings: list[Finding], view: View, earlier: Profile) -> Explanation:
    """Explain the first finding, by comparing the view with earlier traffic if there was any."""
    lead, measure = findings[0], rule.measure
    scope: Context = tuple(lead.slice.items())
    group = (lead.surest or lead.group) if measure.per == "group" or measure.parity else None
    current = take_profile(rule, view, [(lead.attribute, group)])
    now, then = _grid(current, lead), _grid(earlier, lead)
    fields: dict[str, list[Context]] = {}
    for slice_ in sorted({*now, *then}):
        if set(scope) < set(slice_):
            fields.setdefault(" and ".join(fields_of(slice_)), []).append(slice_)
    groups, are_due = _groups(rule, lead, view, now.get(scope, {}), then.get(scope, {}))
    move = split_move(rule, lead, group, fields, now, then)
    if lead.allowance and lead.baseline is not None:  # the slices' plain sums are mostly demand
        move, fields = Move(lead.baseline, lead.value - lead.baseline, lead.allowance, ""), {}
    centre = measure.fair_at if measure.fair_at is not None else lead.limit or 0.0
    relative = measure.parity and not are_due
    gaps = [FieldGaps.of(now, then, group, slices, centre, relative) for slices in fields.values()]
    pattern = (
        None if lead.allowance else _pattern(rule, findings, group, fields.values(), now, then)
    )
    # Pooling isn't the cause where the ranker made most of the move. And a measure that depends on
    # the amount of traffic looks better in slices only because they are thinner.
    rankers = move is not None and abs(move.behaviour or 0) > abs(move.mix or 0)
    why = Explanation(
        text="",
        groups=_largest(groups),
        slices=_largest(each for field in gaps for each in field.contributions().values()),
        before=move.before if move else None,
        behaviour=move.behaviour if move else None,
        mix=move.mix if move else None,
        pattern=None
        if pattern == "pooled_only" and (measure.size_dependent or rankers)
        else pattern,
    )
    also = [group] if group else []
    sums = {s: view.sums(s, lead.attribute, also) for field in gaps for s in field.now}
    marked = [each for field in gaps for each in field.standing_out(measure, group, sums)]
    if move and move.mix is None:  # the slices don't account for the move
        marked = []
    # Of the slices that hold nearly as much of the gap as any, the smallest says most.
    most = max((abs(each.amount) for each, _ in marked), default=0.0)
    marked = [each for each in marked if abs(each[0].amount) >= _NEARLY * most]
    standing_out = min(marked, key=lambda each: each[0].traffic or 0.0, default=None)
    if measure.parity and measure.by_reference and not scope and lead.attribute:
        chance, items = luck(view, lead.attribute, lead.value) or (None, None)
        why = replace(why, chance=chance, items=items)
    details = Details(groups, are_due, standing_out, move.field if move else None)
    return replace(why, text=narrate(rule, findings, why, details))


def _grid(profile: Profile, lead: Finding) -> Grid:
    grid: Grid = {}
    for (attribute, slice_, group), part in profile.items():
        if attribute == lead.attribute:
            grid.setdefault(slice_, {})[group] = part
    return grid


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


def _pattern(
    rule: Rule,
    findings: list[Finding],
    group: str | None,
    fields: Collection[list[Context]],
    now: Grid,
    then: Grid,
) -> Literal["slices_only", "pooled_only"] | None:
    def fine(slice_: Context) -> bool:
        value, before = (value_of(rule, group, grid.get(slice_, {})) for grid in (now, then))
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
