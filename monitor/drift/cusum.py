"""A sequential test for a move in a ratio of sums. docs/reference/drift.md gives the method.

A cumulative sum in each direction (Page 1954) picks the run of latest panes that is furthest past
the limit. The alarm is raised when that run's level is too far from the baseline to be noise.
"""

from math import hypot, log, sqrt

import msgspec

from monitor.core.arrays import Floats
from monitor.drift.noise import Gauge, Noise
from monitor.drift.recent import Recent
from monitor.drift.run import Run, extended
from monitor.drift.screen import Screen

# A run raises the alarm when it is past `change` by _PAST standard errors, and also _Z of them
# from where chance would have it: the recent level, or the baseline plus an ordinary offset.
_PAST = 1.75
_Z = 4.95  # high, since every pane is another look
_BASELINE_Z = 3.2  # lower, since the baseline is drawn once
_ORDINARY = 0.55  # of `change`; what a baseline of hours can't see, such as a daily cycle
_REBOUND = 0.4  # of `change`; a recent level further to the other side may just be coming back
_YOUNG = 3  # noise measured on this many pairs of runs counts double, as with Student's t
_RECENT_CELLS = 100  # a level from fewer is nothing to compare with
# The alarm clears on a run within _BACK of the limit, and _BACK_Z standard errors inside the limit.
# A level that has lingered inside it must be bettered instead, down to _NEAR of the limit.
_BACK = 0.5
_NEAR = 0.75
_BACK_Z = 4.0

_BREADTH = 6  # buckets; a narrower run is too few visitors to decide anything
_BASELINE_VISITS = 200
_BASELINE_ERROR = 1 / 3  # of `change`
_OUTAGE = 10  # a silence counts as traffic for up to this many of the usual gaps between panes
_T_95 = 2.093  # Student's t for 20 buckets


class Shift(msgspec.Struct):
    """The level since the estimated start of a move, with a 95% interval."""

    baseline: float
    value: float
    low: float
    high: float
    start: int


class _Bar(msgspec.Struct, frozen=True):
    """How far from the baseline a run with a given standard error must be."""

    change: float
    doubt: float  # the baseline's standard error
    allowance: float  # added to the square of a z, which divides its tail among the tests

    def past(self, error: float) -> float:
        return self.change + _PAST * hypot(error, self.doubt)

    def lasting(self, error: float) -> float:
        run, baseline = _Z**2 + self.allowance, _BASELINE_Z**2 + self.allowance
        return _ORDINARY * self.change + sqrt(run * error**2 + baseline * self.doubt**2)

    def sudden(self, error: float, offset: float) -> float:
        """`offset` is how far the recent level was from the baseline, in the run's direction."""
        return max(offset, -_REBOUND * self.change) + sqrt(_Z**2 + self.allowance) * error


