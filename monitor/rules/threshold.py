"""Judges a window's reading against limits."""

from dataclasses import replace
from math import ceil, inf
from typing import Any

from msgspec import Struct, structs

from monitor.core.reading import slice_text
from monitor.core.times import format_duration, format_time
from monitor.metrics.estimate import Estimate, Estimates, least_over_greatest
from monitor.rules.alerts import Finding
from monitor.rules.judge import (
    FEW_LISTS,
    FORGET,
    Step,
    Verdict,
    read_cells,
    unmeasured_slices,
    why_unmeasurable,
)
from monitor.rules.rule import Cell, Rule

# With every watched value exactly at its limit, a rule fires in at most 1 window's span in 100.
_ALPHA = 0.01
# Overlapping windows are so alike that, however short the step, a span holds no more than about
# z^2 independent looks.
_MOST_LOOKS = 20
_HYSTERESIS = 0.02  # of the limit


class ThresholdState(Struct):
    """What a threshold rule keeps for one cell between windows."""

    streak: int = 0  # steps in a row past the limit or, while firing, back inside it
    began: int = 0  # the first of the steps that made it fire
    finding: Finding | None = None  # while firing
    worst: float = 0.0  # the value furthest past the limit while firing
    seen: int = 0  # when it last had traffic
    learned: int = 0  # windows in the baseline
    baseline: float = 0.0
    settled: bool = False  # whether the baseline is complete


class ThresholdJudge(Struct, tag=True):
    """Judges a rule with `below` or `above`. Its class name is its tag in stored state.

    It also judges a `change` in a measure that single panes can't estimate, such as a parity. The
    limits then lie either side of the mean of the baseline's windows.
    """

    tracks: dict[Cell, ThresholdState] = {}

    def firing(self) -> list[Cell]:
        return [cell for cell, track in self.tracks.items() if track.finding]

    def baselines(self) -> dict[Cell, float]:
        return {cell: track.baseline for cell, track in self.tracks.items() if track.settled}

    def learn(self, rule: Rule, step: Step) -> None:
        for cell, estimate in read_cells(rule, step.window, (), rule.measure.estimate, []):
            if step.full:
                _learn(self.tracks.setdefault(cell, ThresholdState()), estimate)

    def settle(self, rule: Rule) -> bool:
        for track in self.tracks.values():
            track.settled = track.learned > 0
        return any(track.settled for track in self.tracks.values())

    def judge(self, rule: Rule, step: Step) -> Verdict:
        reasons: list[str] = []
        estimates = dict(
            read_cells(rule, step.window, self.firing(), rule.measure.estimate, reasons)
        )
        if rule.bounded:
            for cell, each in read_cells(
                rule, step.window, self.firing(), rule.bounded.estimate, []
            ):
                if cell in estimates:
                    estimates[cell] = replace(estimates[cell], span=each.span)
        measured, learned, rare = set[Cell](), set[Cell](), set[str]()
        pending = learning = False
        undecidable: dict[Cell, str] = {}  # the unknown labels could put these past a limit
        remark = None
        waiting = not step.full and (
            rule.measure.size_dependent or rule.settings.change is not None
        )
        alpha = _ALPHA / min(step.settings.panes, _MOST_LOOKS) / max(1, len(estimates))
        hold = ceil(rule.settings.hold / step.settings.step)
        for cell, estimate in estimates.items():
            track = self.tracks.setdefault(cell, ThresholdState())
            track.seen, main = step.end, cell[1] == (rule.slice or ())
            if waiting or (rule.settings.change is not None and not track.settled):
                if not waiting:
                    _learn(track, estimate)
                    learned.add(cell)
                    span = step.settings.size + (track.learned - 1) * step.settings.step
                    track.settled = track.learned > 0 and span >= rule.settings.baseline
                learning |= main
                reason = FEW_LISTS if estimate.few_lists else None
            else:
                thin, straddling = _advance(rule, cell, track, estimate, alpha, hold, step)
                reason = thin or straddling
                pending |= track.streak > 0 and not track.finding
                below, above = _limits(rule, track)
                if straddling:
                    undecidable[cell] = straddling
                if not reason and not below <= estimate.net <= above:
                    remark = "a value is past the limit, but chance could explain that"
                rare.update(group for group, part in estimate.parts.items() if main and part.rare)
            if reason:
                reasons.insert(0 if main else len(reasons), reason)
            else:
                measured.add(cell)
        for cell, track in self.tracks.items():
            track.streak *= cell in estimates
        self.tracks = {
            c: t
            for c, t in self.tracks.items()
            if t.streak or t.finding or (t.learned and not 0 < t.seen < step.end - FORGET)
        }
        findings = {cell: track.finding for cell, track in self.tracks.items() if track.finding}
        unmeasurable = why_unmeasurable(rule, step.window, measured, findings, reasons)
        # Unlike a thin cell, one that may be past the limit keeps the whole rule from being ok.
        deciding = (undecidable[cell] for cell in findings or undecidable if cell in undecidable)
        rare |= unmeasured_slices(rule, step.window, measured)
        return Verdict(
            findings, pending, learning, learned, next(deciding, unmeasurable), remark, rare
        )


def _learn(track: ThresholdState, estimate: Estimate) -> None:
    if not estimate.thin:
        track.learned += 1
        track.baseline += (estimate.net - track.baseline) / track.learned


