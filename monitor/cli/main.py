"""The fairmon command. Results go to standard output; progress and logs to standard error."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from monitor.cli import (
    audit,
    backtest,
    compare,
    demo,
    init,
    mode,
    rejects,
    replay,
    reranker,
    reset,
    run,
    schema,
    simulate,
    validate,
)
from monitor.core.errors import InputError
from monitor.daemon.logging import log_to_stderr

app = typer.Typer(
    help="Watch the fairness of rankings, live or in old logs, and rerank when it slips.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    validate.validate,
    init.init,
    replay.replay,
    compare.compare,
    backtest.backtest,
    run.run,
    reranker.reranker,
    simulate.simulate,
    mode.mode,
    reset.reset,
    audit.audit,
    rejects.rejects,
    schema.schema,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"fairmon {version('fairness-monitor')}")
        raise typer.Exit


@app.callback()
def _global_options(
    _version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Declare the options that come before a command."""


def main() -> None:
    """Run the command line. Unusable input gets one line on standard error, and exit status 2."""
    log_to_stderr()
    try:
        app(prog_name="fairmon")
    except InputError as error:
        print(f"fairmon: {error}", file=sys.stderr)
        sys.exit(2)
