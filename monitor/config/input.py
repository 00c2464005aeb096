"""How events are laid out in a log or a topic."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    model_validator,
)

from monitor.config.formats import CatalogSettings as CatalogSettings
from monitor.config.formats import PathSettings, RegistrySettings, UbiSettings
from monitor.config.kafka import KafkaSettings as KafkaSettings
from monitor.config.section import Section


class Fields(Section):
    """Column names in a table. One that is left out is found by its usual names, if it is there."""

    time: str | None = None
    item: str | None = None
    position: str | None = None
    ranking: str | None = None
    score: str | None = None
    user: str | None = None
    click: str | None = None
    rating: str | None = None


class InputSettings(Section):
    format: Literal["native", "table", "metarank", "ubi"] = "native"
    fields: Fields = Fields()
    first_position: Annotated[int, Field(ge=0, le=1)] = 1
    date_order: Literal["day_first", "month_first"] | None = None
    paths: PathSettings | None = None
    ubi: UbiSettings = UbiSettings()
    registry: RegistrySettings | None = None

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if self.paths and self.format != "native":
            raise ValueError("`paths` is for JSON of your own shape; remove it or `format`")
        if self.ubi != UbiSettings() and self.format != "ubi":
            raise ValueError("the keys under `ubi` need `format: ubi`; add it")
        return self
