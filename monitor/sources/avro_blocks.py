"""Checks the sizes of an Avro container's blocks, each of which fastavro expands whole."""

import bz2
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import zstandard

from monitor.core import limits
from monitor.core.errors import InputError
from monitor.core.files import opened
from monitor.formats.avro.container import MAGIC

_SYNC_BYTES = 16
_METADATA = {"type": "map", "values": "bytes"}


def _snappy_size(block: bytes, _most: int) -> int:
    """A block begins with its expanded size, in groups of seven bits."""
    size = 0
    for at, byte in enumerate(block[:5]):
        size |= (byte & 0x7F) << 7 * at
        if byte < 0x80:
            break
    return size


# By codec: what a block expands to, counted no further than the second argument.
_EXPANDED_SIZE: dict[bytes, Callable[[bytes, int], int]] = {
    b"deflate": lambda block, most: len(zlib.decompressobj(-15).decompress(block, most)),
    b"bzip2": lambda block, most: len(bz2.BZ2Decompressor().decompress(block, most)),
    b"xz": lambda block, most: len(lzma.LZMADecompressor().decompress(block, most)),
    b"zstandard": lambda block, most: len(
        zstandard.ZstdDecompressor().stream_reader(block, read_across_frames=True).read(most)
    ),
    b"snappy": _snappy_size,
    b"lz4": lambda block, _: int.from_bytes(block[:4], "little"),
}


def check_blocks(path: Path) -> None:
    """Raises InputError if the header or a block is over the limit, as stored or expanded."""
    with opened(path) as file:
        try:
            fits = all(size <= limits.BLOCK_BYTES for size in _expanded_sizes(file.data))
        except _TooLarge:
            fits = False
        except MemoryError:
            raise
        except Exception:  # damage, which the reader of the records reports
            return
    if not fits:
        raise InputError(
            f"{path} is damaged, or has a block of more than {limits.BLOCK_BYTES} bytes. "
            "Export it again with smaller blocks, and without any record that large."
        )


def _expanded_sizes(data: io.BufferedReader) -> Iterator[int]:
    from fastavro import schemaless_reader  # JSON Lines don't need it

    def take(kind: Any) -> Any:
        limited: Any = _Limited(data)
        return schemaless_reader(limited, kind)

    data.read(len(MAGIC))
    expanded_size = _EXPANDED_SIZE.get(take(_METADATA).get("avro.codec"))
    while data.read(_SYNC_BYTES) and data.peek(1):
        take("long")  # the count of records
        block = take("bytes")
        yield expanded_size(block, limits.BLOCK_BYTES + 1) if expanded_size else len(block)


class _TooLarge(Exception):
    pass


class _Limited:
    """Reads up to a block's worth of a stream."""

    def __init__(self, data: io.BufferedReader) -> None:
        self._data, self._left = data, limits.BLOCK_BYTES

    def read(self, size: int) -> bytes:
        if not 0 <= size <= self._left:
            raise _TooLarge
        self._left -= size
        return self._data.read(size)
