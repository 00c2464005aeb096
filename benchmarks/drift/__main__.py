"""Prints the tables in docs/reference/drift.md."""

import argparse
from collections.abc import Iterable, Iterator
from math import inf
from pathlib import Path
from statistics import median

from benchmarks.drift import lottery, peers, trials
from benchmarks.drift.intervals import coverage
from benchmarks.drift.seasons import Seasonal
from benchmarks.drift.traffic import Traffic
from benchmarks.drift.trials import DROP_2, DROP_5, DROP_8, SLOW_8
from benchmarks.drift.watchers import BASELINE, detector, engine

DAYS = 10  # in each healthy run
STANDARD = Traffic()
TRAFFIC = {  # with the number of healthy runs, and of sudden drops of 8 points
    "Standard": (STANDARD, 90, 301),
    "60 lists a minute": (Traffic(rate=60), 54, 201),
    "20 lists a minute": (Traffic(rate=20), 54, 41),
    "2,000 lists a minute": (Traffic(rate=2000), 18, 41),
    "No wander or cycle": (Traffic(wander=0, cycle=0), 27, 41),
    "Wander of 2 points": (Traffic(wander=0.02), 27, 41),
    "Wander's correlation 0.98": (Traffic(correlation=0.98), 27, 41),
    "10 repeats a visitor": (Traffic(repeats=10), 27, 41),
    "Repeats 2 minutes apart": (Traffic(gap=2), 27, 41),
}
RUNS = 25  # for each of the other moves
SEASONAL = {  # with the number of healthy runs, and the days in each
    "Seasonal": (Seasonal(), 8, 90),
    "20 lists a minute": (Seasonal(rate=20), 8, 90),
    "2,000 lists a minute, no wander": (Seasonal(rate=2000, wander=0), 3, 23),
    "Cycle of 2, weekend's edges take 12 h": (Seasonal(daily=0.02, edge=12), 10, 30),
    "Two peaks a day, edges take 24 h": (Seasonal(shape="two peaks", edge=24), 10, 30),
    "Plateau of 4 from trough to peak": (Seasonal(daily=0.02, shape="plateau"), 10, 30),
    "Plateau of 8 from trough to peak": (Seasonal(shape="plateau"), 10, 30),
}
DIPS = {  # the days after the baseline, the number of runs, and the drops in each
    "First day": ((0, 1), 31, 1),
    "Days 2 to 7": ((1, 7), 15, 1),
    "Days 15 to 28": ((14, 28), 2, 12),
}

Rows = Iterator[list[object]]  # the heading first


def change_rules(first_seed: int) -> Rows:
    yield [
        *("Traffic", "False alarms", "Per 90 days", "Drop of 8", "Drop of 5", "8 over a day"),
        *("Clears in", "Drop of 2 fires"),
    ]
    for seed, (name, (traffic, runs, drops)) in enumerate(TRAFFIC.items(), first_seed):
        alarms = trials.false_alarms(detector, trials.healthy(traffic, seed, runs, DAYS))
        sudden, small, slow, half = (
            trials.delays(detector, trials.moved(traffic, move, seed, count))
            for move, count in ((DROP_8, drops), (DROP_5, RUNS), (SLOW_8, RUNS), (DROP_2, RUNS))
        )
        yield [
            name,
            f"{alarms} in {runs * DAYS} days",
            f"{alarms * 90 / (runs * DAYS):.2f}",
            *map(_delay, (sudden, small, slow)),
            f"{trials.recovery(detector, traffic, seed, RUNS):g}",
            f"{trials.found(half):.0%}",
        ]


def seasons(first_seed: int) -> Rows:
    yield ["Traffic", "Healthy runs", "First alarms", "Further alarms", *DIPS]
    for seed, (name, (traffic, runs, days)) in enumerate(SEASONAL.items(), first_seed):
        streams = trials.healthy(traffic, seed, runs, days)
        alarms = [trials.false_alarms(detector, [visits]) for visits in streams]
        first = sum(count > 0 for count in alarms)
        waits = (
            trials.dip_delays(detector, trials.dipping(traffic, seed, count, span, drops))
            for span, count, drops in DIPS.values()
        )
        yield [name, f"{runs} of {days} days", first, sum(alarms) - first, *map(_delay, waits)]


