"""Structs to columns, without touching their fields from Python.

msgspec packs the structs as MessagePack, which tags every value with its type and length, and a
kernel copies the values from there. The columns follow from the struct's annotations.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct, inspect
from numpy.typing import NDArray

from monitor.core.arrays import Hashes
from monitor.formats.native.packed import (
    END,
    FLOAT,
    INTEGER,
    JSON,
    LIST,
    STRUCT,
    TEXT,
    json_end,
    unpack,
)

# pack(struct, data, offset) writes over data[offset:]. An int past 64 bits is an OverflowError.
pack = msgspec.msgpack.Encoder().encode_into

_KINDS: dict[type, int] = {
    inspect.StrType: TEXT,
    inspect.RawType: JSON,
    inspect.FloatType: FLOAT,
    inspect.IntType: INTEGER,
    inspect.BoolType: INTEGER,
    inspect.StructType: STRUCT,
    inspect.ListType: LIST,
}
_DTYPES = {TEXT: np.uint64, JSON: np.uint64, FLOAT: np.float64}
_NAN = int(np.float64(np.nan).view(np.uint64))


class _Field(NamedTuple):
    name: str  # as in "user.id"
    key: int  # its depth and the first bytes of its packed name, which hold the length
    kind: int
    listed: bool  # whether it has a row for each entry of the list


class Unpacked(NamedTuple):
    """A field that may be text gives the hash that hash_texts would, a raw field a hash of its
    JSON, and the list its length. Where a field is left out, a float is NaN and all else is 0."""

    values: dict[str, NDArray[Any]]
    data: bytearray
    starts: dict[str, Hashes]  # of the raw fields, in the data

    def raw(self, field: str, row: int) -> bytes | bytearray:
        if not self.values[field][row]:
            return b"null"
        start = self.starts[field][row]
        return self.data[start : json_end(np.frombuffer(self.data, np.uint8), start)]


class Unpacker:
    """For a struct whose fields are raw JSON or unions of str, float, int, bool and None. It may
    also hold structs with such fields, and one list of them."""

    def __init__(self, struct: type[Struct], missing: Mapping[str, int]) -> None:
        """`missing` has what an integer field gives where it is left out, if that isn't 0."""
        self._fields = fields = list(_fields(inspect.type_info(struct)))
        assert sum(field.kind == LIST for field in fields) == 1
        self._keys = np.array([field.key for field in fields], np.uint64)
        self._kinds = np.array([field.kind for field in fields])
        blanks = [_NAN if each.kind == FLOAT else missing.get(each.name, 0) for each in fields]
        self._blanks = np.array(blanks, np.uint64)

    def columns(self, data: bytearray, structs: int, entries: int) -> Unpacked:
        """Takes over the data: `structs` packed in turn, whose lists hold `entries` in all.

        The raw JSON in it must be valid UTF-8.
        """
        data.append(END)
        bounds = [0]
        for field in self._fields:
            bounds.append(bounds[-1] + (entries if field.listed else structs))
        layout = (self._keys, self._kinds, self._blanks, np.array(bounds, np.uint64))
        cells, starts = unpack(np.frombuffer(data, np.uint8), structs, *layout)
        columns = Unpacked({}, data, {})
        for (name, _, kind, _), start, stop in zip(self._fields, bounds, bounds[1:], strict=False):
            columns.values[name] = cells[start:stop].view(_DTYPES.get(kind, np.int64))
            if kind == JSON:
                columns.starts[name] = starts[start:stop]
        return columns


def _fields(struct: Any, prefix: str = "", listed: bool = False) -> Iterator[_Field]:
    """Each field, followed by those inside it."""
    assert struct.cls.__struct_config__.omit_defaults, "the kernel reads no None"
    keys = [int.from_bytes(msgspec.msgpack.encode(each.encode_name)[:3]) for each in struct.fields]
    assert len(set(keys)) == len(keys) < 16, "names must differ in length or first two letters"
    for field, key in zip(struct.fields, keys, strict=True):
        assert 1 < len(field.encode_name) < 32
        union = getattr(field.type, "types", [field.type])
        types = [each for each in union if not isinstance(each, inspect.NoneType)]
        assert len(types) == len(union) or field.default is None, "None must be the default"
        kind = min(_KINDS[type(each)] for each in types)
        yield _Field(prefix + field.name, key | bool(prefix) << 24, kind, listed)
        if kind in (STRUCT, LIST):
            assert not prefix, "only the outer struct can hold others"
            inner = types[0].item_type if kind == LIST else types[0]
            yield from _fields(inner, f"{field.name}.", kind == LIST)
