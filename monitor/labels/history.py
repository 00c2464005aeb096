"""Adds labels to a batch from a catalogue of users, or from events that gave them earlier."""

from bisect import bisect_right, insort
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from monitor.config.settings import Settings
from monitor.core import limits
from monitor.core.arrays import Hashes, Ints
from monitor.core.batch import Batch
from monitor.core.coded import Coded
from monitor.core.decoded import LabelEvent
from monitor.core.hashing import factorize, hash_texts
from monitor.core.labels import Label, Labels
from monitor.core.times import DAY
from monitor.labels.catalog import Catalog

_TIME = itemgetter(0)
_PRUNE_AFTER = 10_000  # labels added, at least


class LabelHistory:
    """The labels of items, or of users, over time. One thread may add while others look up."""

    def __init__(self, named: Sequence[str], thin: bool = False) -> None:
        """With nothing `named`, it keeps the fields that look like groups.

        `thin` keeps only the ends of a run of equal labels, so that memory follows the changes.
        """
        self.named, self._thin = named, thin
        self._fields: dict[str, dict[int, list[tuple[int, Label]]]] = {}
        self._distinct: dict[str, dict[Label, Label]] = {}
        self._unlike_groups: set[str] = set()
        self._needed_from = self._pruned_to = 0
        self._until_pruning = _PRUNE_AFTER

    def keep_from(self, time: int) -> None:
        """Lets it drop the labels that had been replaced by this time. Any thread may call it."""
        self._needed_from = time

    def add(self, owner: str, time: int, labels: dict[str, Label | None]) -> None:
        """Records labels from `time` on. None is a value that can't be a group, such as a list."""
        key = int(hash_texts([owner])[0])
        for name, label in labels.items():
            if name in self._unlike_groups:
                continue
            distinct = self._distinct.setdefault(name, {(): ()})
            if label is not None:
                label = distinct.setdefault(label, label)
            if label is None or (not self.named and len(distinct) > limits.GROUPS + 1):
                self._unlike_groups.add(name)
                self._fields.pop(name, None)
                continue
            past = self._fields.setdefault(name, {}).setdefault(key, [])
            repeats = len(past) > 1 and past[-2][1] == past[-1][1] == label
            if self._thin and repeats and time >= past[-1][0]:
                past[-1] = (time, label)
            else:
                insort(past, (time, label))
        self._until_pruning -= len(labels)
        due = self._until_pruning <= 0 or self._needed_from - self._pruned_to >= DAY
        if self._needed_from and due:
            self._prune(self._needed_from)

    def _prune(self, time: int) -> None:
        """Keeps each id's label at this time, and its later ones.

        Lists are replaced rather than cut, since another thread may be looking into one.
        """
        kept = 0
        for name, pasts in self._fields.items():
            for key, past in pasts.items():
                if len(past) > 1 and past[1][0] <= time:
                    past = pasts[key] = past[bisect_right(past, time, key=_TIME) - 1 :]
                kept += len(past)
            if len(self._distinct[name]) > limits.GROUPS + 1:
                self._distinct[name] = {each: each for past in pasts.values() for _, each in past}
        # Waiting for a share of what is kept makes the cost of each label constant.
        self._pruned_to, self._until_pruning = time, max(_PRUNE_AFTER, kept // 2)

    def latest(self, owner: str) -> tuple[Label, ...]:
        """The id's newest label for each of the named attributes."""
        key = int(hash_texts([owner])[0])
        pasts = (self._fields.get(name, {}).get(key) for name in self.named)
        return tuple(past[-1][1] if past else () for past in pasts)

    def columns(self, owners: Hashes, times: Ints) -> dict[str, Coded[Label]]:
        """By attribute, the label that each id had at the time beside it."""
        pairs = list(zip(owners.tolist(), times.tolist(), strict=True))
        return {
            name: Coded.of(_as_of(pasts.get(owner), time) for owner, time in pairs)
            for name, pasts in self._fields.copy().items()
        }


class Histories(NamedTuple):
    """The label histories of items and of users."""

    items: LabelHistory
    users: LabelHistory

    @classmethod
    def of(cls, settings: Settings, thin: bool = False) -> "Histories":
        return cls(
            LabelHistory(settings.label_fields, thin), LabelHistory(settings.user_fields, thin)
        )

    def add(self, event: LabelEvent) -> None:
        (self.items if event.of == "item" else self.users).add(event.id, event.time, event.labels)


def _as_of(past: list[tuple[int, Label]] | None, time: int) -> Label:
    at = bisect_right(past, time, key=_TIME) if past else 0
    return past[at - 1][1] if past and at else ()


def with_histories(batch: Batch, items: LabelHistory, users: LabelHistory) -> Batch:
    """Fills in missing labels with those that items and users had at each list's time."""
    times = np.repeat(batch.time, np.diff(batch.offsets))
    return replace(
        batch,
        labels=_filled(batch.labels, items.columns(batch.item, times)),
        user_labels=_filled(batch.user_labels, users.columns(batch.user, batch.time)),
    )


def with_users(batch: Batch, users: Catalog | None) -> Batch:
    """Fills in users' missing labels from their catalogue."""
    if users is None:
        return batch
    rows = users.rows(batch.user)
    columns = {name: users.labels(name, rows) for name in users.columns}
    return replace(batch, user_labels=_filled(batch.user_labels, columns))


def _filled(own: Coded[Labels], columns: dict[str, Coded[Label]]) -> Coded[Labels]:
    for name, column in columns.items():
        codes, first = factorize((own.codes * len(column.values) + column.codes).view(np.uint64))
        values = []
        for had, code in zip(own.codes[first].tolist(), column.codes[first].tolist(), strict=True):
            given = {name: column.values[code]} if column.values[code] else {}
            values.append(tuple(sorted((given | dict(own.values[had])).items())))
        own = Coded(codes, values)
    return own