def detectors(seed: int, river: Path | None) -> Rows:
    yield ["Detector", "Days", "False alarms", "A day", "Drop of 8"]

    def row(name: str, runs: int, alarms: int, waits: list[float]) -> list[object]:
        return [name, runs * DAYS, alarms, f"{alarms / runs / DAYS:.2f}", _delay(waits)]

    drops = list(trials.moved(STANDARD, DROP_8, seed, RUNS))
    for name, watcher, runs in (("on bucket sums", detector, 9), ("whole engine", engine, 3)):
        alarms = trials.false_alarms(watcher, trials.healthy(STANDARD, seed, runs, DAYS))
        yield row(f"fairmon, {name}", runs, alarms, trials.delays(watcher, drops))
    for unit, runs in (("pane", 9), ("list", 1)) if river else ():
        streams = (*trials.healthy(STANDARD, seed, runs, DAYS), *(visits for visits, _ in drops))
        for name, found in peers.episodes(river, map(peers.FEEDS[unit], streams)).items():
            alarms = sum(at > BASELINE for run in found[:runs] for at in run)
            waits = [
                next((at - onset for at in run if at > onset), inf)
                for run, (_, onset) in zip(found[runs:], drops, strict=True)
            ]
            yield row(f"{name}, a value a {unit}", runs, alarms, waits)


def intervals(seed: int) -> Rows:
    yield ["Reading", "Lists", "Repeats", "Coverage", "Width"]
    readings = {
        "Share of 40%": ("exposure_share", (0.4, 0.6)),
        "Share of 1%": ("exposure_share", (0.01, 0.99)),
        "Parity of three equal groups": ("exposure_parity", (1 / 3,) * 3),
    }
    for name, (metric, shares) in readings.items():
        for lists, repeats in ((100, 3), (1200, 3), (1200, 10), (12_000, 3)):
            result = coverage(metric, shares, lists, repeats, 1000 if lists > 5000 else 2000, seed)
            width = f"{result.width:.2f}" if metric == "exposure_share" else ""
            yield [name, f"{lists:,}", repeats, f"{result.covered:.1%}", width]


def lotteries(seed: int) -> Rows:
    yield [
        "Lists a minute",
        "Items",
        "Lottery's alarms, `above: 0.01`",
        "Fixed order, `above: 0.1`",
    ]
    for rate, hours in ((20, 48), (60, 48), (200, 24), (2000, 4)):
        for items in (20, 1000, 100_000):
            fair = lottery.alarms(rate, items, True, 0.01, hours, seed)
            fixed = lottery.alarms(rate, items, False, 0.1, 2, seed)
            yield [
                f"{rate:,}",
                f"{items:,}",
                f"{fair} in {hours} h",
                "fires" if fixed else "silent",
            ]


def _delay(waits: list[float]) -> str:
    minutes = f"{median(waits):,g}" if median(waits) < inf else "missed"
    return minutes if max(waits) < inf else f"{minutes} ({min(trials.found(waits), 0.99):.0%})"


def _print(rows: Iterable[list[object]]) -> None:
    for at, row in enumerate(rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
        if at == 0:
            print("|---|" + "--:|" * (len(row) - 1))
    print()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.drift", description=__doc__)
    parser.add_argument("--seed", type=int, default=100, help="another gives fresh streams")
    parser.add_argument("--river", type=Path, help="a Python that has River; adds the peers")
    parser.add_argument("--only", choices=("rules", "seasons", "detectors", "intervals", "lottery"))
    options = parser.parse_args()
    if options.river and not options.river.is_file():
        parser.error(f"--river: {options.river} is no file; name the environment's bin/python")
    tables = {
        "rules": change_rules(options.seed + 1),
        "seasons": seasons(options.seed + 21),
        "detectors": detectors(options.seed + 1, options.river),
        "intervals": intervals(options.seed),
        "lottery": lotteries(options.seed),
    }
    for name, rows in tables.items():
        if options.only in (None, name):
            _print(rows)


if __name__ == "__main__":
    main()
