"""The names in the settings' paths, which decide the keys that a Protobuf message is given."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from monitor.config.field_paths import parse_path


class PathNames(NamedTuple):
    """The names of fields that paths go through."""

    used: frozenset[str]
    of_items: frozenset[str]  # those on the way to the items, where an empty array isn't missing

    @classmethod
    def of(cls, paths: Iterable[str], item: str | None = None) -> Self:
        """`item` is the path of the items' ids."""
        steps = [step for path in paths for steps in parse_path(path) for step in steps]
        used = {step.name for step in steps if step.name} | {s.match[0] for s in steps if s.match}
        # An empty array at an earlier alternative would hide the later ones.
        last = parse_path(item)[-1] if item else ()
        return cls(frozenset(used), frozenset(step.name for step in last if step.name))
