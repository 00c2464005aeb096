"""Traffic whose level follows the day and the week."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.drift.traffic import DAY_MINUTES, Traffic, Visits
from monitor.core.arrays import Floats

WEEK_MINUTES = 7 * DAY_MINUTES
MONDAY = 2922 * WEEK_MINUTES + 4 * DAY_MINUTES  # 5 January 2026, in minutes since the epoch


def _plateau(days: Floats, middle: float, length: float, period: int, hours: float) -> Floats:
    """1 for `length` days in each period and 0 outside, with edges that take `hours`."""
    away = np.abs((days - middle + period / 2) % period - period / 2)
    inside = ((length / 2 - away) * 24 / max(hours, 1e-9)).clip(-0.5, 0.5)
    plateau: Floats = (1 + np.sin(np.pi * inside)) / 2
    return plateau


SHAPES: dict[str, Callable[[Floats], Floats]] = {  # of a day, from about -1 to 1
    "sine": lambda days: np.sin(2 * np.pi * days),
    "two peaks": lambda days: 0.72 * np.sin(2 * np.pi * days) + 0.43 * np.sin(4 * np.pi * days),
    "plateau": lambda days: 2 * _plateau(days, 0.5, 10 / 24, 1, hours=6) - 1,
    "square": lambda days: 2 * _plateau(days, 0.5, 10 / 24, 1, hours=0) - 1,
}


@dataclass(frozen=True)
class Seasonal(Traffic):
    """Each stream draws a time zone, a starting time, the cycle's phase and the weekend's sign."""

    cycle: float = 0.0
    daily: float = 0.04  # amplitude
    shape: str = "sine"
    weekend: float = 0.07
    edge: float = 0  # hours that the weekend takes to begin and to end
    start: int | None = None  # local minutes from Monday 00:00; random by default
    clocks_change: int | None = None  # the minute at which they go forward or back by an hour

    def visits(self, rng: np.random.Generator, move: Floats) -> Visits:
        start = int(rng.integers(WEEK_MINUTES)) if self.start is None else self.start
        zone = 30 * int(rng.integers(-24, 29))
        phase, sign, clocks = rng.random(), *rng.choice([-1, 1], 2)
        local = start + np.arange(len(move)) + 0.5
        if self.clocks_change is not None:
            local[self.clocks_change :] += 60 * clocks
        days = local / DAY_MINUTES
        pattern = self.daily * SHAPES[self.shape](days + phase)
        pattern += sign * self.weekend * _plateau(days, 6, 2, 7, self.edge)
        return replace(super().visits(rng, move + pattern), start=MONDAY + start - zone)
