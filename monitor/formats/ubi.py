"""OpenSearch's User Behavior Insights: queries with their hits, and events."""

from contextlib import suppress
from typing import Any

import msgspec

from monitor.config.field_paths import getter
from monitor.config.settings import Settings
from monitor.core import limits
from monitor.core.errors import BadRecord
from monitor.core.labels import plain, scalar_text
from monitor.formats.format import Positions, Ranking, Record, click

_HITS = "query_response_hit_ids"
_OBJECT = "event_attributes.object.object_id"
_ORDINAL = "event_attributes.position.ordinal"
_BULK_ACTIONS = {"index", "create"}


class _Search(msgspec.Struct):
    skipped: int = msgspec.field(default=0, name="from")


class Ubi:
    def __init__(self, settings: Settings, joins: bool = False) -> None:
        self._input, self._sliced = settings.input, settings.context_fields
        self._by_hits = settings.input.ubi.exposure == "hits"
        self._positions: dict[str, Positions] = {}  # by application
        self._ranked, self._joins = False, joins

    def ranking(self, record: Record) -> Ranking | None:
        if isinstance(record.get("_source"), dict):  # as a search of the index returns it
            record = record["_source"]
        if action := record.get("action_name"):
            if action == "click" and self._joins:
                item = getter(_OBJECT)(record)
                return click(record.get("timestamp"), record.get("query_id"), item)
            return self._impression(record) if action == "impression" else None
        if record.keys() & {"query_id", "user_query", _HITS}:
            return self._hits(record)
        if len(record) == 1 and record.keys() <= _BULK_ACTIONS:
            return None
        raise BadRecord("bad_field", "a UBI record needs `action_name` or `query_id`")

    def mismatch(self) -> str | None:
        if self._ranked:
            return next(filter(None, (p.mismatch() for p in self._positions.values())), None)
        if self._by_hits:
            return f"no query has `{_HITS}`; to count events, set `input.ubi.exposure: impressions`"
        return "no event's `action_name` is impression; set `input.ubi.exposure: hits`"

    def _hits(self, query: Record) -> Ranking | None:
        hits = query.get(_HITS)
        if not (self._by_hits and hits):
            return None
        self._ranked = True
        if not isinstance(hits, list):
            raise BadRecord("bad_field", f"`{_HITS}` must be an array")
        # A query's id is used again for other searches, even within a millisecond.
        name = query.get("query_response_id") or (
            query.get("query_id") and [query["query_id"], hits]
        )
        first = _skipped(query.get("query")) + 1
        event = self._event(query, name, hits, query.get("query_attributes"))
        return Ranking(event, list(range(first, first + len(hits))))

    def _impression(self, record: Record) -> Ranking | None:
        if self._by_hits:
            return None
        self._ranked = True
        if (item := getter(_OBJECT)(record)) is None:
            raise BadRecord("bad_field", f"`{_OBJECT}` is missing")
        position = self._ordinals(scalar_text(record.get("application"))).read(
            getter(_ORDINAL)(record)
        )
        known = [record.get("query_id"), record.get("client_id")]
        name = any(known) and [*known, item, position]
        event = self._event(record, name, [item], record["event_attributes"])
        return Ranking(event, [position], whole=False)

    def _ordinals(self, application: str) -> Positions:
        if application in self._positions:
            return self._positions[application]
        remedy = f"add {plain(application[:80])!r} to `input.ubi.from_zero`"
        positions = Positions(
            _ORDINAL,
            0 if application in self._input.ubi.from_zero else self._input.first_position,
            remedy if application else "set `input.first_position: 0`",
        )
        if len(self._positions) < limits.SLICES:
            self._positions[application] = positions
        return positions

    def _event(self, record: Record, name: Any, items: list[Any], attributes: Any) -> Record:
        if record.get("timestamp") is None:
            raise BadRecord("bad_field", "`timestamp` is missing")
        context = (attributes if isinstance(attributes, dict) else {}) | record
        return {
            "id": str(name) if name else None,
            "time": record["timestamp"],
            "items": [{"id": item} for item in items],
            "user": {"id": record.get("user_id") or record.get("client_id")},
            "context": {field: context.get(field) for field in self._sliced},
        } | ({"_ranking": record.get("query_id")} if self._joins else {})


def _skipped(search: object) -> int:
    """The hits before this page, from the search request that the plugin logs as text."""
    if isinstance(search, str):
        with suppress(msgspec.DecodeError, RecursionError):  # other clients log free text
            skipped = msgspec.json.decode(search, type=_Search, strict=False).skipped
            return min(max(skipped, 0), limits.POSITION)
    return 0
