"""A ratio's usual level in each query or slice, which tells what a new mix of them would give."""

from math import exp
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from monitor.core.arrays import Floats, Hashes, Ints
from monitor.windows.sum_table import BUCKETS

_ROW = np.dtype([("key", "<u8"), ("x", "<f4"), ("y", "<f4"), ("visits", "<f4")])
_KNOWN_IN_BASELINE = 3  # visits
_KNOWN = 12  # visits, for a stratum that comes later
_ENOUGH = 50  # visits, after which its level stays
_STANDS_FOR_ALL = 0.2  # of the traffic; with less, their move is too noisy
_RECENT_ROWS = 1000
_LEAST_KNOWN = 0.1  # of a pane, for the known strata to tell how the ranker has moved


class Rows(NamedTuple):
    """One pane's numerator and denominator, by stratum and bucket."""

    key: Hashes
    bucket: Ints
    x: Floats
    y: Floats


class Strata(Struct):
    """The levels of the commonest strata, and one level for all the rest."""

    table: bytes = b""  # rows, by rising key
    x: float = 0.0  # the baseline's sums
    y: float = 0.0
    rest: float = 0.0
    known: float = 0.0  # the share of y that has lately been in strata with a level

    def learn(self, rows: Rows, most: int) -> None:
        """Add a pane to the baseline, keeping about `most` strata."""
        self.x, self.y = self.x + float(rows.x.sum()), self.y + float(rows.y.sum())
        if most:
            self._add(rows, most)

    def settle(self) -> float:
        """End the baseline. Returns how far the strata's levels lie from their mean."""
        table = np.frombuffer(self.table, _ROW)
        table = table[table["visits"] >= _KNOWN_IN_BASELINE]
        table["visits"] = np.maximum(table["visits"], _KNOWN)
        x, y, mean = table["x"].astype(float), table["y"].astype(float), self.x / self.y
        others = self.y - y.sum()
        self.rest = float((self.x - x.sum()) / others) if others > 0.01 * self.y else mean
        self.table, self.known = table.tobytes(), float(y.sum() / self.y)
        return float(np.sqrt(y @ (x / y - mean) ** 2 / self.y))

    def expected(self, rows: Rows, most: int) -> Floats:
        """By bucket, what this mix adds to x beyond the baseline's.

        With `most` above 0, strata come and go, as queries do. The known ones then stand for all,
        if they are common enough, and new ones are learned net of how those have moved.
        """
        table, mean = np.frombuffer(self.table, _ROW), self.x / self.y
        level, visits = np.full(len(rows.key), self.rest), np.zeros(len(rows.key))
        if len(table):
            found = table[table["key"].searchsorted(rows.key).clip(max=len(table) - 1)]
            visits = np.where(found["key"] == rows.key, found["visits"], 0.0)
            level = np.where(visits >= _KNOWN, found["x"] / found["y"], level)
        if most and (young := visits < _ENOUGH).any():
            weight = np.minimum(visits, _ENOUGH) * (visits >= _KNOWN)
            if rows.y @ (weight > 0) < _LEAST_KNOWN * rows.y.sum():
                weight = np.ones(len(weight))
            moved = weight @ (rows.x - level * rows.y) / (weight @ rows.y)
            net = rows._replace(x=rows.x - moved * rows.y)
            self._add(Rows(*(column[young] for column in net)), most)  # type: ignore[arg-type]
        added, known = (level - mean) * rows.y, visits >= _KNOWN
        if most and self.known >= _STANDS_FOR_ALL:
            added = rows.x - mean * rows.y - known * (rows.x - level * rows.y) / self.known
        fresh = 1 - exp(-len(known) / _RECENT_ROWS)
        self.known += fresh * (float(rows.y @ known / rows.y.sum()) - self.known)
        return np.bincount(rows.bucket, added, BUCKETS).astype(np.float64)

    def _add(self, rows: Rows, most: int) -> None:
        old = np.frombuffer(self.table, _ROW)
        keys, at = np.unique(np.append(old["key"], rows.key), return_inverse=True)
        table = np.zeros(len(keys), _ROW)
        table["key"] = keys
        for name, more in (("x", rows.x), ("y", rows.y), ("visits", np.ones(len(rows.key)))):
            table[name] = np.bincount(at, np.append(old[name], more))
        if len(table) > most:  # down to a half, so that newcomers have time to prove common
            table = table[np.sort(np.argsort(-table["visits"], kind="stable")[: most // 2])]
        self.table = table.tobytes()
