"""SHA-256 of what was read, so that a report can be tied to its input."""

import hashlib
from pathlib import Path
from typing import Any

from monitor.core.files import opened


def file_checksum(path: Path) -> str:
    with opened(path) as file:
        return hashlib.file_digest(file.stored, "sha256").hexdigest()


class TopicChecksums:
    """For each partition, of its records' values in order, each followed by a newline."""

    def __init__(self) -> None:
        self._partitions: dict[str, tuple[Any, int, int]] = {}

    def add(self, partition: str, records: list[Any]) -> None:
        digest, first, _ = self._partitions.get(partition, (hashlib.sha256(), records[0].offset, 0))
        digest.update(b"".join((record.value or b"") + b"\n" for record in records))
        self._partitions[partition] = digest, first, records[-1].offset

    def by_name(self) -> dict[str, str]:
        return {
            f"{partition}, offsets {first} to {last}": digest.hexdigest()
            for partition, (digest, first, last) in sorted(self._partitions.items())
        }
