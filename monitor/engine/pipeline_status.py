"""The state of reading, as the status page and the metrics show it."""

from dataclasses import dataclass, field

from monitor.config.settings import Mode


@dataclass(frozen=True)
class PipelineStatus:
    """Counts of records, lag and readiness, at one commit."""

    events: dict[str, int]
    rejected: dict[str, int]
    lost: int
    lag: dict[str, int | None]
    window_end: int | None
    last_event: int | None
    catching_up: bool
    problem: str | None
    mode: Mode
    now: int
    health: dict[str, float]  # more series, by name
    bad_fields: dict[str, int] = field(default_factory=dict)
