"""Rows of impressions to a batch of lists."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.core import limits
from monitor.core.arrays import Floats, Hashes, Ints
from monitor.core.batch import Batch, Coded, Decoded, Rejection, identify, offsets_of
from monitor.core.hashing import factorize, hash_runs, hash_texts
from monitor.core.labels import Labels, read_label
from monitor.sources.tables.events import as_events

Rows = Mapping[str, NDArray[Any]]

_CLASH = "the ranking has two different rows for one position, or for one item without a position"


def to_lists(
    rows: Rows,
    attributes: Sequence[str],
    context_fields: Sequence[str],
    user_fields: Sequence[str] = (),
    with_text: bool = False,
) -> Decoded:
    """Take whole rankings, each by rising position or else by falling score.

    Missing text is "" and a missing position is 0. A rejection's `record` is a row of `rows`.
    """
    item, ranking, user = (_hashed(rows[name]) for name in ("item", "ranking", "user"))
    labels, users = _labels(rows, "label", attributes), _labels(rows, "user_label", user_fields)
    context_codes, context_texts = _distinct(rows, "context", len(context_fields))
    context = Coded.of(
        tuple((n, text[: limits.LABEL_CHARS]) for n, text in zip(context_fields, t, strict=True))
        for t in context_texts
    )
    context_codes = context.codes[context_codes]

    goes_on = np.append(False, (ranking[1:] == ranking[:-1]) & (ranking[1:] != 0))
    owner = np.cumsum(~goes_on) - 1
    place = np.where(rows["position"] > 0, rows["position"].view(np.uint64), item)
    slots, kept = factorize(_combined([owner, place]))
    numbers = [rows[name] for name in ("time", "score", "original")]
    feedback = {name: rows[name] for name in ("click", "rating") if name in rows}
    content = _combined([item, user, labels.codes, users.codes, context_codes, *numbers])
    unplaced = rows["position"] == 0
    mixed = goes_on & (unplaced != np.roll(unplaced, 1))  # from files with different columns
    clashes = np.flatnonzero((content != content[kept[slots]]) | mixed)
    bad, first_clash = np.unique(owner[clashes], return_index=True)
    sound = ~np.isin(owner, bad)
    kept = kept[sound[kept]]

    starts = np.flatnonzero(~goes_on[kept])
    lengths = np.diff(starts, append=len(kept))
    offsets, heads = offsets_of(lengths), kept[starts]
    counted = np.arange(1, len(kept) + 1) - np.repeat(starts, lengths)
    position = np.where(unplaced[kept], counted, rows["position"][kept])
    time = np.minimum.reduceat(rows["time"][kept], starts)
    key, visitor = identify(time, ranking[heads], user[heads], item[kept], offsets)
    batch = Batch(
        time=time,
        key=key,
        visitor=visitor,
        shown=position[offsets[1:] - 1],
        whole=ranking[heads] != 0,
        context=Coded(context_codes[heads], context.values),
        user_labels=Coded(users.codes[heads], users.values),
        offsets=offsets,
        item=item[kept],
        score=rows["score"][kept],
        position=position,
        original=rows["original"][kept],
        pinned=np.zeros(len(kept), np.bool_),
        labels=Coded(labels.codes[kept], labels.values),
        # Rows that differ only in their feedback are one impression, as a join of logs gives them.
        item_extras={name: _greatest(column, slots)[kept] for name, column in feedback.items()},
        list_extras={"id": rows["ranking"][heads]} if feedback else {},
    )
    ids = rows["item"].tolist()
    if with_text:
        written = rows["item"][kept], rows["ranking"][heads], rows["user"][heads]
        events = as_events(batch, *(column.tolist() for column in written))
        batch = replace(batch, text=np.fromiter(events, object))
    rejections = [Rejection(row, "bad_field", _CLASH) for row in clashes[first_clash].tolist()]
    return Decoded(batch, rejections, int(sound.sum()) - len(kept), ids[0], ids)


def _greatest(values: Floats, slots: Ints) -> Floats:
    greatest = np.full(len(values), np.nan)
    np.fmax.at(greatest, slots, values)
    return greatest[slots]


def _labels(rows: Rows, kind: str, names: Sequence[str]) -> Coded[Labels]:
    codes, texts = _distinct(rows, kind, len(names))
    labels = Coded.of(
        tuple(sorted((n, g) for n, text in zip(names, t, strict=True) if (g := read_label(text))))
        for t in texts
    )
    return Coded(labels.codes[codes], labels.values)


def _hashed(texts: NDArray[Any]) -> Hashes:
    hashes: Hashes = hash_texts(texts.tolist()) * (texts != "")
    return hashes


def _combined(columns: Sequence[NDArray[Any]]) -> Hashes:
    state = np.zeros(len(columns[0]), np.uint64)
    each = np.arange(len(state) + 1)
    for column in columns:
        state = hash_runs(state, column.view(np.uint64), each)
    return state


def _distinct(rows: Rows, kind: str, count: int) -> tuple[Ints, list[tuple[str, ...]]]:
    """A code for each row's texts in the columns of one kind, and the texts of each code."""
    if not count:
        return np.zeros(len(rows["time"]), np.int64), [()]
    columns = [rows[f"{kind}{at}"] for at in range(count)]
    codes, first = factorize(_combined([hash_texts(column.tolist()) for column in columns]))
    return codes, list(zip(*(column[first].tolist() for column in columns), strict=True))
