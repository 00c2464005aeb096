"""The template environment, which escapes every value, and the tables that pages share."""

from collections.abc import Iterable

from jinja2 import Environment, PackageLoader, StrictUndefined

from monitor.core.reading import Reading, slice_text
from monitor.metrics.funnel import stages
from monitor.metrics.registry import CORE, OPTIONAL
from monitor.metrics.sponsored import SPONSORED_SHARE
from monitor.report import plot


def when(time: str) -> str:
    return f"{time[:10]} {time[11:19].removesuffix(':00')} UTC"


TEMPLATES = Environment(
    loader=PackageLoader("monitor.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals.update(canvas=plot, slice_text=slice_text)
TEMPLATES.globals.update({each.name.upper(): each.name for each in CORE})  # as the code names them
TEMPLATES.filters.update(
    count=lambda number: f"{number:,}",
    percent=lambda share: f"{share:.1%}",
    when=when,
)

Rows = dict[str, dict[str, Reading]]  # readings by a row's name and the metric


def by_group(readings: Iterable[Reading], attribute: str | None) -> Rows:
    rows: Rows = {}
    for each in readings:
        if each.attribute == attribute and each.group is not None and not each.slice:
            rows.setdefault(each.group, {})[each.metric] = each
    return rows


def optional_readings(rows: Rows) -> list[Reading]:
    further = (SPONSORED_SHARE, *OPTIONAL)
    return [row[each.name] for each in further for row in rows.values() if each.name in row]


def funnel(rows: Rows) -> dict[str, str]:
    return stages(name for row in rows.values() for name, r in row.items() if r.value is not None)


TEMPLATES.globals.update(optional_readings=optional_readings, funnel=funnel)


def by_slice(readings: Iterable[Reading], attribute: str | None) -> Rows:
    rows: Rows = {}
    for each in readings:
        if each.attribute == attribute and each.group is None:
            rows.setdefault(slice_text(each.slice) or "all traffic", {})[each.metric] = each
    return rows
