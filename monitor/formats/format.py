"""What every format does: it finds events in parsed records."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from monitor.core.decoded import Decoded, LabelEvent, Rejection
from monitor.core.errors import InputError
from monitor.core.kinds import WantedFields
from monitor.formats.assemble import assemble, assemble_feedback
from monitor.formats.events import Events
from monitor.formats.records import JsonObject, Parsed, Record

Seen = Counter[Hashable]  # what a format has noticed, under keys of its own


@dataclass
class Found:
    """What a format finds in some records."""

    lists: Events
    feedback: Events | None = None
    ignored: list[int] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    label_events: list[LabelEvent] = field(default_factory=list)
    seen: Seen = field(default_factory=Counter)


class Format(ABC):
    """A layout of JSON records. It keeps no state, so any process can decode any part of a log."""

    def __init__(self, wanted: WantedFields, record_type: Any = JsonObject) -> None:
        self.wanted, self._parser = wanted, msgspec.json.Decoder(record_type)

    @abstractmethod
    def find(self, records: Parsed) -> Found:
        """Sorts the records into lists, feedback and the rest."""

    def mismatch(self, seen: Seen) -> InputError | None:
        """What the records so far show to be wrong with the settings, with the remedy."""
        return None

    def decode(self, records: Mapping[int, Record], verbatim: bool = False) -> Decoded:
        """Decodes records, given by index. A bad one costs only itself."""
        parsed = Parsed(records, self._parser)
        found = self.find(parsed)
        decoded = assemble(found.lists, self.wanted, verbatim)
        if found.feedback and found.feedback.records:
            decoded = decoded.merged(assemble_feedback(found.feedback, self.wanted))
        return replace(
            decoded,
            rejections=sorted([*parsed.rejections, *found.rejections, *decoded.rejections]),
            ignored=found.ignored,
            label_events=found.label_events,
            seen=Counter[Hashable](records=len(parsed.indices)) + found.seen,
        )


def click(time: object, ranking: object, item: object) -> dict[str, Any] | None:
    """A feedback event's values, for `Events.of`. None if the click wasn't on a ranked item."""
    if ranking in (None, "") or item is None:
        return None
    return {"time": time, "ranking": ranking, "identity": None, "item": [item], "click": [True]}
