"""How often the 95% intervals hold the true value, and how wide they are."""

from dataclasses import dataclass

import numpy as np

from benchmarks.drift.traffic import ATTRIBUTE, GROUPS, K, batch_of
from monitor.config.settings import Settings
from monitor.labels.labeller import Labeller
from monitor.metrics.exposure import DUE_EXPOSURE
from monitor.metrics.registry import MEASURES
from monitor.metrics.sums import SHARED
from monitor.metrics.view import View
from monitor.windows.tallier import Tallier


@dataclass(frozen=True)
class Coverage:
    """How often intervals held the true value, and their width."""

    covered: float
    # The mean width over that of the central 95% of the estimates themselves, which is what an
    # interval would need if it knew their distribution.
    width: float


def coverage(
    metric: str, shares: tuple[float, ...], lists: int, repeats: float, windows: int, seed: int
) -> Coverage:
    """Of the first group's reading. Every group gets its due, so a ratio or parity is truly 1."""
    reference = dict(zip(GROUPS, shares, strict=False))
    settings = Settings.model_validate({"attributes": {ATTRIBUTE: {"reference": reference}}})
    labeller = Labeller(settings)
    tallier = Tallier(labeller, [*SHARED, DUE_EXPOSURE])
    rng, rows = np.random.default_rng([seed, 3]), []
    for _ in range(windows):
        visitors = rng.poisson(lists / repeats)
        visit = np.repeat(np.arange(visitors), rng.geometric(1 / repeats, visitors))
        groups = rng.choice(len(shares), (visitors, K), p=shares)[visit]
        visitor = rng.integers(1, 1 << 62, visitors)[visit]
        pane = tallier.panes(batch_of(np.zeros_like(visit), visitor, groups))[0]
        reading = View(pane.served, labeller).readings([MEASURES[metric]])[0]
        rows.append((reading.low, reading.value, reading.high))
    low, value, high = np.array(rows).T
    truth = shares[0] if metric == "exposure_share" else 1.0
    needed = np.diff(np.quantile(value, [0.025, 0.975]))[0]
    return Coverage(np.mean((low <= truth) & (truth <= high)), np.mean(high - low) / needed)
