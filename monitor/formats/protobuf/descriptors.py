"""Finds message types in descriptors, from a file or from a schema registry."""

import base64
import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from importlib import import_module

from google.protobuf.descriptor import Descriptor, FileDescriptor
from google.protobuf.descriptor_pb2 import (
    FieldDescriptorProto,
    FileDescriptorProto,
    FileDescriptorSet,
)
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from monitor.config.formats import ProtobufSettings
from monitor.core.errors import InputError

_COMPILE = "Write it with: protoc --include_imports --descriptor_set_out=FILE YOURS.proto"
# Serializers don't register these imports, nor Confluent's own.
_GOOGLE = re.compile(r"(google/(?:protobuf|type)/\w+)\.proto")
_BYTES, _UINT32, _INT32 = (
    FieldDescriptorProto.TYPE_BYTES,
    FieldDescriptorProto.TYPE_UINT32,
    FieldDescriptorProto.TYPE_INT32,
)
_CONFLUENT_TYPES = {
    "confluent/type/decimal.proto": (
        "Decimal",
        {"value": _BYTES, "precision": _UINT32, "scale": _INT32},
    ),
    "confluent/type/variant.proto": ("Variant", {"metadata": _BYTES, "value": _BYTES}),
}


def message_in_file(settings: ProtobufSettings, key: str) -> Descriptor:
    """The message type that the settings under `key` name. Raises InputError."""
    path = settings.descriptor_set
    try:
        files = {file.name: file for file in FileDescriptorSet.FromString(path.read_bytes()).file}
        pool = DescriptorPool()
        built = [_build(name, files, pool) for name in list(files)]
    except OSError as error:
        raise InputError(
            f"`{key}.descriptor_set`: can't read {path} ({error.strerror}). {_COMPILE}"
        ) from None
    except DecodeError:
        raise InputError(
            f"`{key}.descriptor_set`: {path} is no descriptor set. {_COMPILE}"
        ) from None
    except ValueError as error:
        raise InputError(f"`{key}.descriptor_set`: {path} {error}. {_COMPILE}") from None
    try:
        found: Descriptor = pool.FindMessageTypeByName(settings.message)
    except KeyError:
        names = [each.full_name for file in built for each in file.message_types_by_name.values()]
        nearest = ", ".join(get_close_matches(settings.message, names, 3, 0))
        remedy = f"Write its full name, such as {nearest}." if nearest else _COMPILE
        raise InputError(
            f"`{key}.message`: {path} has no message {settings.message}. {remedy}"
        ) from None
    return found


def registered_file(text: str, references: Mapping[str, str]) -> FileDescriptor:
    """Builds a file from descriptors in base64. Raises ValueError."""
    own = "(the registered schema)"  # a registry doesn't keep the names of files
    files = {}
    for name, encoded in {**references, own: text}.items():
        try:
            files[name] = FileDescriptorProto.FromString(base64.b64decode(encoded, validate=True))
        except (ValueError, DecodeError):
            raise ValueError("is no Protobuf descriptor") from None
    return _build(own, files, DescriptorPool())


def message_at(file: FileDescriptor, indexes: Sequence[int]) -> Descriptor:
    """The message type that a record's indexes lead to. Raises IndexError."""
    found: Descriptor = list(file.message_types_by_name.values())[indexes[0]]
    for index in indexes[1:]:
        found = found.nested_types[index]
    return found


def _build(
    name: str,
    files: Mapping[str, FileDescriptorProto],
    pool: DescriptorPool,
    importers: tuple[str, ...] = (),
) -> FileDescriptor:
    """Adds the file to the pool, after those that it imports. Raises ValueError."""
    try:
        built: FileDescriptor = pool.FindFileByName(name)
    except KeyError:
        if name in importers:
            raise ValueError(f"has {name} import itself") from None
        file = files[name] if name in files else _well_known(name)
        file.name = name
        for imported in file.dependency:
            _build(imported, files, pool, (*importers, name))
        try:
            built = pool.AddSerializedFile(file.SerializeToString())
        except TypeError as error:
            raise ValueError(f"isn't sound Protobuf ({error})") from None
    return built


def _well_known(name: str) -> FileDescriptorProto:
    if name in _CONFLUENT_TYPES:
        file = FileDescriptorProto(package="confluent.type", syntax="proto3")
        type_name, fields = _CONFLUENT_TYPES[name]
        message = file.message_type.add(name=type_name)
        for number, (field, kind) in enumerate(fields.items(), 1):
            message.field.add(name=field, number=number, type=kind, label="LABEL_OPTIONAL")
        return file
    if name.startswith("confluent/"):  # options, which decoding doesn't need, or an older path
        imports = list(_CONFLUENT_TYPES)
        return FileDescriptorProto(dependency=imports, public_dependency=range(len(imports)))
    if google := _GOOGLE.fullmatch(name):
        try:
            module = import_module(f"{google[1].replace('/', '.')}_pb2")
        except ImportError:
            pass
        else:
            return FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
    raise ValueError(f"lacks {name}, which it imports")
