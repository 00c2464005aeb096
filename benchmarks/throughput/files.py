"""The rows that replay a file."""

import os
import resource
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from benchmarks.throughput.bench import Bench, Figure, apart
from benchmarks.throughput.workload import (
    EVENTS,
    OWN_SHAPE,
    RATE,
    SETTINGS,
    Records,
    events,
    own_shape,
    with_feedback,
    write_log,
)
from monitor.config.settings import Settings
from monitor.offline.replay import Replay, replay
from monitor.sources.parallel import usable_cores
from tests.processes import fairmon

_WARMING = 7000  # events; enough to run every kernel
_PEER_EVENTS = 5000


class Item(msgspec.Struct, gc=False):
    id: str
    score: float
    groups: dict[str, str]


class Event(msgspec.Struct, gc=False):
    id: str
    time: str
    items: list[Item]


def _parse(path: Path) -> float:
    """Parsing at its fastest: exact types, no garbage collection, and nothing kept."""
    decode, start = msgspec.json.Decoder(Event).decode, time.perf_counter()
    with path.open("rb", buffering=1 << 18) as file:
        for line in file:
            decode(line)
    return time.perf_counter() - start


def _timed(
    clock: Callable[[], float],
    folder: Path,
    count: int,
    rate: int = RATE,
    records: Records = events,
    **more: object,
) -> float:
    """Seconds for a replay, once the kernels are loaded."""
    settings, path = (
        Settings.model_validate(SETTINGS | more),
        write_log(folder, count, rate, records),
    )
    replay([write_log(folder, _WARMING, records=records)], settings)
    start = clock()
    result = replay([path], settings)
    seconds = clock() - start
    assert result.events["accepted"] == count
    assert all(reading.value is not None for reading in result.overall)
    assert not result.feedback or result.feedback["matched"] == count
    return seconds


def _replay(*arguments: Any, **more: object) -> float:
    """CPU seconds on one core, where replay starts no other process."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        return _timed(time.process_time, *arguments, **more)
    finally:
        os.sched_setaffinity(0, cores)


def _rates(ours: list[float], theirs: list[float], peer: str) -> str:
    rounds = ", ".join(f"{a / b:.3g}" for a, b in zip(ours, theirs, strict=True))
    return f"{median(ours):,.0f} events a second, {peer} {median(theirs):,.0f}; by round {rounds}"


def compared(peer: str, ours: list[float], theirs: list[float], least: float, of: str) -> Figure:
    """The median of the rounds' ratios of rates."""
    ratio = median(a / b for a, b in zip(ours, theirs, strict=True))
    return Figure(f"{of} against {peer}", ratio, _rates(ours, theirs, peer), at_least=least)


def against_parsing(bench: Bench) -> Iterator[Figure]:
    path, cores = write_log(bench.folder, EVENTS), usable_cores()
    ours, theirs = [], []
    for _ in range(3 * bench.rounds):  # they are short
        before = _parse(path)
        ours.append(EVENTS / _timed(time.perf_counter, bench.folder, EVENTS))
        theirs.append(2 * EVENTS / (before + _parse(path)))
    yield compared("parsing on one", ours, theirs, 0.65, of=f"Replay on {cores} cores")


def formats(bench: Bench) -> Iterator[Figure]:
    """The CPU that the same lists cost in other forms, over that of native events."""
    forms = {
        "JSON of another shape": (own_shape, {"input": {"paths": OWN_SHAPE}}),
        "A feedback event after each list": (with_feedback, {"measures": ["click_parity"]}),
    }
    for name, (records, more) in forms.items():
        pairs = [
            (_replay(bench.folder, EVENTS, RATE, records, **more), _replay(bench.folder, EVENTS))
            for _ in range(bench.rounds)
        ]
        detail = ", ".join(
            f"{1e6 * a / EVENTS:.1f} against {1e6 * b / EVENTS:.1f}" for a, b in pairs
        )
        ratio = median(other / native for other, native in pairs)
        yield Figure(f"{name}, CPU over native", ratio, f"{detail} µs a list", at_most=2)


def against_fairranktune(bench: Bench) -> Iterator[Figure]:
    path = write_log(bench.folder, _PEER_EVENTS)
    settings = Settings.model_validate(SETTINGS | {"k": 20})  # it has no cut-off
    agreed = replay([path], settings)
    ours, theirs = [], []
    for _ in range(bench.rounds):
        ours.append(EVENTS / _replay(bench.folder, EVENTS))
        peer = bench.peer("fair_rank_tune.py", path)
        theirs.append(_PEER_EVENTS / peer["seconds"])
        assert abs(peer["ndkl"] - _value(agreed, "ndkl", None)) < 1e-4
        assert abs(peer["share"] - _value(agreed, "exposure_share", "f")) < 1e-4
    yield compared("FairRankTune", ours, theirs, 40, of="Replay")


def _value(result: Replay, metric: str, group: str | None) -> float:
    (value,) = (
        each.value for each in result.overall if (each.metric, each.group) == (metric, group)
    )
    return value


def growth(bench: Bench) -> Iterator[Figure]:
    count, rate = 100_000, 1000  # the window is full after 60,000
    for each in (count, 10 * count):
        write_log(bench.folder, each, rate)
    times, peaks = [], []
    for _ in range(bench.rounds):
        before, (long, most), after = (
            apart(_timed, time.perf_counter, bench.folder, each, rate)
            for each in (count, 10 * count, count)
        )
        times.append((long, (before[0] + after[0]) / 2))
        peaks.append((most, (before[1] + after[1]) / 2))
    for name, pairs, unit, limit in (("time", times, "s", 11), ("peak memory", peaks, "MB", 1.2)):
        detail = ", ".join(f"{long:.3g} against {short:.3g} {unit}" for long, short in pairs)
        ratio = median(long / short for long, short in pairs)
        yield Figure(f"10 times the events, {name}", ratio, detail, at_most=limit)


def step(bench: Bench) -> Iterator[Figure]:
    """A day with so few lists that nearly all of the time goes to moving the window."""
    steps, rate = 1440, 2
    seconds = median(_replay(bench.folder, steps * rate, rate) for _ in range(bench.rounds))
    yield Figure("A step of the window with the default rules, in ms", 1000 * seconds / steps)


def startup(bench: Bench) -> Iterator[Figure]:
    path = write_log(bench.folder, 10)

    def seconds(cache: str) -> float:
        start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        fairmon("replay", path, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start

    with TemporaryDirectory() as cache:
        yield Figure("Replay of 10 events, compiling the kernels, in s", seconds(cache))
        warm = median(seconds(cache) for _ in range(bench.rounds))
        yield Figure("Replay of 10 events, from their cache, in s", warm)
