"""Many times at once. The commonest spellings are read in bulk, and the rest by parse_time."""

from typing import Any

import numpy as np

from monitor.core.arrays import Bytes, Ints, inlined, kernel
from monitor.core.errors import BadRecord
from monitor.core.times import DAY, LATEST, MINUTE, SECOND, parse_time

_SHAPE = np.frombuffer(b"0000-00-00T00:00:00", np.uint8)
_MONTHS = np.arange("1970-01", "2200-02", dtype="M8[M]").astype("M8[D]").astype(np.int64)
_NUL, _SPACE, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _COLON, _T, _Z = b"\0 +-.09:TZ"


def parse_times(values: list[Any]) -> tuple[Ints, dict[int, BadRecord]]:
    """The times, and what is wrong with the rows that have none."""
    times = np.full(len(values), -1)
    kinds = set(map(type, values))
    if kinds == {str}:
        data = "\0".join([*values, ""]).encode()
        if data.count(0) == len(values):
            _read_iso(np.frombuffer(data, np.uint8), _MONTHS, times)
    elif kinds == {int} and min(values) >= 0 and max(values) < 2**63:
        count = np.array(values, np.int64)
        scale = np.where(count < 10**11, SECOND, np.where(count < 10**14, 1000, 1))
        times = np.where(count < 10**17, count * scale, count // 1000)
    faults = {}
    for row in np.flatnonzero((times < 0) | (times >= LATEST)).tolist():
        try:
            times[row] = parse_time(values[row])
        except BadRecord as error:
            faults[row] = error
    return times, faults


@kernel
def _read_iso(data: Bytes, months: Ints, times: Ints) -> None:
    """Each text ends with a NUL. `months` has the day on which each month starts."""
    start = 0
    for row in range(len(times)):
        stop = start
        while data[stop] != _NUL:
            stop += 1
        if stop - start >= len(_SHAPE):
            times[row] = _iso(data, start, stop, months)
        start = stop + 1


@inlined
def _iso(data: Bytes, at: int, stop: int, months: Ints) -> int:
    """Read 2026-03-01T12:00:00, with any fraction, and Z or +01:00 or no zone. Else give -1."""
    for step in range(len(_SHAPE)):
        found, wanted = data[at + step], _SHAPE[step]
        digit = wanted == _ZERO and _ZERO <= found <= _NINE
        if not (digit or found == wanted or (wanted == _T and found == _SPACE)):
            return -1
    year, month, day = (
        100 * _pair(data, at) + _pair(data, at + 2),
        _pair(data, at + 5),
        _pair(data, at + 8),
    )
    hour, minute, second = _pair(data, at + 11), _pair(data, at + 14), _pair(data, at + 17)
    index = (year - 1970) * 12 + month - 1
    if not (1 <= month <= 12 and 0 <= index < len(months) - 1):
        return -1
    if not 1 <= day <= months[index + 1] - months[index] or hour > 23 or max(minute, second) > 59:
        return -1
    time: int = (months[index] + day - 1) * DAY + (hour * 60 + minute) * MINUTE + second * SECOND
    at, place = at + len(_SHAPE), SECOND
    if data[at] == _POINT and _ZERO <= data[at + 1] <= _NINE:
        at += 1
        while _ZERO <= data[at] <= _NINE:
            place //= 10
            time, at = time + (data[at] - _ZERO) * place, at + 1
    if at == stop or (at + 1 == stop and data[at] == _Z):
        return time
    if at + 6 == stop and data[at] in (_PLUS, _MINUS) and data[at + 3] == _COLON:
        hour, minute = _pair(data, at + 1), _pair(data, at + 4)
        if hour <= 23 and minute <= 59:
            return time - (hour * 60 + minute) * (MINUTE if data[at] == _PLUS else -MINUTE)
    return -1


@inlined
def _pair(data: Bytes, at: int) -> int:
    """Two digits, or 100 for anything else."""
    tens, units = int(np.int64(data[at])) - _ZERO, int(np.int64(data[at + 1])) - _ZERO
    return 10 * tens + units if 0 <= tens <= 9 and 0 <= units <= 9 else 100
