"""A marketplace's search and recommendation traffic, with a bias that can be switched on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from monitor.core.times import DAY, MINUTE, format_time

Event = dict[str, Any]
BiasKind = Literal["order", "scores"]

_AGES = ("18-29", "30-49", "50+")
_SURFACES = ("search", "home")
_REPEAT = 0.3  # the chance that a visitor asks for the same list again


@dataclass(frozen=True)
class Traffic:
    """How much traffic to make, and when and how it is biased."""

    start: int
    seed: int = 0
    rate: float = 200  # lists a minute
    swing: float = 0.4  # of the rate, over a day
    items: int = 200
    candidates: int = 20
    shown: int = 10
    bias_from: int | None = None  # after the start
    bias_until: int | None = None
    bias_ramp: int = 0  # the time that the bias takes to reach its full strength
    bias: float = 0.25  # the part of their score that women's listings lose
    # `order`: the ranker demotes them but logs true scores. `scores`: the scores are biased too.
    bias_kind: BiasKind = "order"

    def strength(self, time: int) -> float:
        elapsed = time - self.start
        if self.bias_from is None or elapsed < self.bias_from:
            return 0.0
        if self.bias_until is not None and elapsed >= self.bias_until:
            return 0.0
        return self.bias * min(1.0, (elapsed - self.bias_from + 1) / (self.bias_ramp + 1))


class Marketplace:
    """Makes the events. Sellers are 40% women, 55% men and 5% unknown, and all equally good."""

    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        self._random = random = np.random.default_rng(traffic.seed)
        # Dealt out along the order of quality, so that no group is better by the luck of the seed.
        spread = (np.arange(traffic.items) * 0.6180339887) % 1
        genders = np.where(spread < 0.4, "f", np.where(spread < 0.95, "m", "")).tolist()
        self._quality = np.linspace(0.9, 1.1, traffic.items)
        self._targeted = np.array(genders) == "f"
        self._groups = [{"gender": g or None, "age": _AGES[n % 3]} for n, g in enumerate(genders)]
        self._ids = [f"item-{number}" for number in random.permutation(traffic.items)]
        self._lists = 0

    def minutes(self) -> Iterator[list[Event]]:
        """Each minute's events, in time order, without end."""
        traffic, random, start = self._traffic, self._random, self._traffic.start
        while True:
            rate = traffic.rate * (
                1 - traffic.swing * np.cos(2 * np.pi * (start % DAY / DAY - 0.125))
            )
            offsets = np.sort(random.integers(0, MINUTE // 1000, random.poisson(rate)))
            events: list[Event] = []
            for time in (start + offsets * 1000).tolist():
                self._lists += 1
                stamp = {"id": f"r-{traffic.seed}-{self._lists}", "time": format_time(time)}
                again = events and random.random() < _REPEAT
                events.append(stamp | (events[-1] if again else self._visit(time)) | stamp)
            yield events
            start += MINUTE

    def _visit(self, time: int) -> Event:
        traffic, random = self._traffic, self._random
        chosen = random.choice(traffic.items, traffic.candidates, replace=False)
        merit = self._quality[chosen] * random.lognormal(-0.7, 0.2, len(chosen))
        judged = merit * (1 - traffic.strength(time) * self._targeted[chosen])
        order = np.argsort(-judged)
        scores = (judged if traffic.bias_kind == "scores" else merit)[order].round(4)
        user = int(random.integers(1_000_000))
        return {
            "shown": min(traffic.shown, traffic.candidates),
            "total": traffic.candidates,
            "items": [
                {"id": self._ids[item], "score": score, "groups": self._groups[item]}
                for item, score in zip(chosen[order].tolist(), scores.tolist(), strict=True)
            ],
            "user": {"id": f"u-{user}", "groups": {"gender": "fm"[user % 2]}},
            "context": {"surface": _SURFACES[random.random() < 0.3], "model": "v12"},
        }
