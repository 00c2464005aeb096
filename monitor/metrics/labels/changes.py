"""How many items change label, by direction. Gamed labels move toward the group that is lifted."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from monitor.core.arrays import Hashes
from monitor.core.batch import Batch
from monitor.core.coded import Coded
from monitor.core.errors import InputError
from monitor.core.hashing import hash_texts
from monitor.core.labels import Labels
from monitor.core.lists import Lists
from monitor.core.times import DAY
from monitor.labels.labeller import Labeller
from monitor.metrics.estimate import Estimates, Ratio, estimate_ratio
from monitor.metrics.measure import Measure
from monitor.metrics.sums import Sums, Undefined
from monitor.windows.item_totals import ItemRows
from monitor.windows.sum_table import BUCKETS
from monitor.windows.sums import ItemSum, Sum

# A key is an item's hash, with a tag for the group in its low bits. The tag 0 means unknown.
_TAG_BITS = np.uint64(20)
_TAG = np.uint64(2**20 - 1)
# A sum of times would overflow. So each sighting adds a unit vector whose angle is its time, with
# one turn in _TURN. The angle of the sum is then the mean time, to about 25 ms.
_TURN = 20 * 365 * DAY
_LONG_AGO = 365 * DAY  # when a previous label counts as seen

_COUNTED = Sum("label_change_lists", lambda lists: lists.top_size > 0)


def _tags(groups: tuple[str, ...]) -> Hashes:
    return hash_texts(groups) % _TAG + np.uint64(1) if groups else np.zeros(0, np.uint64)


def _tagged(labeller: Labeller, batch: Batch, attribute: str) -> Hashes:
    """The tag of each item's group, where one is more likely than not."""
    labelled = labeller.label(Lists(batch, labeller.settings.weighting), [attribute])[attribute]
    tags = ((labelled.mix > 0.5) * _tags(labelled.groups)).sum(axis=1, dtype=np.uint64)
    return np.asarray(tags[labelled.codes])


def _earlier(batch: Batch, labeller: Labeller) -> Iterator[Batch]:
    """The lists under their items' earlier labels: the catalogue's, then `previous_groups`, which
    wins.
    """
    if labeller.catalog:
        yield replace(batch, labels=Coded.constant((), len(batch.item)))
    previous = batch.extra("previous_groups")
    if len(rows := np.flatnonzero(previous)):
        now = batch.labels
        then: Coded[Labels] = Coded.of(
            tuple(sorted(dict(now.values[now.codes[row]] + previous[row]).items())) for row in rows
        )
        codes = now.codes.copy()
        codes[rows] = len(now.values) + then.codes
        yield replace(batch, labels=Coded(codes, now.values + then.values))


def _sightings(labeller: Labeller, attribute: str) -> ItemSum:
    def term(lists: Lists) -> ItemRows:
        batch = lists.batch
        now = _tagged(labeller, batch, attribute)
        before = np.zeros_like(now)
        for earlier in _earlier(batch, labeller):
            tags = _tagged(labeller, earlier, attribute)
            before = np.where((tags != now) & (tags != 0) & (now != 0), tags, before)
        known, changed = np.flatnonzero(now), np.flatnonzero(before)
        rows = np.concatenate([known, changed])
        owner = np.repeat(np.arange(len(batch)), lists.lengths)[rows]
        time = batch.time[owner]
        time[len(known) :] -= _LONG_AGO
        angle = time % _TURN * (2 * np.pi / _TURN)
        keys = batch.item[rows] & ~_TAG | np.concatenate([now[known], before[changed]])
        return ItemRows(owner, keys, np.cos(angle), np.sin(angle))

    return ItemSum(f"label_sightings {attribute}", term)


def _rates(inward: bool, labeller: Labeller, sums: Sums) -> Estimates:
    """Each group's share of items that changed label. An item's old and new labels are those with
    the earliest and the latest mean time.
    """
    sums.need_lists()
    keys, cos, sin = sums.by_item(_sightings(labeller, sums.attribute or ""))
    if not len(keys):
        raise Undefined(f"no item has a label for {sums.attribute}")
    items, vectors = keys >> _TAG_BITS, cos + 1j * sin
    first = np.flatnonzero(np.concatenate([[True], items[1:] != items[:-1]]))
    labels = np.diff(first, append=len(keys))
    tags = keys & _TAG
    end = tags[first]
    if len(rows := np.flatnonzero(np.repeat(labels > 1, labels))):
        times = np.angle(vectors[rows] / vectors[np.repeat(first, labels)[rows]])
        order = rows[np.lexsort((-times if inward else times, items[rows]))]
        several = labels[labels > 1]
        end[labels > 1] = tags[order[np.cumsum(several) - several]]
    # Items, not visitors, are what is sampled here.
    bucket = (items[first] % np.uint64(BUCKETS)).astype(np.int64)
    x, y = np.zeros((2, len(sums.groups), BUCKETS))
    for at, tag in enumerate(_tags(sums.groups)):
        x[at] = np.bincount(bucket[(end == tag) & (labels > 1)], minlength=BUCKETS)
        y[at] = np.bincount(bucket[end == tag], minlength=BUCKETS)
    ratio = Ratio(sums.groups, x, y, sums.count(_COUNTED), unit=1 / sums.repeats)
    return estimate_ratio(ratio, sums)


def _configure(inward: bool, measure: Measure, _: object, labeller: Labeller) -> Measure:
    if not labeller.declared:
        raise InputError(f"attributes: {measure.name} needs them named. Add, say, [gender].")
    sums: tuple[Sum | ItemSum, ...] = (
        _COUNTED,
        *(_sightings(labeller, name) for name in labeller.declared),
    )
    return replace(measure, sums=sums, custom=partial(_rates, inward, labeller))


LABEL_INFLOW = Measure(
    name="label_inflow",
    summary="Of the items that are now in the group, the part that had another label before.",
    per="group",
    configure=partial(_configure, True),
    absent="no item is in the group now",
    fair_at=0,
    fields=("previous_groups",),
)
LABEL_OUTFLOW = Measure(
    name="label_outflow",
    summary="Of the items that were in the group, the part that has another label now.",
    per="group",
    configure=partial(_configure, False),
    absent="no item was in the group before",
    fair_at=0,
    fields=("previous_groups",),
)
