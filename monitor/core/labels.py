"""Reads group labels into one normal form, whatever the format that they came in."""

import re
import unicodedata
from collections.abc import Collection, Mapping

from monitor.core import limits
from monitor.core.errors import BadRecord

Label = tuple[tuple[str, float], ...]  # groups with their probabilities; () is unknown
Labels = tuple[tuple[str, Label], ...]  # a label for each attribute that has a known one

OTHER = "(other)"  # groups and slices past their limit
MISSING = "(missing)"  # the slice of events that lack the field

USER = "user."  # starts the name of an attribute of the list's user
POSITION = "list.position"  # the attribute whose groups are the positions of the top

# Starts the names of tables that belong to no attribute. No label's name has a capital letter.
INTERNAL = "Internal: "

# How warehouses, spreadsheets and Google Analytics write that there is no value.
NO_VALUE = ("", "NULL", "\\N", "#N/A", "(not set)")
_NO_LABEL = frozenset(word.lower() for word in NO_VALUE)
_WHOLE = re.compile(r"-?[0-9]+\.0")
_ROUNDING = 0.02  # probabilities printed to two places may sum to a little over 1


def normalise(text: str) -> str:
    """The one spelling of a group's, an attribute's or a column's name."""
    text = unicodedata.normalize("NFC", text.strip().lower().replace("\N{NO-BREAK SPACE}", " "))
    # A column of whole numbers with gaps is saved as 1.0, where JSON and Parquet give 1.
    return text[:-2] if text.endswith(".0") and _WHOLE.fullmatch(text) else text


def of_items(attribute: str) -> bool:
    """Whether the attribute is one of items, and not of users or positions."""
    return attribute != POSITION and not attribute.startswith((USER, INTERNAL))


def plain(text: str) -> str:
    """Escapes control characters, so that a label can't steer a terminal or forge a log line."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def scalar_text(value: object) -> str:
    """Spell a JSON scalar as a table would hold it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None or value != value else str(value).strip()


def read_label(value: object) -> Label:
    """Read a group's name, or probabilities by name."""
    if isinstance(value, list):
        raise BadRecord("bad_label", "a label in `groups` must be text or probabilities by group")
    if not isinstance(value, dict):
        name = _name(value)
        return () if name in _NO_LABEL else ((name, 1.0),)
    shares: dict[str, float] = {}
    for key, share in value.items():
        if isinstance(share, bool) or not isinstance(share, int | float) or not 0 <= share <= 1:
            raise BadRecord("bad_label", "a probability in `groups` must be a number from 0 to 1")
        if share and (name := _name(key)) not in _NO_LABEL:
            shares[name] = shares.get(name, 0) + share
    total = sum(sorted(shares.values()))
    if total > 1 + _ROUNDING:
        raise BadRecord("bad_label", "the probabilities of a label in `groups` sum to more than 1")
    return tuple(sorted((name, share / max(total, 1)) for name, share in shares.items()))


def read_labels(groups: Mapping[str, object], needed: Collection[str] | None = None) -> Labels:
    """Reads labels by attribute. Only those `needed` can be at fault; by default, all."""
    labels = {}
    for attribute, value in groups.items():
        try:
            labels[_name(attribute)] = read_label(value)
        except BadRecord:
            if needed is None or normalise(attribute) in needed:
                raise
    return tuple(sorted((name, label) for name, label in labels.items() if name and label))


def _name(value: object) -> str:
    name = normalise(scalar_text(value))
    if len(name) > limits.LABEL_CHARS:
        raise BadRecord("too_large", f"a label is longer than {limits.LABEL_CHARS} characters")
    return name
