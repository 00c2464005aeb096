"""Fetches assigned partitions, and skips a damaged batch where kafka-python would stop.

It reaches into that library's private parts. Each such use has a test against the real broker.
"""

import threading
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from kafka import errors
from kafka.consumer.fetcher import Fetcher

from monitor.config.kafka import KafkaSettings
from monitor.kafka.clients import open_consumer
from monitor.kafka.partitions import name_of, partition_named
from monitor.kafka.poll import Records

POLL_RECORDS = 10_000
_LOG_APPEND_TIME = 1  # the type of a timestamp that the broker set
_KEY_SCHEMA, _VALUE_SCHEMA = "__key_schema_id", "__value_schema_id"  # names of headers


class Consumer:
    """Reads the given partitions from the given offsets. Making one doesn't block."""

    def __init__(
        self,
        settings: KafkaSettings,
        positions: Mapping[str, int],
        api_version: tuple[int, ...] | None,
    ) -> None:
        self._consumer = open_consumer(
            settings,
            {"allow_auto_create_topics": False},
            api_version=api_version,  # without it, the constructor waits for a broker
            group_id=None,
            auto_offset_reset="none",
            max_poll_records=POLL_RECORDS,
            # The broker gathers records for a moment, since small polls cost more for each.
            fetch_min_bytes=1 << 20,
            fetch_max_wait_ms=200,
            max_partition_fetch_bytes=8 << 20,
            fetch_max_bytes=16 << 20,
            # A larger batch is still sent whole, and refusing it would stop its partition.
            receive_message_max_bytes=2**31 - 1,
        )
        self._partitions = {name: partition_named(name) for name in positions}
        self._consumer.assign(list(self._partitions.values()))
        for name, partition in self._partitions.items():
            self._consumer.seek(partition, positions[name])
        self._states = self._consumer._subscription.assignment
        self._damaged: list[tuple[str, range]] = []
        self._consumer._fetcher.PartitionRecords = partial(
            _SkippingDamage, self._states, self._damaged
        )

    def poll(self, timeout: float, keyed: bool = False) -> list[Records]:
        """Where a header holds a key's or a value's schema id, that is put in front of it."""
        return [
            Records(
                name_of(partition),
                [record.offset for record in records],
                [record.timestamp * 1000 for record in records],
                [_framed(r, r.value, _VALUE_SCHEMA) if r.headers else r.value for r in records],
                [_framed(r, r.key, _KEY_SCHEMA) for r in records] if keyed else [],
                records[0].timestamp_type == records[-1].timestamp_type == _LOG_APPEND_TIME,
            )
            for partition, records in self._consumer.poll(timeout_ms=timeout * 1000).items()
        ]

    def positions(self) -> dict[str, int]:
        # The public position() can raise, and walks every partition on each call.
        return {name: self._states[p].position.offset for name, p in self._partitions.items()}

    def ends(self) -> dict[str, int]:
        """The high watermark of each partition for which a fetch has succeeded."""
        ends = {name: self._consumer.highwater(p) for name, p in self._partitions.items()}
        return {name: end for name, end in ends.items() if end is not None}

    def take_damaged(self) -> list[tuple[str, range]]:
        """The partition and the offsets skipped, for each damaged batch met."""
        damaged, self._damaged[:] = self._damaged[:], []
        return damaged

    def pause(self, names: frozenset[str]) -> None:
        self._consumer.pause(*(p for name, p in self._partitions.items() if name in names))
        self._consumer.resume(*(p for name, p in self._partitions.items() if name not in names))

    def close(self) -> None:
        # Closing waits for the I/O thread, which may be stuck in a name lookup.
        closing = threading.Thread(target=self._consumer.close, daemon=True)
        closing.start()
        closing.join(0.2)


def _framed(record: Any, data: bytes | None, header: str) -> bytes | None:
    """The data after the last header of that name, as if its serializer had written a prefix."""
    if data is None:
        return None
    return (dict(record.headers).get(header) or b"") + data


class _Batches:
    """The batches of a fetch, remembering the one being read."""

    def __init__(self, records: Any) -> None:
        self._records = records
        self.current: Any = None

    def next_batch(self) -> Any:
        self.current = None
        self.current = self._records.next_batch()
        return self.current


class _SkippingDamage(Fetcher.PartitionRecords):  # type: ignore[misc]
    """One partition's part of a fetch. It ends just past a batch that can't be unpacked."""

    next_fetch_offset: int

    def __init__(
        self, states: Any, damaged: list[tuple[str, range]], *args: Any, **options: Any
    ) -> None:
        super().__init__(*args, **options)
        self._states = states
        self._damaged = damaged

    def _unpack_records(self, partition: Any, records: Any, *args: Any) -> Iterator[Any]:
        batches = _Batches(records)
        try:
            yield from super()._unpack_records(partition, batches, *args)
        except (errors.UnsupportedCodecError, MemoryError):
            raise  # the fault is on this side, and the records are sound
        except Exception:  # each codec has errors of its own
            start = max(self.fetch_offset, self.next_fetch_offset)
            # The batch's header may be damaged too, so don't go by it past the end of the log.
            claimed = getattr(batches.current, "next_offset", start)
            resume = claimed if start < claimed <= self._states[partition].highwater else start + 1
            self._damaged.append((name_of(partition), range(start, resume)))
            self.next_fetch_offset = resume
            self.drain()
