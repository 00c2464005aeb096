"""The state of reading, as the status page and the metrics show it."""

from dataclasses import dataclass, field

from monitor.config.settings import Mode
from monitor.core.times import MINUTE, SECOND, format_duration

_LONG_TRANSACTION = 90 * SECOND  # stream jobs often commit once a minute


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
    delayed: dict[str, int] = field(default_factory=dict)
    replaced: int = 0
    # By partition: how far a straggler is behind, and how long a transaction has held one up.
    stragglers: dict[str, int] = field(default_factory=dict)
    held: dict[str, int] = field(default_factory=dict)

    def warnings(self) -> dict[tuple[str, str], str]:
        """What keeps a partition's events out of the window, by the cause and the partition."""
        return {
            ("straggler", name): (
                f"The times in partition {name} are {_rounded(behind)} behind another's, so "
                "windows don't wait for it. Check its producer's clock and time zone."
            )
            for name, behind in self.stragglers.items()
        } | {
            ("transaction", name): (
                f"An open transaction has held up partition {name} for {_rounded(held)}. Its "
                "events will count once that ends. Commit it, or abort it."
            )
            for name, held in self.held.items()
            if held >= _LONG_TRANSACTION
        }


def _rounded(duration: int) -> str:
    unit = MINUTE if duration >= 2 * MINUTE else SECOND
    return format_duration(round(duration / unit) * unit)
