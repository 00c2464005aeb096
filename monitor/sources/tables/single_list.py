"""A table with no times, read as one ranked list, unless it is a log whose columns were missed."""

from collections.abc import Mapping

from monitor.core import limits
from monitor.core.errors import InputError
from monitor.sources.tables.database import Database
from monitor.sources.tables.table import Table

_A_TIME = r"^\d{4}-\d\d-\d\d|\d:\d\d|^1\d{9}(\d{3})*(\.\d+)?$"
_SUMMARY = r"(?i)((grand |sub-?)?totals?|sum|average|mean):?"
_LOOKED_AT = 100  # rows


def no_time(table: Table, cause: str = "", remedy: str = "") -> InputError:
    return InputError(
        f"{table.path} has no column for the time{cause}. Set `input.fields.time` to one of its "
        f"columns: {table.listing()}.{remedy}"
    )


def stand_ins(number: int, has_ids: bool) -> dict[str, str]:
    """SQL for the fields that a single list lacks. `number` tells the files of a log apart."""
    row = f"list {number + 1} row" if number else "row"
    items = {} if has_ids else {"item": f"printf('{row} %05d', row_number() OVER ())"}
    return {"time": "'0'", "ranking": f"'list {number + 1}'", **items}


def summary_row(table: Table) -> str:
    """SQL that tells a spreadsheet's row of totals, which would head the list."""
    return f"regexp_full_match(coalesce({', '.join(table.texts)}), '{_SUMMARY}')"


def naming_columns(database: Database, rows: str, columns: Mapping[str, str]) -> set[str]:
    """The columns that differ in every row of a list, such as names, and so hold no groups."""
    test = "count(DISTINCT (ranking, {0})) = count(*) AND count(DISTINCT {0}) > 3"
    return {
        name
        for name, column in columns.items()
        if database.one(f"SELECT {test.format(column)} FROM {rows} WHERE {column} != ''")[0]
    }


def check_no_times(database: Database, table: Table, order: str) -> None:
    """Raises InputError if a column looks like times. `order` is the field that orders the list."""
    tests = ", ".join(
        f"bool_and(regexp_matches({t}, '{_A_TIME}')) AS t{at}" for at, t in enumerate(table.texts)
    )
    first = f"(FROM rows LIMIT {_LOOKED_AT})"
    table.load(database, "peek", f"SELECT 0 AS record, false AS unclosed, {tests} FROM {first}")
    timed = database.one("SELECT * EXCLUDE (record, unclosed) FROM peek")
    database.sql.execute("DROP TABLE peek")
    if name := next(
        (n for n, is_time in zip(table.names, timed, strict=True) if n and is_time), None
    ):
        raise no_time(
            table,
            f", though `{name[:40]}` looks like one",
            f" If the file is one ranked list, set `input.fields.{order}` instead.",
        )


def check_one_list(database: Database, table: Table, staged: str) -> None:
    """Raises InputError if the rows can't be one list."""
    rows, items, positions = database.one(
        f"""SELECT count(*), count(item) - count(DISTINCT item),
            count(position) - count(DISTINCT position) FROM {staged} WHERE NOT ragged"""
    )
    if items or positions:
        raise no_time(table, f", and isn't one list, as {'items' if items else 'positions'} repeat")
    if rows > limits.LIST_ITEMS:
        raise no_time(table, f", and one list can have only {limits.LIST_ITEMS} rows")
