"""Reads topics as a finished log: what was committed when reading began. No group is joined."""

import logging
import time
from bisect import bisect_left
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, NamedTuple

from kafka import OffsetSpec, TopicPartition, errors

from monitor.config.kafka import KafkaSettings
from monitor.core.errors import InputError
from monitor.kafka.clients import connect_admin
from monitor.kafka.consumer import Consumer
from monitor.kafka.mends import api_version
from monitor.kafka.partitions import name_of
from monitor.kafka.poll import Records
from monitor.kafka.problems import explain

log = logging.getLogger(__name__)

STALL = 30.0  # seconds without progress, after which the broker counts as gone


class Damaged(NamedTuple):
    """Offsets whose records can't be unpacked."""

    partition: str
    offsets: list[int]


def read_committed(
    kafka: KafkaSettings,
    progress: Callable[[float], None],
    earliest: int | None = None,
    newest: int | None = None,
) -> Generator[Records | Damaged, None, None]:
    """Reads `kafka.topics` to their present ends. Raises InputError if it can't.

    It skips records that the broker noted as received before `earliest`, and takes only about the
    `newest` so many.
    """
    try:
        spans, version = _spans(kafka, earliest)
    except Exception as error:
        raise _explained(error, kafka) from None
    if newest:
        spans = {p: span[-max(1, newest // len(spans)) :] for p, span in spans.items()}
    total = sum(map(len, spans.values()))
    if not total:
        return
    left, moved = total, time.monotonic()
    progress(0)
    starts = {name: span.start for name, span in spans.items()}
    with closing(Consumer(kafka, starts, version)) as consumer:
        while left:
            try:
                polled = consumer.poll(0.5)
            except errors.KafkaError as error:
                raise _explained(error, kafka) from None
            for records in polled:
                if count := bisect_left(records.offsets, spans[records.partition].stop):
                    yield records.take(slice(count))
            for name, skipped in consumer.take_damaged():
                yield Damaged(name, [offset for offset in skipped if offset in spans[name]])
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
        spans = {name: range(starts[name], end) for name, end in ends.items() if starts[name] < end}
        version = api_version(admin)
        if spans and earliest is not None and earliest >= 1000:
            recent = offsets(earliest // 1000)
            for name in _with_log_append_time(kafka, spans, version):
                spans[name] = range(recent[name] if recent[name] >= 0 else ends[name], ends[name])
        return {name: span for name, span in spans.items() if span}, version


def _with_log_append_time(kafka: KafkaSettings, spans: dict[str, range], version: Any) -> set[str]:
    """The partitions whose first record has the broker's timestamp. A producer's may be any."""
    found, waiting, deadline = set(), set(spans), time.monotonic() + STALL
    starts = {name: span.start for name, span in spans.items()}
    with closing(Consumer(kafka, starts, version)) as consumer:
        while waiting and time.monotonic() < deadline:
            found |= {each.partition for each in consumer.poll(0.5) if each.log_append_time}
            waiting -= {name for name, at in consumer.positions().items() if at > starts[name]}
            consumer.pause(frozenset(spans.keys() - waiting))
    return found


def _explained(error: Exception, kafka: KafkaSettings, topic: str | None = None) -> InputError:
    if isinstance(error, errors.OffsetOutOfRangeError | errors.LogTruncationError):
        return InputError(
            f"records of topic {', '.join(kafka.topics)} were deleted before they could be read; "
            "run again, with a later --from if they are about to fall out of retention"
        )
    return InputError(explain(error, kafka, topic, "--topic"))
