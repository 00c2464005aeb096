"""River's ADWIN and Page-Hinkley, with their default settings, in a process of their own."""

import json
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.drift.traffic import Visits
from monitor.core.arrays import Floats, Ints

Series = tuple[Ints, Floats]  # minutes, and the group's share


def by_pane(visits: Visits) -> Series:
    x, y = (sums.sum(axis=1) for sums in visits.sums())
    minutes = np.flatnonzero(y)
    return minutes, x[minutes] / y[minutes]


FEEDS: dict[str, Callable[[Visits], Series]] = {"pane": by_pane, "list": Visits.by_list}


def episodes(python: Path, streams: Iterable[Series]) -> dict[str, list[list[int]]]:
    """For each peer and stream, the minutes by which alarms begin.

    These detectors have no standing alarm, so signals in adjacent minutes count as one.
    """
    minutes, values = zip(*streams, strict=True)
    with TemporaryDirectory() as folder:
        path = Path(folder, "streams.npz")
        np.savez(path, *values)
        command = [python, "-I", Path(__file__).with_name("river_alarms.py"), path]
        result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return {
        name: [_begins(times[found] + 1) for times, found in zip(minutes, signals, strict=True)]
        for name, signals in result.items()
    }


def _begins(minutes: Ints) -> list[int]:
    return minutes[np.diff(minutes, prepend=-2) > 1].tolist()
