"""How a record names its schema: a version byte, the schema's id or GUID, and then the data.

For Protobuf, the data starts with message indexes.
"""

from uuid import UUID

SchemaId = int | UUID

_PREFIX_BYTES = {0: 5, 1: 17}  # by version


def prefix_of(record: bytes) -> bytes:
    """The bytes that name the schema, or none if the record isn't framed."""
    size = _PREFIX_BYTES.get(record[0], 0) if record else 0
    return record[:size] if len(record) >= size else b""


def schema_id(prefix: bytes) -> SchemaId:
    return UUID(bytes=prefix[1:]) if prefix[0] else int.from_bytes(prefix[1:])


def split_indexes(data: bytes) -> tuple[list[int], bytes]:
    """The message's place in its file and in each message around it, and the rest of the data.

    Raises ValueError.
    """
    count, at = _varint(data, 0)
    indexes = []
    for _ in range(count):
        index, at = _varint(data, at)
        indexes.append(index)
    return indexes or [0], data[at:]


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """A number of 0 or more in zigzag encoding, and where it ends."""
    number = 0
    for place, byte in enumerate(data[start : start + 5]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            if number % 2:
                break
            return number // 2, start + place + 1
    raise ValueError("no message indexes")
