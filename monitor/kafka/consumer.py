"""Fetches assigned partitions, and skips a damaged batch where kafka-python would stop."""

import threading
from collections.abc import Mapping
from typing import Any

from monitor.config.kafka import KafkaSettings
from monitor.kafka.clients import open_consumer
from monitor.kafka.mends import Fetches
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
            api_version=api_version,  # without it, the constructor waits for a broker
            group_id=None,
            auto_offset_reset="none",
            max_poll_records=POLL_RECORDS,
            metadata_max_age_ms=5000,  # so it finds a new leader while a frozen one holds a fetch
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
        self._fetches = Fetches(self._consumer)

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
            for partition, records in self._fetches.poll(timeout).items()
        ]

    def positions(self) -> dict[str, int]:
        return {name: self._fetches.position(p) for name, p in self._partitions.items()}

    def ends(self) -> dict[str, int]:
        """The high watermark of each partition for which a fetch has succeeded."""
        ends = {name: self._consumer.highwater(p) for name, p in self._partitions.items()}
        return {name: end for name, end in ends.items() if end is not None}

    def take_damaged(self) -> list[tuple[str, range]]:
        """The partition and the offsets skipped, for each damaged batch met."""
        return [
            (name_of(partition), offsets) for partition, offsets in self._fetches.take_damaged()
        ]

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
