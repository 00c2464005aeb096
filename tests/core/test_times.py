import random

import numpy as np
import pytest

from monitor.core.errors import BadRecord
from monitor.core.kinds import Time, WantedFields
from monitor.core.times import parse_time
from monitor.sources.tables.cells import with_times
from monitor.sources.tables.database import connect

PARTS = [
    ["1969", "1970", "2024", "2026", "2100", "2199", "2200", "9999"],
    ["-01", "-02", "-02", "-04", "-12", "-12", "-13", "-00"],
    ["-01", "-15", "-28", "-29", "-30", "-31", "-32", "-00"],
    ["T", "T", "T", " ", "t"],
    ["00:00:00", "23:59:59", "12:34:56", "01:02:03", "24:00:00", "00:60:00", "00:00:60", "12:34"],
    ["", "", ".5", ".123", ".999999", ".123456789", ".", ",5"],
    [
        "",
        "Z",
        "Z",
        "z",
        "+01:00",
        "-23:59",
        "+24:00",
        "+00:60",
        "+0100",
        "+0a:00",
        " ",
        "Zé",
        " UTC",
        " PM",
    ],
]
COUNTS = [0, *(10**power + step for power in (9, 10, 11, 13, 14, 17, 18) for step in (-1, 0))]


def spellings():
    draw = random.Random(0).choice
    return ["".join(map(draw, PARTS)) for _ in range(4000)]


def one_by_one(value):
    try:
        return parse_time(value)
    except BadRecord as error:
        return str(error)


@pytest.mark.parametrize(
    "values",
    [
        spellings(),
        ["1969-12-31T23:00:00Z", "2026-03-01T09:00:00+01:00"],
        COUNTS,
        [*COUNTS, -1],
        [2**64],
        ["1\0", "2"],
        ["5", 5, 5.5],
        [],
    ],
    ids=["iso", "zoned", "counts", "negative", "huge", "nul", "mixed", "none"],
)
def test_times_in_bulk_equal_times_one_by_one(values):
    times, faults = Time().read(values, "`time`", WantedFields())
    found = [str(faults[row]) if row in faults else time for row, time in enumerate(times.tolist())]
    assert found == list(map(one_by_one, values))


def test_a_table_reads_each_spelling_as_json_does():
    texts = [*spellings(), *map(str, COUNTS), "1772352000,5", "20260301", "1-Mar-26 8:00 AM"]
    with connect() as database:
        database.sql.register("given", {"stamp": np.array(texts, object)})
        found = database.sql.execute(
            f"SELECT day_time FROM ({with_times('FROM given')})"
        ).fetchall()
    expected = [time if isinstance(time, int) else None for time in map(one_by_one, texts)]
    assert dict(zip(texts, (time for (time,) in found), strict=True)) == dict(
        zip(texts, expected, strict=True)
    )


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("2026-03-01 20:30:00 UTC", None),
        ("2026/03/01 8:30 pm", None),
        ("March 1, 2026, 8:30:00\N{NARROW NO-BREAK SPACE}PM", None),
        ("01-Mar-26 21:30 GMT+0100", None),
        ("01.03.2026 20:30", "day_first"),
        ("3/1/26 15:30:00 -05:00", "month_first"),
    ],
)
def test_times_as_people_write_them(text, order):
    assert parse_time(text, order) == 1_772_397_000 * 10**6


def test_a_date_that_could_start_with_either_names_the_setting():
    with pytest.raises(BadRecord, match=r"input\.date_order"):
        parse_time("01/03/2026 20:30")
