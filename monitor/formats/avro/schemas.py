"""Prepares a writer's schema so that fastavro reads whatever was written with it.

fastavro refuses a default that doesn't fit its type, which older writers allowed. It also fails a
whole record for one value that Python can't hold, such as the largest long as a timestamp.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from fastavro.read import LOGICAL_READERS

_LENIENT = "fairmon-"  # our own names for logical types leave fastavro's other users as they were
_PARTS = ("type", "fields", "items", "values")  # the keys that hold further schemas


def lenient(schema: Any) -> Any:
    """The schema without defaults, in which a logical type's odd value stays as it was written."""
    if isinstance(schema, list):
        return [lenient(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {k: lenient(v) if k in _PARTS else v for k, v in schema.items() if k != "default"}
    if "logicalType" in kept:
        kept["logicalType"] = f"{_LENIENT}{kept['logicalType']}"
    return kept


def _or_as_written(read: Callable[..., Any], value: Any, *schemas: Any) -> Any:
    try:
        return read(value, *schemas)
    except (ArithmeticError, ValueError, TypeError, KeyError):
        return value


LOGICAL_READERS.update(
    {
        name.replace("-", f"-{_LENIENT}", 1): partial(_or_as_written, read)
        for name, read in LOGICAL_READERS.items()
    }
)
