"""Clicks and ratings, and the event that carries nothing else."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw, Struct

from monitor.core import limits
from monitor.core.errors import BadRecord

RATING = 100  # at most, either side of 0


def read_click(value: bool | float) -> float:
    """An item that was clicked three times in one list is one clicked item."""
    if not value >= 0:
        raise BadRecord("bad_field", "`click` must be true, false or a count")
    return float(value > 0)


def read_rating(value: float) -> float:
    if abs(value) > RATING:
        raise BadRecord("bad_field", f"`rating` must be a number from -{RATING} to {RATING}")
    return value


class _Entry(Struct):
    id: str | int
    click: bool | float | None = None
    rating: float | None = None
    position: Annotated[int, Meta(ge=1, le=limits.POSITION)] | None = None
    score: float | None = None
    groups: Raw = Raw(b"null")


class _Feedback(Struct):
    time: str | int | float
    feedback: Annotated[list[_Entry], Meta(min_length=1)]
    ranking: str | int | None = None
    id: Raw = Raw(b"null")
    user: Raw = Raw(b"null")
    context: Raw = Raw(b"null")


_KEYS = msgspec.json.Decoder(dict[str, Raw])
_FEEDBACK = msgspec.json.Decoder(_Feedback, strict=False)


def is_feedback(record: bytes | None) -> bool:
    """It has no `items`, so no setting can make it count as a list."""
    if not record or b'"feedback"' not in record or len(record) > limits.MESSAGE_BYTES:
        return False
    try:
        keys = _KEYS.decode(record)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return False
    return "feedback" in keys and "items" not in keys


def from_feedback(record: bytes) -> dict[str, Any]:
    """A feedback event as a list that shows nothing. Raises BadRecord."""
    try:
        event = _FEEDBACK.decode(record)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise BadRecord("bad_field", str(error)) from None
    if any(each.click is None and each.rating is None for each in event.feedback):
        raise BadRecord("bad_field", "each entry of `feedback` needs a `click` or a `rating`")
    items = [msgspec.structs.asdict(e) | {"_position": e.position} for e in event.feedback]
    fields = {"id": event.id, "user": event.user, "context": event.context}
    return showing_nothing(event.time, event.ranking, items) | fields


def showing_nothing(time: object, ranking: object, items: list[dict[str, Any]]) -> dict[str, Any]:
    return {"time": time, "shown": 0, "_ranking": ranking, "items": items}
