"""Finds the weekend among a series' moves: two that undo each other, at a weekend's two ends."""

from itertools import permutations
from math import remainder
from statistics import median

import msgspec

from monitor.core.arrays import Bools
from monitor.drift.decomposition import Move
from monitor.drift.hourly_levels import WEEK_HOURS

# Hours from Thursday 00:00 UTC. They cover Saturday and Sunday in every time zone, and Friday and
# Saturday from the Atlantic to UTC+6.
_EARLIEST_MIDDLE, _LATEST_MIDDLE = 40, 90
_SHORTEST, _LONGEST = 18, 66  # hours
_SMALLEST = 0.5  # of `change`
_SAME_TIME = 6  # hours by which a move may be early or late in another week
_EARLY_OR_LATE = 2  # hours: one for a change of the clocks, and one for the rows' own width
_PAUSE = 8  # hours; moves in one direction with less than this between them are one move


class Weekend(msgspec.Struct, frozen=True):
    """A level that differs from the weekdays'. Times are in hours of the week."""

    start: float  # the middle of the move into it
    length: float
    start_width: float  # how long that move takes
    end_width: float
    size: float  # in units of `change`
    recurred: bool  # if not, it may have been a regression

    def at(self, hour: float) -> float:
        """What it adds to the weekdays' level."""
        since = (hour - self.start + _SHORTEST) % WEEK_HOURS - _SHORTEST
        inside = min(since / self.start_width, (self.length - since) / self.end_width) + 0.5
        return self.size * min(max(inside, 0.0), 1.0)

    def around(self, hour: float) -> tuple[float, float]:
        """What it would add if it came early, and if late. Slow moves are harder to time."""
        doubt = _EARLY_OR_LATE + (max(self.start_width, self.end_width) - 1) / 4
        return self.at(hour + doubt), self.at(hour - doubt)


def find_weekend(moves: list[Move], seen: Bools, first: int) -> Weekend | None:
    """The weekend that most weeks agree on, if any.

    `seen` tells which rows had traffic, and `first` is the first row's hour of the week.
    """
    moves = [move for move in _joined(moves) if abs(move.size) > _SMALLEST]
    best, best_rank = None, (0, 0.0)
    for start, end in permutations(moves, 2):
        length = (end.middle - start.middle) % WEEK_HOURS
        if not (
            _alike(start.size, -end.size)
            and abs(end.middle - start.middle) < WEEK_HOURS
            and _SHORTEST <= length <= _LONGEST
            and _EARLIEST_MIDDLE
            <= (first + start.middle + length / 2) % WEEK_HOURS
            <= _LATEST_MIDDLE
        ):
            continue
        starts, missed_starts = _recurrences(start, moves, seen)
        ends, missed_ends = _recurrences(end, moves, seen)
        found = len(starts) + len(ends)
        support = found - missed_starts - missed_ends
        starts, ends = _finished(starts, len(seen)), _finished(ends, len(seen))
        size = median([move.size for move in starts] + [-move.size for move in ends])
        if support >= 2 and (support, abs(size)) > best_rank:
            begins = start.middle + median(_lag(move, start) for move in starts)
            stops = end.middle + median(_lag(move, end) for move in ends)
            best_rank = support, abs(size)
            best = Weekend(
                start=float((first + begins) % WEEK_HOURS),
                length=float((stops - begins) % WEEK_HOURS),
                start_width=float(median(move.width for move in starts)),
                end_width=float(median(move.width for move in ends)),
                size=float(size),
                recurred=found > 2,
            )
    return best


def _joined(moves: list[Move]) -> list[Move]:
    """A curved move is fitted in pieces. Join them, keeping their mean time and its variance."""
    joined: list[Move] = []
    for move in moves:
        last = joined[-1] if joined else None
        if last and last.size * move.size > 0 and move.start - last.end < _PAUSE:
            size, apart = last.size + move.size, move.middle - last.middle
            part = move.size / size
            square = (1 - part) * last.width**2 + part * move.width**2
            width = (square + 12 * part * (1 - part) * apart**2) ** 0.5
            joined[-1] = Move(last.middle + part * apart, width, size)
        else:
            joined.append(move)
    return joined


def _recurrences(move: Move, moves: list[Move], seen: Bools) -> tuple[list[Move], int]:
    """The move as each week had it, and how many weeks lacked it."""
    found, missed = [move], 0
    reach = round(_SAME_TIME + move.width / 4)
    for due in range(int(move.middle) % WEEK_HOURS, len(seen) - reach, WEEK_HOURS):
        if due == int(move.middle):
            continue
        matches = [m for m in moves if abs(m.middle - due) <= reach and _alike(m.size, move.size)]
        if matches:
            found.append(matches[0])
        elif due >= reach and seen[due - reach : due].any() and seen[due : due + reach].any():
            missed += 1
    return found, missed


def _finished(moves: list[Move], now: int) -> list[Move]:
    """Those that are over, if any are. One that is under way looks early and small."""
    return [move for move in moves if move.end < now - _SAME_TIME] or moves


def _lag(move: Move, other: Move) -> float:
    """How much later in its week a move came than the other."""
    return remainder(move.middle - other.middle, WEEK_HOURS)


def _alike(size: float, other: float) -> bool:
    return 0.5 < size / other < 2
