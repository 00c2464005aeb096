"""Hashes the settings that give tallies their meaning, so that unlike ones are never added."""

import hashlib
from typing import Any

import msgspec

from monitor.labels.labeller import Labeller


def shaping(labeller: Labeller) -> dict[str, Any]:
    """The settings that shape a tally. Its keys and values are part of the stored format."""
    settings = labeller.settings
    attributes = {}
    for name in labeller.declared:
        given = settings.attributes.get(name)
        kind = "candidates" if labeller.reference(name) is None else "catalog"
        fixed = given.reference if given and isinstance(given.reference, dict) else None
        attributes[name] = [fixed or kind, *((given.intersect, given.merge) if given else ([], {}))]
    attention = settings.attention
    shape = attention.p if attention.model == "geometric" else attention.weights or None
    return {
        "k": settings.k,
        "attention": [attention.model, shape],
        "relevance": settings.relevance.transform,
        "window": [settings.window.size, settings.window.step],
        "attributes": attributes,
        "slices": sorted(settings.slices, key=lambda each: "".join(each)),
        "journal": settings.journal.topic,
    }


def fingerprint(shape: dict[str, Any]) -> str:
    return hashlib.sha256(msgspec.json.encode(shape, order="sorted")).hexdigest()[:16]
