"""Turns scores into relevance, which sums to 1 in each list."""

from typing import Literal

import numpy as np

from monitor.core.arrays import Bools, Floats, Ints, kernel, rows_of

Transform = Literal["none", "sigmoid", "softmax", "minmax"]

_SIGMOID, _SOFTMAX, _MINMAX = 1, 2, 3
_CODES = {"none": 0, "sigmoid": _SIGMOID, "softmax": _SOFTMAX, "minmax": _MINMAX}


def relevance(
    score: Floats, offsets: Ints, eligible: Bools, transform: Transform
) -> tuple[Floats, Bools]:
    """Each item's relevance, and which lists have any. It is 0 throughout the other lists."""
    return _relevance(score, offsets, eligible, _CODES[transform])


@kernel
def _relevance(
    score: Floats, offsets: Ints, eligible: Bools, transform: int
) -> tuple[Floats, Bools]:
    out = np.zeros(len(score))
    scored = np.zeros(len(eligible), np.bool_)
    for index in range(len(eligible)):
        rows = rows_of(offsets, index)
        least, most, complete = np.inf, -np.inf, eligible[index]
        for at in rows:
            least, most = min(least, score[at]), max(most, score[at])
            complete &= np.isfinite(score[at])
        if not complete or (transform == 0 and (least < 0 or most <= 0)):
            continue
        total = 0.0
        for at in rows:
            if transform == _SIGMOID:
                out[at] = 1 / (1 + np.exp(-score[at]))
            elif transform == _SOFTMAX:
                out[at] = np.exp(score[at] - most)
            elif transform == _MINMAX:  # halved, so that the difference can't overflow
                span = most / 2 - least / 2
                out[at] = (score[at] / 2 - least / 2) / span if span > 0 else 1.0
            else:
                out[at] = score[at] / most  # so that the sum can't overflow
            total += out[at]
        if total > 0:
            scored[index] = True
            for at in rows:
                out[at] /= total
    return out, scored
