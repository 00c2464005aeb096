"""Tells when an attribute's labels are too uncertain to rerank by."""

from monitor.config.settings import Settings
from monitor.core.labels import normalise

LEAST_KNOWN = 0.5 - 1e-9  # the share of items, or of attention, that must have a label


def inferred(settings: Settings, attribute: str) -> bool:
    """Whether a classifier gave the labels. An intersection is inferred if any of its parts is."""
    given = settings.attributes.get(attribute)
    names = {normalise(name) for name in (attribute, *(given.intersect if given else ()))}
    declared = settings.attributes.items()
    return any(each.inferred or each.confusion for n, each in declared if normalise(n) in names)
