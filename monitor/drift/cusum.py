"""A sequential test for a move in a ratio of sums. docs/reference/drift.md gives the method.

A cumulative sum in each direction (Page 1954) picks the run of latest panes that is furthest past
the limit. The alarm is raised when that run's level is too far from the baseline to be noise.
Panes are tested net of the daily and weekly pattern.
"""

from math import hypot, log, sqrt

import msgspec

from monitor.core.arrays import Floats
from monitor.core.times import HOUR
from monitor.drift.flood_filter import FloodFilter
from monitor.drift.noise import Noise, NoiseEstimator
from monitor.drift.pattern import Offsets, Pattern
from monitor.drift.recent_level import RecentLevel
from monitor.drift.run import Run, extended

# A run raises the alarm when it is past `change` by _PAST standard errors, and also _Z of them
# from where chance would have it: the recent level, or the baseline plus an ordinary offset.
_PAST = 1.75
_Z = 4.95  # high, since the test is repeated at every pane
_BASELINE_Z = 3.2  # lower, since the baseline is estimated only once
_WEEKEND_CORRECTION = 4.0  # to z squared: learning a weekend took a false alarm, so allow fewer
_ORDINARY = 0.55  # of `change`: variation that a baseline of hours misses, such as a daily cycle
_REBOUND = 0.4  # of `change`; a recent level further to the other side may just be coming back
_YOUNG = 3  # noise measured on this many pairs of runs counts double, as with Student's t
_RECENT_CELLS = 100  # a recent level that rests on fewer cells is not used
# The alarm clears on a run within _BACK of the limit, and _BACK_Z standard errors inside the limit.
# If the recent level is already inside the limit, it takes the limit's place, down to _NEAR of it.
_BACK = 0.5
_NEAR = 0.75
_BACK_Z = 4.0

_BREADTH = 6  # buckets; a run that fills fewer has too few visitors to decide anything
_BASELINE_VISITS = 200
_BASELINE_ERROR = 1 / 3  # of `change`
_OUTAGE = 10  # a silence counts as traffic for up to this many of the usual gaps between panes
_T_95 = 2.093  # Student's t for 20 buckets


class Shift(msgspec.Struct):
    """The level since the estimated start of a move, net of the pattern, with a 95% interval."""

    baseline: float
    value: float
    low: float
    high: float
    start: int


class _Threshold(msgspec.Struct, frozen=True):
    """How far from the baseline a run with a given standard error must be."""

    change: float
    baseline_error: float  # the baseline's standard error
    correction: float  # added to z squared: a Bonferroni correction for the number of tests

    def past(self, error: float) -> float:
        """To be surely past `change`."""
        return self.change + _PAST * hypot(error, self.baseline_error)

    def lasting(self, error: float) -> float:
        """To be surely past the baseline's ordinary variation."""
        run, baseline = _Z**2 + self.correction, _BASELINE_Z**2 + self.correction
        return _ORDINARY * self.change + sqrt(run * error**2 + baseline * self.baseline_error**2)

    def sudden(self, error: float, offset: float) -> float:
        """To be surely past the recent level, which lay `offset` from the baseline in the run's
        direction.
        """
        return max(offset, -_REBOUND * self.change) + sqrt(_Z**2 + self.correction) * error


