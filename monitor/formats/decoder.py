"""The one way in for records, from files and from Kafka alike."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from monitor.config.settings import Settings
from monitor.core.decoded import Decoded, Rejection
from monitor.core.errors import BadRecord, InputError
from monitor.formats.format import Format, Seen
from monitor.formats.mapped import Mapped
from monitor.formats.metarank import LABEL_EVENTS, Metarank
from monitor.formats.native.events import Native, native_format
from monitor.formats.records import Record, parse_object
from monitor.formats.ubi import Ubi
from monitor.rules.needs import wanted_fields

if TYPE_CHECKING:
    from monitor.formats.avro.registry import SchemaRegistry

_METARANK = "it looks like Metarank's: set `input.format: metarank`"
_UBI = "it looks like UBI: set `input.format: ubi`"
_MAPPED = "for JSON of another shape, set `input.paths`"


def open_registry(settings: Settings) -> "SchemaRegistry | None":
    if settings.input.registry is None:
        return None
    from monitor.formats.avro.registry import SchemaRegistry  # JSON doesn't need fastavro

    return SchemaRegistry(settings.input.registry)


class Decoder:
    """Decodes records in the format and the framing that the settings name."""

    def __init__(
        self, settings: Settings, registry: "SchemaRegistry | None" = None, joins: bool = True
    ) -> None:
        """Pass an earlier decoder's `registry` to keep the schemas that it has fetched.

        Without `joins`, it ignores clicks that mean nothing apart from their lists.
        """
        given, self.wanted = settings.input, wanted_fields(settings)
        self.registry = registry or open_registry(settings)
        joins = joins and "click" in self.wanted.extras
        self.format: Format
        if given.format == "metarank":
            self.format = Metarank(settings, self.wanted, joins)
        elif given.format == "ubi":
            self.format = Ubi(given, self.wanted, joins)
        elif given.paths:
            self.format = Mapped(given.paths, given.first_position, self.wanted)
        else:
            self.format = native_format(self.wanted)

    @property
    def native(self) -> bool:
        return isinstance(self.format, Native)

    def prepare(self, records: Iterable[bytes | None]) -> str | None:
        """Fetches the schemas that the records need. Returns why it can't yet."""
        return self.registry.fetch(records) if self.registry else None

    def mismatch(self, seen: Seen) -> InputError | None:
        """What is wrong with the settings, going by the sum of all `Decoded.seen` so far."""
        return self.format.mismatch(seen) if seen["records"] else None

    def decode(self, records: Sequence[Record], verbatim: bool = False) -> Decoded:
        """`verbatim` also keeps the items' ids as written, and each list as a native event."""
        unframed, rejections = dict(enumerate(records)), []
        for index, record in enumerate(records) if self.registry else ():
            try:
                unframed[index] = self.registry.unframe(record)  # type: ignore[union-attr]
            except BadRecord as error:
                rejections.append(Rejection(index, error.reason, str(error)))
                del unframed[index]
        decoded = self.format.decode(unframed, verbatim)
        rejections += (self._hinted(each, unframed[each.record]) for each in decoded.rejections)
        return replace(decoded, rejections=sorted(rejections))

    def _hinted(self, rejection: Rejection, record: Record) -> Rejection:
        """Adds the setting that would read the record, if there is one."""
        hint = None
        if isinstance(record, bytes) and record.startswith(b"\0") and not self.registry:
            hint = "it looks like Avro: set `input.registry.url`"
        elif self.native and rejection.reason == "bad_field":
            hint = _other_format(record)
        return rejection._replace(detail=f"{rejection.detail}; {hint}") if hint else rejection


def _other_format(record: Record) -> str | None:
    try:
        fields = parse_object(record)
    except BadRecord:
        return None
    if "time" in fields:
        return None
    if fields.get("event") in ("ranking", "interaction", *LABEL_EVENTS):
        return _METARANK
    if fields.keys() & {"action_name", "user_query", "query_response_hit_ids"}:
        return _UBI
    return _UBI if "ubi" in str(fields.get("index")) else _MAPPED
