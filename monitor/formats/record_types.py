"""Makes struct types that keep just what some paths need of a JSON record.

msgspec fills such structs much faster than dicts, and skips every field that no path names.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, reduce
from itertools import chain
from operator import or_
from types import GenericAlias
from typing import Any

import msgspec

from monitor.config.field_paths import PathStep, parse_path


@dataclass
class _Node:
    """A place in a record that some path reaches."""

    fields: dict[str, "_Node"] = field(default_factory=dict)
    entry: "_Node | None" = None
    is_end: bool = False

    def child(self, step: PathStep) -> "_Node":
        if step.name is not None:
            return self.fields.setdefault(step.name, _Node())
        self.entry = self.entry or _Node()
        if step.match:
            self.entry.child(PathStep(step.match[0])).is_end = True
        return self.entry

    def object_type(self) -> Any:
        # msgspec can't give a struct's field a name that JSON would escape.
        if not self.fields or any(re.search(r'[\\"\0-\x1f]', name) for name in self.fields):
            return dict[str, Any]
        fields = [(attribute_for(name), node.type(), None) for name, node in self.fields.items()]
        names = {attribute_for(name): name for name in self.fields}
        return msgspec.defstruct("Object", fields, rename=names, gc=False)

    def type(self) -> Any:
        """It takes any JSON, since a path finds nothing in a value of another type."""
        if self.is_end:
            return Any
        array = GenericAlias(list, self.entry.type() if self.entry else Any)
        return reduce(or_, (self.object_type(), array, str, int, float, bool, None))


def record_type(paths: Iterable[str]) -> Any:
    """A type for msgspec that keeps just what these paths need of a JSON object."""
    root = _Node()
    for steps in chain.from_iterable(map(parse_path, paths)):
        reduce(_Node.child, steps, root).is_end = True
    return root.object_type()


@cache
def attribute_for(name: str) -> str:
    """The attribute in which such a struct holds the field with this name."""
    return f"f{name.encode().hex()}"
