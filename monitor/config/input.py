"""How events are laid out in a log or a topic."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    Field,
    create_model,
    model_validator,
)

from monitor.config.formats import PathSettings, RegistrySettings, UbiSettings
from monitor.config.section import Section
from monitor.core.fields import SINGLE_FIELDS
from monitor.core.times import DateOrder


def _column_keys() -> dict[str, Any]:
    return {field.name: (str | None, None) for field in SINGLE_FIELDS}


if TYPE_CHECKING:  # a type checker can't see into create_model
    ColumnNames = Section
else:
    ColumnNames = create_model(
        "ColumnNames",
        __base__=Section,
        __module__=__name__,
        __doc__="Each field's column in a table. One that is left out is found by its usual names.",
        **_column_keys(),
    )


class InputSettings(Section):
    """The format of the events."""

    format: Literal["native", "table", "metarank", "ubi"] = "native"
    fields: ColumnNames = ColumnNames()
    first_position: Annotated[int, Field(ge=0, le=1)] = 1
    date_order: DateOrder | None = None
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
