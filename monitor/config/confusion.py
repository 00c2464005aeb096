"""A label classifier's confusion matrix."""

from dataclasses import dataclass

import numpy as np

from monitor.core.arrays import Floats
from monitor.core.labels import normalise

Rows = dict[str, dict[str, float]]  # by true group, then by the label given

_ROUNDING = 0.011
# The correction multiplies errors by up to 1 over the matrix's least singular value.
_LEAST_SIGNAL = 0.05


@dataclass(frozen=True)
class Confusion:
    """How often the classifier gives each label to the items of each true group."""

    groups: tuple[str, ...]
    rates: Floats  # [true group, label]
    tested: Floats  # the items behind each row; infinite where rates were given

    @classmethod
    def of(cls, rows: Rows) -> "Confusion":
        groups = tuple(sorted(rows))
        cells = np.array([[rows[true].get(label, 0.0) for label in groups] for true in groups])
        sizes = cells.sum(axis=1)
        given_as_rates = (abs(sizes - 1) <= _ROUNDING).all()
        if not (given_as_rates or ((cells % 1 == 0).all() and (sizes > 1).all())):
            raise ValueError(
                "each true group's row must hold rates that sum to 1, or else all must hold "
                "counts of tested items"
            )
        return cls(groups, cells / sizes[:, None], sizes * np.inf if given_as_rates else sizes)

    @property
    def inverse(self) -> Floats:
        """Turns shares by label into shares by true group."""
        return np.asarray(np.linalg.inv(self.rates.T), np.float64)

    @property
    def noise(self) -> Floats:
        """As [true group, group]: the variance of what one item adds to the corrected group."""
        # One more item in each cell, since a count of 0 doesn't show that it never happens.
        extra = 1 / self.tested[:, None]
        rates = (self.rates + extra) / (1 + len(self.groups) * extra)
        return np.asarray(rates @ self.inverse.T**2 - (rates @ self.inverse.T) ** 2).clip(0)


def checked_rows(given: Rows) -> Rows:
    """The matrix with normal labels. Raises ValueError if it can correct nothing."""
    rows = {normalise(t): {normalise(g): n for g, n in row.items()} for t, row in given.items()}
    if [len(row) for row in rows.values()] != [len(row) for row in given.values()]:
        raise ValueError("a group is named twice, in different spellings; keep one")
    if len(rows) < 2:
        raise ValueError("give a row for each true group, as {f: {f: 80, m: 20}, m: {f: 9, m: 91}}")
    for label in sorted({label for row in rows.values() for label in row} - rows.keys()):
        raise ValueError(f"the label {label!r} has no row; add one for each true group")
    if any(cell < 0 for row in rows.values() for cell in row.values()):
        raise ValueError("a cell is negative; write rates or counts")
    confusion = Confusion.of(rows)
    signal = np.linalg.svd(confusion.rates, compute_uv=False).min()
    # Three standard errors of a rate: with less, the true matrix may well be singular.
    if signal < max(_LEAST_SIGNAL, 1.5 / np.sqrt(confusion.tested.min())):
        raise ValueError(
            "it can't be inverted safely, as the labels hardly tell some groups apart; "
            "merge those groups, or test the classifier on more items"
        )
    return rows
