"""Seeded lists of 20 scored items with one attribute, at a steady rate of event time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from monitor.core.times import MINUTE, format_time, parse_time

START = parse_time("2026-03-01T00:00:00Z")
LENGTH = 20
ITEMS = 100_000
RATE = 5000  # lists a minute
EVENTS = 80 * RATE  # so that the window fills, and then slides

# With the default rules and every core measure.
SETTINGS = {"attributes": ["gender"], "k": 10, "window": {"size": "1h", "step": "1m"}}

_ITEM = '{"id":"item-%d","score":%.4f,"groups":{"gender":"%s"}}'
_EVENT = '{"id":"r-%d","time":"%s","items":[%s]}'


def events(count: int, rate: int = RATE, seed: int = 0) -> Iterator[bytes]:
    random = np.random.default_rng(seed)
    for number in range(count):
        items = random.choice(ITEMS, LENGTH, replace=False).tolist()
        scores = np.sort(random.uniform(0.05, 1, LENGTH))[::-1].tolist()
        listed = ",".join(
            _ITEM % (item, score, "f" if item % 5 < 2 else "m")
            for item, score in zip(items, scores, strict=True)
        )
        time = format_time(START + number * (MINUTE // 1000) // rate * 1000)
        yield (_EVENT % (number, time, listed)).encode()


def write_log(folder: Path, count: int, rate: int = RATE) -> Path:
    """A file that is already there is used again."""
    path = folder / f"{count}-at-{rate}.jsonl"
    if not path.exists():
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            file.writelines(event + b"\n" for event in events(count, rate))
        partial.rename(path)
    return path
