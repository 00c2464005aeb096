"""What one period shows of one cell, and which of several periods settles it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Any

from monitor.core.reading import slice_text
from monitor.core.times import format_duration, format_time
from monitor.metrics.estimate import ENOUGH_LISTS, Estimate, Estimates, least_over_greatest
from monitor.rules.alerts import Finding
from monitor.rules.cases import Case
from monitor.rules.doubts import Doubt, Limits, doubts
from monitor.rules.judge import FEW_LISTS, Period
from monitor.rules.rule import Cell, Rule


@dataclass(frozen=True)
class Evidence:
    """One cell's estimates over one period, set against a rule's limits."""

    rule: Rule
    cell: Cell
    period: Period
    cases: Sequence[Case]
    limits: Limits
    firing_alpha: float  # the chance of error in firing
    ok_alpha: float  # and in saying ok
    needed: str | None = None  # the group that an alert stands for, which mustn't be left out

    @cached_property
    def convicting(self) -> Case | None:
        """The first case that is surely past a limit."""
        return next(
            (c for c in self.cases if c.convicts and self._past(c, self.firing_alpha)), None
        )

    @property
    def leading(self) -> Case:
        return self.convicting or next((c for c in self.cases if c.convicts), self.cases[0])

    @property
    def leans_past(self) -> bool:
        value = self.leading.estimate.net
        return not self.limits.hold(value, value)

    def probably_past(self, alpha: float) -> bool:
        return self._past(self.leading, alpha)

    @cached_property
    def common(self) -> Estimate | None:
        """The leading estimate without its rare groups; None if that leaves too little."""
        return _without_rare(self.leading.estimate, self.needed)

    @property
    def rare(self) -> set[str]:
        return {group for group, part in self.leading.estimate.parts.items() if part.rare}

    @cached_property
    def thin(self) -> str | None:
        """Why there is too little traffic to judge."""
        common, above = self.common, self.limits.above
        if self.convicting:
            return None
        if common is not None and common.few_lists:
            many = common.n >= 10 * ENOUGH_LISTS
            return FEW_LISTS + "; if one id stands for many people, leave it out" * many
        if common is None or common.rare:
            return "a group is too rare in this window; a longer window would help"
        if (
            common.noise is not None
            and above < inf
            and common.noise + above >= (self.rule.measure.most or inf)
        ):
            return "traffic is so thin that chance alone would hide it; a longer window would help"
        return None

    @property
    def straddles(self) -> bool:
        """Whether the bounds over unknown labels, if they are on, lie either side of a limit."""
        span = self.leading.estimate.span
        return bool(span and not (self.limits.hold(*span) or self.limits.exclude(*span)))

    @cached_property
    def inside(self) -> bool:
        """Whether all that could fire the rule is surely inside the limits."""
        return self.is_inside(self.ok_alpha)

    def is_inside(self, alpha: float) -> bool:
        cases = [case for case in self.cases if case.convicts] or self.cases
        return not self.thin and all(self._within(case, alpha) for case in cases)

    @cached_property
    def doubt(self) -> Doubt | None:
        """What keeps it from being ok, other than the width of its interval."""
        if self.thin or self.convicting:
            return None
        cases = [
            replace(c, estimate=_without_rare(c.estimate, None) or c.estimate) for c in self.cases
        ]
        found = list(doubts(self.rule, self.cell[2], cases, self.limits, self.ok_alpha))
        return next((each for each in found if each.lasting), found[0] if found else None)

    @cached_property
    def acquits(self) -> bool:
        if not self.inside or self.doubt:
            return False
        return all(c.convicts or self._within(c, self.ok_alpha) for c in self.cases)

    def allows(self, longer: "Evidence") -> bool:
        """Whether this period may be like a longer one, whose verdict then holds for it too."""
        if self.thin or self.acquits:
            return True
        if self.doubt and self.doubt.lasting:
            return False
        low, high = self.leading.estimate.bounds(self.ok_alpha)
        return self.inside or low <= longer.leading.estimate.net <= high

    @property
    def why_not_ok(self) -> str:
        """What is known, and what would settle it."""
        if self.thin:
            return self.thin
        attribute, slice_, group = self.cell
        where = f" in {slice_text(slice_)}" if slice_ else ""
        if self.doubt:
            return f"can't tell{where}: {self.doubt.reason}"
        unsure = (case for case in self.cases if not self._within(case, self.ok_alpha))
        case, alpha = next(unsure, self.leading), self.ok_alpha
        if self.leans_past or self.inside:  # the wider interval is then the one that isn't clear
            alpha = min(alpha, self.firing_alpha)
        low, high = (_without_rare(case.estimate, None) or case.estimate).bounds(alpha)
        subject = f"for {group} it" if group else f"by {attribute} it" if attribute else "it"
        remedy = "more traffic may settle it"
        if case.sums.facts.stretch is not None:
            remedy = "labels that are probabilities leave that open, and surer ones would settle it"
        elif case.basis == "corrected":
            remedy = "that allows for wrong labels; more items, or a better classifier, would help"
        period = f" over {format_duration(self.period.length)}" if self.period.length else ""
        return f"can't tell{where}: {subject} lies from {low:.2f} to {high:.2f}{period}; {remedy}"

    @cached_property
    def surest(self) -> str | None:
        """The cell's group or, for a parity, the one that is most surely behind."""
        parts = self.leading.estimate.parts
        if not parts:
            return self.cell[2]
        return min(parts, key=lambda name: parts[name].bounds(self.firing_alpha)[1])

    def finding(self) -> Finding:
        value = self.leading.estimate.net
        down = value < self.limits.below
        limit = self.limits.below if down else self.limits.above
        return Finding(
            attribute=self.cell[0],
            slice=dict(self.cell[1]),
            direction="down" if down else "up",
            size=abs(value - limit),
            limit=limit,
            **self.reading(self.surest),
        )

    def reading(self, fired_for: str | None) -> dict[str, Any]:
        """The fields of a finding that come from this period's estimate."""
        estimate = self.leading.estimate
        group, (low, high) = fired_for, estimate.interval()
        if parts := estimate.parts:
            group = min(parts, key=lambda name: (parts[name].value, name != fired_for))
        return {
            "group": group,
            "surest": None if group == fired_for else fired_for,
            "value": estimate.value,
            "low": low,
            "high": high,
            "period": format_duration(self.period.length),
            "end": format_time(self.period.end),
            "basis": self.leading.basis,
        }

    def _past(self, case: Case, alpha: float) -> bool:
        estimate = case.estimate
        if estimate.few_lists or self.limits.hold(estimate.net, estimate.net):
            return False
        return self.limits.exclude(*estimate.bounds(alpha))

    def _within(self, case: Case, alpha: float) -> bool:
        estimate, limits = _without_rare(case.estimate, self.needed), self.limits
        if estimate is None or not limits.hold(estimate.net, estimate.net):
            return False
        # No interval could lie inside a limit at the very end of the measure's range.
        at_end = limits.above == 0 or limits.below == self.rule.measure.most
        return at_end or limits.hold(*estimate.bounds(alpha))


