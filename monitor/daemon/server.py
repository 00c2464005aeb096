"""What a monitor and a replica both have: the outposts, and the numbers that they report."""

from collections.abc import Mapping

import msgspec

from monitor.config.settings import RerankSettings, Settings
from monitor.daemon.reload import Plan
from monitor.daemon.server_processes import ServerProcesses
from monitor.engine.shadow import Shadow
from monitor.export.prometheus import render
from monitor.export.reranking import RerankMeter, shadow_samples
from monitor.formats.native.events import decode
from monitor.labels.catalog import Catalog, Changes
from monitor.rerank.activity import Activity
from monitor.rules.needs import wanted_fields
from monitor.serving.http import Command, ServedPages
from monitor.serving.responder import Control


class Server:
    def __init__(self, settings: Settings, catalog: Catalog | None, rerank: bool = True) -> None:
        """A worker's front has no remedies, and exports none of their series."""
        if not rerank:
            settings, catalog = (
                settings.model_copy(update={"rules": [], "rerank": RerankSettings(mode="off")}),
                None,
            )
        self._rerank, self._wanted = rerank, wanted_fields(settings)
        self._followed: Catalog | None = None  # the latest state of a catalogue from Kafka
        self._processes = ServerProcesses(settings, catalog)
        self.url = self._processes.url
        self.shadow = Shadow(settings, catalog)
        self._most = settings.server.max_series
        self._meter = RerankMeter()
        self._shadow_metrics = b""
        self._control = Control(settings.rerank.mode)

    def adopt(self, plan: Plan) -> None:
        plan = Plan(plan.settings, self._followed or plan.catalog)
        self._wanted = wanted_fields(plan.settings)
        self.shadow.adopt(plan.settings, plan.catalog)
        self._processes.adopt(plan)

    def relabel(self, catalog: Catalog, changes: Changes) -> None:
        """The catalogue holds the changes already. The outposts get it whole only once."""
        if self._rerank:
            self.shadow.relabel(catalog)
            self._processes.relabel(catalog, changes if self._followed else None)
            self._followed = catalog

    def collect(self, now: int) -> list[Command]:
        commands = []
        for report in self._processes.reports():
            if isinstance(report, Activity):
                self._meter.add(report)
                if report.shadow:
                    self.shadow.add(decode(report.shadow, self._wanted), now)
            else:
                commands.append(report)
        if self.shadow.advance(now):
            self._shadow_metrics = render(shadow_samples(self.shadow.readings, self._most))
        return commands

    def publish(
        self,
        problem: str | None,
        control: Control | None,
        pages: Mapping[str, bytes] = {},
        rules: list[str] | None = None,
    ) -> None:
        """Without a control, the rerankers keep the last one until it is stale."""
        self._control = control or self._control
        reranking = render(self._meter.samples(self._control.mode)) + self._shadow_metrics
        pages = {**pages, "/metrics": pages.get("/metrics", b"") + reranking * self._rerank}
        if rules is not None and control:
            pages["/v1/control"] = msgspec.json.encode(control)
        self._processes.publish(ServedPages(problem, pages, rules), control)

    def close(self) -> None:
        self._processes.close()
