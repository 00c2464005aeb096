"""What the reranker needs to know of a rule."""

from dataclasses import dataclass

from monitor.config.rules import Remedy, RuleSettings
from monitor.core.batch import Context
from monitor.metrics.measure import Measure
from monitor.rerank.algorithm import Algorithm

Scope = tuple[str | None, Context]  # an attribute and a slice
Engaged = dict[str, list[Scope]]  # by rule, where its reranker acts


@dataclass(frozen=True)
class RerankRule:
    """A rule with `rerank`, and the algorithm that was chosen for it."""

    settings: RuleSettings
    measure: Measure
    attribute: str | None  # None: every attribute
    slice: Context | None  # None: all traffic and every slice
    algorithm: Algorithm
    remedy: Remedy

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def needs_sound_labels(self) -> bool:
        """Whether it must hold back where labels are inferred or mostly unknown."""
        return self.algorithm.by_group and not self.remedy.trust_labels
