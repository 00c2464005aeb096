"""`fairmon reranker`: runs a reranker replica."""

from typing import Annotated

import typer

from monitor.cli.options import Config, Port


def reranker(
    follow: Annotated[str, typer.Option(help="The monitor's address.", metavar="URL")],
    config: Config = None,
    port: Port = None,
) -> None:
    """Serve /v1/rerank apart from the monitor, and follow its state."""
    from monitor.daemon.reload import Reloader
    from monitor.daemon.replica import run_replica
    from monitor.rules.settings import checked_settings

    run_replica(
        Reloader(config, lambda: checked_settings(config, {"server": {"port": port}})), follow
    )
