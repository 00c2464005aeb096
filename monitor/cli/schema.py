"""`fairmon schema`: prints a JSON Schema."""

import json
from enum import StrEnum
from typing import Annotated

import typer


class Subject(StrEnum):
    """What a schema can describe."""

    event = "event"
    settings = "settings"


def schema(subject: Annotated[Subject, typer.Argument(help="What it is to describe.")]) -> None:
    """Print a JSON Schema of an event, or of the settings."""
    from monitor.config.schemas import settings_schema
    from monitor.formats.schema import event_schema
    from monitor.rerank.registry import OPTIONS

    made = event_schema() if subject == "event" else settings_schema(OPTIONS)
    typer.echo(json.dumps(made, indent=2))
