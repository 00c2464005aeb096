"""Splits hourly levels into a daily cycle and moves that last, so that no move bends the cycle.

Each model is a Bayesian linear regression on harmonics of the day and on a few steps and ramps,
which are picked greedily. A model's cost is -2 times its log marginal likelihood, plus penalties.
Levels and sizes are in units of the rule's `change`.
"""

from typing import NamedTuple

import numpy as np

from monitor.core.arrays import Floats

DAY_HOURS = 24

# The prior standard deviation of each harmonic's sine and cosine.
_FLAT = np.zeros(0)
_SMOOTH = np.array([0.7, 0.25, 0.12, 0.06])
_SHARP = 0.6 / np.arange(1, 13)
_SHARP_AFTER = 3 * DAY_HOURS  # a sharp edge is a move until it has come three times
_LEVEL_SD = 10.0

_WIDTHS = np.array([1, 2, 6, 12, 24])  # hours that a move takes
_PENALTIES = np.array([-2.0, -1.0, 10.0, 10.0, 3.0])  # ramps of some hours look most like a cycle
_MOVE_VARIANCE = 2.0**2
# In the first two days, a smaller move than this may well be the cycle's slope, and costs more.
_SURE_SIZE, _SMALL_PENALTY = 1.6, 7.0
_MOST_MOVES = 12
_LEAST_GAIN = 0.1  # in cost, for the search to go on
_PAIR_HOURS = np.array([1, 2, 3, 4, 6, 9, 12, 24, 48])  # between a step and its undoing
_NEARBY = 36  # hours within which a new move may shift an earlier one


class Move(NamedTuple):
    """A step or a ramp. Times are in hours from the start of the first row."""

    middle: float
    width: float
    size: float

    @property
    def start(self) -> float:
        return self.middle - self.width / 2

    @property
    def end(self) -> float:
        return self.middle + self.width / 2


class Decomposition(NamedTuple):
    """A fitted model."""

    cost: float
    cycle: Floats  # for each of the first 24 rows
    moves: list[Move]  # in time order


def decompose(levels: Floats, precisions: Floats, moved: bool) -> Decomposition:
    """The likeliest model. If the level is known to have `moved`, having moves is not penalised."""
    priors = [_FLAT, _SMOOTH] + [_SHARP] * (len(levels) >= _SHARP_AFTER)
    fits = [_Regression(levels, precisions, prior).fit(moved) for prior in priors]
    return min(fits, key=lambda fit: fit.cost)


