"""Reads Kafka topics as a finished log."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from monitor.config.settings import Settings
from monitor.core.arrays import Bools, Ints
from monitor.core.batch import Batch
from monitor.core.decoded import Decoded, Rejection
from monitor.core.errors import InputError
from monitor.core.times import format_duration
from monitor.formats.decoder import Decoder
from monitor.kafka.log import Damaged, read_committed
from monitor.kafka.poll import Records
from monitor.sources.collector import Place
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
) -> Generator[tuple[Decoded, Place], None, None]:
    """Yields runs of decoded records, each with what names a record's partition and offset.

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
                lost = [Rejection(at, "not_json", _DAMAGED) for at in range(len(part.offsets))]
                yield replace(decoder.decode([]), rejections=lost), partial(_place, part, 0)
                continue
            if digest:
                digest(part)
            for at in range(0, len(part.values), CHUNK):
                rows = slice(at, at + CHUNK)
                if problem := decoder.prepare(part.values[rows], part.partition):
                    raise InputError(f"Reading stopped for {problem}.")
                decoded = decoder.decode(part.values[rows], verbatim, part.partition)
                decoded = _without_future(decoded, part.arrivals[rows], selection, max_ahead)
                yield decoded, partial(_place, part, at)


def _place(part: Records | Damaged, first: int, record: int) -> str:
    return f"{part.partition}, offset {part.offsets[first + record]}"


def _without_future(
    decoded: Decoded, ingested: list[int], selection: Selection, max_ahead: int
) -> Decoded:
    """Rejects events from the future as the daemon does, so that skipping changes nothing."""
    stamps, now = np.array(ingested, np.int64), time.time_ns() // 1000
    latest = np.where((stamps > 0) & (stamps < now), stamps, now) + max_ahead
    ahead = f"`time` is more than {format_duration(max_ahead)} in the future"
    rejections: list[Rejection] = []

    def present(batch: Batch, records: Ints) -> Bools:
        future = batch.time > latest[records]
        refused = records[future & selection.holds(batch.time)].tolist()
        rejections.extend(Rejection(at, "future", ahead) for at in refused)
        return ~future

    kept, feedback = np.flatnonzero(present(decoded.batch, decoded.records)), decoded.feedback
    return replace(
        decoded,
        batch=decoded.batch if len(kept) == len(decoded.batch) else decoded.batch.take(kept),
        records=decoded.records[kept],
        feedback=feedback and feedback.where(present(feedback.entries, feedback.records)),
        rejections=sorted([*decoded.rejections, *rejections]),
    )
