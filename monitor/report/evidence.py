"""The data that a report is rendered from."""

from dataclasses import dataclass
from typing import Any, Literal

from monitor.config.settings import Settings
from monitor.core.reading import Reading
from monitor.engine.history import WindowReadings
from monitor.metrics.measure import Measure
from monitor.rules.alerts import Alert, Finding, RuleStatus


@dataclass(frozen=True)
class ItemShare:
    """One item's share of all attention, and the share that it was due."""

    name: str
    got: float  # of all attention
    due: float


@dataclass(frozen=True)
class Items:
    """How attention fell on single items, with the most under- and over-exposed."""

    count: int
    due_by: Literal["scores", "catalogue", "log"]
    top_tenth: float  # the share of attention on the tenth of the items that got most
    under: list[ItemShare]
    over: list[ItemShare]


@dataclass(frozen=True)
class Outcome:
    """The result of reranking under one quality floor."""

    floor: float | None  # None: as recorded
    quality: float  # the mean over all lists
    value: float


@dataclass(frozen=True)
class Tradeoff:
    """A measure's value against the quality kept, under several floors."""

    metric: str
    attribute: str | None
    group: str | None
    algorithm: str
    lists: int
    outcomes: list[Outcome]


@dataclass(frozen=True)
class Evidence:
    """Everything that one report shows."""

    public: bool
    settings: Settings
    references: dict[str, str]  # each attribute's, in words
    measures: list[Measure]
    inputs: dict[str, str]  # checksums by name
    start: str | None  # None for a single list that has no time
    end: str | None
    events: dict[str, int]
    rejected: dict[Any, int]
    rejected_examples: list[str]
    overall: list[Reading]
    moments: list[WindowReadings]
    rules: list[RuleStatus]
    judged: dict[str, float]
    alerts: list[Alert]
    shifts: list[tuple[str, Finding]]  # each with the time that it was found
    items: Items | None
    tradeoff: Tradeoff | str  # or why there is none

    def reading(
        self, metric: str, attribute: str | None = None, group: str | None = None
    ) -> Reading | None:
        wanted = (metric, attribute, group)
        found = (r for r in self.overall if (r.metric, r.attribute, r.group) == wanted)
        return next((reading for reading in found if not reading.slice), None)
