"""Metarank's events. Those of items and users carry labels, and interactions clicks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from monitor.config.settings import Settings
from monitor.core.errors import BadRecord
from monitor.core.labels import Label, normalise, read_label, scalar_text
from monitor.core.times import parse_time
from monitor.formats.format import Ranking, Record, click
from monitor.labels.history import LabelHistory


class Histories(NamedTuple):
    items: LabelHistory
    users: LabelHistory

    @classmethod
    def of(cls, settings: Settings, thin: bool = False) -> "Histories":
        return cls(
            LabelHistory(settings.label_fields, thin), LabelHistory(settings.user_fields, thin)
        )


class Metarank:
    def __init__(
        self, settings: Settings, histories: Histories | None, joins: bool = False
    ) -> None:
        """Without `histories`, item and user events are checked, and their labels not kept."""
        self._attributes, self._sliced = settings.label_fields, settings.context_fields
        self._of_users, self._histories = settings.user_fields, histories
        self._ranked, self._joins = False, joins

    def ranking(self, record: Record) -> Ranking | None:
        kind = record.get("event")
        if kind == "ranking":
            self._ranked = True
            return Ranking(self._event(record))
        if kind in ("item", "user"):
            self.learn(record)
        elif kind != "interaction":
            raise BadRecord("bad_field", "`event` must be ranking, item, user or interaction")
        elif self._joins and record.get("type") == "click":
            return click(_timestamp(record), record.get("ranking"), record.get("item"))
        return None

    def mismatch(self) -> str | None:
        if self._ranked:
            return None
        return 'no record has "event": "ranking"; add those that do, or change `input.format`'

    def learn(self, record: Record) -> str:
        """Take in an item or user event. Returns the id of the item or the user."""
        kind = record["event"]
        owner = record.get(kind)
        if not isinstance(owner, str | int) or owner == "":
            raise BadRecord("bad_field", f"`{kind}` must hold the {kind}'s id")
        time = parse_time(_timestamp(record))
        fields, named = _fields(record), self._attributes if kind == "item" else self._of_users
        labels = _labels(fields, named) if named or kind == "item" else {}  # no rule, no user data
        if self._histories:
            history = self._histories.items if kind == "item" else self._histories.users
            history.add(str(owner), time, labels)
        return str(owner)

    def _event(self, record: Record) -> Record:
        listed = record.get("items")
        if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
            raise BadRecord("bad_field", "`items` must be an array of objects")
        items = []
        for item in listed:
            fields = _fields(item)
            given = {normalise(name): value for name, value in fields.items()} if fields else {}
            groups = {name: _shared(given[name]) for name in self._attributes if name in given}
            score = fields.get("relevancy", item.get("relevancy"))
            items.append({"id": item.get("id"), "score": score, "groups": groups})
        context = {"tenant": record.get("tenant")} | _fields(record)
        return {
            "id": record.get("id"),
            "time": _timestamp(record),
            "items": items,
            "user": {"id": record.get("user") or record.get("session")},
            "context": {name: context.get(name) for name in self._sliced},
        }


def _timestamp(record: Record) -> str | int | float:
    time = record.get("timestamp")
    if not isinstance(time, str | int | float):
        raise BadRecord("bad_field", "`timestamp` is missing")
    return time


def _fields(record: Record) -> Record:
    try:
        return {str(field["name"]): field.get("value") for field in record.get("fields") or ()}
    except (TypeError, KeyError):
        raise BadRecord("bad_field", "`fields` must be an array of names with values") from None


def _shared(value: Any) -> Any:
    """An item with several values belongs to each in equal parts."""
    if not isinstance(value, list):
        return value
    names = {normalise(scalar_text(each)) for each in value} - {""}
    return {name: 1 / len(names) for name in names}


def _labels(fields: Record, named: Sequence[str]) -> dict[str, Label | None]:
    fields = {normalise(name): value for name, value in fields.items()}
    if named:
        return {name: read_label(_shared(fields[name])) for name in named if name in fields}
    return {name: _if_a_group(value) for name, value in fields.items()}


def _if_a_group(value: Any) -> Label | None:
    if isinstance(value, list | dict) or (isinstance(value, float) and not value.is_integer()):
        return None
    try:
        return read_label(value)
    except BadRecord:
        return None
