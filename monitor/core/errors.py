"""The errors that bad input raises."""

from typing import Literal

Reason = Literal[
    "empty",
    "not_json",
    "not_avro",
    "not_protobuf",
    "unknown_schema",
    "bad_field",
    "bad_time",
    "bad_label",
    "too_large",
    "future",
]


class InputError(ValueError):
    """Settings or a file that can't be used. The message names the cause and the remedy."""


class CountsFromZero(InputError):
    """A log's positions count from 0, and the settings say that they count from 1."""


class BadRecord(ValueError):
    """One record that can't be used. The message holds no id, so it is safe to log."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason: Reason = reason
