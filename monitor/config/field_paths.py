"""Paths to the fields of a JSON record, such as `properties.products[].product_id`."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from monitor.core.labels import scalar_text

Getter = Callable[[Any], Any]

_NOTHING = ("", "(not set)")  # the second is how Google Analytics writes null
_NAME = r'"[^"]+"|[^\s.\[\]|"=](?:[^.\[\]|"=]*[^\s.\[\]|"=])?'
_STEP = re.compile(
    rf"(?:^|(?<=.)\.)(?P<name>{_NAME})"
    rf"|\[(?:(?P<each>\*?)|(?P<index>\d+)|\s*(?P<key>{_NAME})\s*=\s*(?P<text>{_NAME})\s*)\]"
)
_SYNTAX = (
    "write a path such as a.b, items[].id for each entry of an array, items[0].id, "
    'params[key=page].value, "a.b" for a name with a dot, or a | b for the first that is there'
)


@cache
def getter(path: str) -> Getter:
    """What reads the path: a value, a list of them after `[]`, or None. Raises ValueError."""
    parts = re.split(r'\|(?=(?:[^"]*"[^"]*")*[^"]*$)', path)
    first, *others = (_compile(part.strip().removeprefix("$.")) for part in parts)
    for other in others:
        first = partial(_either, first, other)
    return first


def checked(path: str) -> str:
    getter(path)
    return path


def _compile(path: str) -> Getter:
    steps = list(_STEP.finditer(path))
    if not steps or "".join(step[0] for step in steps) != path:
        raise ValueError(_SYNTAX)
    if sum(step["each"] is not None for step in steps) > 1:
        raise ValueError("a path can go through each entry of one array only; keep one `[]`")
    rest: Getter = _value
    for step in reversed(steps):
        if step["name"]:
            rest = partial(_field, step["name"].strip('"'), rest)
        elif step["index"]:
            rest = partial(_entry, int(step["index"]), rest)
        elif step["key"]:
            rest = partial(_matching, step["key"].strip('"'), step["text"].strip('"'), rest)
        else:
            rest = partial(_each, rest)
    return rest


def _value(value: Any) -> Any:
    return None if value in _NOTHING else value


def _field(name: str, rest: Getter, value: Any) -> Any:
    return rest(value.get(name)) if isinstance(value, dict) else None


def _entry(index: int, rest: Getter, value: Any) -> Any:
    return rest(value[index]) if isinstance(value, list) and index < len(value) else None


def _matching(key: str, text: str, rest: Getter, value: Any) -> Any:
    for entry in value if isinstance(value, list) else ():
        if isinstance(entry, dict) and scalar_text(entry.get(key)) == text:
            return rest(entry)
    return None


def _each(rest: Getter, value: Any) -> Any:
    return list(map(rest, value)) if isinstance(value, list) else None


def _either(first: Getter, second: Getter, record: Any) -> Any:
    found = first(record)
    if found is None:
        return second(record)
    if isinstance(found, list) and None in found:
        others = second(record)
        if isinstance(others, list) and len(others) == len(found):
            return [b if a is None else a for a, b in zip(found, others, strict=True)]
    return found
