"""The lists of a table as native events."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import msgspec
import numpy as np

from monitor.core.batch import Batch
from monitor.core.labels import Labels
from monitor.core.times import format_time


def as_events(
    batch: Batch, items: Sequence[str], rankings: Sequence[str], users: Sequence[str]
) -> Iterator[bytes]:
    """Takes the ids as written: one for each item, and two for each list, "" where missing."""
    labels, user_labels = (list(map(_groups, c.values)) for c in (batch.labels, batch.user_labels))
    contexts = [_given(**dict(context)) for context in batch.context.values]
    scores = np.where(np.isnan(batch.score), None, batch.score).tolist()  # type: ignore[call-overload]
    columns = zip(items, scores, batch.labels.codes.tolist(), batch.original.tolist(), strict=True)
    rows = [
        _given(id=item, score=score, groups=labels[code], original_position=original or None)
        for item, score, code, original in columns
    ]
    for at, (start, stop) in enumerate(pairwise(batch.offsets.tolist())):
        event = _given(
            id=rankings[at],
            time=format_time(int(batch.time[at])),
            user=_given(id=users[at], groups=user_labels[batch.user_labels.codes[at]]),
            context=contexts[batch.context.codes[at]],
            items=rows[start:stop],
        )
        yield msgspec.json.encode(event)


def _groups(labels: Labels) -> dict[str, str]:
    return {name: label[0][0] for name, label in labels}  # a cell holds one group


def _given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value not in (None, "", {})}
