"""Writes events of any format as native events, for `--reranked` and for samples."""

from itertools import islice
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitor.core.arrays import Ints
from monitor.core.coded import Coded
from monitor.core.fields import FIELDS, Field
from monitor.core.kinds import ByName, Flag, Number, Time
from monitor.core.times import format_time
from monitor.formats.events import Events
from monitor.formats.paths import NOTHING


def as_native(events: Events, columns: dict[str, Any], rows: Ints | None) -> NDArray[np.object_]:
    """Each event's JSON. `columns` has the fields as read, and `rows` the items' order."""
    found: dict[str, list[dict[str, Any]]] = {
        parent: [
            {} for _ in range(events.lengths.sum() if parent == "items" else len(events.lengths))
        ]
        for parent in ("", "user", "items")
    }
    for field in FIELDS.values():
        if field.in_lists and field.name in events.values and field.name in columns:
            values = _written(field, events.values[field.name], columns[field.name])
            if field.name == "ranking":
                values = events.identity or values
            for owner, value in zip(found[field.parent], values, strict=True):
                if value not in (*NOTHING, {}):
                    owner[field.key] = value
    items = iter(found["items"] if rows is None else [found["items"][row] for row in rows])
    for event, user, length in zip(found[""], found["user"], events.lengths.tolist(), strict=True):
        event |= {"user": user} if user else {}
        event["items"] = list(islice(items, length))
    return np.fromiter(map(msgspec.json.encode, found[""]), object, len(events.lengths))


def _written(field: Field, given: Any, column: Any) -> list[Any]:
    """Times and numbers as they were read, and all else as it was given."""
    if isinstance(field.kind, Time):
        return list(map(format_time, column.tolist()))
    if isinstance(field.kind, Number):
        kind = bool if isinstance(field.kind, Flag) else int if field.kind.whole else float
        return [kind(number) if number == number else None for number in column.tolist()]
    if not isinstance(given, Coded):
        return list(given)
    values = given.values
    if isinstance(field.kind, ByName):
        values = [{k: v for k, v in each.items() if v not in NOTHING} for each in values]
    return [values[code] for code in given.codes.tolist()]
