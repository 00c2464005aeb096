"""Gives a section of the settings one key for each field of an event."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from pydantic import create_model

from monitor.config.section import Section
from monitor.core.fields import SINGLE_FIELDS

S = TypeVar("S", bound=type[Section])


def with_field_keys(kind: Any, some_required: bool = False) -> Callable[[S], S]:
    """A class decorator. With `some_required`, the fields that every event needs must be set."""

    def extend(section: S) -> S:
        keys: dict[str, Any] = {
            field.name: (kind, ...) if some_required and field.required else (kind | None, None)
            for field in SINGLE_FIELDS
        }
        name, module, doc = section.__name__, section.__module__, section.__doc__
        return cast(S, create_model(name, __base__=section, __module__=module, __doc__=doc, **keys))

    return extend
