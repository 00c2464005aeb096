"""Attention models: how much each position of a list is looked at."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from monitor.core.arrays import Floats

AttentionModel = Literal["log", "geometric", "singular", "custom"]


def discounts(k: int) -> Floats:
    """DCG's weight for the positions 1 to k."""
    return 1 / np.log2(np.arange(2, k + 2))


def weights(model: AttentionModel, k: int, p: float, custom: Sequence[float]) -> Floats:
    """The attention on the positions 1 to k. Only the geometric model reads `p`."""
    if model == "log":
        return discounts(k)
    if model == "custom":
        given = np.array(custom[:k]) / custom[0]
        return np.pad(given, (0, k - len(given)))
    p = p if model == "geometric" else 1.0
    return p * (1 - p) ** np.arange(k, dtype=np.float64)
