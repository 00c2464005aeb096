"""Measures what enforcing would have served, from the requests that a shadow reranker saw."""

from collections.abc import Callable

from monitor.config.settings import Settings
from monitor.core.batch import Batch, Decoded
from monitor.core.reading import Reading
from monitor.engine.admission import Admission
from monitor.engine.engine import Engine
from monitor.labels.catalog import Catalog

_REQUESTS = "requests"


class Shadow:
    def __init__(self, settings: Settings, catalog: Catalog | None) -> None:
        self._engine = Engine(settings.for_measuring(), catalog)
        self._admission = Admission(settings)
        self.with_users: Callable[[Batch], Batch] = lambda batch: batch
        # Each sound reading as it would have been served, with its value as it came in.
        self.readings: list[tuple[Reading, float]] = []

    def adopt(self, settings: Settings, catalog: Catalog | None) -> None:
        state, panes = self._engine.state(), self._engine.window.copy_panes()
        self._engine = Engine(settings.for_measuring(), catalog, state, panes)
        self._admission.settings = settings

    def relabel(self, catalog: Catalog) -> None:
        self._engine.labeller.relabel(catalog)

    def add(self, requests: Decoded, now: int) -> None:
        engine, unstamped = self._engine, [0] * (len(requests.batch) + len(requests.rejections))
        admitted = self._admission.admit(_REQUESTS, requests, unstamped, now, engine.window.end)
        engine.add(engine.tallier.panes(self.with_users(admitted.batch)))

    def advance(self, now: int) -> bool:
        """Whether the readings have changed."""
        watermark = self._admission.watermark((), now)
        if watermark is None or not list(self._engine.advance(watermark)):
            return False
        snapshot = self._engine.snapshot()
        incoming = {_key(each): each.value for each in snapshot.own_readings or snapshot.readings}
        self.readings = [
            (reading, before)
            for reading in snapshot.readings
            if reading.status == "ok" and (before := incoming.get(_key(reading))) is not None
        ]
        return True


def _key(reading: Reading) -> tuple[object, ...]:
    return reading.metric, reading.attribute, reading.group, *reading.slice.items()
