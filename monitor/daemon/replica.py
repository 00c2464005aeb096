"""A reranker that runs apart from the monitor and follows it."""

import logging
from contextlib import closing

from monitor.core.times import SECOND
from monitor.daemon.clock import wall_clock
from monitor.daemon.enrichment import Enrichment
from monitor.daemon.reload import Plan, Reloader
from monitor.daemon.run import handle_signals
from monitor.daemon.server import Server
from monitor.export.prometheus import render
from monitor.serving.follower import EVERY, Follower

log = logging.getLogger(__name__)


def run_replica(reloader: Reloader, monitor: str) -> None:
    """It is ready with or without the monitor, since passing through is a right answer too."""
    stop = handle_signals(reloader)
    follower = Follower(monitor, _remedied(reloader.plan))
    with (
        closing(Server(reloader.plan.settings, reloader.plan.catalog)) as server,
        closing(Enrichment(reloader.plan)) as enrichment,
    ):
        server.shadow.with_users = enrichment.with_users
        log.info("Serving on %s", server.url)

        def adopt(plan: Plan) -> None:
            server.adopt(plan)
            enrichment.adopt(plan)
            follower.rules = _remedied(plan)

        heard = wall_clock()
        while not stop.is_set():
            reloader.check(adopt)
            for catalog, changes in enrichment.changes():
                server.relabel(catalog, changes)
            control, now = follower.ask(), wall_clock()
            heard = now if control else heard
            server.collect(now)
            silence = (now - heard) / SECOND
            metrics = render(
                [("monitor_silence_seconds", (), silence), ("reload_ok", (), reloader.ok)]
            )
            server.publish(None, control, {"/metrics": metrics})
            stop.wait(EVERY)


def _remedied(plan: Plan) -> set[str]:
    return {rule.name for rule in plan.settings.rules or () if rule.rerank}
