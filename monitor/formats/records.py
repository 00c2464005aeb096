"""Parses one record of JSON, within the limits."""

from typing import Any

import msgspec

from monitor.core import limits
from monitor.core.errors import BadRecord

JsonObject = dict[str, Any]
# JSON as bytes; a value that Avro has decoded already; or None, for a tombstone.
Record = Any

OBJECTS: msgspec.json.Decoder[Any] = msgspec.json.Decoder(JsonObject)


def parse_object(record: Record, parser: msgspec.json.Decoder[Any] = OBJECTS) -> Any:
    """The record as a dict, or as the parser's type. Raises BadRecord."""
    if isinstance(record, dict):
        return record
    if record in (None, b""):
        raise BadRecord("empty", "the record is empty")
    if not isinstance(record, bytes):
        raise BadRecord("bad_field", "the record must be an object")
    if len(record) > limits.MESSAGE_BYTES:
        raise BadRecord("too_large", f"the record is over {limits.MESSAGE_BYTES} bytes")
    try:
        if not record.isascii():
            record.decode()  # msgspec checks only the text that it keeps
        return parser.decode(record)
    except msgspec.ValidationError as error:
        raise BadRecord("bad_field", str(error)) from None
    except (ValueError, msgspec.DecodeError) as error:
        raise BadRecord("not_json", f"not one JSON object in UTF-8: {error}") from None
    except RecursionError:
        raise BadRecord("too_large", "the record is nested too deeply") from None
