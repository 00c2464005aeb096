"""What a measure is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from monitor.config.section import Section
from monitor.labels.labeller import Labeller, Owner
from monitor.metrics.estimate import Estimates, Ratio, estimate_ratio, least_over_greatest
from monitor.metrics.sums import Sums
from monitor.windows.tallier import GroupSum, ItemSum, Sum

_ACRONYMS = ("ndkl", "ndcg")


@dataclass(frozen=True, kw_only=True)
class Measure:
    name: str
    summary: str  # for a reader who is no specialist
    per: Literal["group", "attribute", "window"]  # what gets a reading of its own
    of: Owner = "item"  # whose groups and attributes those are
    sums: tuple[Sum | GroupSum | ItemSum, ...] = ()  # beyond the shared ones
    ratio: Callable[[Sums], Ratio] | None = None
    parity: bool = False  # the value is the least of the groups' ratios over the greatest
    custom: Callable[[Sums], Estimates] | None = None  # for a value that is no ratio of sums
    fair_at: float | None = None
    most: float | None = 1.0  # its greatest possible value
    needs_scores: bool = False
    by_item: bool = False  # it reads the debts, which are sampled past a cap
    follows_supply: bool = False  # it moves with the group's share of the candidates
    by_group: str | None = None  # the measure whose groups explain this one, which has none
    full_windows: bool = False  # rules wait until a whole window has been seen
    options: type[Section] = Section  # what it takes under `measures`
    chosen: Any = None  # those options as the settings give them, once it is switched on
    # Gives the measure for those options. A sum whose meaning they change must change its name.
    configure: Callable[["Measure", Any, Labeller], "Measure"] | None = None
    label: str | None = None  # for people, where the name won't do
    absent: str | None = None  # why a group has no value, if not that it was due no share
    note: Callable[[Sums], str | None] = lambda sums: None

    @property
    def title(self) -> str:
        if self.label or "(" in self.name:
            return self.label or self.name
        return (
            self.name.upper()
            if self.name in _ACRONYMS
            else self.name.replace("_", " ").capitalize()
        )

    @property
    def observed(self) -> bool:
        """Whether it reads feedback, which says nothing of an order that wasn't served."""
        return any(each.feedback for each in self.sums)

    def estimate(self, sums: Sums) -> Estimates:
        """Raises Undefined, with the reason, where there is no value."""
        if self.custom:
            return self.custom(sums)
        assert self.ratio
        estimates = estimate_ratio(self.ratio(sums), sums)
        return {None: least_over_greatest(estimates)} if self.parity else estimates
