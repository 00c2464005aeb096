"""JSON of the user's own shape, read by the paths in `input.paths`."""

from collections import Counter
from itertools import compress

import numpy as np

from monitor.config.formats import PathSettings
from monitor.core.coded import as_objects
from monitor.core.errors import InputError
from monitor.core.fields import fields_for
from monitor.core.kinds import ByName, WantedFields
from monitor.core.labels import scalar_text
from monitor.formats.events import Events
from monitor.formats.format import Format, Found, Seen
from monitor.formats.paths import NOTHING, PathValues, without_blanks
from monitor.formats.positions import Counting, miscounted
from monitor.formats.record_types import record_type
from monitor.formats.records import Parsed


class Mapped(Format):
    """Takes each field from its path, in the records that pass the tests under `where`."""

    def __init__(self, settings: PathSettings, first_position: int, wanted: WantedFields) -> None:
        given = {field: getattr(settings, field.name) for field in fields_for(wanted)}
        self._where = settings.where
        self._paths = {f.name: path for f, path in given.items() if isinstance(path, str)}
        self._by_name = {f: paths for f, paths in given.items() if isinstance(f.kind, ByName)}
        # By the setting's key, such as `score` or `labels.brand`.
        self._settings = self._paths | {
            f"{field.name}.{name}": path
            for field, paths in self._by_name.items()
            for name, path in paths.items()
        }
        self._names = {key: f"`{p}` (`input.paths.{key}`)" for key, p in self._settings.items()}
        self._countings = {
            name: Counting(self._paths[name], first_position)
            for name in ("position", "original_position")
            if name in self._paths
        }
        self._all_paths = [*self._settings.values(), *self._where]
        super().__init__(wanted, record_type(self._all_paths))

    def find(self, records: Parsed) -> Found:
        seen: Seen = Counter()
        found = PathValues.of(self._all_paths, records)
        indices, picked = records.indices, [True] * len(records.indices)
        for path, allowed in self._where.items():
            passed = [scalar_text(value) in allowed for value in found.at(path)]
            seen["where", path] += any(passed)
            picked = [a and b for a, b in zip(picked, passed, strict=True)]
        seen["lists"] += sum(picked)
        events = self._events(list(compress(indices, picked)), found.where(picked), seen)
        ignored = [index for index, kept in zip(indices, picked, strict=True) if not kept]
        return Found(events, ignored=ignored, seen=seen)

    def mismatch(self, seen: Seen) -> InputError | None:
        if self._where and not seen["lists"]:
            failed = {p: values for p, values in self._where.items() if not seen["where", p]}
            tests = (
                f"{' or '.join(map(repr, v))} at `{p}`" for p, v in (failed or self._where).items()
            )
            return InputError(
                f"`input.paths.where`: no record has {' and '.join(tests)}; "
                "check the path and the letter case"
            )
        if unmatched := [name for key, name in self._names.items() if not seen["value", key]]:
            return InputError(
                f"no ranking has a value at {', '.join(unmatched)}; mend or remove the path"
            )
        return miscounted(seen)

    def _events(self, indices: list[int], found: PathValues, seen: Seen) -> Events:
        events = Events.at_paths(indices, found, self._paths, self._names)
        events.values["item"] = without_blanks(events.values["item"])
        by_key = dict(events.values)
        for field, paths in self._by_name.items():
            columns = {}
            for name, path in paths.items():
                key = f"{field.name}.{name}"
                needed = name in (self.wanted.attributes or paths)
                columns[name] = by_key[key] = (
                    events.for_items(
                        field.name if needed else None, found.entries(path), self._names[key]
                    )
                    if field.per_item
                    else found.at(path)
                )
            if columns:
                events.values[field.name] = as_objects(columns, len(columns[name]))
        for key, values in by_key.items():
            seen["value", key] += any(value not in NOTHING for value in values)
        for name, counting in self._countings.items():
            positions = events.values[name] = counting.from_one(events.values[name], seen)
            for event in events.owners(np.flatnonzero(positions == 0)) if counting.first else ():
                events.blame(event, name, counting.zero_fault)
        self._check_single_items(events)
        return events

    def _check_single_items(self, events: Events) -> None:
        """Checks the records with no array of items. One item alone is a single impression."""
        assert events.whole is not None
        for event in np.flatnonzero(~events.whole & (events.lengths == 0)).tolist():
            events.blame(event, "item", f"{events.name('item')} is missing")
        alone = np.flatnonzero(~events.whole & (events.lengths == 1)).tolist()
        if "position" not in self._paths:
            fault = "finds one item and no array, which needs a `position` too"
            for event in alone:
                events.blame(event, "item", f"{events.name('item')} {fault}")
        elif alone and "ranking" in self._paths:
            # The rest of its list has the same id and time, and is no duplicate of it.
            identity = events.identity = list(events.values["ranking"])
            rows = events.lengths.cumsum()[alone] - 1
            places = events.values["position"][rows].tolist()
            for event, row, place in zip(alone, rows.tolist(), places, strict=True):
                if identity[event] not in NOTHING:
                    ranking, item = map(scalar_text, (identity[event], events.values["item"][row]))
                    identity[event] = f"{ranking} [{place:.0f}] {item}"
