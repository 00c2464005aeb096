"""Times and durations, which are whole microseconds everywhere."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache

from monitor.core.errors import BadRecord

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1000}
_TERM = r"(\d+(?:\.\d+)?)\s*(ms|[wdhms])\s*"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)
LATEST = (datetime(2200, 1, 1, tzinfo=UTC) - _EPOCH) // _TICK
_NUMBER = re.compile(r"\d{1,20}(\.\d{0,20})?([eE]\+?\d{1,2})?")
_BASIC_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")


def parse_time(value: str | int | float) -> int:
    """Read ISO 8601, or an epoch count whose size tells its unit."""
    if not isinstance(value, str):
        time = _from_epoch(value if isinstance(value, int) else Decimal(repr(value)))
    elif _NUMBER.fullmatch(text := value.strip()) and not _BASIC_DATE.fullmatch(text):
        time = _from_epoch(Decimal(text))
    else:
        try:
            moment = datetime.fromisoformat(text.upper())
        except ValueError:
            raise BadRecord("bad_time", "`time` must be ISO 8601 or an epoch number") from None
        time = ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _TICK
    if not 0 <= time < LATEST:
        raise BadRecord("bad_time", "`time` must lie between the years 1970 and 2200")
    return time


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
