"""The measures that the settings switch on."""

from dataclasses import replace
from difflib import get_close_matches

from monitor.config.section import read_options
from monitor.config.settings import Settings
from monitor.core.errors import InputError
from monitor.labels.labeller import Labeller
from monitor.metrics.measure import Measure
from monitor.metrics.registry import CORE, MEASURES, OPTIONAL


def switched_on(settings: Settings) -> list[Measure]:
    """The core measures, and the optional ones that the settings name or imply."""
    named = {*settings.measures, *(rule.metric for rule in settings.rules or ())}
    return [*CORE, *(each for each in OPTIONAL if each.name in named or each.implied(settings))]


def active_measures(labeller: Labeller) -> dict[str, Measure]:
    """The same by name, with their options applied. Raises InputError for a bad name or option."""
    settings = labeller.settings
    for name in settings.measures.keys() - MEASURES.keys():
        choices = get_close_matches(name, MEASURES, 1, 0.7) or [each.name for each in OPTIONAL]
        raise InputError(f"measures: {name!r} is unknown. Use {' or '.join(choices)}.")
    return {measure.name: _configured(measure, labeller) for measure in switched_on(settings)}


def _configured(measure: Measure, labeller: Labeller) -> Measure:
    key, given = f"measures.{measure.name}", labeller.settings.measures.get(measure.name)
    if measure.of == "user" and not labeller.settings.user_attributes:
        raise InputError(f"{key}: it compares groups of users. Add `user_attributes: [NAME]`.")
    measure = replace(measure, chosen=read_options(measure.options, given or {}, key))
    return measure.configure(measure, measure.chosen, labeller) if measure.configure else measure
