"""JSON of any shape, by the paths in the settings."""

from typing import Any

from monitor.config.field_paths import getter
from monitor.config.formats import PathSettings
from monitor.core import limits
from monitor.core.errors import BadRecord
from monitor.core.labels import scalar_text
from monitor.formats.format import Positions, Ranking, Record

_FROM_ZERO = "set `input.first_position: 0`"


class Mapped:
    def __init__(self, settings: PathSettings, first_position: int) -> None:
        self._settings = settings
        self._paths = {key: path for key, path in settings if isinstance(path, str)}
        for part in ("labels", "user_labels", "context"):
            self._paths |= {f"{part}.{name}": p for name, p in getattr(settings, part).items()}
        self._getters = {key: getter(path) for key, path in self._paths.items()}
        self._unmatched = dict(self._paths)
        self._unpicked = dict(settings.where)
        self._picked = False
        self._positions = {
            key: Positions(self._paths[key], first_position, _FROM_ZERO)
            for key in ("position", "original_position")
            if key in self._paths
        }

    def ranking(self, record: Record) -> Ranking | None:
        if not self._picks(record):
            return None
        settings = self._settings
        found = {key: get(record) for key, get in self._getters.items()}
        for key in [key for key in self._unmatched if _holds_a_value(found[key])]:
            del self._unmatched[key]
        whole = isinstance(found["item"], list)
        ids = found["item"] if whole else [found["item"]]
        for key, values in (("time", [found["time"]]), ("item", ids)):
            if None in values:
                raise self._bad(key, "finds nothing")
        if len(ids) > limits.LIST_ITEMS:
            raise BadRecord("too_large", f"the list has more than {limits.LIST_ITEMS} items")
        if not (whole or settings.position):
            raise self._bad("item", "finds one item and no array, which needs a `position` too")
        items, positions = self._items(found, ids), None
        if settings.position:
            column = self._column(found, "position", len(ids))
            positions = list(map(self._positions["position"].read, column))
            if len(set(positions)) < len(positions):
                raise self._bad("position", "gives two items one position")
            items = [items[at] for at in sorted(range(len(ids)), key=positions.__getitem__)]
            positions.sort()
        ranking = found.get("ranking")
        if ranking is not None and not whole:  # the rest of its list has the same id and time
            ranking = f"{scalar_text(ranking)} {positions} {scalar_text(ids[0])}"
        groups = {name: found[f"user_labels.{name}"] for name in settings.user_labels}
        event = {
            "id": ranking,
            "time": found["time"],
            "shown": found.get("shown"),
            "items": items,
            "user": {"id": found.get("user"), "groups": groups},
            "context": {name: found[f"context.{name}"] for name in settings.context},
        }
        return Ranking(event, positions, whole)

    def mismatch(self) -> str | None:
        if self._settings.where and not self._picked:
            wanted = (self._unpicked or self._settings.where).items()
            tests = " and ".join(f"{' or '.join(map(repr, vs))} at `{p}`" for p, vs in wanted)
            return f"`input.paths.where`: no record has {tests}; check the path and the letter case"
        if self._unmatched and self._picked:
            paths = ", ".join(f"`{p}` (`input.paths.{key}`)" for key, p in self._unmatched.items())
            return f"no ranking has a value at {paths}; mend or remove the path"
        return next(filter(None, (each.mismatch() for each in self._positions.values())), None)

    def _picks(self, record: Record) -> bool:
        picked = True
        for path, values in self._settings.where.items():
            if scalar_text(getter(path)(record)) in values:
                self._unpicked.pop(path, None)
            else:
                picked = False
        self._picked |= picked
        return picked

    def _items(self, found: Record, ids: list[Any]) -> list[Record]:
        items: list[Record] = [{"id": each, "groups": {}} for each in ids]
        if "score" in found:
            for item, score in zip(items, self._column(found, "score", len(ids)), strict=True):
                item["score"] = score
        if "original_position" in found:
            column = self._column(found, "original_position", len(ids))
            for item, value in zip(items, column, strict=True):
                if value is not None:
                    item["original_position"] = self._positions["original_position"].read(value)
        for name in self._settings.labels:
            column = self._column(found, f"labels.{name}", len(ids))
            for item, label in zip(items, column, strict=True):
                item["groups"][name] = label
        return items

    def _column(self, found: Record, key: str, count: int) -> list[Any]:
        """A value for each item."""
        values = found[key]
        if values is None or values == []:  # a warehouse writes an array that is null as []
            return [None] * count
        values = values if isinstance(values, list) else [values]
        if len(values) != count:
            raise self._bad(key, f"finds {len(values)} values for {count} items")
        return list(values)

    def _bad(self, key: str, fault: str) -> BadRecord:
        return BadRecord("bad_field", f"`{self._paths[key]}` (`input.paths.{key}`) {fault}")


def _holds_a_value(found: Any) -> bool:
    return any(v is not None for v in found) if isinstance(found, list) else found is not None
