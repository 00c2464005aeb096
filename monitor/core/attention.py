"""How much a position is looked at."""

import numpy as np

from monitor.config.settings import AttentionSettings
from monitor.core.arrays import Floats


def discounts(k: int) -> Floats:
    """DCG's weight for the positions 1 to k."""
    return 1 / np.log2(np.arange(2, k + 2))


def weights(attention: AttentionSettings, k: int) -> Floats:
    """The attention on the positions 1 to k."""
    if attention.model == "log":
        return discounts(k)
    if attention.model == "custom":
        given = np.array(attention.weights[:k]) / attention.weights[0]
        return np.pad(given, (0, k - len(given)))
    p = attention.p if attention.model == "geometric" else 1.0
    return p * (1 - p) ** np.arange(k, dtype=np.float64)
