"""`fairmon run`: runs the daemon, a worker or an evaluator."""

from typing import Annotated, Literal

import typer

from monitor.cli.options import Config, Kafka, Port, State


def run(
    config: Config = None,
    kafka: Kafka = None,
    topic: Annotated[list[str] | None, typer.Option(help="A topic of events; repeatable.")] = None,
    port: Port = None,
    state: State = None,
    role: Annotated[
        Literal["both", "worker", "evaluator"] | None, typer.Option(help="With journal.topic.")
    ] = None,
) -> None:
    """Watch Kafka topics, and serve /metrics, /v1/status and /v1/rerank."""
    from monitor.daemon import run as app
    from monitor.daemon.reload import Reloader
    from monitor.rules.settings import checked_settings

    overrides = {
        "kafka": {"bootstrap_servers": kafka, "topics": topic or None},
        "server": {"port": port},
        "journal": {"role": role},
        "state": {"path": state},
    }
    app.run(Reloader(config, lambda: checked_settings(config, overrides)))
