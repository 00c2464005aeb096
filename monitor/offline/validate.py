"""Says what a log holds, and what can be measured and judged in it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from monitor.config.formats import CatalogSettings
from monitor.config.settings import Settings, WindowSettings
from monitor.core.arrays import Hashes
from monitor.core.errors import InputError, Reason
from monitor.core.files import Input
from monitor.core.labels import normalise
from monitor.core.reading import Reading, Status
from monitor.core.times import format_time
from monitor.engine.engine import ClosedWindow, Engine
from monitor.labels.catalog import Catalog
from monitor.metrics.measure import Measure
from monitor.offline.passes import Progress, quiet, tracked_batches
from monitor.offline.replay import replay_log
from monitor.offline.survey import Survey, event_fields, quantile
from monitor.report.evidence import LogReference
from monitor.sources.labels.catalog import read_catalog
from monitor.sources.labels.nearby import possible_catalogs
from monitor.sources.logs import read_logs
from monitor.sources.selection import Selection

_MATCHING = 0.5  # of a log's items, for a table nearby to count as its catalogue
_NO_LABELS = "no item has a label; add `groups` to the events, or name a catalogue"
_LEARNING = "it was still learning its baseline, or waiting for a full window"


@dataclass
class Attribute:
    """How much of the log one attribute labels, and with which groups."""

    name: str
    coverage: float  # the share of the items that have a label
    groups: dict[str, float]  # their shares of the labelled items, largest first
    reference: str | None = None  # what the due shares come from
    explanation: str | None = None  # which verdicts that allows


@dataclass
class MeasureCheck:
    """Whether a measure can be computed on the log, and why not."""

    metric: str
    attribute: str | None
    status: Status
    reason: str | None


@dataclass
class RuleCheck:
    """How often a rule could decide on the log, and why not."""

    rule: str
    judged: float  # the share of windows with enough data for it to fire
    reason: str | None  # the commonest, for the other windows
    undecided: str | None  # why the whole log can neither convict nor acquit, though it has data


@dataclass
class Validation:
    """What `fairmon validate --json` prints."""

    inputs: list[Input]
    sample: int | None  # the bound on the records read from a topic
    events: dict[str, int]
    rejected: Counter[Reason]
    rejected_examples: list[str]
    bad_fields: dict[str, int]
    bad_field_examples: list[str]
    start: str | None  # None for single lists without times
    end: str | None
    fields: dict[str, float]  # of JSON events: the share of a sample in which each is set
    lengths: dict[str, int] | None  # None where every row stands alone
    shown: dict[str, int]  # the last position shown
    scored: float  # the share of the items that have a score
    in_catalog: float | None
    nearby_catalog: str | None
    attributes: list[Attribute]
    measures: list[MeasureCheck]
    rules: list[RuleCheck] | None


def validate(
    selection: Selection, settings: Settings, judge: bool, progress: Progress = quiet
) -> Validation:
    """Describe a log. `judge` also runs the rules, window by window."""
    catalog = read_catalog(settings)
    Engine(settings, catalog)  # refuses rules that could never work
    engine = Engine(_for_judging(settings) if judge else _for_measuring(settings), catalog)
    reasons = defaultdict[str, Counter[str]](Counter)

    def note_reasons(engine: Engine, closed: ClosedWindow) -> None:
        for name, evaluator in engine.evaluators.items():
            if not (verdict := evaluator.state.verdict).watching:
                reasons[name][verdict.unmeasurable or _LEARNING] += 1

    with read_logs(selection, settings, progress, {"sample"}) as log:
        survey = Survey(engine.labeller, tracked_batches(log, "Surveying", progress))
        result = replay_log(log, engine, progress, [note_reasons])
    fields, _ = event_fields(log.sample)
    possible = [] if catalog else possible_catalogs(selection.paths, settings)
    nearby = matching_catalog(possible, survey.some_items, settings)
    items = max(1, survey.items)
    rules = [
        RuleCheck(
            name,
            share,
            next((why for why, _ in reasons[name].most_common(1)), None),
            verdict.reason
            if share and (verdict := result.verdicts[name]).state == "cant_measure"
            else None,
        )
        for name, share in result.judged.items()
    ]
    return Validation(
        log.inputs,
        selection.sample if selection.topics else None,
        result.events,
        result.rejected,
        result.rejected_examples,
        result.bad_fields,
        result.bad_field_examples,
        None if log.timeless else format_time(log.start),
        None if log.timeless else format_time(log.end),
        {name: count / fields["time"] for name, count in fields.items()},
        _spread(survey.lengths) if survey.whole else None,
        _spread(survey.shown),
        survey.scored / items,
        survey.listed / items if catalog else None,
        str(nearby[0]) if nearby else None,
        [_attribute(n, g.items, items, result.references) for n, g in survey.attributes.items()],
        list(_possibilities(engine.measures, result.overall)),
        rules if judge else None,
    )


def matching_catalog(
    paths: Sequence[Path], items: Hashes, settings: Settings
) -> tuple[Path, Catalog, float] | None:
    """Of these tables, the one with labels that lists the largest share of the items."""
    found = []
    for path in paths if len(items) else ():
        with suppress(InputError):
            catalog = read_catalog(
                settings.model_copy(update={"catalog": CatalogSettings(path=path)})
            )
            if catalog and catalog.columns:
                found.append((path, catalog, float((catalog.rows(items) >= 0).mean())))
    best = max(found, key=lambda each: each[2], default=None)
    return best if best and best[2] >= _MATCHING else None


def _for_judging(settings: Settings) -> Settings:
    """The settings without rerankers, which have no bearing on whether a rule can decide."""
    rules = settings.rules and [rule.model_copy(update={"rerank": None}) for rule in settings.rules]
    return settings.model_copy(update={"rules": rules})


def _for_measuring(settings: Settings) -> Settings:
    """Without rules, and with long windows, since only the whole log's readings are wanted."""
    window = WindowSettings.model_validate({"size": "1d", "step": "1d", "horizons": []})
    return settings.for_measuring().model_copy(update={"window": window})


def _spread(counts: Counter[int]) -> dict[str, int]:
    return {"least": min(counts), "median": quantile(counts, 0.5), "most": max(counts)}


def _attribute(
    name: str, groups: dict[str, float], items: int, references: Mapping[str, LogReference]
) -> Attribute:
    total = sum(groups.values())
    ordered = sorted(groups.items(), key=lambda entry: (-entry[1], entry[0]))
    found = Attribute(name, total / items, {group: size / total for group, size in ordered})
    if total and (known := next((r for n, r in references.items() if normalise(n) == name), None)):
        found.reference = known.reference
        found.explanation = f"Each group is due {known.due}. {known.explanation}"
    return found


def _possibilities(measures: list[Measure], readings: list[Reading]) -> Iterable[MeasureCheck]:
    """Each measure's status over all traffic. One by group takes its best group's."""
    ranks = ["ok", "low_sample", "undefined"]
    for measure in measures:
        pooled = [r for r in readings if r.metric == measure.name and not r.slice]
        if not (pooled or measure.rarely_defined):
            yield MeasureCheck(measure.name, None, "undefined", _NO_LABELS)
        for attribute in dict.fromkeys(r.attribute for r in pooled):
            own = (r for r in pooled if r.attribute == attribute)
            best = min(own, key=lambda r: ranks.index(r.status))
            yield MeasureCheck(measure.name, attribute, best.status, best.reason or best.note)
