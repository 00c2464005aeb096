"""One table of impressions, read into the database and checked row by row."""

from collections import Counter
from dataclasses import dataclass

from monitor.config.input import InputSettings
from monitor.core import limits
from monitor.core.errors import CountsFromZero, InputError, Reason
from monitor.core.feedback import RATING
from monitor.core.times import SECOND
from monitor.sources.tables.cells import with_times
from monitor.sources.tables.columns import FEEDBACK, ColumnMap
from monitor.sources.tables.single_list import (
    check_no_times,
    check_one_list,
    stand_ins,
    summary_row,
)
from monitor.sources.tables.table import Database, Table

# With one 0 for this many 1s or fewer, the zeros are a way of counting and not slips.
_ZERO_BASED = 20
# The years 2000 to 2100 as a spreadsheet counts days. As epoch seconds they lie in one day of 1970.
_SERIAL_DAYS = (36_526 * SECOND, 73_051 * SECOND)


@dataclass(frozen=True)
class Staged:
    table: Table
    columns: ColumnMap
    name: str  # in the database
    time: str  # the column that holds the right reading of the time
    score: str  # SQL for the right reading of the score


def stage(
    database: Database, number: int, table: Table, columns: ColumnMap, settings: InputSettings
) -> Staged:
    name = f"file{number}"
    text = {field: table.text(column) for field, column in columns.fields.items()}
    if columns.single_list:
        text |= stand_ins(number, columns.fields["item"] is not None)
        order = "score" if columns.fields["position"] is None else "position"
        if not getattr(settings.fields, order):
            check_no_times(database, table, order)
    extra = {*columns.labels.values(), *columns.context, *columns.user_labels.values()} - {None}
    shift = 1 - settings.first_position
    read = f"""SELECT record, ragged, unclosed, {text["time"]} AS stamp, {text["item"]} AS item,
        {text["ranking"]} AS ranking, {text["user"]} AS user, {text["position"]} AS place,
        {text["original"]} AS before, {text["score"]} AS points
        {"".join(f", {_feedback(name, text[name])} AS {name}" for name in FEEDBACK if name in text)}
        {f", {summary_row(table)} AS summary" if columns.single_list else ""}
        {"".join(f", {table.text(at)} AS text{at}" for at in extra)} FROM rows"""
    table.load(
        database,
        name,
        f"""SELECT * EXCLUDE (stamp, place, before, points),
            number(place) + {shift} AS position,
            CASE WHEN NOT no_number(before) THEN coalesce(number(before) + {shift}, 0) END
                AS original,
            CASE WHEN isfinite(number(points)) THEN number(points)
                WHEN NOT no_number(points) THEN 'inf'::DOUBLE END AS score,
            last_mark(points) AS mark, in_doubt(points) AS doubtful
        FROM ({with_times(read)})""",
    )
    if columns.single_list:
        check_one_list(database, table, name)
    _check_counting(database, name, table, shift)
    time = _time_column(database, name, table, settings)
    return Staged(table, columns, name, time, _score(database, name, table))


def _feedback(field: str, text: str) -> str:
    """SQL for a click or a rating: NULL where there is none, infinite where it is unreadable."""
    words = f"""WHEN lower({text}) IN ('true', 't', 'yes', 'y') THEN 1
        WHEN lower({text}) IN ('false', 'f', 'no', 'n') THEN 0"""
    return f"""CASE {words if field == "click" else ""}
        WHEN isfinite(number({text})) THEN number({text})
        WHEN NOT no_number({text}) THEN 'inf'::DOUBLE END"""


def faults(staged: Staged, attributes: list[str]) -> list[tuple[str, Reason, str]]:
    """What can be wrong with a row: the SQL that tells, the reason, and the words for it."""
    fields, labels = staged.columns.fields, staged.columns.labels
    whole = f"% 1 = 0 AND {{0}} BETWEEN 1 AND {limits.POSITION}"
    counting = f"a whole number from `input.first_position` to {limits.POSITION}"
    checks: list[tuple[str, Reason, str]] = [
        ("ragged", "bad_field", "the row doesn't have as many cells as the header"),
        (f"{staged.time} IS NULL", "bad_time", "the time must be ISO 8601, a date or an epoch"),
        ("item IS NULL", "bad_field", "the row has no item"),
        ("isinf(score)", "bad_field", "the score must be a finite number, such as 1234.5"),
        (
            f"NOT (original {whole.format('original')})",
            "bad_field",
            f"`original_position` must be {counting}",
        ),
    ]
    if staged.columns.single_list:
        checks.append(("summary", "bad_field", "the row holds totals or averages, not an item"))
    if fields["position"] is None:
        checks.append(("score IS NULL", "bad_field", "the row has neither position nor score"))
    else:
        test = f"(position {whole.format('position')}) IS NOT TRUE"
        checks.append((test, "bad_field", f"the position must be {counting}"))
    if fields["ranking"] is not None:
        checks.append(("ranking IS NULL", "bad_field", "the row has no ranking id"))
    if "click" in fields:
        words = "the click must be true, false, yes, no or a count"
        checks.append(("click < 0 OR isinf(click)", "bad_field", words))
    if "rating" in fields:
        words = f"the rating must be a number from -{RATING} to {RATING}"
        checks.append((f"abs(rating) > {RATING}", "bad_field", words))
    long = f"a label is longer than {limits.LABEL_CHARS} characters"
    return checks + [
        (f"length(lower(text{at})) > {limits.LABEL_CHARS}", "too_large", long)
        for at in (*map(labels.get, attributes), *staged.columns.user_labels.values())
        if at is not None
    ]


