"""Notices when due shares come from elsewhere than in a baseline, which then no longer compares."""

from math import exp

from msgspec import Struct

from monitor.metrics.pools import POOL_LISTS
from monitor.metrics.sums import LISTS, Sums

_CATALOG = -1.0
_RECENT_LISTS = 100
_APART = 0.25


class UsualReference(Struct):
    """Holds the part of the lists that are due the shares of their `pool`, or `_CATALOG`."""

    usual: float = 0.0
    lately: float = 0.0
    lists: float = 0.0  # seen so far

    def changed(self, sums: Sums, settled: bool) -> bool:
        """Take in the latest sums. `settled` tells whether the baseline is complete."""
        facts, lists = sums.facts, sums.total(LISTS)
        if not lists:
            return False
        declared = facts.reference in ("candidates", "fixed")
        if settled and not self.lists:  # format 1 read no pools, and trusted any catalogue
            self.usual = self.lately = _CATALOG if facts.catalog and not declared else 0.0
            self.lists = _RECENT_LISTS
        pooled = 0.0 if declared else sums.total(POOL_LISTS) / lists
        now = _CATALOG if facts.reference == "catalog" else pooled
        young, self.lists = self.lists < _RECENT_LISTS, self.lists + lists
        fresh = lists / self.lists if young else 1 - exp(-lists / _RECENT_LISTS)
        self.lately += fresh * (now - self.lately)
        if young:
            self.usual = self.lately
        return abs(self.lately - self.usual) > _APART
