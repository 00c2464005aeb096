"""What the daemon reads from: the events themselves, or the tallies that workers made of them."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Protocol

from monitor.core.decoded import Rejected
from monitor.core.times import MINUTE
from monitor.daemon.plan import Plan
from monitor.engine.admission import Keys
from monitor.journal.state import ReaderState
from monitor.serving.http import Command
from monitor.windows.tally import Pane

BEHIND = MINUTE  # unread records older than this are a backlog


@dataclass
class Uncommitted:
    """What a feed has read since the last commit."""

    panes: dict[int, Pane] = field(default_factory=dict)
    counted: Counter[int] = field(default_factory=Counter)  # accepted events, by pane
    keys: Keys = field(default_factory=lambda: defaultdict(set))
    rejects: list[Rejected] = field(default_factory=list)
    # Each with the watermark that the engine must reach before it obeys.
    commands: list[tuple[int | None, Command]] = field(default_factory=list)

    def add(self, start: int, pane: Pane) -> None:
        if start in self.panes:
            self.panes[start].add(pane)
        else:
            self.panes[start] = pane


class Feed(Protocol):
    """Gives the daemon tallies, and says how far event time has come."""

    state: ReaderState
    problem: str | None

    def read(self, plan: Plan, closed: int | None) -> None:
        """Poll once. `closed` is the end of the latest window."""

    def submit(self, plan: Plan, command: Command) -> None:
        """Queue an operator's command, which `take` will return."""

    def take(self) -> Uncommitted:
        """Hand over what has been read since the last call."""

    def watermark(self, now: int) -> int | None: ...

    def backlog(self, now: int) -> bool:
        """Whether events that are no longer fresh may still be unread."""

    def lag(self) -> dict[str, int | None]: ...
