"""The daily and weekly pattern of a level: how far from the baseline it is expected to be."""

from math import floor
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.core.arrays import Floats
from monitor.core.times import HOUR
from monitor.drift.decomposition import DAY_HOURS, decompose
from monitor.drift.hourly_levels import WEEK_HOURS, HourlyLevels
from monitor.drift.noise import Noise
from monitor.drift.run import Run
from monitor.drift.weekend import Weekend, find_weekend

# These four are in units of `change`.
_SMALLEST_CYCLE = 0.65  # from peak to trough; the test has room for less than this
_MISFIT = 0.1  # the least error of an hour's level, since no model is exact
_SLACK = 0.4  # how far the pattern may be off before the test needs to know
_TENTATIVE = 0.35  # how far a cycle may be off until it has been seen twice

_CLEAR = 3  # errors of an hour's level that a cycle must span, until it has been seen for a week
_LAGS = 0, -1.5, -0.75, 0.75, 1.5  # hours by which the cycle may be off, as when the clocks change
_YOUNG = 3 * DAY_HOURS  # hours of traffic for which it is refitted every hour
_REFIT = 6  # hours between fits after that
_SHORT_BASELINE = 8  # hours, whose mean level is about the level at their middle


class Offsets(NamedTuple):
    """What the pattern adds to the baseline. The ends differ where it is in doubt."""

    low: float
    expected: float
    high: float


NO_OFFSETS = Offsets(0.0, 0.0, 0.0)


class Pattern(msgspec.Struct, omit_defaults=True):
    """Learns a daily cycle and a weekend for three weeks, and then stays fixed.

    Both are in units of `change`, and average 0 over the baseline.
    """

    hours: HourlyLevels | None = None  # dropped when learning ends
    baseline_hours: float = 0.0  # how many of its rows the baseline covers
    stale: bool = True  # whether a fit is due
    fixed: bool = False

    cycle: list[float] = []  # at the middle of each hour of the UTC day; empty if there is none
    doubt: float = 0.0  # how far it may be off, which an alarm must overcome to clear
    weekend: Weekend | None = None
    baseline_weekend: float = 0.0  # what the weekend added to the baseline

    def learn(self, pane: Run) -> None:
        """Record a pane of the baseline."""
        self.record(pane)
        if self.hours is not None:
            self.baseline_hours = len(self.hours) + ((pane.end - 1) % HOUR + 1) / HOUR

    def record(self, pane: Run) -> None:
        """Record a pane, unless it is longer than an hour or learning has ended."""
        if self.fixed or pane.end - pane.start > HOUR:
            return
        hour = (pane.start + pane.end) // 2 // HOUR
        if self.hours is None:
            self.hours = HourlyLevels(hour % WEEK_HOURS)
        if closed := self.hours.advance(hour):
            self.stale |= (
                len(self.hours) % _REFIT < closed
                or self.hours.full
                or int(np.count_nonzero(self.hours.read()[1])) <= _YOUNG
            )
        self.hours.add(sum(pane.x), pane.weight)

    def start_from(self, baseline: Run) -> None:
        """Stand in for a baseline whose hours weren't recorded. Does nothing if they were."""
        if self.hours is not None or self.fixed:
            return
        span = (baseline.end - baseline.start) / HOUR
        if span <= _SHORT_BASELINE:
            self.hours = HourlyLevels((baseline.start + baseline.end) // 2 // HOUR % WEEK_HOURS)
            self.hours.add(sum(baseline.x), baseline.weight)
            self.baseline_hours = 1.0
        else:
            self.baseline_hours = min(span, WEEK_HOURS - 1)
            self.hours = HourlyLevels(floor(baseline.end / HOUR - self.baseline_hours) % WEEK_HOURS)
            self.hours.advance(baseline.end // HOUR)

    def refit(
        self, baseline: float, change: float, noise: Noise, cells: float, moved: bool
    ) -> None:
        """Fit the recorded hours. An hour has about `cells`, and `moved` says an alarm stands."""
        self.stale = False
        if (hours := self.hours) is None:
            return
        levels, weights = hours.read()
        if (seen := weights > 0).any():
            least = noise.wander(cells) + (_MISFIT * change) ** 2
            precisions = np.zeros(len(weights))
            precisions[seen] = change**2 / (noise.sampling(cells, 1.0) / weights[seen] + least)
            fit = decompose((levels - baseline) / change * seen, precisions, moved)
            rows, parts = np.arange(len(weights)), self._baseline_parts(weights)
            cycle = fit.cycle[rows % DAY_HOURS]
            centred = np.roll(fit.cycle - parts @ cycle, hours.first)
            # In thin traffic, a few days of a restless ranker can pass for a cycle.
            error = np.median(precisions[seen]) ** -0.5 * (len(weights) < WEEK_HOURS)
            large = np.ptp(cycle[seen]) > max(_SMALLEST_CYCLE, _CLEAR * error)
            self.cycle = centred.round(3).tolist() if large else []
            self.doubt = _TENTATIVE * bool(self.cycle and seen.sum() < 2 * DAY_HOURS)
            self.weekend = weekend = find_weekend(fit.moves, seen, hours.first)
            if weekend:
                added = [parts[r] * weekend.at(hours.first + r + 0.5) for r in rows[parts > 0]]
                self.baseline_weekend = float(sum(added))
        if hours.full:
            self.hours, self.fixed = None, True

    def _baseline_parts(self, weights: Floats) -> Floats:
        """Each row's part of the baseline. They are even if no weights were recorded."""
        covered = (self.baseline_hours - np.arange(len(weights))).clip(0, 1)
        parts: Floats = covered * weights if covered @ weights else covered
        parts /= parts.sum()
        return parts

    def offsets(self, pane: Run, change: float) -> Offsets:
        """The offsets for a pane, in the level's own unit."""
        if not (self.cycle or self.weekend) or pane.end - pane.start > HOUR:
            return NO_OFFSETS
        hour = (pane.start + pane.end) / 2 / HOUR
        daily = [self._daily(hour + lag) for lag in _LAGS] if self.cycle else [0.0]
        low, expected, high = min(daily), daily[0], max(daily)
        if weekend := self.weekend:
            usual = self.baseline_weekend
            now = weekend.at(hour)
            others = now, *weekend.around(hour), now if weekend.recurred else usual
            expected += now - usual
            low, high = low + min(others) - usual, high + max(others) - usual
        low, high = min(expected, low + _SLACK), max(expected, high - _SLACK)
        return Offsets(low * change, expected * change, high * change)

    def _daily(self, hour: float) -> float:
        row, part = divmod(hour - 0.5, 1)
        before, after = self.cycle[int(row) % DAY_HOURS], self.cycle[int(row + 1) % DAY_HOURS]
        return before + part * (after - before)
