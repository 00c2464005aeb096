"""Reads a label topic from its start, and keeps a catalogue up to date with it."""

import logging
import queue
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import closing

from monitor.config.formats import CatalogSettings
from monitor.config.settings import Settings
from monitor.core.errors import InputError
from monitor.kafka.gate import Gate
from monitor.kafka.poll import PartitionProgress, Poll
from monitor.kafka.source import KafkaSource
from monitor.labels.catalog import Catalog, Changes
from monitor.sources.labels.records import KeyedLabels, LabelStore

log = logging.getLogger(__name__)

EVERY = 1.0  # seconds for which changes are gathered, since each new catalogue is a copy

_PATIENCE = 5.0  # seconds, after which an offset beyond the end counts as of a log that is gone


class LabelReader:
    """Reads label topics from their start into a store, a poll at a time."""

    def __init__(
        self, settings: Settings, key: str, topics: Sequence[str], store: LabelStore
    ) -> None:
        """`key` is the setting that names the topics."""
        kafka = settings.kafka.model_copy(update={"topics": list(topics), "start": "earliest"})
        self.store, self.key = store, key
        self.loaded = False  # whether it has read all that was there when it began
        self.problem: str | None = None
        self.progress: dict[str, PartitionProgress] = {}
        self._source = KafkaSource(kafka, {}, keyed=True, key=key)
        self._gate = Gate(self._source, self._obstacle)
        self._ends: dict[str, int] = {}

    def read(self) -> None:
        tried, poll = self._source.has_tried, self._gate.poll(0.2)
        reached = {name: at.position for name, at in poll.progress.items()}
        reached |= {records.partition: records.offsets[0] for records in poll.records}
        for name, before in self.progress.items():
            if reached.get(name, -1) < before.position:
                self.store.forget(name)
                self._ends.pop(name, None)
        for records in poll.records:
            self.store.add(records)
        for name, at in poll.progress.items():
            if at.lag is not None:
                self._ends.setdefault(name, at.position + at.lag)
        self.progress = poll.progress
        self.problem = poll.problem if tried else None
        ended = (at.position >= self._ends.get(name, 2**63) for name, at in poll.progress.items())
        self.loaded |= bool(poll.progress) and not poll.problem and all(ended)

    def close(self) -> None:
        self._gate.close()

    def _obstacle(self, poll: Poll) -> str | None:
        return next(filter(None, map(self.store.prepare, poll.records)), None)


def read_label_topic(
    settings: Settings, section: str, source: CatalogSettings, fields: Mapping[str, str | None]
) -> Catalog:
    """The labels as they are now."""
    store = KeyedLabels(settings, section, fields)
    with closing(LabelReader(settings, f"{section}.topic", [str(source.topic)], store)) as reader:
        while not reader.loaded:
            reader.read()
            if reader.problem:
                raise InputError(f"`{section}.topic`: {reader.problem}")
    changes = Changes.of(list(fields), {k: row for k, row in store.changed.items() if row})
    catalog = Catalog(changes.ids, changes.columns)
    if fault := catalog.fault():
        first = f" The first bad record is at {store.first_fault}." if store.first_fault else ""
        raise InputError(f"`{section}.topic`: in {source.topic}, {fault}.{first}")
    return catalog


class LabelFollower:
    """Keeps a catalogue up to date with a label topic, from a thread of its own.

    `catalog` is replaced, never changed, so any thread may read it.
    """

    def __init__(self, reader: LabelReader, catalog: Catalog) -> None:
        self.catalog, self._reader = catalog, reader
        self.changes: queue.SimpleQueue[Changes] = queue.SimpleQueue()
        self._loaded, self._fault = False, ""
        self._crash: str | None = None
        self._moved, self._stop = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        """Why the labels aren't up to date."""
        cause = self._crash or self._reader.problem or (not self._loaded and "reading to its end")
        return f"the labels in `{self._reader.key}`: {cause}" if cause else None

    def reach(self, ends: Mapping[str, int], since: float) -> bool:
        """Wait a moment for it to read up to these offsets, which were the ends at `since`."""

        def reached() -> bool:
            progress, stale = self._reader.progress, time.monotonic() - since > _PATIENCE
            return all(
                (at := progress.get(name)) and (at.position >= end or (stale and at.lag == 0))
                for name, end in ends.items()
            )

        with self._moved:
            return self._moved.wait_for(reached, 1.0)

    def close(self) -> None:
        self._stop.set()
        self._thread.join(5)

    def _run(self) -> None:
        due = 0.0
        with closing(self._reader) as reader:
            try:
                while not self._stop.is_set():
                    reader.read()
                    if reader.loaded and time.monotonic() >= due:
                        self._publish(reader.store)
                        due, self._loaded = time.monotonic() + EVERY, True
                    with self._moved:
                        self._moved.notify_all()
            except Exception as error:  # tallying must stop, and not go on with stale labels
                self._crash = f"their reader failed with {type(error).__name__}; restart"
                log.error("Reading has stopped for %s", self.problem)

    def _publish(self, store: LabelStore) -> None:
        changed, store.changed = store.changed, {}
        if changed and self.catalog.columns:
            changes = Changes.of(list(self.catalog.columns), changed)
            self.catalog = self.catalog.updated(changes)
            self.changes.put(changes)
        if changed or not self._loaded:
            fault, self._fault = self._fault, self.catalog.fault() or ""
            if self._fault and self._fault != fault:
                log.warning("In `%s`, %s.", self._reader.key, self._fault)
