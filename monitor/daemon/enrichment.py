"""What stands between Kafka and a live tally: the events' shape, and labels kept elsewhere."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from monitor.core.batch import Batch, Decoded
from monitor.daemon.reload import Plan
from monitor.formats.decoder import Decoder
from monitor.kafka.poll import Poll
from monitor.labels.catalog import Catalog, Changes
from monitor.labels.history import with_histories, with_users
from monitor.labels.labeller import Labeller
from monitor.sources.labels.catalog import Section, topic_fields
from monitor.sources.labels.records import KeyedLabels, MetarankLabels
from monitor.sources.labels.topic import LabelFollower, LabelReader


class Enrichment:
    def __init__(self, plan: Plan) -> None:
        settings = plan.settings
        self._plan, self._decoder = plan, Decoder(settings, live=True)
        self._items, self._users = self._follow("catalog"), self._follow("users")
        self._metarank: LabelFollower | None = None
        if settings.input.format == "metarank":
            self._store = MetarankLabels(settings)
            reader = LabelReader(settings, "kafka.topics", settings.kafka.topics, self._store)
            names = [] if settings.catalog else settings.label_fields
            self._metarank = LabelFollower(reader, Catalog.followed(names, is_reference=False))
        self._followers = list(filter(None, (self._items, self._users, self._metarank)))
        self.waiting: str | None = None  # the latest obstacle
        self._held: tuple[Poll | None, float] = (None, 0)

    def _follow(self, section: Section) -> LabelFollower | None:
        settings = self._plan.settings
        if not (fields := topic_fields(settings, section)):
            return None
        source = getattr(settings, section)
        store = KeyedLabels(source, fields)
        reader = LabelReader(settings, f"{section}.topic", [source.topic], store)
        return LabelFollower(reader, Catalog.followed(list(fields)))

    def adopt(self, plan: Plan) -> None:
        self._plan = plan
        self._decoder = Decoder(plan.settings, live=True, registry=self._decoder.registry)

    def current(self, plan: Plan) -> Plan:
        """With the catalogue as its topic has it now."""
        return replace(plan, catalog=self._items.catalog) if self._items else plan

    def relabel(self, labeller: Labeller) -> None:
        """Call it from the thread that uses the labeller."""
        if self._items and labeller.catalog is not self._items.catalog:
            labeller.relabel(self._items.catalog)

    def changes(self) -> Iterator[tuple[Catalog, Changes]]:
        """What rerankers must hear of, with a catalogue that already holds it."""
        for follower in self._followers:
            while not follower.changes.empty():
                changes = follower.changes.get()
                if follower is not self._users:
                    yield follower.catalog, changes

    @property
    def problem(self) -> str | None:
        """Why the labels aren't up to date."""
        return next(filter(None, (each.problem for each in self._followers)), None)

    def obstacle(self, poll: Poll) -> str | None:
        values = chain.from_iterable(records.values for records in poll.records)
        self.waiting = self.problem or self._decoder.prepare(values) or self._unread_labels(poll)
        return self.waiting

    def _unread_labels(self, poll: Poll) -> str | None:
        """A ranking waits for the item events that were written before it, in any partition."""
        if not (self._metarank and poll.records):
            return None
        if self._held[0] is not poll:
            self._held = (poll, time.monotonic())
        ends = {name: at.position + (at.lag or 0) for name, at in poll.progress.items()}
        return None if self._metarank.reach(ends, self._held[1]) else "the latest item events"

    def decode(self, records: Sequence[bytes | None]) -> Decoded:
        decoded = self._decoder.decode(records)
        if self._metarank:
            decoded = replace(decoded, batch=with_histories(decoded.batch, *self._store.histories))
        batch = self.with_users(decoded.batch)
        return decoded if batch is decoded.batch else replace(decoded, batch=batch)

    def with_users(self, batch: Batch) -> Batch:
        return with_users(batch, self._users.catalog if self._users else self._plan.users)

    def close(self) -> None:
        for follower in self._followers:
            follower.close()
