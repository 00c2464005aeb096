"""Chooses settings that suit a log."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

from monitor.config.formats import CatalogSettings
from monitor.config.settings import Settings
from monitor.core import limits
from monitor.core.errors import CountsFromZero, InputError
from monitor.core.labels import OTHER
from monitor.core.times import DAY, HOUR, MINUTE
from monitor.labels.catalog import Catalog, shares
from monitor.labels.labeller import Labeller
from monitor.offline.replay import Progress, checked_batches, quiet
from monitor.offline.survey import LabelCounts, Survey, event_fields, quantile
from monitor.offline.validate import matching_catalog
from monitor.sources.labels.catalog import read_catalog
from monitor.sources.labels.nearby import possible_catalogs
from monitor.sources.log import Log
from monitor.sources.logs import read_logs
from monitor.sources.paths import on_disk
from monitor.sources.selection import Selection
from monitor.sources.tables.table import loosely

_STEPS = {  # by the window's size
    5 * MINUTE: MINUTE,
    15 * MINUTE: MINUTE,
    HOUR: MINUTE,
    3 * HOUR: 10 * MINUTE,
    6 * HOUR: 15 * MINUTE,
    DAY: HOUR,
    3 * DAY: 3 * HOUR,
    7 * DAY: 6 * HOUR,
    28 * DAY: DAY,
}
_LISTS = 200  # wanted in a window: ten times what a reading needs, for quiet hours and slices
_APPEARANCES = 50  # wanted in a window, for each group
_FEW_GROUPS = 20  # an attribute with more is watched only where the traffic allows
_SLICES, _SLICE_VALUES = 3, 8
_STEADY = 0.02  # how often an item's label may differ from one appearance to the next
_LIST_IDS = ("request_id", "list_id", "search_id", "slate_id", "recommendation_id", "query_id")
_CONTEXT = re.compile(r"surface|page|placement|device|platform|model.*|policy|variant|experiment")


@dataclass
class Choice:
    settings: Settings  # as given, with what had to be found out to read the log
    log: Log
    survey: Survey
    k: int = 10
    size: int = HOUR
    step: int = MINUTE
    baseline: int = 6 * HOUR
    lists: int = 0  # in a typical window
    enough: bool = True
    listed: float = 0.0  # the share of the log's items that the catalogue has
    # Each attribute's groups with their shares, and its reference; None if there can be none.
    attributes: dict[str, tuple[dict[str, float], str | None]] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # with the reason
    slices: list[str] = field(default_factory=list)


def choose(
    selection: Selection, given: Settings, catalog_path: Path | None, progress: Progress = quiet
) -> Choice:
    settings = given.model_copy(update={"attributes": {}, "slices": [], "rules": None})
    if catalog_path:
        key = given.catalog.id if given.catalog else None
        settings = settings.model_copy(
            update={"catalog": CatalogSettings(path=catalog_path, id=key)}
        )
    from_topic = settings.catalog and settings.catalog.topic  # which needs its attributes named
    catalog = read_catalog(given if from_topic else settings)
    possible = [] if catalog else possible_catalogs(selection.paths, settings)
    known = (*possible, *(each.path for each in (settings.catalog, settings.users) if each))
    apart = {path.resolve() for path in known if path}
    logs = [path for path in selection.paths if path.resolve() not in apart] or selection.paths
    with on_disk(logs) as copies:
        choice = _read(replace(selection, paths=copies.paths), settings, catalog, progress)
        choice.log.inputs = [replace(e, name=copies.restore(e.name)) for e in choice.log.inputs]
    if catalog:
        choice.listed = float((catalog.rows(choice.survey.some_items) >= 0).mean())
    elif found := matching_catalog(possible, choice.survey.some_items, settings):
        path, catalog, choice.listed = found
        choice.settings = choice.settings.model_copy(update={"catalog": CatalogSettings(path=path)})
    context = _sort_columns(choice, catalog)
    _choose_window(choice)
    for name, values in sorted(context.items(), key=lambda entry: (len(entry[1]), entry[0])):
        typical = median(values.values()) / sum(values.values()) * choice.lists
        if 2 <= len(values) <= _SLICE_VALUES and typical >= _LISTS / 4:
            choice.slices = [*choice.slices, name][:_SLICES]
    return choice


def _read(
    selection: Selection, settings: Settings, catalog: Catalog | None, progress: Progress
) -> Choice:
    def attempt(**changes: object) -> Choice:
        changed = settings.model_copy(update={"input": settings.input.model_copy(update=changes)})
        # With a catalogue, a table's own columns wouldn't be looked at.
        alone = changed.model_copy(update={"catalog": None})
        survey = Survey(Labeller(alone))
        with read_logs(selection, alone, progress, {"sample"}) as log:
            for batch in checked_batches(log, catalog, progress):
                survey.add(batch)
        return Choice(changed, log, survey)

    try:
        choice = attempt()
    except CountsFromZero:
        choice = attempt(first_position=0)
    settings = choice.settings
    columns = {loosely(c) for each in choice.log.inputs for c in each.columns or ()}
    for name in (n for n in _LIST_IDS if loosely(n) in columns and not choice.survey.whole):
        with suppress(InputError):  # the name is a guess, which stands only if it costs no row
            lists = attempt(fields=settings.input.fields.model_copy(update={"ranking": name}))
            if lists.log.rejected == choice.log.rejected:
                return lists
    return choice


def _sort_columns(choice: Choice, catalog: Catalog | None) -> dict[str, dict[str, float]]:
    """Find the attributes. Returns what describes a list and not its items, with its values."""
    survey = choice.survey
    context: dict[str, dict[str, float]] = {
        name: dict(values) for name, values in event_fields(choice.log.sample)[1].items()
    }
    for name, column in catalog.columns.items() if catalog else ():
        choice.attributes[name] = shares(column), "catalog"
    for name, groups in survey.attributes.items():
        total = sum(groups.items.values())
        if name in choice.attributes or not total:
            continue
        if choice.log.sample or _of_the_item(groups):
            reference = "candidates" if survey.whole == survey.lists else None
            choice.attributes[name] = {g: n / total for g, n in groups.items.items()}, reference
        elif _of_the_list(groups) if survey.whole else _CONTEXT.fullmatch(name):
            context[name] = groups.items
        else:
            choice.left_out[name] = "it changes from one row of an item to the next"
    items = len(catalog.items) if catalog else survey.items
    for name, (found, _) in choice.attributes.items():
        if len(found) < 2:
            choice.left_out[name] = "it has only one group"
        elif OTHER in found or len(found) == items > _SLICE_VALUES:
            choice.left_out[name] = "it has too many values to be groups"
    return context


def _of_the_item(groups: LabelCounts) -> bool:
    if repeats := groups.by_item.total():
        return groups.by_item[True] <= _STEADY * repeats
    return not _of_the_list(groups)


def _of_the_list(groups: LabelCounts) -> bool:
    return bool(groups.by_list[False]) and not groups.by_list[True]


def _choose_window(choice: Choice) -> None:
    survey, log = choice.survey, choice.log
    deepest = quantile(survey.shown, 0.99)
    choice.k = max(1, min(deepest, max(10, min(100, deepest // 10)) if log.timeless else 10))
    top = min(choice.k, quantile(survey.shown, 0.5), quantile(survey.lengths, 0.5)) or 1
    sizes = {n: len(g) for n, (g, _) in choice.attributes.items() if n not in choice.left_out}
    groups = max((count for count in sizes.values() if count <= _FEW_GROUPS), default=2)
    wanted, span = max(_LISTS, _APPEARANCES * groups / top), log.end - log.start
    # A change rule needs time for its baseline, and time after it.
    fitting = [size for size in _STEPS if 3 * size <= span] or [min(_STEPS)]
    usual = [size for size in fitting if size >= HOUR] or fitting[-1:]
    choice.size = next((s for s in usual if _typical(survey.minutes, s) >= wanted), usual[-1])
    choice.step, choice.lists = _STEPS[choice.size], _typical(survey.minutes, choice.size)
    choice.enough = choice.lists >= wanted
    choice.baseline = max([choice.size, *(s for s in _STEPS if 3 * s <= span and s <= DAY)])
    for at, name in enumerate(sorted(sizes, key=lambda name: sizes[name])):
        expected = median(choice.attributes[name][0].values()) * choice.lists * top
        if sizes[name] > _FEW_GROUPS and expected < _APPEARANCES:
            choice.left_out[name] = f"most of its {sizes[name]} groups are too rare for this window"
        elif at >= limits.ATTRIBUTES:
            choice.left_out[name] = f"{limits.ATTRIBUTES} attributes with fewer groups came first"
    choice.attributes = {n: a for n, a in choice.attributes.items() if n not in choice.left_out}


def _typical(minutes: Counter[int], size: int) -> int:
    """The median number of lists in the windows that have any."""
    windows: Counter[int] = Counter()
    first = min(minutes)
    for minute, lists in minutes.items():
        windows[(minute - first) * MINUTE // size] += lists
    return round(median(windows.values()))
