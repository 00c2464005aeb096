"""Reads Kafka topics as a finished log."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace

import numpy as np

from monitor.config.settings import Settings
from monitor.core.batch import Decoded, Rejection
from monitor.core.errors import InputError
from monitor.core.times import format_duration
from monitor.formats.decoder import Decoder
from monitor.kafka.log import Damaged, read_committed
from monitor.kafka.poll import Records
from monitor.sources.selection import Selection

CHUNK = 500  # records decoded at once, few enough to stay in the processor's cache
_DAMAGED = "the record is damaged; check the broker's disk"


def read_topics(
    selection: Selection,
    settings: Settings,
    decoder: Decoder,
    progress: Callable[[float], None],
    verbatim: bool = False,
    digest: Callable[[Records], None] | None = None,
) -> Generator[tuple[str, Decoded], None, None]:
    """Yields decoded records with their partition. A rejection's `record` is its offset.

    Events outside the selected times come too, unless their records' timestamps rule them out.
    `digest` gets each partition's records as they came.
    """
    kafka = settings.kafka.model_copy(update={"topics": list(dict.fromkeys(selection.topics))})
    max_ahead = settings.window.max_ahead
    earliest = None if selection.start is None else selection.start - max_ahead
    newest = selection.sample if selection.end is None else None
    if settings.input.format == "metarank":  # labels from before the range still apply in it
        earliest = newest = None
    with closing(read_committed(kafka, progress, earliest, newest)) as parts:
        for part in parts:
            if isinstance(part, Damaged):
                lost = [Rejection(offset, "not_json", _DAMAGED) for offset in part.offsets]
                yield part.partition, replace(decoder.decode([]), rejections=lost)
                continue
            if digest:
                digest(part)
            for at in range(0, len(part.values), CHUNK):
                rows = slice(at, at + CHUNK)
                if problem := decoder.prepare(part.values[rows]):
                    raise InputError(f"Reading stopped for {problem}.")
                decoded = decoder.decode(part.values[rows], verbatim)
                decoded = _without_future(decoded, part.ingested[rows], selection, max_ahead)
                placed = [
                    r._replace(record=part.offsets[at + r.record]) for r in decoded.rejections
                ]
                yield part.partition, replace(decoded, rejections=placed)


def _without_future(
    decoded: Decoded, ingested: list[int], selection: Selection, max_ahead: int
) -> Decoded:
    """Rejects events from the future as the daemon does, so that skipping changes nothing."""
    batch, now = decoded.batch, time.time_ns() // 1000
    indices = decoded.indices(len(ingested))
    stamps = np.array(ingested, np.int64)[indices]
    future = batch.time > np.where((stamps > 0) & (stamps < now), stamps, now) + max_ahead
    ahead = f"`time` is more than {format_duration(max_ahead)} in the future"
    refused = indices[future & selection.holds(batch.time)].tolist()
    return replace(
        decoded,
        batch=batch.take(np.flatnonzero(~future)) if future.any() else batch,
        rejections=sorted(decoded.rejections + [Rejection(at, "future", ahead) for at in refused]),
    )
