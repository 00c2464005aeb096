"""Expands a compressed batch piece by piece, since a megabyte of it can hold gigabytes."""

import gzip
import io
from collections.abc import Callable, Iterator
from typing import Any

import lz4.frame
import zstandard
from kafka.codec import snappy_decode
from kafka.record.util import decode_varint, encode_varint

from monitor.core import limits

RECORD_BYTES = 4 * limits.MESSAGE_BYTES  # of a key, a value and headers together
_PIECE = 1 << 20  # bytes
_LONGEST_VARINT = 10  # bytes
# By the codec's number in a batch's attributes.
_STREAMS: dict[int, Callable[[io.BytesIO], Any]] = {
    1: gzip.open,
    2: lambda data: io.BytesIO(snappy_decode(data.read())),  # it can't expand over 22 times
    3: lz4.frame.open,
    4: lambda data: zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True),
}


def expand(codec: int, data: bytes) -> Iterator[bytes]:
    """Yield a batch's records, still encoded, a whole number of them at a time.

    A record over RECORD_BYTES keeps only its offset and time. It gets a filler of that size for a
    value, so that it is rejected as too large, like any other.
    """
    with _STREAMS[codec](io.BytesIO(data)) as stream:
        start = stream.read(_PIECE)
    if len(start) < _PIECE:
        yield start
        return
    with _STREAMS[codec](io.BytesIO(data)) as stream:
        while (length := _read_length(stream)) is not None:
            body = _filled(stream, length) if length > RECORD_BYTES else _read(stream, length)
            yield _varint(len(body)) + body


def _read_length(stream: Any) -> int | None:
    encoded = bytearray(stream.read(1))
    if not encoded:
        return None
    while encoded[-1] & 0x80 and len(encoded) < _LONGEST_VARINT:
        encoded += _read(stream, 1)
    return int(decode_varint(encoded)[0])


def _filled(stream: Any, length: int) -> bytes:
    head = _read(stream, 1 + 2 * _LONGEST_VARINT)
    _, end = decode_varint(head, 1)  # the attributes are followed by the time, and the offset
    _, end = decode_varint(head, end)
    for left in range(length - len(head), 0, -_PIECE):
        _read(stream, min(left, _PIECE))
    no_key, no_headers = _varint(-1), _varint(0)
    return b"".join([head[:end], no_key, _varint(RECORD_BYTES), b"?" * RECORD_BYTES, no_headers])


def _read(stream: Any, count: int) -> bytes:
    data: bytes = stream.read(max(count, 0))
    if len(data) != count:
        raise EOFError("the batch ends inside a record")
    return data


def _varint(number: int) -> bytes:
    encoded = bytearray()
    encode_varint(number, encoded.append)
    return bytes(encoded)
