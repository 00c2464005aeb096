"""Records of any shape and encoding to columns, by way of native events."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from monitor.config.settings import Settings
from monitor.core.batch import Batch, Decoded, Rejection
from monitor.core.errors import BadRecord
from monitor.core.feedback import from_feedback, is_feedback
from monitor.core.fields import Wanted
from monitor.formats.format import Format, Ranking, parse_object
from monitor.formats.mapped import Mapped
from monitor.formats.metarank import Histories, Metarank
from monitor.formats.native.events import decode
from monitor.formats.ubi import Ubi
from monitor.rules.needs import wanted_fields

if TYPE_CHECKING:
    from monitor.formats.avro.registry import SchemaRegistry

log = logging.getLogger(__name__)

_FIRST_LOOK = 100  # records, after which a live run first says that the settings match nothing
_METARANK = "it looks like Metarank's: set `input.format: metarank`"
_UBI = "it looks like UBI: set `input.format: ubi`"
_MAPPED = "for JSON of another shape, set `input.paths`"


def open_registry(settings: Settings) -> "SchemaRegistry | None":
    if settings.input.registry is None:
        return None
    from monitor.formats.avro.registry import SchemaRegistry  # JSON doesn't need fastavro

    return SchemaRegistry(settings.input.registry)


class Decoder:
    """Called as `events.decode` is."""

    def __init__(
        self, settings: Settings, live: bool = False, registry: "SchemaRegistry | None" = None
    ) -> None:
        """Pass an earlier decoder's `registry` to keep the schemas that it has fetched."""
        self._live, self.wanted = live, wanted_fields(settings)
        self.registry = registry or open_registry(settings)
        learns = settings.input.format == "metarank" and not live
        self.histories = Histories.of(settings) if learns else None
        given, self._met, self._look = settings.input, 0, _FIRST_LOOK
        self._shape: Format | None = None
        joins = "click" in self.wanted.extras and not self._live
        if given.format == "metarank":
            self._shape = Metarank(settings, self.histories, joins)
        elif given.format == "ubi":
            self._shape = Ubi(settings, joins)
        elif given.paths:
            self._shape = Mapped(given.paths, given.first_position)

    @property
    def native(self) -> bool:
        return self._shape is None

    def prepare(self, records: Iterable[bytes | None]) -> str | None:
        """Why the records can't be decoded yet, if they can't."""
        return self.registry.fetch(records) if self.registry else None

    def mismatch(self) -> str | None:
        """What the records so far say is wrong with the settings, with the remedy."""
        return self._shape.mismatch() if self._shape and self._met else None

    def decode(self, records: Sequence[bytes | None], verbatim: bool = False) -> Decoded:
        wanted = self.wanted
        if self._shape or self.registry:
            decoded = self._convert(records, wanted, verbatim)
        else:
            decoded = decode(records, wanted, verbatim)
            # Feedback has no `items`. Looking among the rejects costs other streams nothing.
            if any(is_feedback(records[each.record]) for each in decoded.rejections):
                decoded = self._convert(records, wanted, verbatim)
        if decoded.rejections:
            hinted = [self._hinted(each, records[each.record]) for each in decoded.rejections]
            decoded = replace(decoded, rejections=hinted)
        if self._live and self._met >= self._look:
            self._look = self._met * 10
            if mismatch := self.mismatch():
                log.warning("After %d records, %s.", self._met, mismatch)
        return decoded

    def _convert(self, records: Sequence[bytes | None], wanted: Wanted, verbatim: bool) -> Decoded:
        shape, registry = self._shape, self.registry
        events, rankings, indices, rejections, ignored = [], [], [], [], []
        for index, record in enumerate(records):
            try:
                record = registry.as_json(record) if registry else record
                if shape:
                    fields = parse_object(record)
                    self._met += 1
                    if (ranking := shape.ranking(fields)) is None:
                        ignored.append(index)
                        continue
                    record = msgspec.json.encode(ranking.event)
                    rankings.append(ranking)
                elif is_feedback(record):
                    event = from_feedback(record or b"")
                    if not {"click", "rating"} & {*wanted.extras}:  # no measure reads feedback
                        ignored.append(index)
                        continue
                    record = msgspec.json.encode(event)
            except BadRecord as error:
                rejections.append(Rejection(index, error.reason, str(error)))
            except RecursionError:
                rejections.append(Rejection(index, "too_large", "the record is nested too deeply"))
            else:
                events.append(record)
                indices.append(index)
        decoded = decode(events, wanted, verbatim)
        refused = {each.record for each in decoded.rejections}
        rejections += [each._replace(record=indices[each.record]) for each in decoded.rejections]
        batch = _placed(decoded.batch, [r for at, r in enumerate(rankings) if at not in refused])
        return replace(decoded, batch=batch, rejections=sorted(rejections), ignored=ignored)

    def _hinted(self, rejection: Rejection, record: bytes | None) -> Rejection:
        """Name the setting that would read the record."""
        hint = None
        if record and record[0] == 0 and not self.registry:
            hint = "it looks like Avro: set `input.registry.url`"
        elif record and self.native and rejection.reason == "bad_field":
            hint = _other_shape(record)
        return rejection._replace(detail=f"{rejection.detail}; {hint}") if hint else rejection


def _other_shape(record: bytes) -> str | None:
    try:
        fields = parse_object(record)
    except BadRecord:
        return None
    if "time" in fields:
        return None
    if fields.get("event") in ("ranking", "item", "user", "interaction"):
        return _METARANK
    if fields.keys() & {"action_name", "user_query", "query_response_hit_ids"}:
        return _UBI
    return _UBI if "ubi" in str(fields.get("index")) else _MAPPED


def _placed(batch: Batch, rankings: list[Ranking]) -> Batch:
    """A native event counts its items from 1, so the true positions are put in afterwards."""
    if not any(ranking.positions for ranking in rankings):
        return batch
    each = (r.positions or range(1, len(r.event["items"]) + 1) for r in rankings)
    position = np.fromiter(chain.from_iterable(each), np.int64, len(batch.item))
    last_shown = np.append(0, position)[batch.offsets[:-1] + batch.shown]
    return replace(
        batch,
        position=position,
        shown=np.where(batch.shown > 0, last_shown, 0),
        whole=np.array([ranking.whole for ranking in rankings]),
    )
