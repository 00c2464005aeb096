"""What every shape has in common: it turns one record into a native event."""

from collections import Counter
from typing import Any, NamedTuple, Protocol

import msgspec

from monitor.core import limits
from monitor.core.errors import BadRecord
from monitor.core.feedback import showing_nothing
from monitor.core.labels import scalar_text
from monitor.formats.native.events import read_record

Record = dict[str, Any]

_OBJECT: msgspec.json.Decoder[Record] = msgspec.json.Decoder(Record)
_ONES_TO_A_ZERO = 20  # with fewer zeros than that, they are stray faults, as in a table


class Ranking(NamedTuple):
    event: Record  # native
    positions: list[int] | None = None  # of its items, rising; by default 1, 2, 3...
    whole: bool = True  # false for an impression that is known apart from its list


class Format(Protocol):
    def ranking(self, record: Record) -> Ranking | None:
        """None for a sound record that is no ranking. Raises BadRecord."""

    def mismatch(self) -> str | None:
        """What the records so far say is wrong with the settings, with the remedy."""


def click(time: object, ranking: object, item: object) -> Ranking | None:
    """Feedback for replay to join. None for a click that wasn't on a ranked item."""
    if ranking in (None, "") or item is None:
        return None
    return Ranking(showing_nothing(time, ranking, [{"id": item, "click": True}]))


def parse_object(record: bytes | None) -> Record:
    return read_record(record, _OBJECT)


class Positions:
    """Reads the positions at one path, and notices when they count from 0 unannounced."""

    def __init__(self, path: str, first: int, remedy: str) -> None:
        self._path, self._first, self._remedy = path, first, remedy
        self._met: Counter[int] = Counter()

    def read(self, value: object) -> int:
        """Counted from 1."""
        text = scalar_text(value)
        if not (text.isascii() and text.isdigit() and len(text) < len(str(limits.POSITION))):
            cause = "is missing" if value is None else f"must be a count under {limits.POSITION}"
            raise BadRecord("bad_field", f"the position at `{self._path}` {cause}")
        if (number := int(text)) < 2:
            self._met[number] += 1
        if number < self._first:
            raise BadRecord(
                "bad_field", f"`{self._path}` is 0; if it counts from 0, {self._remedy}"
            )
        return number + 1 - self._first

    def mismatch(self) -> str | None:
        if self._first and self._met[0] and self._met[0] * _ONES_TO_A_ZERO >= self._met[1]:
            return f"the positions at `{self._path}` count from 0; {self._remedy}"
        if not (self._first or self._met[0]) and self._met[1] >= _ONES_TO_A_ZERO:
            return (
                f"the positions at `{self._path}` are set to count from 0, but start at 1; "
                "check `input.first_position` and, for UBI, `input.ubi.from_zero`"
            )
        return None
