"""What to read: files or topics, and a range of event time."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from monitor.core.errors import InputError
from monitor.core.times import format_time
from monitor.sources.paths import expand

_NAMED = 3  # files in a message


@dataclass(frozen=True)
class Selection:
    """The files or topics of a log, and the event times to keep."""

    paths: tuple[Path, ...] = ()  # patterns and folders become their files
    topics: tuple[str, ...] = ()  # on the brokers that the settings name
    start: int | None = None  # the range is [start, end), in microseconds
    end: int | None = None
    sample: int | None = None  # of topics, read only about this many records

    def __post_init__(self) -> None:
        if not self.paths and not self.topics:
            raise InputError("No log was given. Name at least one file, or a topic with --topic.")
        if self.paths and self.topics:
            raise InputError("Give either files or --topic, not both.")
        if self.start is not None and self.end is not None and self.start >= self.end:
            raise InputError(f"No time lies {self.range}. Make --from earlier than --to.")
        object.__setattr__(self, "paths", expand(self.paths))

    @property
    def name(self) -> str:
        names = [*map(str, self.paths[:_NAMED]), *(f"topic {topic}" for topic in self.topics)]
        more = len(self.paths) - _NAMED
        return ", ".join(names) + (f" and {more} more" if more > 0 else "")

    @property
    def range(self) -> str:
        """The range of times in words, for a message; empty if there is none."""
        bounds = (("at or after", self.start), ("before", self.end))
        return " and ".join(f"{words} {format_time(t)}" for words, t in bounds if t is not None)

    def holds(self, time: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Whether each time is in the range."""
        held = np.ones(len(time), np.bool_)
        if self.start is not None:
            held &= time >= self.start
        if self.end is not None:
            held &= time < self.end
        return held