def _without_rare(estimate: Estimate, needed: str | None) -> Estimate | None:
    """The estimate without its rare groups; None if that leaves too few, or not the needed one."""
    if not estimate.parts or estimate.few_lists:
        return estimate
    parts: Estimates = {group: part for group, part in estimate.parts.items() if not part.rare}
    if len(parts) < 2 or (needed is not None and needed not in parts):
        return None
    if len(parts) == len(estimate.parts):
        return estimate
    if not any(part.value for part in parts.values()):
        return None
    return replace(least_over_greatest(parts), span=estimate.span)


def settling(periods: Sequence[Evidence], cleared: int) -> tuple[Evidence, bool]:
    """The shortest period that settles a cell, or else the most telling; and whether it is ok.

    `periods` has the window first. One that began before an alert `cleared` still holds that
    incident, so it can't raise another.
    """
    window = periods[0]
    able = [window, *(each for each in periods[1:] if each.period.start >= cleared)]
    for at, each in enumerate(able):
        # A shorter period that is fine overrules it, but for groups too rare to be judged there.
        if each.convicting and all(not s.inside or each.surest in s.rare for s in able[:at]):
            return each, False
    for at, each in enumerate(periods):
        if each.acquits and all(shorter.allows(each) for shorter in periods[:at]):
            # Against longer periods' evidence, ok needs as much as firing does.
            against = any(e.leans_past and e.period.length > each.period.length for e in able)
            if not against or each.is_inside(each.firing_alpha):
                return each, True
    judged = [each for each in periods if not each.thin]
    lasting = (each for each in judged if each.doubt and each.doubt.lasting)
    open_ = (each for each in reversed(judged) if not (each.acquits or each.convicting))
    return next(lasting, None) or next(open_, window), False
