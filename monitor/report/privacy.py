"""Chooses the groups that a public report must merge."""

from collections.abc import Iterator, Mapping

import numpy as np

from monitor.core.arrays import Floats

LEAST_ITEMS = 10  # a group with fewer different items is small
MERGED = "other groups"

Columns = Mapping[str, Mapping[str, Floats]]  # by attribute and group: each kind of item's part


def hidden_groups(columns: Columns, items: Floats) -> dict[str, list[str]]:
    """By attribute, the groups that are too small to show.

    `items` counts the different items of each kind, a kind being one set of labels.

    Every published figure is a sum over a group, so readers can work out any linear combination of
    groups, within an attribute or across them. Groups are merged until no small one is among those.
    """
    size = {
        (a, g): float(items @ part) for a, parts in columns.items() for g, part in parts.items()
    }
    hidden = {a: [g for g in parts if size[a, g] < LEAST_ITEMS] for a, parts in columns.items()}
    while True:
        shown = [(a, g) for a, g in size if g not in hidden[a]]
        buckets = {a: np.sum([columns[a][g] for g in gs], axis=0) for a, gs in hidden.items() if gs}
        parts = [columns[a][g] for a, g in shown]
        # An attribute with nothing left to show is dropped, and its bucket with it.
        kept = [bucket for a, bucket in buckets.items() if any(a == name for name, _ in shown)]
        published = np.column_stack([*parts, *kept, np.ones(len(items))])
        for attribute, secret in _secrets(columns, hidden, buckets, parts):
            if 0 < items @ secret < LEAST_ITEMS:
                weights = np.linalg.lstsq(published, secret)[0]
                if np.allclose(published @ weights, secret, atol=1e-7) and shown:
                    used = [at for at, w in zip(shown, weights, strict=False) if abs(w) > 1e-7]
                    name, group = min(used or shown, key=lambda at: (at[0] != attribute, size[at]))
                    hidden[name].append(group)
                    break
        else:
            return {attribute: sorted(groups) for attribute, groups in hidden.items()}


def _secrets(
    columns: Columns,
    hidden: Mapping[str, list[str]],
    buckets: Mapping[str, Floats],
    shown: list[Floats],
) -> Iterator[tuple[str, Floats]]:
    """Each hidden group, their bucket, and its overlap with each group that is shown."""
    for attribute, bucket in buckets.items():
        yield from ((attribute, columns[attribute][group]) for group in hidden[attribute])
        yield from ((attribute, part) for part in (bucket, *(bucket * each for each in shown)))
