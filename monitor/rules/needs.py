"""Works out which fields of an event the settings need."""

from monitor.config.settings import Settings
from monitor.core.kinds import Wanted
from monitor.metrics.active import switched_on
from monitor.rerank.registry import able_to_repair


def wanted_fields(settings: Settings) -> Wanted:
    """The context fields, and the optional fields that the measures and rerankers declare."""
    fields = {name for measure in switched_on(settings) for name in measure.fields}
    for rule in settings.rules or ():
        if rule.rerank:
            able = able_to_repair(str(rule.metric))
            chosen = next(
                (each for each in able if rule.rerank.algorithm in (None, each.name)), None
            )
            fields.update(chosen.fields if chosen else ())
    return Wanted(
        tuple(settings.context_fields),
        tuple(sorted(fields)),
        tuple(settings.label_fields),
        settings.input.date_order,
    )
