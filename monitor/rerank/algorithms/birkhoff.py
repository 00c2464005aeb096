"""Birkhoff's decomposition: a matrix of probabilities as a lottery over orders."""

from collections.abc import Iterator

import numpy as np
import scipy  # which loads `optimize`, a slow import, only on first use

from monitor.core.arrays import Floats, Ints

_DUST = 1e-9


def decompose(matrix: Floats) -> Iterator[tuple[float, Ints]]:
    """Each draw's probability, with the row that it puts in each column.

    Columns sum to 1, and rows to at most 1.
    """
    rows, columns = np.flatnonzero(matrix.sum(axis=1) > _DUST), matrix.shape[1]
    spare = len(rows) - columns  # columns for the rows that a draw leaves out
    unplaced = (1 - matrix[rows].sum(axis=1, keepdims=True)) / max(1, spare)
    left = np.hstack([matrix[rows], np.repeat(unplaced, spare, axis=1)])
    while True:  # each round empties an entry
        column, row = scipy.optimize.linear_sum_assignment(
            np.where(left > _DUST, -left, len(left)).T
        )
        weight = float(left[row, column].min())
        if weight <= _DUST:
            return
        left[row, column] -= weight
        yield weight, rows[row[:columns]]


def sample(matrix: Floats, seed: int) -> Ints:
    ticket = np.random.default_rng(seed).random()
    for weight, rows in decompose(matrix):
        drawn, ticket = rows, ticket - weight
        if ticket < 0:
            break
    return drawn
