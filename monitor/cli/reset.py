"""`fairmon reset`: resets a rule in a running daemon."""

from typing import Annotated
from urllib.parse import quote

import typer

from monitor.cli.options import Config, Url
from monitor.cli.remote import command


def reset(
    rule: Annotated[str, typer.Argument(help="The rule's name.")],
    config: Config = None,
    url: Url = None,
) -> None:
    """Make a running daemon forget a rule's alert and engagement, and learn a new baseline."""
    command(config, url, f"/v1/rules/{quote(rule, safe='')}/reset")
    typer.echo(f"Rule {rule} is reset.")