def good_rows(staged: Staged, attributes: list[str], check_labels: bool = True) -> str:
    """A query for the usable rows, with the same columns whatever the file had."""
    labels = [staged.columns.labels.get(name) for name in attributes]
    kinds = (
        ("label", "label", labels),
        ("context", "", staged.columns.context),
        ("user_label", "label", list(staged.columns.user_labels.values())),
    )
    texts = [
        f", coalesce({'NULL' if at is None else f'{read}(text{at})'}, '') AS {kind}{number}"
        for kind, read, columns in kinds
        for number, at in enumerate(columns)
    ]
    texts += [
        f", coalesce({n}, 'nan'::DOUBLE) AS {n}" for n in FEEDBACK if n in staged.columns.fields
    ]
    return f"""SELECT record, {staged.time} AS time, item, coalesce(ranking, '') AS ranking,
        coalesce(user, '') AS user, coalesce(position, 0)::BIGINT AS position,
        coalesce(original, 0)::BIGINT AS original, coalesce({staged.score}, 'nan'::DOUBLE) AS score
        {"".join(texts)} FROM {staged.name}
        WHERE {_fault(staged, attributes if check_labels else [])} IS NULL"""


def bad_rows(
    database: Database, staged: Staged, attributes: list[str], examples: int
) -> tuple[Counter[Reason], list[str]]:
    """How many rows are bad, and the first few. A table with no other rows is an error."""
    checks = faults(staged, attributes)
    rows = f"(SELECT record, {_fault(staged, attributes)} AS fault FROM {staged.name})"
    counts = dict(database.sql.execute(f"SELECT fault, count(*) FROM {rows} GROUP BY 1").fetchall())
    good = counts.pop(None, 0)
    reasons: Counter[Reason] = Counter()
    for fault, count in counts.items():
        reasons[checks[fault][1]] += count
    if not counts:
        return reasons, []
    first = database.sql.execute(
        f"FROM {rows} WHERE fault IS NOT NULL ORDER BY record LIMIT {examples}"
    ).fetchall()
    places = staged.table.places([record for record, _ in first])
    texts = [f"{at}: {checks[fault][2]}" for at, (_, fault) in zip(places, first, strict=True)]
    if not good:
        raise InputError(
            f"{staged.table.path}: no usable record. The first fault is at {texts[0]}. "
            "Mend the rows, or name the right columns in `input.fields`."
        )
    return reasons, texts


def _fault(staged: Staged, attributes: list[str]) -> str:
    tests = (f"WHEN {check[0]} THEN {at}" for at, check in enumerate(faults(staged, attributes)))
    return f"CASE {' '.join(tests)} END"


def _check_counting(database: Database, name: str, table: Table, shift: int) -> None:
    zeros, ones, record = database.one(
        f"""SELECT count(*) FILTER (position = 0), count(*) FILTER (position = 1),
            min(record) FILTER (position = 0) FROM {name} WHERE NOT ragged"""
    )
    if not shift and zeros and zeros * _ZERO_BASED >= ones:
        raise CountsFromZero(
            f"{table.places([record])[0]}: the position is 0. "
            "If positions count from 0, set `input.first_position: 0`."
        )


def _score(database: Database, name: str, table: Table) -> str:
    """The other scores of a file tell whether 1,250 is more than a thousand."""
    sure, points, commas, record = database.one(
        f"""SELECT mode(mark) FILTER (NOT doubtful), bool_or(mark = '.'), bool_or(mark = ','),
            min(record) FILTER (doubtful AND mark = ',') FROM {name} WHERE isfinite(score)"""
    )
    if not sure and commas and (points or table.delimiter != ";"):
        raise InputError(
            f"{table.places([record])[0]}: the comma in the score may mark decimals or thousands. "
            "Save the scores with a decimal point and no separator of thousands."
        )
    if not (sure and points and commas):
        return "score"
    return f"if(doubtful AND mark != '{sure}', round(score * 1000), score)"


def _time_column(database: Database, name: str, table: Table, settings: InputSettings) -> str:
    only_day, only_month, differing, serial, first = database.one(
        f"""SELECT count(day_time) FILTER (month_time IS NULL),
            count(month_time) FILTER (day_time IS NULL),
            min(record) FILTER (day_time IS DISTINCT FROM month_time),
            bool_and(day_time BETWEEN {_SERIAL_DAYS[0]} AND {_SERIAL_DAYS[1]}), min(record)
        FROM {name} WHERE NOT ragged"""
    )
    if serial:
        raise InputError(
            f"{table.places([first])[0]}: the times look like a spreadsheet's count of days. "
            "Format the column as a date with a time, and save the file again."
        )
    if settings.date_order:
        return "day_time" if settings.date_order == "day_first" else "month_time"
    if differing is not None and bool(only_day) == bool(only_month):
        raise InputError(
            f"{table.places([differing])[0]}: the dates don't show whether the day or the month "
            "comes first. Set `input.date_order` to day_first or month_first."
        )
    return "month_time" if only_month else "day_time"
