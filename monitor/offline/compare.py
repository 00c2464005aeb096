"""Compares two logs, or two slices of one."""

from collections.abc import Sequence
from dataclasses import dataclass

from monitor.config.settings import Settings
from monitor.core.batch import Context
from monitor.core.errors import InputError
from monitor.core.reading import slice_text
from monitor.engine.engine import Engine
from monitor.labels.labeller import Labeller
from monitor.metrics.sums import LISTS
from monitor.offline.differences import Difference, Side, differences
from monitor.offline.passes import LogTotal, Progress, checked_batches, quiet
from monitor.rules.rule import configured_rules
from monitor.sources.labels.catalog import read_catalog
from monitor.sources.logs import read_logs
from monitor.sources.selection import Selection


@dataclass
class Comparison:
    """What `fairmon compare --json` prints."""

    names: list[str]
    lists: list[int]
    rejected: int
    differences: list[Difference]


def compare(
    logs: Sequence[Selection],
    settings: Settings,
    slices: Sequence[str] = (),
    progress: Progress = quiet,
) -> Comparison:
    """Two logs, each whole or in one slice; or one log and two slices, such as `model=v12`."""
    if sorted((len(logs), len(slices))) not in ([0, 2], [1, 2]):
        raise InputError("Give two logs, or one log with --slice twice, as in --slice model=v12.")
    contexts: list[Context] = [
        ((field.strip(), v.strip()),) for field, _, v in (s.partition("=") for s in slices)
    ]
    if not all(field and value for ((field, value),) in contexts):
        raise InputError("--slice: name the field and its value, as in model=v12.")
    fields = list(dict.fromkeys(field for ((field, _),) in contexts))
    catalog = read_catalog(settings)
    configured_rules(Labeller(settings, catalog))  # refuses rules that could never work
    settings = settings.for_measuring().model_copy(update={"slices": fields})
    engine = Engine(settings, catalog)
    views, rejected = [], 0
    for selection in logs:
        with read_logs(selection, settings, progress) as log:
            batches = checked_batches(log, engine.labeller.catalog, progress)
            views.append(LogTotal(engine, batches).view())
        rejected += log.rejected.total()
    sides: list[Side] = [(view, slice_) for view in views for slice_ in contexts or [()]]
    for view, slice_ in sides:
        if slice_ not in view.slices:
            found = ", ".join(map(slice_text, view.slices[1:]))
            raise InputError(f"--slice: no list has {slice_text(slice_)}. The log has {found}.")
    return Comparison(
        [each.name for each in logs] if len(logs) == 2 else list(map(slice_text, contexts)),
        [view.sums(slice_, None).count(LISTS) for view, slice_ in sides],
        rejected,
        list(differences(sides[0], sides[1], engine.measures)),
    )
