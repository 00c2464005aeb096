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

_RUN_BYTES = 1 << 23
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


def _read_size(kind: type[bz2.BZ2File | lzma.LZMAFile], block: bytes, most: int) -> int:
    with kind(io.BytesIO(block)) as expanded:
        return len(expanded.read(most))


# By codec: what a block expands to, counted no further than the second argument.
_EXPANDED_SIZE: dict[bytes, Callable[[bytes, int], int]] = {
    b"deflate": lambda block, most: len(zlib.decompressobj(-15).decompress(block, most)),
    b"bzip2": lambda block, most: _read_size(bz2.BZ2File, block, most),
    b"xz": lambda block, most: _read_size(lzma.LZMAFile, block, most),
    b"zstandard": lambda block, most: len(
        zstandard.ZstdDecompressor().stream_reader(block, read_across_frames=True).read(most)
    ),
    b"snappy": _snappy_size,
    b"lz4": lambda block, _: int.from_bytes(block[:4], "little"),
}


def run_length(path: Path) -> int:
    """How many records may be held at once, going by the block with the largest ones.

    Raises InputError if the header or a block is over the limit, as stored or expanded.
    """
    length = _RUN_BYTES
    with opened(path) as file:
        try:
            for records, size in _blocks(file.data):
                if size > limits.BLOCK_BYTES:
                    raise _TooLarge
                if records and size:
                    length = min(length, records * _RUN_BYTES // size)
        except _TooLarge:
            raise InputError(
                f"{path} is damaged, or has a block of more than {limits.BLOCK_BYTES} bytes. "
                "Export it again with smaller blocks, and without any record that large."
            ) from None
        except MemoryError:
            raise
        except Exception:  # damage, which the reader of the records reports
            pass
    return max(1, length)


def _blocks(data: io.BufferedReader) -> Iterator[tuple[int, int]]:
    """Each block's count of records, and its expanded size."""
    from fastavro import schemaless_reader  # JSON Lines don't need it

    def take(kind: Any) -> Any:
        limited: Any = _Limited(data)
        return schemaless_reader(limited, kind)

    data.read(len(MAGIC))
    expanded_size = _EXPANDED_SIZE.get(take(_METADATA).get("avro.codec"))
    while data.read(_SYNC_BYTES) and data.peek(1):
        records, block = take("long"), take("bytes")
        yield records, expanded_size(block, limits.BLOCK_BYTES + 1) if expanded_size else len(block)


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
