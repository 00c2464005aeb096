"""`fairmon rejects`: lists the records that the daemon rejected."""

import typer

from monitor.cli.options import Config, Json, State
from monitor.cli.terminal import print_json
from monitor.core.labels import plain


def rejects(config: Config = None, state: State = None, json: Json = False) -> None:
    """Print the partition, offset and reason of the records that the daemon rejected."""
    from monitor.config.settings_file import load_settings
    from monitor.journal.trail import read_rejects

    for each in read_rejects(load_settings(config, {"state": {"path": state}}).state.path):
        if json:
            print_json(each._asdict())
        else:
            typer.echo(plain(f"{each.partition}  {each.offset}  {each.reason}  {each.detail}"))
