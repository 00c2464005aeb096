"""Topics as a log: what was committed when reading began. No group is joined."""

import logging
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from kafka import OffsetSpec, TopicPartition, errors

from monitor.config.kafka import KafkaSettings
from monitor.config.settings import Settings
from monitor.core.batch import Decoded, Rejection
from monitor.core.errors import InputError
from monitor.core.times import format_duration
from monitor.formats.decoder import Decoder
from monitor.formats.native.events import decode
from monitor.kafka.consumer import Consumer
from monitor.kafka.metadata import connect_admin, explain, name_of
from monitor.sources.selection import Selection

log = logging.getLogger(__name__)

STALL = 30.0  # seconds without progress, after which the broker counts as gone
CHUNK = 500  # records decoded at once, few enough to stay in the processor's cache

_DAMAGED = "the record is damaged; check the broker's disk"


def read_topics(
    selection: Selection,
    settings: Settings,
    decoder: Decoder,
    progress: Callable[[float], None],
    verbatim: bool = False,
    digest: Callable[[str, list[Any]], None] | None = None,
) -> Generator[tuple[str, Decoded], None, None]:
    """Runs of records, each with its partition. A rejection's `record` is its offset.

    Events outside the range come too, unless their records' timestamps rule them out.
    `digest` gets each partition's records as they came.
    """
    kafka = settings.kafka.model_copy(update={"topics": list(dict.fromkeys(selection.topics))})
    earliest = None if selection.start is None else selection.start - settings.window.max_ahead
    if decoder.histories:  # labels from before the range still apply in it
        earliest = None
    try:
        spans, api_version = _spans(kafka, earliest)
    except Exception as error:
        raise _explained(error, kafka) from None
    if selection.sample and selection.end is None and not decoder.histories:  # take the newest
        spans = {p: span[-max(1, selection.sample // len(spans)) :] for p, span in spans.items()}
    total = sum(map(len, spans.values()))
    if not total:
        return
    left, moved = total, time.monotonic()
    progress(0)
    starts = {name: span.start for name, span in spans.items()}
    with closing(Consumer(kafka, starts, api_version)) as consumer:
        while left:
            try:
                polled = consumer.poll(0.5)
            except errors.KafkaError as error:
                raise _explained(error, kafka) from None
            for name, fetched in polled.items():
                records = [record for record in fetched if record.offset < spans[name].stop]
                if digest and records:
                    digest(name, records)
                for at in range(0, len(records), CHUNK):
                    yield (
                        name,
                        _decode(records[at : at + CHUNK], selection, settings, decoder, verbatim),
                    )
            for name, skipped in consumer.take_skipped():
                lost = [Rejection(at, "not_json", _DAMAGED) for at in skipped if at in spans[name]]
                yield name, replace(decode([]), rejections=lost)
            # Positions pass transaction markers and aborted records, which no poll returns.
            unread = {
                p: max(0, spans[p].stop - offset) for p, offset in consumer.positions().items()
            }
            consumer.pause(frozenset(name for name, count in unread.items() if not count))
            if sum(unread.values()) < left:
                left, moved = sum(unread.values()), time.monotonic()
                progress(1 - left / total)
            elif time.monotonic() - moved > STALL:
                raise _explained(errors.KafkaTimeoutError(), kafka)


def _spans(kafka: KafkaSettings, earliest: int | None) -> tuple[dict[str, range], Any]:
    """The offsets to read of each partition that has some, and the broker's version."""
    with connect_admin(kafka) as admin:
        partitions = []
        for topic in admin.describe_topics(kafka.topics):
            if topic["error_code"]:
                raise _explained(errors.for_code(topic["error_code"])(), kafka, topic["name"])
            numbers = [each["partition_index"] for each in topic["partitions"]]
            partitions += [TopicPartition(topic["name"], number) for number in numbers]

        def offsets(at: int, isolation: str = "read_committed") -> dict[str, int]:
            found = admin.list_partition_offsets(dict.fromkeys(partitions, at), isolation)
            return {name_of(partition): found[partition].offset for partition in partitions}

        written, ends = offsets(OffsetSpec.LATEST, "read_uncommitted"), offsets(OffsetSpec.LATEST)
        starts = offsets(OffsetSpec.EARLIEST)
        if held := sum(max(0, written[name] - end) for name, end in ends.items()):
            log.warning("Left out the last %d records, which wait for an open transaction", held)
        if earliest is not None and earliest >= 1000:
            stamped, recent = offsets(1), offsets(earliest // 1000)
            for name, start in starts.items():
                if stamped[name] == start:  # a record without a timestamp may be of any time
                    starts[name] = recent[name] if recent[name] >= 0 else ends[name]
        spans = {name: range(starts[name], end) for name, end in ends.items() if starts[name] < end}
        return spans, admin._manager.broker_version


def _decode(
    records: list[Any], selection: Selection, settings: Settings, decoder: Decoder, verbatim: bool
) -> Decoded:
    """Events from the future are rejected as they are live, so that skipping changes nothing."""
    values = [record.value for record in records]
    if problem := decoder.prepare(values):
        raise InputError(f"Reading stopped for {problem}.")
    decoded = decoder(values, settings.wanted, verbatim)
    batch, max_ahead, now = decoded.batch, settings.window.max_ahead, time.time_ns() // 1000
    indices = decoded.indices(len(records))
    stamps = np.array([record.timestamp * 1000 for record in records], np.int64)[indices]
    future = batch.time > np.where((stamps > 0) & (stamps < now), stamps, now) + max_ahead
    ahead = f"`time` is more than {format_duration(max_ahead)} in the future"
    refused = indices[future & selection.holds(batch.time)].tolist()
    rejections = sorted(decoded.rejections + [Rejection(at, "future", ahead) for at in refused])
    return replace(
        decoded,
        batch=batch.take(np.flatnonzero(~future)) if future.any() else batch,
        rejections=[each._replace(record=records[each.record].offset) for each in rejections],
    )


def _explained(error: Exception, kafka: KafkaSettings, topic: str | None = None) -> InputError:
    if isinstance(error, errors.OffsetOutOfRangeError | errors.LogTruncationError):
        return InputError(
            f"records of topic {', '.join(kafka.topics)} were deleted before they could be read; "
            "run again, with a later --from if they are about to fall out of retention"
        )
    return InputError(explain(error, kafka, topic).replace("kafka.topics", "--topic"))
