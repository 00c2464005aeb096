"""What a group rule's remedy aims at: which shares, of what, and how fast it repays."""

import numpy as np

from monitor.config.rules import RuleSettings
from monitor.core.arrays import Floats
from monitor.core.lists import Labelled, Lists, quotient, row_shares, row_sums

_PACE = 0.05
_MARGIN = 0.05  # of a limit on a share: well past the margin at which an alert resolves


def worth(rule: RuleSettings, lists: Lists) -> Floats:
    """What the rule's measure counts on each item's position."""
    if rule.metric in ("skew", "demographic_parity", "parity_difference"):
        return lists.in_top
    if rule.metric == "treatment_parity":
        return lists.attention * np.repeat(lists.attention_scale, lists.lengths)
    return lists.attention


def targets(rule: RuleSettings, labelled: Labelled) -> Floats:
    """As [list, group]. All 0 for a list in which nothing is due."""
    if rule.metric in ("treatment_parity", "impact_parity"):
        return row_shares(labelled.by_group(labelled.lists.relevance))
    if rule.metric == "parity_difference":
        return row_shares(labelled.candidates)
    return within_limits(rule, labelled.groups, labelled.due)


def within_limits(rule: RuleSettings, groups: tuple[str, ...], due: Floats) -> Floats:
    """The reference, moved as little as it takes to lie inside a rule's limits on a share."""
    if rule.metric != "exposure_share":
        return due
    named = np.array([group == rule.group for group in groups], np.bool_)
    watched = named & due.any(axis=1, keepdims=True) if rule.group else due > 0
    margin = _margin(rule)
    low = watched * (0.0 if rule.below is None else rule.below + margin)
    high = np.where(watched, 1.0 if rule.above is None else rule.above - margin, due > 0)
    shares = np.clip(due, low, high)
    missing = 1 - row_sums(shares)
    room = np.where(missing > 0, high * (due > 0) - shares, shares - low).clip(0)
    return row_shares(shares + room * quotient(missing, row_sums(room)).clip(-1, 1))


def pace(rule: RuleSettings) -> float:
    """The part of its due by which a group may be over- or underpaid to settle old debt.

    It takes at most half of the room that the limits leave, so repaying can't fire the rule.
    """
    limits = [limit for limit in (rule.below, rule.above) if limit is not None]
    if rule.metric == "exposure_share":
        return min(_PACE, _margin(rule) / 2 / (max(limits) + _margin(rule) or 1))
    return min(_PACE, *(abs(1 - limit) / 4 for limit in limits))


def _margin(rule: RuleSettings) -> float:
    below, above = rule.below or 0.0, 1.0 if rule.above is None else rule.above
    wanted = max(_MARGIN * (rule.above or below), 2 * (rule.hysteresis or 0))
    return min(wanted, (above - below) / 2)