class Detector(msgspec.Struct):
    """Detects a change in sum(x) / sum(y), where x and y are a pane's sums by bucket."""

    baseline: float | None = None
    shift: Shift | None = None  # set while the alarm stands
    allowance: float = 0.0  # what the pattern added to the baseline in the latest pane

    learned: Run | None = None
    learned_panes: int = 0
    learned_time: int = 0
    learned_sampling: float | None = None  # the baseline's sampling variance, once it is final

    # These two are stored under other names.
    flood_filter: FloodFilter = msgspec.field(default_factory=FloodFilter, name="screen")
    estimator: NoiseEstimator = msgspec.field(default_factory=NoiseEstimator, name="gauge")
    noise: Noise = msgspec.field(default_factory=Noise)  # as estimated before any run began
    recent: RecentLevel = RecentLevel()

    runs: dict[int, Run] = {}  # by direction, 1 or -1
    before: dict[int, RecentLevel] = {}  # the recent level when each run began
    direction: int = 0  # of the alarm
    back: Run | None = None  # the run that may clear it

    pattern: Pattern = msgspec.field(default_factory=Pattern)

    def learn(self, start: int, end: int, x: Floats, y: Floats) -> None:
        """Add a pane to the baseline."""
        if not (pane := self.flood_filter.admit(start, end, x, y)):
            return
        if self.learned:
            usual = self.learned_time // self.learned_panes
            self.learned_time += min(max(0, start - self.learned.end), _OUTAGE * usual)
        self.learned_time += end - start
        self.learned_panes += 1
        self.learned = extended(self.learned, pane)
        self.baseline, self.learned_sampling = self.learned.level, None
        self.estimator.add(pane)
        self.noise, self.recent = self.estimator.noise.copy(), self.recent.plus(pane)
        self.pattern.learn(pane)

    def forget_pattern(self) -> None:
        """Learn the pattern afresh, for a series that has changed its meaning."""
        self.pattern, self.allowance = Pattern(), 0.0

    def ready(self, duration: int, change: float) -> bool:
        """Whether traffic has flowed for `duration`, and enough of it to judge `change` by."""
        run = self.learned
        return (
            run is not None
            and self.learned_time >= duration
            and run.breadth >= _BREADTH
            and max(run.cells, run.visitors) >= _BASELINE_VISITS
            and sqrt(self.noise.sampling(run.cells, run.weight)) <= _BASELINE_ERROR * change
        )

    def update(self, start: int, end: int, x: Floats, y: Floats, change: float, tests: int) -> None:
        """Test one more pane. `tests` is the number of detectors that share the false alarms."""
        if not self.learned or not (pane := self.flood_filter.admit(start, end, x, y)):
            return
        baseline = self.learned.level
        if self.learned_sampling is None:
            self.learned_sampling = self._sampling(self.learned)
        baseline_error = sqrt(self.learned_sampling + self.noise.wander(self.learned.cells))
        correction = 2 * log(max(1, tests - 1))  # two groups mirror each other, so count as one
        correction += _WEEKEND_CORRECTION * bool(self.pattern.weekend)
        threshold = _Threshold(change, baseline_error, correction)
        limit = max(threshold.past(0.0), threshold.lasting(0.0))  # the threshold for an endless run

        offsets = self._offsets(pane, self.learned, change)
        self.allowance = offsets.expected
        # Where the pattern is in doubt, each direction takes the offset that shows the least move.
        net = {offset: pane.less(offset) for offset in set(offsets)}
        toward = {1: net[offsets.high], -1: net[offsets.low]}

        for direction, pane in toward.items():
            if direction == self.direction:
                self.runs[direction] = self.runs[direction].then(pane)
            elif run := _cusum_step(
                self.runs.pop(direction, None), pane, baseline, direction, limit
            ):
                self.runs[direction] = run
                if run is pane:
                    self.before[direction] = self.recent.at(start)
                if run.breadth >= _BREADTH and self._is_significant(direction, baseline, threshold):
                    self._raise(direction, run)
                    self.shift = self._shift(baseline)
                    return

        if offsets.high - offsets.low <= _ORDINARY * change:  # more doubt would pass for noise
            self.estimator.add(net[offsets.expected])
            self.recent = self.recent.plus(net[offsets.expected])
        if self.direction:
            doubt = self.direction * self.pattern.doubt * change
            self._try_to_clear(toward[-self.direction].less(-doubt), baseline, limit)
        elif not self.runs:
            self.noise = self.estimator.noise.copy()
        self.shift = self._shift(baseline) if self.direction else None

    def _offsets(self, pane: Run, learned: Run, change: float) -> Offsets:
        """Record the pane, and give the offsets that the hours before it lead one to expect."""
        self.pattern.start_from(learned)
        self.pattern.record(pane)
        if self.pattern.stale:
            cells = learned.cells * HOUR / self.learned_time
            self.pattern.refit(learned.level, change, self.noise, cells, bool(self.direction))
        return self.pattern.offsets(pane, change)

    def _is_significant(self, direction: int, baseline: float, threshold: _Threshold) -> bool:
        """Whether the run is past `change`, and too far from the baseline or the recent level to be
        chance.
        """
        run, before = self.runs[direction], self.before[direction]
        moved, error = direction * (run.level - baseline), self._error(run)
        if moved <= threshold.past(error):
            return False
        if moved > threshold.lasting(error):
            return True
        pairs = self.noise.pairs(run.cells)
        if before.cells < _RECENT_CELLS or not pairs:
            return False
        # An exponentially decayed sum has the variance of a plain sum of twice its size. Its wander
        # is shared with the run that follows, so that part cancels.
        cells, weight = 2 * before.cells, 2 * before.y
        shared = min(self.noise.wander(cells), self.noise.wander(run.cells))
        variance = error**2 + self.noise.sampling(cells, weight) - shared
        offset = direction * (before.x / before.y - baseline)
        return moved > threshold.sudden(sqrt(variance * (1 + _YOUNG / pairs)), offset)

    def _raise(self, direction: int, run: Run) -> None:
        self.direction, self.runs, self.back = direction, {direction: run}, None
        # The new level has noise of its own: a share that has left 0 had none before.
        self.estimator, self.recent = NoiseEstimator(), RecentLevel().plus(run)
        self.estimator.add(run)

    def _try_to_clear(self, pane: Run, baseline: float, limit: float) -> None:
        sign = self.direction
        run = self.back = _cusum_step(self.back, pane, baseline + sign * _BACK * limit, -sign, 0.0)
        if not run or run.breadth < _BREADTH:
            return
        away = sign * (self.recent.x / self.recent.y - baseline)
        gain = min(max(away, _NEAR * limit), limit) - sign * (run.level - baseline)
        error = max(self._error(run), sqrt(self.estimator.noise.sampling(run.cells, run.weight)))
        if gain > _BACK_Z * error:
            del self.runs[sign]
            self.direction, self.back = 0, None
            self.estimator = NoiseEstimator(self.noise.copy())  # the move was not noise
            self.recent = RecentLevel()

    def _shift(self, baseline: float) -> Shift:
        run = self.runs[self.direction]
        level, margin = run.level, _T_95 * self._error(run)
        return Shift(baseline, level, level - margin, level + margin, run.start)

    def _sampling(self, run: Run) -> float:
        """The run's sampling variance: the usual one, or its own jackknife's if that is greater."""
        return max(self.noise.sampling(run.cells, run.weight), run.jackknife())

    def _error(self, run: Run) -> float:
        return sqrt(self._sampling(run) + self.noise.wander(run.cells))


def _cusum_step(
    run: Run | None, pane: Run, origin: float, direction: int, limit: float
) -> Run | None:
    """One step of a cumulative sum: a run goes on while its level is past the limit."""
    top, bottom = sum(pane.x), sum(pane.y)
    if run:
        top, bottom = top + sum(run.x), bottom + sum(run.y)
    return extended(run, pane) if direction * (top / bottom - origin) > limit else None
