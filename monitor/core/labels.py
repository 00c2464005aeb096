"""Group labels in their one normal form."""

import re
import unicodedata
from collections.abc import Mapping

from monitor.core import limits
from monitor.core.errors import BadRecord

Label = tuple[tuple[str, float], ...]  # groups with their probabilities; () is unknown
Labels = tuple[tuple[str, Label], ...]  # a label for each attribute that has a known one

OTHER = "(other)"  # groups and slices past their limit
MISSING = "(missing)"  # the slice of events that lack the field

USER = "user."  # starts the name of an attribute of the list's user
POSITION = "list.position"  # the attribute whose groups are the positions of the top

_ROUNDING = 0.02  # probabilities printed to two places may sum to a little over 1


def normalise(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip().lower().replace("\N{NO-BREAK SPACE}", " "))


def of_items(attribute: str) -> bool:
    return attribute != POSITION and not attribute.startswith(USER)


def plain(text: str) -> str:
    """A label from an event must not steer a terminal, or forge a line of a log."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def scalar_text(value: object) -> str:
    """Spell a JSON scalar as a table would hold it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).strip()


def read_label(value: object) -> Label:
    """Read a group's name, or probabilities by name."""
    if isinstance(value, list):
        raise BadRecord("bad_label", "a label in `groups` must be text or probabilities by group")
    if not isinstance(value, dict):
        name = _name(value)
        return ((name, 1.0),) if name else ()
    shares: dict[str, float] = {}
    for key, share in value.items():
        if isinstance(share, bool) or not isinstance(share, int | float) or not 0 <= share <= 1:
            raise BadRecord("bad_label", "a probability in `groups` must be a number from 0 to 1")
        if share and (name := _name(key)):
            shares[name] = shares.get(name, 0) + share
    total = sum(sorted(shares.values()))
    if total > 1 + _ROUNDING:
        raise BadRecord("bad_label", "the probabilities of a label in `groups` sum to more than 1")
    return tuple(sorted((name, share / max(total, 1)) for name, share in shares.items()))


def read_labels(groups: Mapping[str, object]) -> Labels:
    labels = {_name(attribute): read_label(value) for attribute, value in groups.items()}
    return tuple(sorted((name, label) for name, label in labels.items() if name and label))


def _name(value: object) -> str:
    name = normalise(scalar_text(value))
    if len(name) > limits.LABEL_CHARS:
        raise BadRecord("too_large", f"a label is longer than {limits.LABEL_CHARS} characters")
    return name
