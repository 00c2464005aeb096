"""Chooses which slices and groups a rule forgets, of those that have left its window."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import Protocol

from monitor.core import limits
from monitor.core.times import DAY
from monitor.rules.judge import Step
from monitor.rules.rule import Cell
from monitor.windows.slicer import fields_of

FORGET = 30 * DAY  # a quiet group or slice loses its baseline after this long without traffic


class Track(Protocol):
    """What a judge keeps for one cell."""

    first: int  # when it first had traffic; 0 if that is unknown
    seen: int  # when it last had; 0 if it has had none yet


def departed(tracks: Mapping[Cell, Track], step: Step) -> set[Cell]:
    """The cells that have been silent for too long, or whose slice or group is one too many.

    Of a field's absent slices, or an attribute's absent groups, those go first that have been
    silent longest for how long they were around. So a slice that comes back each weekend outlasts
    an experiment that ran for an hour yesterday. A cell that has had no traffic is silent from now.
    """
    for track in tracks.values():
        track.seen = track.seen or step.end
        track.first = track.first or track.seen
    gone = {cell for cell, track in tracks.items() if track.seen < step.end - FORGET}
    if len(tracks) <= limits.DEPARTED:
        return gone
    spans: dict[tuple[Hashable, Hashable], tuple[int, int]] = {}
    for cell, track in tracks.items():
        for key in _slice_and_group(cell):
            first, seen = spans.get(key, (track.first, track.seen))
            spans[key] = min(first, track.first), max(seen, track.seen)
    absent = defaultdict(list)
    for key, (first, seen) in spans.items():
        if (silence := step.end - seen) >= step.settings.size:
            absent[key[0]].append((silence / (seen - first + step.settings.size), key))
    surplus = {key for each in absent.values() for _, key in sorted(each)[limits.DEPARTED :]}
    if surplus:
        gone |= {cell for cell in tracks if not surplus.isdisjoint(_slice_and_group(cell))}
    return gone


def _slice_and_group(cell: Cell) -> Iterator[tuple[Hashable, Hashable]]:
    """The cell's slice after its fields, and its group after its attribute."""
    attribute, slice_, group = cell
    if slice_:
        yield fields_of(slice_), slice_
    if group is not None:
        yield attribute, group
