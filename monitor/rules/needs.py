"""Works out which fields of an event the settings need."""

from monitor.config.settings import Settings
from monitor.core.fields import Wanted
from monitor.metrics.active import switched_on
from monitor.rerank.registry import ALGORITHMS


def wanted_fields(settings: Settings) -> Wanted:
    """The context fields, and the optional fields that the measures and rerankers declare."""
    fields = {name for measure in switched_on(settings) for name in measure.fields}
    for rule in settings.rules or ():
        if rule.rerank and rule.rerank.algorithm in ALGORITHMS:
            fields.update(ALGORITHMS[rule.rerank.algorithm].fields)
    return Wanted(tuple(settings.context_fields), tuple(sorted(fields)))
