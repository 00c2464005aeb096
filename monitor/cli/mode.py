"""`fairmon mode`: switches a running daemon's reranker."""

from typing import Annotated, Literal

import typer

from monitor.cli.options import Config, Url
from monitor.cli.remote import command


def mode(
    mode: Annotated[Literal["off", "shadow", "enforce"], typer.Argument()],
    config: Config = None,
    url: Url = None,
) -> None:
    """Switch a running daemon's reranker, and its replicas, at once."""
    command(config, url, "/v1/mode", {"mode": mode})
    typer.echo(f"The mode is now {mode}.")