class Detector(msgspec.Struct):
    """Watches sum(x) / sum(y), where x and y are a pane's sums by bucket."""

    baseline: float | None = None
    shift: Shift | None = None  # set while the alarm stands

    learned: Run | None = None
    learned_panes: int = 0
    learned_time: int = 0
    learned_sampling: float | None = None  # the baseline's sampling variance, once it is final

    screen: Screen = msgspec.field(default_factory=Screen)
    gauge: Gauge = msgspec.field(default_factory=Gauge)
    noise: Noise = msgspec.field(default_factory=Noise)  # as of the last pane under no suspicion
    recent: Recent = Recent()

    runs: dict[int, Run] = {}  # by direction, 1 or -1
    before: dict[int, Recent] = {}  # the recent level when each run began
    direction: int = 0  # of the alarm
    back: Run | None = None  # the run that may clear it

    def learn(self, start: int, end: int, x: Floats, y: Floats) -> None:
        """Add a pane to the baseline."""
        if not (pane := self.screen.admit(start, end, x, y)):
            return
        if self.learned:
            usual = self.learned_time // self.learned_panes
            self.learned_time += min(max(0, start - self.learned.end), _OUTAGE * usual)
        self.learned_time += end - start
        self.learned_panes += 1
        self.learned = extended(self.learned, pane)
        self.baseline, self.learned_sampling = self.learned.level, None
        self.gauge.add(pane)
        self.noise, self.recent = self.gauge.noise.copy(), self.recent.plus(pane)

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
        if not self.learned or not (pane := self.screen.admit(start, end, x, y)):
            return
        baseline = self.learned.level
        if self.learned_sampling is None:
            self.learned_sampling = self._sampling(self.learned)
        doubt = sqrt(self.learned_sampling + self.noise.wander(self.learned.cells))
        bar = _Bar(change, doubt, 2 * log(max(1, tests - 1)))  # two groups mirror each other
        limit = max(bar.past(0.0), bar.lasting(0.0))  # no run, however long, needs less

        for direction in (1, -1):
            if direction == self.direction:
                self.runs[direction] = self.runs[direction].then(pane)
            elif run := _beyond(self.runs.pop(direction, None), pane, baseline, direction, limit):
                self.runs[direction] = run
                if run is pane:
                    self.before[direction] = self.recent.at(start)
                if run.breadth >= _BREADTH and self._is_sure(direction, baseline, bar):
                    self._raise(direction, run)
                    self.shift = self._shift(baseline)
                    return

        self.gauge.add(pane)
        self.recent = self.recent.plus(pane)
        if self.direction:
            self._try_to_clear(pane, baseline, limit)
        elif not self.runs:
            self.noise = self.gauge.noise.copy()
        self.shift = self._shift(baseline) if self.direction else None

    def _is_sure(self, direction: int, baseline: float, bar: _Bar) -> bool:
        run, before = self.runs[direction], self.before[direction]
        moved, error = direction * (run.level - baseline), self._error(run)
        if moved <= bar.past(error):
            return False
        if moved > bar.lasting(error):
            return True
        pairs = self.noise.pairs(run.cells)
        if before.cells < _RECENT_CELLS or not pairs:
            return False
        # A fading sum is as exact as a plain one of twice its size. What wander it has, it shares
        # with the run that follows.
        cells, weight = 2 * before.cells, 2 * before.y
        shared = min(self.noise.wander(cells), self.noise.wander(run.cells))
        variance = error**2 + self.noise.sampling(cells, weight) - shared
        offset = direction * (before.x / before.y - baseline)
        return moved > bar.sudden(sqrt(variance * (1 + _YOUNG / pairs)), offset)

    def _raise(self, direction: int, run: Run) -> None:
        self.direction, self.runs, self.back = direction, {direction: run}, None
        # The new level has noise of its own: a share that has left 0 had none before.
        self.gauge, self.recent = Gauge(), Recent().plus(run)
        self.gauge.add(run)

    def _try_to_clear(self, pane: Run, baseline: float, limit: float) -> None:
        sign = self.direction
        run = self.back = _beyond(self.back, pane, baseline + sign * _BACK * limit, -sign, 0.0)
        if not run or run.breadth < _BREADTH:
            return
        away = sign * (self.recent.x / self.recent.y - baseline)
        gain = min(max(away, _NEAR * limit), limit) - sign * (run.level - baseline)
        error = max(self._error(run), sqrt(self.gauge.noise.sampling(run.cells, run.weight)))
        if gain > _BACK_Z * error:
            del self.runs[sign]
            self.direction, self.back = 0, None
            self.gauge, self.recent = Gauge(self.noise.copy()), Recent()  # the move was no noise

    def _shift(self, baseline: float) -> Shift:
        run = self.runs[self.direction]
        level, margin = run.level, _T_95 * self._error(run)
        return Shift(baseline, level, level - margin, level + margin, run.start)

    def _sampling(self, run: Run) -> float:
        """The usual noise is known more exactly, but the run's own shows if this one is worse."""
        return max(self.noise.sampling(run.cells, run.weight), run.jackknife())

    def _error(self, run: Run) -> float:
        return sqrt(self._sampling(run) + self.noise.wander(run.cells))


def _beyond(run: Run | None, pane: Run, origin: float, direction: int, limit: float) -> Run | None:
    """One step of a cumulative sum: a run goes on while its level is past the limit."""
    top, bottom = sum(pane.x), sum(pane.y)
    if run:
        top, bottom = top + sum(run.x), bottom + sum(run.y)
    return extended(run, pane) if direction * (top / bottom - origin) > limit else None
