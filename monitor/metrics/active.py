"""The measures that the settings switch on."""

from dataclasses import replace
from difflib import get_close_matches

from pydantic import ValidationError

from monitor.core.errors import InputError
from monitor.labels.labeller import Labeller
from monitor.metrics.measure import Measure
from monitor.metrics.registry import CORE, MEASURES, OPTIONAL


def active_measures(labeller: Labeller) -> dict[str, Measure]:
    """Raises InputError for a name or an option that is wrong."""
    settings = labeller.settings
    for name in settings.measures.keys() - MEASURES.keys():
        choices = get_close_matches(name, MEASURES, 1, 0.7) or [each.name for each in OPTIONAL]
        raise InputError(f"measures: {name!r} is unknown. Use {' or '.join(choices)}.")
    wanted = settings.switched_on
    chosen = (*CORE, *(measure for measure in OPTIONAL if measure.name in wanted))
    return {measure.name: _configured(measure, labeller) for measure in chosen}


def _configured(measure: Measure, labeller: Labeller) -> Measure:
    key, given = f"measures.{measure.name}", labeller.settings.measures.get(measure.name)
    if measure.of == "user" and not labeller.settings.user_attributes:
        raise InputError(f"{key}: it compares groups of users. Add `user_attributes: [NAME]`.")
    try:
        options = measure.options.model_validate(given or {})
    except ValidationError as error:
        fault = error.errors()[0]
        known = ", ".join(measure.options.model_fields) or "none"
        problem = {"missing": "add it", "extra_forbidden": f"unknown key; its options are {known}"}
        message = problem.get(fault["type"], fault["msg"].removeprefix("Value error, "))
        raise InputError(f"{'.'.join([key, *map(str, fault['loc'])])}: {message}.") from None
    measure = replace(measure, chosen=options)
    return measure.configure(measure, options, labeller) if measure.configure else measure
