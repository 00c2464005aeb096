"""Finds each item's groups, and each group's due share."""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import reduce
from typing import Literal

import numpy as np

from monitor.config.settings import Settings
from monitor.core import limits
from monitor.core.arrays import Ints
from monitor.core.batch import Batch
from monitor.core.coded import Coded
from monitor.core.errors import InputError
from monitor.core.hashing import factorize
from monitor.core.labels import OTHER, POSITION, USER, Label, normalise
from monitor.core.lists import Labelled, Lists
from monitor.labels.catalog import Catalog, shares
from monitor.labels.vocabulary import Vocabulary

Owner = Literal["item", "user", "position"]  # whose groups a sum or a measure is by

REST = "*"  # in `merge`, every group that it doesn't name
JOINT = " & "  # between the groups of an intersection


class Labeller:
    """Labels lists by attribute, from their events and the catalogue, as the settings say."""

    def __init__(self, settings: Settings, catalog: Catalog | None = None) -> None:
        self.settings = settings
        self.declared = list(settings.attributes or (catalog.columns if catalog else ()))
        self.relabel(catalog)
        span = settings.window.size
        self._attributes = Vocabulary(limits.ATTRIBUTES, span)
        self._groups: dict[str, Vocabulary] = defaultdict(lambda: Vocabulary(limits.GROUPS, span))

    def relabel(self, catalog: Catalog | None) -> None:
        """Take a later state of the catalogue, which has the same attributes."""
        self.catalog, self._columns = catalog, catalog.columns if catalog else {}
        self._references = {name: self._reference(name) for name in self.declared}

    def settled_reference(self, attribute: str) -> dict[str, float] | None:
        """The reference to check a rule's group against; empty if a topic may change its groups."""
        reference, given = self.reference(attribute), self.settings.attributes.get(attribute)
        fixed = given and isinstance(given.reference, dict)
        return (
            {} if reference and self.catalog and self.catalog.changing and not fixed else reference
        )

    def reference(self, attribute: str) -> dict[str, float] | None:
        """The due shares, or None where each list's own candidates set them."""
        return self._references.get(attribute)

    def label(self, lists: Lists, only: Collection[str] | None = None) -> dict[str, Labelled]:
        """The lists labelled by each attribute, or by `only` those."""
        batch = lists.batch
        rows = self.catalog.rows(batch.item) if self.catalog else None
        names = self._watched(batch) if only is None else only
        return {name: self._labelled(lists, name, rows) for name in names}

    def beyond_items(self, owner: Owner) -> list[str]:
        """The names of the users' attributes, or of the attribute whose groups are positions."""
        return [USER + n for n in self.settings.user_attributes] if owner == "user" else [POSITION]

    def label_by(self, lists: Lists, owner: Owner) -> dict[str, Labelled]:
        """As `label`, but each item may take the label of its user or its position."""
        if owner == "item":
            return self.label(lists)
        if owner == "position":
            k = self.settings.k
            groups = tuple(str(at + 1).zfill(len(str(k))) for at in range(k))
            codes = np.minimum(lists.place, k + 1)
            return {POSITION: Labelled(lists, groups, codes, np.eye(k + 2, k, -1), None)}
        users = lists.batch.user_labels
        codes, labels = users.codes.repeat(lists.lengths), list(map(dict, users.values))
        return {
            USER + n: self._grouped(lists, USER + n, Coded(codes, [u.get(n, ()) for u in labels]))
            for n in self.settings.user_attributes
        }

    def column(self, batch: Batch, name: str) -> Coded[Label]:
        """Each item's label as given, before groups are merged or checked against a reference."""
        return self._column(batch, name, self.catalog.rows(batch.item) if self.catalog else None)

    def _watched(self, batch: Batch) -> list[str]:
        if self.settings.attributes:
            return self.declared
        found = (name for labels in batch.labels.values for name, _ in labels)
        return sorted({*self.declared, *self._attributes.admit(found, *_times(batch))})

    def _parts(self, name: str) -> list[str]:
        attribute = self.settings.attributes.get(name)
        return [normalise(part) for part in (attribute and attribute.intersect) or [name]]

    def _reference(self, name: str) -> dict[str, float] | None:
        attribute = self.settings.attributes.get(name)
        chosen = attribute.reference if attribute else None
        if isinstance(chosen, dict):
            return dict(self._merged(name, tuple(chosen.items())))
        missing = [part for part in self._parts(name) if part not in self._columns]
        if chosen == "catalog" and missing:
            cause = f"the catalogue has no column {missing[0]!r}"
            raise InputError(
                f"attributes.{name}.reference: {cause if self.catalog else 'catalog.path is unset'}"
                ". Add it, or use the reference candidates or fixed shares."
            )
        if chosen == "candidates" or missing or not (self.catalog and self.catalog.is_reference):
            return None
        listed = shares(reduce(_intersect, (self._columns[part] for part in self._parts(name))))
        if self.catalog.changing and len(listed) > limits.GROUPS:
            listed = {}  # undefined until the topic is mended; a file like it is refused
        return dict(self._merged(name, tuple(listed.items())))

    def _merged(self, name: str, label: Label) -> Label:
        attribute = self.settings.attributes.get(name)
        if not (attribute and attribute.merge):
            return label
        into = {old: new for new, members in attribute.merge.items() for old in (new, *members)}
        merged: dict[str, float] = defaultdict(float)
        for group, part in label:
            merged[into.get(group) or into.get(REST, group)] += part
        return tuple(sorted(merged.items()))

    def _labelled(self, lists: Lists, name: str, rows: Ints | None) -> Labelled:
        batch = lists.batch
        column = reduce(_intersect, (self._column(batch, p, rows) for p in self._parts(name)))
        column = Coded(column.codes, [self._merged(name, label) for label in column.values])
        return self._grouped(lists, name, column)

    def _grouped(self, lists: Lists, name: str, column: Coded[Label]) -> Labelled:
        batch, reference = lists.batch, self.reference(name)
        if reference is None:
            found = dict.fromkeys(group for label in column.values for group, _ in label)
            admitted = self._groups[name].admit(found, *_times(batch))
            groups = sorted(admitted) + [OTHER] * (len(found) > len(admitted))
        else:
            groups = list(reference)
        index = {group: at for at, group in enumerate(groups)}
        mix = np.zeros((len(column.values), len(groups)))
        for code, label in enumerate(column.values):
            for group, probability in label:
                if group in index or reference is None:
                    mix[code, index.get(group, -1)] += probability
        return Labelled(lists, tuple(groups), column.codes, mix, reference)

    def _column(self, batch: Batch, name: str, rows: Ints | None) -> Coded[Label]:
        own = Coded(batch.labels.codes, [dict(ls).get(name, ()) for ls in batch.labels.values])
        if rows is None or not self.catalog or name not in self._columns:
            return own
        return _pairwise(own, self.catalog.labels(name, rows), lambda a, b: a or b)


def _times(batch: Batch) -> tuple[int, int]:
    return (int(batch.time.min()), int(batch.time.max())) if len(batch) else (0, 0)


def _intersect(left: Coded[Label], right: Coded[Label]) -> Coded[Label]:
    """Labels for the intersection of two attributes, taken as independent."""
    return _pairwise(
        left, right, lambda a, b: tuple((g + JOINT + h, p * q) for g, p in a for h, q in b)
    )


def _pairwise(
    left: Coded[Label], right: Coded[Label], combine: Callable[[Label, Label], Label]
) -> Coded[Label]:
    codes, first = factorize((left.codes * len(right.values) + right.codes).view(np.uint64))
    pairs = zip(left.codes[first].tolist(), right.codes[first].tolist(), strict=True)
    return Coded(codes, [combine(left.values[a], right.values[b]) for a, b in pairs])