class _Regression:
    """One prior for the cycle, with the cycle and the constant integrated out.

    Candidate moves are numbered by width and then by first row.
    """

    def __init__(self, levels: Floats, precisions: Floats, prior: Floats) -> None:
        self.levels, self.precisions, self.rows = levels, precisions, len(levels)
        angles = np.outer(np.arange(DAY_HOURS), np.arange(1, len(prior) + 1)) * np.pi / 12
        constant = np.full((DAY_HOURS, 1), _LEVEL_SD)
        day = np.hstack([constant, prior * np.sin(angles), prior * np.cos(angles)])
        terms = day[np.arange(self.rows) % DAY_HOURS].T
        root = np.linalg.cholesky(np.eye(len(terms)) + (terms * precisions) @ terms.T)
        whiten = np.linalg.inv(root)
        self.day, self.basis = day @ whiten.T, whiten @ (terms * precisions)
        residuals = self._project(levels)
        self.cost = levels @ residuals + 2 * np.log(root.diagonal()).sum()
        self.evidence = _ramp_sums(residuals)
        self.later = precisions[::-1].cumsum()[::-1]  # the precision from each row on
        self.norms = _ramp_norms(self.later) - (_ramp_sums(self.basis) ** 2).sum(axis=0)
        self.penalties = _PENALTIES.repeat(self.rows) + 2 * np.log(self.rows)  # for choosing a time
        self.overlaps: dict[int, Floats] = {}

    def fit(self, moved: bool) -> Decomposition:
        def cost(chosen: list[int]) -> float:
            return self._solve(chosen)[0] - bool(moved and chosen) * float(self.penalties.max())

        best: list[int] = []
        least = self.cost
        while len(best) < _MOST_MOVES:
            # A move that is soon undone gains little without its other end, so try pairs too.
            additions = [self._best_beside(best)], self._best_pair_beside(best)
            trials = [self._placed(best, new) for new in additions]
            lower, trial = min((cost(trial), trial) for trial in trials)
            if lower > least - _LEAST_GAIN:
                break
            pruned = ([each for each in trial if each != move] for move in trial)
            least, best = min([(lower, trial), *((cost(fewer), fewer) for fewer in pruned)])
        sizes = self._solve(best)[1]
        rest, moves = self.levels.copy(), []
        for candidate, size in zip(best, sizes, strict=True):
            ramp = self._ramp(candidate)
            rest -= size * ramp
            hours = int(np.count_nonzero((ramp > 0) & (ramp < 1)))
            moves.append(Move(candidate % self.rows + hours / 2, hours + 1, size * ramp[-1]))
        return Decomposition(least, self.day @ (self.basis @ rest), sorted(moves))

    def _placed(self, old: list[int], new: list[int]) -> list[int]:
        """The old moves and the new, with the new and their neighbours each placed again."""
        near = [c for c in old if abs(c % self.rows - new[0] % self.rows) <= _NEARBY]
        chosen = list(dict.fromkeys(old + new))
        for candidate in dict.fromkeys(near + new) if len(near + new) > 1 else ():
            chosen.remove(candidate)
            chosen.append(self._best_beside(chosen))
        return chosen

    def _best_pair_beside(self, chosen: list[int]) -> list[int]:
        """The steps at each end of the short stretch that the model fits worst."""
        evidence = self._left_by(chosen)[0]
        starts = np.arange(self.rows)
        ends = np.minimum(starts + _PAIR_HOURS[:, None], self.rows - 1)
        weights = self.later[starts] - self.later[ends] + 1 / _MOVE_VARIANCE
        worst = int(((evidence[starts] - evidence[ends]) ** 2 / weights).argmax())
        return [worst % self.rows, int(ends.flat[worst])]

    def _left_by(self, chosen: list[int]) -> tuple[Floats, Floats]:
        """Each candidate's product with the residuals and with itself, given the chosen moves."""
        if not chosen:
            return self.evidence, self.norms
        overlaps, gram = self._gram(chosen)
        explained = np.linalg.inv(gram) @ overlaps
        evidence = self.evidence - self.evidence[chosen] @ explained
        return evidence, self.norms - (overlaps * explained).sum(axis=0)

    def _best_beside(self, chosen: list[int]) -> int:
        evidence, norms = self._left_by(chosen)
        spread = 1 + _MOVE_VARIANCE * np.maximum(norms, 0)
        gains = _MOVE_VARIANCE * evidence**2 / spread - np.log(spread) - self.penalties
        gains[chosen] = -np.inf
        return int(gains.argmax())

    def _solve(self, chosen: list[int]) -> tuple[float, Floats]:
        """The cost with these moves, and their sizes."""
        if not chosen:
            return self.cost, np.zeros(0)
        gram, evidence = self._gram(chosen)[1], self.evidence[chosen]
        sizes = np.linalg.inv(gram) @ evidence
        complexity = np.linalg.slogdet(_MOVE_VARIANCE * gram)[1] + self.penalties[chosen].sum()
        if self.rows < 2 * DAY_HOURS:
            quick = _WIDTHS[np.array(chosen) // self.rows] < DAY_HOURS
            complexity += _SMALL_PENALTY * (_SURE_SIZE - np.abs(sizes[quick])).clip(0, 1).sum()
        return self.cost - evidence @ sizes + complexity, sizes

    def _gram(self, chosen: list[int]) -> tuple[Floats, Floats]:
        """The chosen moves' products with every candidate, and their posterior precision."""
        for candidate in chosen:
            if candidate not in self.overlaps:
                self.overlaps[candidate] = _ramp_sums(self._project(self._ramp(candidate)))
        overlaps = np.array([self.overlaps[candidate] for candidate in chosen])
        return overlaps, overlaps[:, chosen] + np.eye(len(chosen)) / _MOVE_VARIANCE

    def _ramp(self, candidate: int) -> Floats:
        kind, first = divmod(candidate, self.rows)
        ramp: Floats = (np.arange(1 - first, self.rows + 1 - first) / _WIDTHS[kind]).clip(0, 1)
        return ramp

    def _project(self, values: Floats) -> Floats:
        """What the cycle and the constant leave of the values, times the precisions."""
        left: Floats = self.precisions * values - (self.basis @ values) @ self.basis
        return left


def _ramp_sums(values: Floats) -> Floats:
    """The product of each candidate with the values, along their last axis."""
    rows = values.shape[-1]
    twice = np.zeros((*values.shape[:-1], rows + _WIDTHS[-1]))
    twice[..., :rows] = values[..., ::-1].cumsum(axis=-1).cumsum(axis=-1)[..., ::-1]
    sums = [(twice[..., :rows] - twice[..., w : rows + w]) / w for w in _WIDTHS.tolist()]
    return np.concatenate(sums, axis=-1)


def _ramp_norms(later: Floats) -> Floats:
    """Each candidate's weighted sum of squares, given the weight from each row on."""
    padded = np.concatenate([later, np.zeros(_WIDTHS[-1])])
    norms = [np.correlate(padded, np.arange(1, 2 * w, 2) / w**2) for w in _WIDTHS.tolist()]
    return np.concatenate([each[: len(later)] for each in norms])
