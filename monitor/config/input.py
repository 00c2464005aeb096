"""How events are laid out in a log or a topic."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    model_validator,
)

from monitor.config.field_keys import with_field_keys
from monitor.config.formats import PathSettings, ProtobufSettings, RegistrySettings, UbiSettings
from monitor.config.section import Section
from monitor.core.times import DateOrder


@with_field_keys(str)
class ColumnNames(Section):
    """Each field's column in a table. One that is left out is found by its usual names."""


class InputSettings(Section):
    """The format of the events."""

    format: Literal["native", "table", "metarank", "ubi"] = "native"
    fields: ColumnNames = ColumnNames()
    first_position: Annotated[int, Field(ge=0, le=1)] = 1
    date_order: DateOrder | None = None
    paths: PathSettings | None = None
    ubi: UbiSettings = UbiSettings()
    registry: RegistrySettings | None = None
    protobuf: ProtobufSettings | None = None
    envelope: Literal["debezium"] | None = None

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if self.paths and self.format != "native":
            raise ValueError("`paths` is for JSON of your own shape; remove it or `format`")
        if self.ubi != UbiSettings() and self.format != "ubi":
            raise ValueError("the keys under `ubi` need `format: ubi`; add it")
        return self
