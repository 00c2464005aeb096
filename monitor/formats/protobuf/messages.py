"""Turns Protobuf messages into the values that JSON would give.

The library's `MessageToDict` has one spelling for all names, and fails a whole message for one odd
value, such as an `Any` of an unknown type.
"""

import base64
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from monitor.core.errors import BadRecord
from monitor.formats.protobuf.names import PathNames
from monitor.formats.records import TYPE, JsonObject, Record

_Convert = Callable[[Any], Any]

_AS_TEXT = {f"google.protobuf.{name}" for name in ("Timestamp", "Duration", "FieldMask")}
_STRUCT = "google/protobuf/struct.proto"
_OF_ONE_FIELD = ("google/protobuf/wrappers.proto", _STRUCT)
_NO_MEMBER = ("UNSPECIFIED", "UNKNOWN", "NULL_VALUE")  # ends the name of an enum's 0 that says so


class _Layout(NamedTuple):
    """How to read one type of message."""

    defaults: JsonObject  # of the fields in which a zero can't be told from no value
    fields: dict[int, tuple[list[str], _Convert | None]]  # by number: its keys, and its conversion


class MessageReader:
    """Reads messages of any type. A message's full name goes under TYPE."""

    def __init__(self, names: PathNames) -> None:
        """A field has its name as its key, and its JSON name too if a path uses that."""
        self._names = names
        self._layouts: dict[Descriptor, _Layout] = {}

    def read(self, descriptor: Descriptor, data: bytes) -> Record:
        """Raises BadRecord."""
        try:
            return self._parsed(descriptor, data)
        except DecodeError:
            raise BadRecord("not_protobuf", f"the record is no {descriptor.full_name}") from None
        except RecursionError:
            raise BadRecord("too_large", "the record is nested too deeply") from None

    def _parsed(self, descriptor: Descriptor, data: bytes) -> Any:
        value = self._for_message(descriptor)(GetMessageClass(descriptor).FromString(data))
        if isinstance(value, dict):
            value[TYPE] = descriptor.full_name
        return value

    def _object(self, descriptor: Descriptor, message: Any) -> JsonObject:
        defaults, fields = self._layouts.get(descriptor) or self._add_layout(descriptor)
        found = defaults.copy()
        for field, value in message.ListFields():
            keys, convert = fields.get(field.number, ((), None))  # an extension has none
            if convert:
                value = convert(value)
            for key in keys:
                found[key] = value
        return found

    def _add_layout(self, descriptor: Descriptor) -> _Layout:
        layout = _Layout({}, {})
        for field in descriptor.fields:
            keys = [field.name]
            json_name = field.json_name
            if json_name in self._names.used and json_name not in descriptor.fields_by_name:
                keys.append(json_name)
            convert = self._for_field(field)
            layout.fields[field.number] = (keys, convert)
            if field.is_repeated:
                if self._names.of_items.intersection(keys) and not _is_map(field):
                    layout.defaults.update({key: [] for key in keys})
            elif not field.has_presence:
                zero = field.default_value
                layout.defaults.update(dict.fromkeys(keys, convert(zero) if convert else zero))
        self._layouts[descriptor] = layout
        return layout

    def _for_field(self, field: Any) -> _Convert | None:
        if _is_map(field):
            convert = self._for_value(field.message_type.fields_by_name["value"])
            return lambda map: {_key(k): convert(map[k]) if convert else map[k] for k in map}
        convert = self._for_value(field)
        if field.is_repeated:
            return (lambda values: [convert(value) for value in values]) if convert else list
        return convert

    def _for_value(self, field: Any) -> _Convert | None:
        """None where the library's value will do."""
        if field.message_type:
            return self._for_message(field.message_type)
        if field.enum_type:
            members = {
                member.number: member.name if _says_something(member) else None
                for member in reversed(field.enum_type.values)  # the first of aliases counts
            }
            return lambda number: members.get(number, number)
        return _SCALARS.get(field.type)

    def _for_message(self, descriptor: Descriptor) -> _Convert:
        name = descriptor.full_name
        if descriptor.file.name in _OF_ONE_FIELD:
            return partial(self._only_value, descriptor)
        if name in _AS_TEXT:
            return partial(_or_none, lambda message: message.ToJsonString())
        if name == "google.protobuf.Any":
            return partial(_or_none, self._unpacked)
        if name == "confluent.type.Decimal":
            return partial(_or_none, _decimal)
        return partial(self._object, descriptor)

    def _only_value(self, descriptor: Descriptor, message: Any) -> Any:
        defaults, fields = self._layouts.get(descriptor) or self._add_layout(descriptor)
        for field, value in message.ListFields():
            convert = fields[field.number][1]
            return convert(value) if convert else value
        if descriptor.file.name == _STRUCT:
            return {"Struct": {}, "ListValue": []}.get(descriptor.name)
        return defaults["value"]

    def _unpacked(self, packed: Any) -> Any:
        descriptor = packed.DESCRIPTOR.file.pool.FindMessageTypeByName(packed.TypeName())
        return self._parsed(descriptor, packed.value)


def _is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _says_something(member: Any) -> bool:
    return bool(member.number) or not member.name.upper().endswith(_NO_MEMBER)


def _or_none(convert: _Convert, message: Any) -> Any:
    try:
        return convert(message)
    except (ValueError, ArithmeticError, KeyError, DecodeError):
        return None


def _decimal(message: Any) -> str:
    return str(Decimal(f"{int.from_bytes(message.value, signed=True)}e{-message.scale}"))


def _key(key: object) -> str:
    if isinstance(key, str | bytes):
        return _text(key)
    return str(key).lower()


def _text(value: str | bytes) -> str:
    """proto2 lets a string hold bad UTF-8, which the library gives as bytes."""
    return value if isinstance(value, str) else value.decode(errors="replace")


_SCALARS: dict[int, _Convert] = {
    FieldDescriptor.TYPE_STRING: _text,
    FieldDescriptor.TYPE_BYTES: lambda value: base64.b64encode(value).decode(),
    FieldDescriptor.TYPE_FLOAT: lambda value: float(str(np.float32(value))),  # not 0.8999999762
}
