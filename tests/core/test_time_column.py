import random

import pytest

from monitor.core.errors import BadRecord
from monitor.core.time_column import parse_times
from monitor.core.times import parse_time

PARTS = [
    ["1969", "1970", "2024", "2026", "2100", "2199", "2200", "9999"],
    ["-01", "-02", "-02", "-04", "-12", "-12", "-13", "-00"],
    ["-01", "-15", "-28", "-29", "-30", "-31", "-32", "-00"],
    ["T", "T", "T", " ", "t"],
    ["00:00:00", "23:59:59", "12:34:56", "01:02:03", "24:00:00", "00:60:00", "00:00:60", "12:34"],
    ["", "", ".5", ".123", ".999999", ".123456789", ".", ",5"],
    ["", "Z", "Z", "z", "+01:00", "-23:59", "+24:00", "+00:60", "+0100", "+0a:00", " ", "Zé"],
]
COUNTS = [0, *(10**power + step for power in (9, 10, 11, 13, 14, 17, 18) for step in (-1, 0))]


def spellings():
    draw = random.Random(0).choice
    return ["".join(map(draw, PARTS)) for _ in range(20_000)]


def one_by_one(value):
    try:
        return parse_time(value)
    except BadRecord as error:
        return str(error)


@pytest.mark.parametrize(
    "values",
    [spellings(), COUNTS, [*COUNTS, -1], [2**64], ["1\0", "2"], ["5", 5, 5.5], []],
    ids=["iso", "counts", "negative", "huge", "nul", "mixed", "none"],
)
def test_times_in_bulk_equal_times_one_by_one(values):
    times, faults = parse_times(values)
    found = [str(faults[row]) if row in faults else time for row, time in enumerate(times.tolist())]
    assert found == list(map(one_by_one, values))
