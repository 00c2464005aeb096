"""Exact sums by name, group and bucket."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import compress

import numpy as np

from monitor.core.arrays import Bools, Floats, Hashes, Ints, kernel

# Lists go to buckets by visitor. The buckets are independent samples, which gives intervals.
BUCKETS = 20

# Each list's term is rounded to a multiple of 2^-40 and summed in two integers, coarse and fine.
# Sums are therefore the same in any order, and have room for 8 * 10^12 a bucket.
_FINE_BITS = 20
_COARSE, _FINE = 2.0**-_FINE_BITS, 2.0 ** (-2 * _FINE_BITS)


@dataclass
class SumTable:
    """The sums of one slice and attribute, as fixed-point integers."""

    names: tuple[str, ...]
    groups: tuple[str, ...]
    values: Ints  # [name, group, bucket, limb]

    @classmethod
    def of(
        cls,
        names: tuple[str, ...],
        groups: tuple[str, ...],
        terms: Floats,
        visitor: Hashes,
        lists: Ints,
    ) -> "SumTable":
        """Sum terms[name, list, group] over the given lists."""
        return cls(names, groups, _sum_lists(terms, visitor, lists))

    def copy(self) -> "SumTable":
        return SumTable(self.names, self.groups, self.values.copy())

    def add(self, other: "SumTable", sign: int = 1) -> None:
        if (other.names, other.groups) != (self.names, self.groups):
            names = tuple(dict.fromkeys(self.names + other.names))
            groups = tuple(sorted({*self.groups, *other.groups}))
            self.values = self.arranged(names, groups).values
            self.names, self.groups = names, groups
            other = other.arranged(names, groups)
        (np.add if sign > 0 else np.subtract)(self.values, other.values, self.values)

    def arranged(self, names: tuple[str, ...], groups: tuple[str, ...]) -> "SumTable":
        """The same sums under these names and groups, with zeros for new ones."""
        if (names, groups) == (self.names, self.groups):
            return self
        values = _arranged(self.values, _sources(names, self.names), _sources(groups, self.groups))
        return SumTable(names, groups, values)

    def present(self) -> tuple[str, ...]:
        """The groups that have any sum."""
        return tuple(compress(self.groups, _used(self.values).tolist()))

    def floats(self) -> Floats:
        """The sums as floats, indexed [name, group, bucket]."""
        return _floats(self.values)


@lru_cache(maxsize=1024)
def _sources(wanted: tuple[str, ...], held: tuple[str, ...]) -> Ints:
    """Where each wanted name is held, or -1."""
    index = {name: at for at, name in enumerate(held)}
    return np.array([index.get(name, -1) for name in wanted], np.int64)


@kernel
def _arranged(values: Ints, names: Ints, groups: Ints) -> Ints:
    out = np.zeros((len(names), len(groups), BUCKETS, 2), np.int64)
    for row, name in enumerate(names):
        for column, group in enumerate(groups):
            for at in range(BUCKETS if name >= 0 and group >= 0 else 0):
                for limb in range(2):
                    out[row, column, at, limb] = values[name, group, at, limb]
    return out


@kernel
def _used(values: Ints) -> Bools:
    used = np.zeros(values.shape[1], np.bool_)
    for name in range(values.shape[0]):
        for group in range(values.shape[1]):
            for at in range(0 if used[group] else BUCKETS):
                used[group] |= (values[name, group, at, 0] | values[name, group, at, 1]) != 0
    return used


@kernel
def _floats(values: Ints) -> Floats:
    out = np.empty(values.shape[:3])
    for name in range(values.shape[0]):
        for group in range(values.shape[1]):
            for at in range(BUCKETS):
                coarse, fine = values[name, group, at, 0], values[name, group, at, 1]
                out[name, group, at] = coarse * _COARSE + fine * _FINE
    return out


@kernel
def _sum_lists(terms: Floats, visitor: Hashes, lists: Ints) -> Ints:
    out = np.zeros((terms.shape[0], terms.shape[2], BUCKETS, 2), np.int64)
    for index in lists:
        bucket = np.int64(visitor[index] % np.uint64(BUCKETS))
        for name in range(terms.shape[0]):
            for group in range(terms.shape[2]):
                term = terms[name, index, group]
                whole = np.int64(term)  # set apart, so that a large term doesn't overflow
                fixed = np.int64(np.rint((term - whole) * 2.0 ** (2 * _FINE_BITS)))
                out[name, group, bucket, 0] += (whole << _FINE_BITS) + (fixed >> _FINE_BITS)
                out[name, group, bucket, 1] += fixed & ((1 << _FINE_BITS) - 1)
    return out
