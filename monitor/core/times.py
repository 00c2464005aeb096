"""Times and durations, which are whole microseconds everywhere."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from math import inf
from typing import Literal

from monitor.core.errors import BadRecord

DateOrder = Literal["day_first", "month_first"]

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1000}
_TERM = r"(\d+(?:\.\d+)?)\s*(ms|[wdhms])\s*"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)
LATEST = (datetime(2200, 1, 1, tzinfo=UTC) - _EPOCH) // _TICK
_NUMBER = re.compile(r"\d{1,20}([.,]\d{0,20})?([eE]\+?\d{1,2})?")
_BASIC_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")
# As spreadsheets and warehouses write it: a date, then perhaps a clock, AM or PM, and an offset.
_WRITTEN = re.compile(
    r"(?P<date>.{6,30}?)"
    r"(?:(?:,? +|T)(?P<hour>\d\d?):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?)? ?(?P<half>[AP]M)?)?"
    r"(?: ?(?:Z|UTC|GMT))?(?: ?(?P<sign>[+-])(?P<hours>[01]\d|2[0-3]):?(?P<minutes>[0-5]\d))?",
    re.ASCII,
)
_PLAIN_DATES = ("%d-%b-%y", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y", "%Y-%m-%d")
_DATES: dict[DateOrder | None, tuple[str, ...]] = {
    None: _PLAIN_DATES,
    "day_first": (*_PLAIN_DATES, "%d-%m-%y", "%d-%m-%Y"),
    "month_first": (*_PLAIN_DATES, "%m-%d-%y", "%m-%d-%Y"),
}
_UNREADABLE = "the time must be ISO 8601, a date or an epoch number"


def parse_time(value: str | int | float, order: DateOrder | None = None) -> int:
    """Reads ISO 8601, an epoch count whose size tells its unit, or a spreadsheet's date and time.

    A date such as 01/02/2026 needs its `order`. Raises BadRecord.
    """
    if not isinstance(value, str):
        if not -inf < value < inf:
            raise BadRecord("bad_time", _UNREADABLE)
        time = _from_epoch(value if isinstance(value, int) else Decimal(repr(value)))
    elif _NUMBER.fullmatch(text := value.strip().upper()) and not _BASIC_DATE.fullmatch(text):
        time = _from_epoch(Decimal(text.replace(",", ".")))
    else:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            time = _from_written(text, order)
        else:
            time = ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _TICK
    if not 0 <= time < LATEST:
        raise BadRecord("bad_time", "the time must lie between the years 1970 and 2200")
    return time


def zoned_times(texts: Iterable[str]) -> list[int]:
    """A quicker way for ISO 8601 with a zone. Raises TypeError or ValueError for all else."""
    return [(moment - _EPOCH) // _TICK for moment in map(datetime.fromisoformat, texts)]


def _from_written(text: str, order: DateOrder | None) -> int:
    text = text.replace("\N{NARROW NO-BREAK SPACE}", " ")
    if not (found := _WRITTEN.fullmatch(text)):
        raise BadRecord("bad_time", _UNREADABLE)
    day, parts = _midnight(found["date"], order), found.groupdict("0")
    if day is None and order is None and any(_midnight(found["date"], o) for o in _DATES):
        raise BadRecord(
            "bad_time",
            "the time's date could start with the day or the month; "
            "set `input.date_order` to day_first or month_first",
        )
    hour, half = int(parts["hour"]), found["half"]
    if day is None or hour > (12 if half else 23):
        raise BadRecord("bad_time", _UNREADABLE)
    if half:
        hour = hour % 12 + 12 * (half == "PM")
    ahead = int(parts["hours"]) * HOUR + int(parts["minutes"]) * MINUTE
    clock = hour * HOUR + int(parts["minute"]) * MINUTE + int(parts["second"]) * SECOND
    fraction = int(parts["fraction"][:6].ljust(6, "0"))
    return day + clock + fraction + (ahead if found["sign"] == "-" else -ahead)


@lru_cache(maxsize=4096)
def _midnight(date: str, order: DateOrder | None) -> int | None:
    dashed = re.sub(r"[ ,./-]+", "-", date)
    for form in _DATES[order]:
        with suppress(ValueError):
            return (datetime.strptime(dashed, form).replace(tzinfo=UTC) - _EPOCH) // _TICK
    return None


def _from_epoch(count: int | Decimal) -> int:
    if count < 10**11:
        return int(count * SECOND)
    if count < 10**14:
        return int(count * 1000)
    return int(count) if count < 10**17 else int(count) // 1000


@lru_cache(maxsize=256)  # rules spell the same few times at every step
def format_time(time: int) -> str:
    return (_EPOCH + time * _TICK).isoformat().replace("+00:00", "Z")


def parse_duration(text: str) -> int:
    """Read `90s`, `1h30m` or `7d`."""
    text = text.strip().lower()
    if text != "0" and not re.fullmatch(f"(?:{_TERM})+", text):
        raise ValueError("write a duration with its unit, such as 30s, 5m, 1h or 7d")
    duration = sum(int(Decimal(count) * _UNITS[unit]) for count, unit in re.findall(_TERM, text))
    if duration > 3660 * DAY:
        raise ValueError("a duration can be 10 years at most")
    return duration


def format_duration(duration: int) -> str:
    parts = []
    for unit in ("d", "h", "m", "s", "ms"):
        count, duration = divmod(duration, _UNITS[unit])
        parts += [f"{count}{unit}"] if count else []
    return "".join(parts) or "0s"
