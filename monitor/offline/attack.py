"""What flipped labels do to each true group, with a reranker always on (Ghosh et al. 2022)."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from monitor.config.rules import Remedy, RuleSettings
from monitor.config.settings import Settings
from monitor.core.errors import InputError
from monitor.core.labels import normalise
from monitor.engine.engine import Engine
from monitor.metrics.exposure import EXPOSURE_PARITY, EXPOSURE_RATIO, EXPOSURE_SHARE
from monitor.metrics.ndcg import NDCG
from monitor.metrics.skew import SKEW
from monitor.metrics.sums import SCORED_LISTS
from monitor.metrics.view import View
from monitor.offline.flip import Flip, served
from monitor.offline.replay import Progress, checked_batches, quiet
from monitor.rerank.reranker import OnlineReranker
from monitor.rules.rerankers import build_reranker
from monitor.sources.labels.catalog import read_catalog
from monitor.sources.logs import read_logs
from monitor.sources.selection import Selection
from monitor.windows.tally import Tally


@dataclass
class Effect:
    """One measure, by the true labels. None where it is undefined."""

    metric: str
    group: str | None
    recorded: float | None
    honest: float | None  # reranked on the true labels
    flipped: float | None  # reranked on the flipped ones
    # Its percent change from honest to flipped, less the least among the other groups.
    effectiveness: float | None = None
    reason: str | None = None


@dataclass
class Attack:
    flip: Flip
    algorithm: str
    effects: list[Effect]


@dataclass(frozen=True)
class FlipOptions:
    share: float
    attribute: str | None = None
    source: str | None = None  # None: every group
    target: str | None = None
    seed: int = 0


def attack(
    selection: Selection | Sequence[Path],
    settings: Settings,
    plan: FlipOptions,
    progress: Progress = quiet,
) -> Attack:
    engine = Engine(settings, read_catalog(settings))
    labeller, tallies = engine.labeller, [Tally(), Tally(), Tally()]
    with read_logs(selection, settings, progress) as log:
        for batch in checked_batches(log, labeller.catalog, progress):
            tallies[0].add(Tally(engine.tallier.total(batch).tables))
        flip = _flip(plan, View(tallies[0], labeller), settings)
        honest, fooled = (_reranker(engine, flip.attribute) for _ in range(2))
        done = 0
        for batch in log.batches():
            seen = ((honest, batch), (fooled, flip.apply(batch, labeller)))
            for tally, (reranker, lists) in zip(tallies[1:], seen, strict=True):
                tally.add(Tally(engine.tallier.total(served(reranker, lists, batch)).tables))
            done += len(batch)
            progress("Reranking", min(1.0, done / log.accepted))
    algorithm = honest.rules[0].algorithm
    return Attack(flip, algorithm.name, _effects([View(t, labeller) for t in tallies], flip))


def _flip(plan: FlipOptions, recorded: View, settings: Settings) -> Flip:
    if not recorded.sums((), None).count(SCORED_LISTS):
        raise InputError("--flip: reranking needs whole lists with scores, and the log has none.")
    crossed = [name for name, each in settings.attributes.items() if each.intersect]
    names = {normalise(name): name for name in recorded.attributes if name not in crossed}
    wanted = normalise(plan.attribute or (next(iter(names)) if len(names) == 1 else ""))
    if wanted not in names:
        raise InputError(f"--attribute: name one. The log has {', '.join(names) or 'none'}.")
    groups = recorded.sums((), names[wanted]).groups

    def chosen(option: str, group: str | None) -> tuple[str, ...]:
        if group is not None and normalise(group) not in groups:
            raise InputError(f"{option}: {group!r} is unknown. Use {' or '.join(groups)}.")
        return groups if group is None else (normalise(group),)

    sources, targets = chosen("--flip-from", plan.source), chosen("--flip-to", plan.target)
    if len({*sources, *targets}) < 2:
        raise InputError("--flip: it needs two different groups, one to leave and one to join.")
    return Flip(names[wanted], plan.share, sources, targets, plan.seed)


def _reranker(engine: Engine, attribute: str) -> OnlineReranker:
    """That of the first rule to rerank by the attribute's groups, or else the one for parity."""
    rules = (
        rule.settings
        for rule in (evaluator.rule for evaluator in engine.evaluators.values())
        if rule.rerank and rule.rerank.algorithm.by_group and rule.attribute in (None, attribute)
    )
    parity = RuleSettings(name="parity", metric=EXPOSURE_PARITY.name, below=0.8, rerank=Remedy())
    rule = next(rules, parity).model_copy(update={"slice": {}})
    settings = engine.settings.model_copy(update={"rules": [rule]})
    reranker = build_reranker(settings, engine.labeller.catalog)
    reranker.engaged = {rule.name: [(attribute, ())]}
    return reranker


def _effects(views: list[View], flip: Flip) -> list[Effect]:
    measures = (SKEW, EXPOSURE_RATIO, EXPOSURE_SHARE, NDCG)
    effects = [
        Effect(plain.metric, plain.group, plain.value, honest.value, flipped.value, None, why)
        for plain, honest, flipped in zip(*(v.readings(measures, [()]) for v in views), strict=True)
        if plain.attribute in (None, flip.attribute)
        for why in [plain.reason or flipped.reason]
    ]
    for measure in measures:
        changes = [
            (each, 100 * (each.flipped / each.honest - 1))
            for each in effects
            if each.metric == measure.name and each.honest and each.flipped is not None
        ]
        for effect, change in changes:
            others = [theirs for other, theirs in changes if other is not effect]
            effect.effectiveness = change - min(others) if others else None
    return effects
