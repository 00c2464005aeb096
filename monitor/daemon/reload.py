"""Notices new rules and a new catalogue."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from monitor.config.settings import Settings
from monitor.core.errors import InputError
from monitor.journal.fingerprint import shaping
from monitor.labels.catalog import Catalog
from monitor.labels.labeller import Labeller
from monitor.rules.rule import configured_rules
from monitor.sources.labels.catalog import Section, read_catalog, topic_fields

log = logging.getLogger(__name__)

_EVERY = 1.0  # seconds between looks at the files


@dataclass(frozen=True)
class Plan:
    settings: Settings
    catalog: Catalog | None  # empty for a topic, until `Inlet.current` fills it
    users: Catalog | None = None  # from a file

    @classmethod
    def of(cls, settings: Settings) -> "Plan":
        """Raises InputError for a bad catalogue or rule."""
        fields = topic_fields(settings, "catalog")
        catalog = Catalog.followed(list(fields)) if fields else read_catalog(settings)
        users = read_catalog(settings, "users") if settings.users and settings.users.path else None
        plan = cls(settings, catalog, users)
        configured_rules(plan.labeller())
        return plan

    def labeller(self) -> Labeller:
        return Labeller(self.settings, self.catalog)


class Reloader:
    def __init__(self, config: Path | None, load: Callable[[], Settings]) -> None:
        self._config, self._load = config, load
        self.plan = Plan.of(load())
        self.ok = True
        self.forced = False  # by SIGHUP
        self._loaded = self._seen = self._stamps()
        self._looked = time.monotonic()

    def check(self, adopt: Callable[[Plan], None]) -> None:
        """Once a change has stood still from one look to the next, so no file is read half
        written. If `adopt` raises InputError, it must have changed nothing."""
        if not self.forced and time.monotonic() - self._looked < _EVERY:
            return
        last, self._seen, self._looked = self._seen, self._stamps(), time.monotonic()
        if not self.forced and (self._seen != last or self._seen == self._loaded):
            return
        self.forced, self._loaded = False, self._seen
        try:
            plan = self._read()
            adopt(plan)
        except InputError as error:
            self.ok = False
            log.error("The reload failed, and the old rules and catalogue stay: %s", error)
        else:
            self.plan, self.ok = plan, True
            log.info("Reloaded the rules and the catalogue")

    def _read(self) -> Plan:
        old, new = self.plan.settings, self._load()
        rerank = old.rerank.model_copy(update={"mode": new.rerank.mode})
        free = {"rules": new.rules, "catalog": new.catalog, "users": new.users, "rerank": rerank}
        kept = old.model_copy(update=free)
        if fixed := [key for key, value in new if value != getattr(kept, key)]:
            raise InputError(f"a change to {', '.join(fixed)} needs a restart.")
        if _followed(new) != _followed(old):
            raise InputError("a change to the labels that are read from Kafka needs a restart.")
        plan = Plan.of(new)
        if shaping(plan.labeller()) != shaping(self.plan.labeller()):
            raise InputError(
                "the catalogue has gained or lost an attribute, which needs a restart."
            )
        return plan

    def _stamps(self) -> list[tuple[int, ...]]:
        settings, stamps = self.plan.settings, list[tuple[int, ...]]()
        files = (each.path for each in (settings.catalog, settings.users) if each)
        for path in filter(None, (self._config, *files)):
            with suppress(OSError):
                stat = path.stat()
                stamps.append((stat.st_ino, stat.st_mtime_ns, stat.st_size))
        return stamps


def _followed(settings: Settings) -> list[object]:
    """What decides which labels are kept from topics, which are read through once, at the start."""
    sections: tuple[Section, ...] = ("catalog", "users")
    kept: list[object] = [
        (getattr(settings, name), fields) if (fields := topic_fields(settings, name)) else None
        for name in sections
    ]
    if settings.input.format == "metarank":
        kept += [settings.label_fields, settings.user_fields, settings.catalog is None]
    return kept
