"""Seeded lists of 20 scored items with one attribute, at a steady rate of event time."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from msgspec import json

from monitor.core.times import MINUTE, format_time, parse_time

START = parse_time("2026-03-01T00:00:00Z")
LENGTH = 20
ITEMS = 100_000
RATE = 5000  # lists a minute
EVENTS = 80 * RATE  # so that the window fills, and then slides

# With the default rules and every core measure.
SETTINGS = {"attributes": ["gender"], "k": 10, "window": {"size": "1h", "step": "1m"}}

OWN_SHAPE = {
    "where": {"event": "Product List Viewed"},
    "time": "timestamp | originalTimestamp",
    "ranking": "messageId",
    "item": "properties.products[].product_id | properties.products[].sku",
    "position": "properties.products[].position",
    "score": "properties.products[].score",
    "labels": {"gender": "properties.products[].gender"},
}

Records = Callable[[int, int], Iterator[bytes]]  # given a count of lists and their rate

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


def own_shape(count: int, rate: int = RATE) -> Iterator[bytes]:
    """The same lists as Segment's "Product List Viewed" calls, which OWN_SHAPE reads."""
    for event in map(json.decode, events(count, rate)):
        products = [
            {"product_id": item["id"], "position": at, "score": item["score"], **item["groups"]}
            for at, item in enumerate(event["items"], 1)
        ]
        call = {
            "event": "Product List Viewed",
            "messageId": event["id"],
            "timestamp": event["time"],
        }
        yield json.encode(call | {"properties": {"products": products}})


def with_feedback(count: int, rate: int = RATE) -> Iterator[bytes]:
    """The same lists, each followed by an event with a click on one of its top items."""
    for number, text in enumerate(events(count, rate)):
        event = json.decode(text)
        at = number % 7 * (number % 11) % 10
        entry = event["items"][at] | {"position": at + 1, "click": True}
        yield text
        yield json.encode(
            {
                "id": f"f-{number}",
                "time": event["time"],
                "ranking": event["id"],
                "feedback": [entry],
            }
        )


def write_log(folder: Path, count: int, rate: int = RATE, records: Records = events) -> Path:
    """A file that is already there is used again."""
    path = folder / f"{records.__name__}-{count}-at-{rate}.jsonl"
    if not path.exists():
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            file.writelines(record + b"\n" for record in records(count, rate))
        partial.rename(path)
    return path
