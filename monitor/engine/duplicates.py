"""Remembers the ids of recent events, so that one which is sent again counts once."""

from dataclasses import dataclass

import numpy as np

from monitor.core.arrays import Bools, Hashes, Ints

PaneKey = tuple[str, int]  # a partition, and the start of a pane


@dataclass
class PaneIds:
    """The ids of one partition's events in one pane."""

    offset: int  # of the first of those events
    keys: set[int]


Keys = dict[PaneKey, PaneIds]


class RecentIds:
    """Ids by partition and pane. An event has the same time when it is sent again."""

    def __init__(self, stored: Keys) -> None:
        self._panes: dict[str, dict[int, PaneIds]] = {}  # each in the order of their offsets
        for (partition, start), ids in sorted(stored.items(), key=lambda each: each[1].offset):
            self._panes.setdefault(partition, {})[start] = ids

    def add(self, partition: str, keys: Hashes, starts: Ints, offsets: Ints) -> tuple[Bools, Keys]:
        """Which events are repeats, and the ids that are new. A key of 0 is no id."""
        repeated, new = np.zeros(len(keys), np.bool_), Keys()
        panes, named = self._panes.setdefault(partition, {}), np.flatnonzero(keys)
        named = named[np.argsort(starts[named], kind="stable")]
        runs = np.split(named, np.flatnonzero(np.diff(starts[named])) + 1) if len(named) else []
        for rows in sorted(runs, key=lambda rows: rows[0]):
            start, listed = int(starts[rows[0]]), keys[rows].tolist()
            seen = panes.setdefault(start, PaneIds(int(offsets[rows[0]]), set()))
            fresh = set(listed) - seen.keys
            if len(fresh) < len(listed):
                for row, key in zip(rows.tolist(), listed, strict=True):
                    repeated[row] = key in seen.keys
                    seen.keys.add(key)
            if fresh:
                seen.keys |= fresh
                new[partition, start] = PaneIds(seen.offset, fresh)
        return repeated, new

    def forget(self, partition: str, offset: int, closed: int, expired: int) -> list[PaneKey]:
        """Drop closed panes that were first met before `offset`, and panes that have expired.

        A pane has closed, or expired, if it starts before that time.
        """
        panes, dropped = self._panes.get(partition, {}), []
        for start, ids in panes.items():
            if start < expired or (ids.offset < offset and start < closed):
                dropped.append(start)
            elif ids.offset >= offset:
                break
        for start in dropped:
            del panes[start]
        return [(partition, start) for start in dropped]

    def restart(self, partition: str, offset: int) -> Keys:
        """Keep a partition's ids though its offsets have gone back to this one. Returns them."""
        panes = self._panes.get(partition, {})
        for ids in panes.values():
            ids.offset = min(ids.offset, offset)
        return {(partition, at): PaneIds(ids.offset, set(ids.keys)) for at, ids in panes.items()}

    def first_offsets(self) -> dict[str, int]:
        """Where to read each partition from, to learn all these ids again."""
        return {name: next(iter(p.values())).offset for name, p in self._panes.items() if p}
