"""A measure's value, with its interval and status."""

from typing import Literal

from msgspec import Struct

from monitor.core.batch import Context

Status = Literal["ok", "low_sample", "undefined"]


class Reading(Struct, frozen=True, kw_only=True):
    """One measure's value for an attribute, group and slice."""

    metric: str
    attribute: str | None
    group: str | None
    slice: dict[str, str]
    value: float | None = None
    low: float | None = None  # the 95% interval
    high: float | None = None
    n: int = 0  # the lists behind the value
    status: Status
    reason: str | None = None  # why it is undefined
    skipped: int = 0  # the lists left out for want of usable scores
    approximate: bool = False  # estimated from a sample of the items
    note: str | None = None  # what a reader must know to read the value rightly


def slice_text(slice_: Context | dict[str, str]) -> str:
    """`surface=search`; empty for all traffic."""
    return ",".join(f"{name}={value}" for name, value in dict(slice_).items())
