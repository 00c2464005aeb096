"""SHA-256 of what was read, so that a report can be tied to its input."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monitor.core.files import opened

if TYPE_CHECKING:
    from monitor.kafka.poll import Records


def file_checksum(path: Path) -> str:
    with opened(path) as file:
        return hashlib.file_digest(file.stored, "sha256").hexdigest()


class TopicChecksums:
    """Keeps a checksum for each partition, of its values in order with a newline after each."""

    def __init__(self) -> None:
        self._partitions: dict[str, tuple[Any, int, int]] = {}

    def add(self, records: "Records") -> None:
        name = records.partition
        digest, first, _ = self._partitions.get(name, (hashlib.sha256(), records.offsets[0], 0))
        digest.update(b"".join((value or b"") + b"\n" for value in records.values))
        self._partitions[name] = digest, first, records.offsets[-1]

    def by_name(self) -> dict[str, str]:
        return {
            f"{partition}, offsets {first} to {last}": digest.hexdigest()
            for partition, (digest, first, last) in sorted(self._partitions.items())
        }
