"""The fairness that reranking would gain against the quality that it would cost."""

import numpy as np

from monitor.config.rules import RerankerSettings, RuleSettings
from monitor.core.batch import Batch
from monitor.core.lists import Lists
from monitor.engine.engine import Engine
from monitor.metrics.amortized import AMORTIZED_UNFAIRNESS
from monitor.metrics.exposure import EXPOSURE_PARITY
from monitor.metrics.notes import SETTLE_REFERENCE
from monitor.metrics.sums import Undefined
from monitor.metrics.view import View
from monitor.offline.passes import always_on, served_rows
from monitor.report.evidence import Outcome, Tradeoff
from monitor.rerank.rule import RerankRule

FLOORS = (0.99, 0.98, 0.95, 0.9, 0.8)


def tradeoff(engine: Engine, sample: Batch, attribute: str | None) -> Tradeoff | str:
    """The curve for the first rule with a reranker, or else for the attribute's parity.

    The reranker is always on. Where there can be no curve, it gives the reason.
    """
    if not Lists(sample.organic()[0], engine.settings.weighting).scored.any():
        return "reranking needs whole lists with scores, and the log has none"
    recorded = View(engine.tallier.total(sample), engine.labeller)
    fitting = RuleSettings(
        name="r", metric=AMORTIZED_UNFAIRNESS.name, above=0, rerank=RerankerSettings()
    )
    if attribute:
        fitting = RuleSettings(
            name="r", metric=EXPOSURE_PARITY.name, below=1, rerank=RerankerSettings()
        )
    chosen = next((rule for rule in engine.settings.rules or () if rule.rerank), fitting)
    assert chosen.rerank
    outcomes = []
    for floor in (None, *FLOORS):
        remedy = chosen.rerank.model_copy(update={"min_quality": floor or 0})
        reranker = always_on(engine, chosen.model_copy(update={"rerank": remedy}), attribute)
        (rule,) = reranker.rules
        ((subject, _),) = reranker.engaged[rule.name]
        if subject and rule.algorithm.by_group and recorded.sums((), subject).facts.cut > 0.5:
            return f"the lists may have been cut, so what is due is unknown; {SETTLE_REFERENCE}"
        decisions = reranker.decide(sample, act=floor is not None)
        try:
            value = _value(engine, rule, subject, sample.reordered(served_rows(sample, decisions)))
        except Undefined as error:
            return str(error)
        outcomes.append(Outcome(floor, float(np.mean([each.quality for each in decisions])), value))
    subjects = (rule.goal.measure.name, subject, rule.goal.group)
    return Tradeoff(*subjects, rule.algorithm.name, len(sample), outcomes)


def _value(engine: Engine, rule: RerankRule, attribute: str | None, served: Batch) -> float:
    """The measure's value for the rule's group, or else for the lowest group."""
    group = rule.goal.group
    sums = View(engine.tallier.total(served), engine.labeller).sums((), attribute)
    found = [e.net for name, e in rule.goal.measure.estimate(sums).items() if group in (None, name)]
    if not found:
        raise Undefined("the rule's group isn't in these lists")
    return min(found)
