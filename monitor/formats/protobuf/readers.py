"""Decodes a record's Protobuf data, by the type that its indexes or the settings name."""

from collections.abc import Mapping

from monitor.config.formats import ProtobufSettings
from monitor.core.errors import BadRecord, InputError
from monitor.formats.protobuf.names import PathNames
from monitor.formats.records import Record
from monitor.formats.registry.framing import split_indexes

try:
    import google.type  # noqa: F401 (without it, schemas with its types would look unsound)

    from monitor.formats.protobuf.descriptors import message_at, message_in_file, registered_file
    from monitor.formats.protobuf.messages import MessageReader
except ImportError as error:
    raise InputError(
        'Protobuf needs an extra; in fairmon\'s folder, run: pip install ".[protobuf]"'
    ) from error


class RegisteredMessages:
    """Reads any message of a schema from the registry."""

    def __init__(self, text: str, references: Mapping[str, str], names: PathNames) -> None:
        self._file, self._reader = registered_file(text, references), MessageReader(names)

    def read(self, data: bytes) -> Record:
        """Takes what follows the schema's id. Raises BadRecord."""
        indexes, data = _split(data)
        try:
            descriptor = message_at(self._file, indexes)
        except IndexError:
            raise BadRecord("not_protobuf", "the record's message isn't in its schema") from None
        return self._reader.read(descriptor, data)


class NamedMessage:
    """Reads everything as the one message that the settings name."""

    def __init__(self, settings: ProtobufSettings, key: str, names: PathNames) -> None:
        self._descriptor, self._reader = message_in_file(settings, key), MessageReader(names)

    def read(self, data: bytes) -> Record:
        """Takes what follows a schema's id. Raises BadRecord."""
        return self.read_bare(_split(data)[1])

    def read_bare(self, data: bytes) -> Record:
        return self._reader.read(self._descriptor, data)


def _split(data: bytes) -> tuple[list[int], bytes]:
    try:
        return split_indexes(data)
    except ValueError:
        raise BadRecord("not_protobuf", "the record has no message indexes") from None
