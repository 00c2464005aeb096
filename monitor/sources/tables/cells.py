"""SQL that reads a table's cells as text, numbers and times."""

from typing import Any

import duckdb

from monitor.core.errors import BadRecord
from monitor.core.times import parse_time

_LATEST = parse_time("2199-12-31T23:59:59.999999")
_ISO = r"\d{4}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?"
_CLOCK = (
    r"^(.*?)(?:(?:,? +|T)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([AP]M)?)?"
    r"(?: ?(?:Z|UTC|GMT))?(?: ?([+-])(\d\d):?(\d\d))?$"
)
_NAMED = ["%d-%b-%y", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y"]

_MACROS = rf"""
-- Trimming is slow, so only the cells that need it get it. Warehouses write \N or NULL for none.
CREATE MACRO trimmed(x) AS CASE
    WHEN x < '!' OR x >= chr(160) OR suffix(x, ' ') OR suffix(x, chr(9)) OR suffix(x, chr(160))
    THEN nullif(trim(x, ' ' || chr(9) || chr(10) || chr(13) || chr(160)), '') ELSE x END;
CREATE MACRO cell(x) AS CASE WHEN x NOT IN ('\N', 'NULL', '#N/A') THEN trimmed(x) END;

-- A lone point or comma is taken for the decimal mark. In 1,250 it may not be: see in_doubt.
CREATE MACRO ungrouped(x) AS CASE
    WHEN regexp_full_match(x, '-?\d+(,\d{{3}})+\.\d*|-?\d+(,\d{{3}}){{2,}}')
    THEN replace(x, ',', '')
    WHEN regexp_full_match(x, '-?\d+(\.\d{{3}})+,\d*|-?\d+(\.\d{{3}}){{2,}}')
    THEN replace(x, '.', '')
    ELSE regexp_replace(x, '(\d)[\pZ''](\d{{3}})', '\1\2', 'g') END;
CREATE MACRO number(x) AS coalesce(
    try_cast(x AS DOUBLE),
    try_cast(replace(x, ',', '.') AS DOUBLE),
    try_cast(replace(ungrouped(ungrouped(replace(x, chr(8722), '-'))), ',', '.') AS DOUBLE));
CREATE MACRO in_doubt(x) AS CASE
    WHEN strlen(x) BETWEEN 5 AND 8 THEN regexp_full_match(x, '-?[1-9]\d?\d?[.,]\d{{3}}')
    ELSE false END;
CREATE MACRO last_mark(x) AS CASE
    WHEN NOT contains(x, ',') THEN if(contains(x, '.'), '.', NULL)
    WHEN NOT contains(x, '.') THEN ',' ELSE regexp_extract(x, '.*([.,])', 1) END;
CREATE MACRO no_number(x) AS x IS NULL OR lower(x) IN ('na', 'n/a', 'nan', 'null', 'none', '-');

-- A column of whole numbers with gaps is saved as 1.0, which JSON and Parquet would give as 1.
CREATE MACRO label(x) AS CASE
    WHEN suffix(x, '.0') THEN regexp_replace(x, '^(-?\d+)\.0$', '\1') ELSE x END;

-- The usual forms of parse_time, without a call into Python for each row.
CREATE MACRO from_epoch(count, fraction) AS CASE
    WHEN count < 100000000000 THEN count * 1000000 + fraction
    WHEN count < 100000000000000 THEN count * 1000 + fraction // 1000
    WHEN count < 100000000000000000 THEN count
    ELSE count // 1000 END;
CREATE MACRO machine_time(x) AS CASE
    WHEN regexp_full_match(x, '{_ISO}') THEN epoch_us(try_cast(x AS TIMESTAMPTZ))
    WHEN regexp_full_match(x, '\d{{9,19}}') THEN from_epoch(try_cast(x AS BIGINT), 0)
    WHEN regexp_full_match(x, '(\d{{1,7}}|\d{{9,19}})([.,]\d*)?|\d{{8}}[.,]\d*') THEN from_epoch(
        try_cast(regexp_extract(x, '^\d+') AS BIGINT),
        rpad(regexp_extract(x, '[.,](\d*)', 1), 6, '0')::BIGINT)
    END;

-- A spreadsheet's time: a date in some order, then perhaps a clock, AM or PM, and an offset.
CREATE MACRO time_parts(x) AS regexp_extract(
    upper(replace(x, chr(8239), ' ')), '{_CLOCK}',
    ['date', 'hour', 'minute', 'second', 'half', 'sign', 'ahead', 'minutes_ahead']);
CREATE MACRO amount(x) AS coalesce(try_cast(x AS BIGINT), 0);
CREATE MACRO clock(p) AS CASE
    WHEN amount(p.hour) <= if(p.half = '', 23, 12) AND p.minute < '60' AND p.second < '60'
    THEN 60000000 * (
            60 * if(p.half = '', amount(p.hour), amount(p.hour) % 12 + if(p.half = 'PM', 12, 0))
            + amount(p.minute)
            - if(p.sign = '-', -1, 1) * (60 * amount(p.ahead) + amount(p.minutes_ahead)))
        + 1000000 * amount(p.second[:2]) + amount(rpad(p.second[4:], 6, '0'))
    END;
CREATE MACRO dashed(date) AS regexp_replace(date, '[ ,./-]+', '-', 'g');
CREATE MACRO day_first(date) AS epoch_us(CASE
    WHEN regexp_matches(date, '^\d{{4}}-') THEN try_strptime(date, '%Y-%m-%d')
    ELSE try_strptime(date, {["%d-%m-%y", "%d-%m-%Y", *_NAMED]}) END);
CREATE MACRO month_first(date) AS epoch_us(CASE
    WHEN regexp_matches(date, '^\d{{4}}-') THEN try_strptime(date, '%Y-%m-%d')
    ELSE try_strptime(date, {["%m-%d-%y", "%m-%d-%Y", *_NAMED]}) END);
CREATE MACRO in_range(time) AS CASE WHEN time BETWEEN 0 AND {_LATEST} THEN time END;
"""


def define(connection: duckdb.DuckDBPyConnection) -> None:
    connection.execute(_MACROS)
    options: dict[str, Any] = {"null_handling": "special"}
    connection.create_function("parse_time", _rare_time, ["VARCHAR"], "BIGINT", **options)


def as_text(column: str, kind: str) -> str:
    """SQL for a column as CSV would spell it, so that 7 and 7.0 are both `7`."""
    if kind in ("DOUBLE", "FLOAT") or kind.startswith("DECIMAL"):
        return f"""CASE WHEN {column} = trunc({column}) AND abs({column}) < 1e38
            THEN {column}::HUGEINT::VARCHAR ELSE nullif(ltrim({column}::VARCHAR), 'nan') END"""
    if kind == "BLOB":  # older writers don't mark text as such
        return f"cell(coalesce(try(decode({column})), {column}::VARCHAR))"
    return f"cell({column})" if kind == "VARCHAR" else f"{column}::VARCHAR"


def with_times(query: str) -> str:
    """Add two readings in microseconds of the text column `stamp`: `day_time` and `month_time`.

    They differ only for a date such as 01/02/2026, and are NULL where the text is no such time.
    """
    return f"""
        SELECT * EXCLUDE (machine, parts, date, clock, by_day, by_month, rare),
            in_range(coalesce(by_day, rare)) AS day_time,
            in_range(coalesce(by_month, rare)) AS month_time
        FROM (SELECT *, CASE WHEN by_day IS NULL AND by_month IS NULL THEN parse_time(stamp) END
                AS rare
        FROM (SELECT *, coalesce(machine, day_first(date) + clock) AS by_day,
                coalesce(machine, month_first(date) + clock) AS by_month
        FROM (SELECT *, CASE WHEN machine IS NULL THEN dashed(parts.date) END AS date,
                CASE WHEN machine IS NULL THEN clock(parts) END AS clock
        FROM (SELECT *, CASE WHEN machine IS NULL THEN time_parts(stamp) END AS parts
        FROM (SELECT *, machine_time(stamp) AS machine FROM ({query}))))))"""


def _rare_time(text: str | None) -> int | None:
    try:
        return parse_time(text or "")
    except BadRecord:
        return None