def _limits(rule: Rule, track: ThresholdState) -> tuple[float, float]:
    below, above, change = rule.settings.below, rule.settings.above, rule.settings.change
    if change is not None:
        return track.baseline - change, track.baseline + change
    return -inf if below is None else below, inf if above is None else above


def _advance(
    rule: Rule,
    cell: Cell,
    track: ThresholdState,
    estimate: Estimate,
    alpha: float,
    hold: int,
    step: Step,
) -> tuple[str | None, str | None]:
    """Move one cell on by a step. If it can't be judged, returns why as one of two reasons: its
    traffic is too thin, or the unknown labels could put it on either side of a limit."""
    below, above = _limits(rule, track)
    past = False
    if not estimate.few_lists and not below <= estimate.net <= above:
        low, high = estimate.bounds(alpha)
        past = high < below or low > above
    needed = (track.finding.surest or track.finding.group) if track.finding else None
    common = _without_rare(estimate, needed)
    thin = None if past else _too_thin(rule, common, above)
    straddling = None if past or thin else _straddle(cell, estimate, below, above)
    reason = thin or straddling
    if track.finding is None:
        track.streak = track.streak + 1 if past else 0
        track.began = step.end if track.streak == 1 else track.began
        if past and track.streak >= hold:
            track.streak, track.worst = 0, estimate.net
            track.finding = _finding(rule, cell, track, estimate, alpha, step)
    elif past:
        track.streak, track.finding = 0, _finding(rule, cell, track, estimate, alpha, step)
        track.worst = (min if track.finding.direction == "down" else max)(track.worst, estimate.net)
    else:
        clear = common is not None and not reason and _recovered(rule, track, common)
        track.streak = track.streak + 1 if clear else 0
        if not reason:
            track.finding = structs.replace(track.finding, **_reading(estimate, needed, step))
        if clear and track.streak >= hold:
            track.streak, track.finding = 0, None
    return thin, straddling


def _without_rare(estimate: Estimate, needed: str | None) -> Estimate | None:
    """The estimate without its rare groups; None if that leaves too few, or not the needed one."""
    if not estimate.parts or estimate.few_lists:
        return estimate
    parts: Estimates = {group: part for group, part in estimate.parts.items() if not part.rare}
    if len(parts) < 2 or (needed is not None and needed not in parts):
        return None
    return least_over_greatest(parts) if any(part.value for part in parts.values()) else None


def _too_thin(rule: Rule, common: Estimate | None, above: float) -> str | None:
    if common is not None and common.few_lists:
        return FEW_LISTS
    if common is None or common.rare:
        return "a group is too rare in this window; a longer window would help"
    if (
        common.noise is not None
        and above < inf
        and common.noise + above >= (rule.measure.most or inf)
    ):
        return "traffic is so thin that chance alone would hide it; a longer window would help"
    return None


def _straddle(cell: Cell, estimate: Estimate, below: float, above: float) -> str | None:
    least, most = estimate.span or (estimate.value, estimate.value)
    if not (least < below <= most or least <= above < most):
        return None
    subject = " in ".join(filter(None, (cell[2] or cell[0], slice_text(cell[1]))))
    return (
        f"can't tell: the unknown labels could put {subject} anywhere from {least:.2f} to "
        f"{most:.2f}; label more items"
    )


def _recovered(rule: Rule, track: ThresholdState, estimate: Estimate) -> bool:
    """Back inside the limit by a margin, and surely better than it was at its worst."""
    assert track.finding
    below, above = _limits(rule, track)
    down = track.finding.direction == "down"
    limit = below if down else above
    if abs(limit) == inf:  # the rule has been edited, and has no limit on that side now
        return True
    margin = rule.settings.hysteresis
    if margin is None:  # never so wide that a healthy value would fail to clear it
        best = rule.measure.fair_at if rule.settings.change is None else track.baseline
        room = inf if best is None else abs(best - limit)
        margin = min(_HYSTERESIS * abs(limit), room / 2, (above - below) / 4)
    low, high = estimate.bounds(0.05)
    if down:
        return estimate.net >= limit + margin and low > min(track.worst, limit)
    return estimate.net <= limit - margin and high < max(track.worst, limit)


def _finding(
    rule: Rule, cell: Cell, track: ThresholdState, estimate: Estimate, alpha: float, step: Step
) -> Finding:
    attribute, slice_, group = cell
    below, above = _limits(rule, track)
    down = estimate.net < below
    limit = below if down else above
    is_change = rule.settings.change is not None
    if parts := estimate.parts:
        group = min(parts, key=lambda name: parts[name].bounds(alpha)[1])
    return Finding(
        attribute=attribute,
        slice=dict(slice_),
        direction="down" if down else "up",
        size=abs(estimate.net - (track.baseline if is_change else limit)),
        limit=limit,
        baseline=track.baseline if is_change else None,
        start=format_time(track.began) if is_change else None,
        **_reading(estimate, group, step),
    )


def _reading(estimate: Estimate, fired_for: str | None, step: Step) -> dict[str, Any]:
    """The fields of a finding that come from one window's estimate."""
    group, (low, high) = fired_for, estimate.interval()
    if parts := estimate.parts:
        group = min(parts, key=lambda name: (parts[name].value, name != fired_for))
    return {
        "group": group,
        "surest": None if group == fired_for else fired_for,
        "value": estimate.value,
        "low": low,
        "high": high,
        "period": format_duration(step.settings.size),
        "end": format_time(step.end),
    }
