"""The ways in which a rule must read each cell: under each reference, and on corrected labels."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from monitor.metrics.estimate import Estimate
from monitor.metrics.sums import Sums, Undefined
from monitor.metrics.view import View
from monitor.rules.alerts import Basis
from monitor.rules.judge import read_cells
from monitor.rules.rule import Cell, Rule

FEW_CUT = 0.05  # of the attention; lists that may be cut and hold no more only narrow the margin


@dataclass(frozen=True)
class Case:
    """One estimate of a cell. Any that `convicts` can fire the rule, and ok needs them all."""

    estimate: Estimate
    sums: Sums
    basis: Basis | None
    convicts: bool
    uncorrected: str | None = None  # why a confusion matrix couldn't be applied


def read_cases(
    rule: Rule, view: View, known: Iterable[Cell], reasons: list[str]
) -> dict[Cell, list[Case]]:
    """As `read_cells`. A small group has a cell only if the rule names it, or is firing for it."""
    known = list(known)
    return {
        cell: cases
        for cell, cases in read_cells(rule, view, known, partial(_cases, rule, view), reasons)
        if not cases[0].estimate.small or rule.settings.group or cell in known
    }


def _cases(rule: Rule, view: View, sums: Sums) -> dict[str | None, list[Case]]:
    cases = {group: [case] for group, case in _under(rule, view, sums).items()}
    two_ways = rule.measure.by_reference and sums.facts.cut > FEW_CUT and not rule.settings.change
    if two_ways and (other := view.other_reference(sums.slice, sums.attribute or "", sums.groups)):
        with suppress(Undefined):
            for group, case in _under(rule, view, other).items():
                cases.setdefault(group, []).append(case)
    return cases


def _under(rule: Rule, view: View, sums: Sums) -> dict[str | None, Case]:
    facts, estimates = sums.facts, rule.measure.estimate(sums)
    basis: Basis | None = None
    convicts, uncorrected = True, None
    if rule.measure.by_reference and facts.cut > 0.5:
        basis = "catalog" if facts.reference == "catalog" else "order"
    if rule.measure.by_reference and facts.unproven and not rule.settings.change:
        convicts = False
    given = view.labeller.settings.attributes.get(sums.attribute or "")
    if rule.corrected and given and given.confusion:
        try:
            estimates = estimates | rule.corrected.estimate(sums)
            basis = "order" if basis == "order" else "corrected"
        except Undefined as error:
            # Wrong labels shrink a gap between labelled items, but can open one against a share.
            uncorrected = str(error)
            convicts &= rule.measure.by_reference and facts.reference != "fixed"
    if rule.bounded:
        with suppress(Undefined):
            spans = {group: each.span for group, each in rule.bounded.estimate(sums).items()}
            estimates = {g: replace(each, span=spans.get(g)) for g, each in estimates.items()}
    return {g: Case(each, sums, basis, convicts, uncorrected) for g, each in estimates.items()}
