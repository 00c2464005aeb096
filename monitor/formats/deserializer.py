"""Takes the keys or values of Kafka's records out of Avro, Protobuf and a registry's framing."""

from collections.abc import Iterable, Sequence
from typing import Self

from monitor.config.formats import ProtobufSettings, RegistrySettings
from monitor.config.input import InputSettings
from monitor.core import limits
from monitor.core.errors import BadRecord
from monitor.core.fields import FIELDS
from monitor.formats.protobuf.names import PathNames
from monitor.formats.records import Record
from monitor.formats.registry.framing import prefix_of

_BRACE = ord("{")  # as Protobuf, it would start a group, which is long deprecated


class Deserializer:
    """Gives JSON as its bytes, and anything else that it can read as the equivalent values."""

    def __init__(
        self,
        registry: RegistrySettings | None,
        names: PathNames,
        protobuf: ProtobufSettings | None = None,
        section: str = "input",
    ) -> None:
        """`section` is that of the settings which holds `protobuf`."""
        self._message = self._schemas = None
        # Plain JSON needs neither of these imports.
        if protobuf:
            from monitor.formats.protobuf.readers import NamedMessage

            self._message = NamedMessage(protobuf, f"{section}.protobuf", names)
        if registry:
            from monitor.formats.registry.schemas import Schemas

            self._schemas = Schemas(registry, names, self._message.read if self._message else None)

    @classmethod
    def of_events(cls, settings: InputSettings) -> Self:
        names = PathNames.of((), FIELDS["item"].path)
        if paths := settings.paths:
            names = PathNames.of(paths.all_paths(), dict(paths)["item"])
        return cls(settings.registry, names, settings.protobuf)

    def fetch(self, records: Iterable[bytes | None], subject: str) -> str | None:
        """Gets the schemas that the records need. Returns why it can't yet."""
        if not self._schemas:
            return None
        return self._schemas.fetch(set(map(prefix_of, filter(None, records))) - {b""}, subject)

    def read(self, record: Record, subject: str) -> Record:
        """Call `fetch` first, with the same subject. Raises BadRecord."""
        if type(record) is not bytes or not record or record[0] == _BRACE:
            return record
        if len(record) > limits.MESSAGE_BYTES:
            raise BadRecord("too_large", f"the record is over {limits.MESSAGE_BYTES} bytes")
        if not (prefix := prefix_of(record)):
            return self._message.read_bare(record) if self._message else record
        data = record[len(prefix) :]
        if self._schemas:
            return self._schemas.read(prefix, data, subject)
        if data[:1] + data.rstrip()[-1:] in (b"{}", b'""'):  # JSON needs no schema
            return data
        return self._message.read(data) if self._message else record


def not_plain_json(records: Sequence[Record]) -> list[int]:
    """The indices of the records that aren't a JSON object's bytes, without a call for each."""
    return [i for i, r in enumerate(records) if not (type(r) is bytes and r and r[0] == _BRACE)]


def subject_of(partition: str, part: str = "value") -> str:
    """The subject under which serializers register a topic's keys or values by default."""
    return f"{partition.rpartition(':')[0]}-{part}"
