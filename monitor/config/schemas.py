"""JSON Schemas of the event and the settings. Each accepts all that the monitor accepts.

The monitor refuses a little more, such as a date that doesn't exist, or shares that don't sum to 1.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from monitor.config.rules import Remedy
from monitor.config.section import Section
from monitor.config.settings import Settings
from monitor.core import limits
from monitor.core.fields import EXTRAS
from monitor.core.times import format_duration

Schema = dict[str, Any]

_DIALECT = GenerateJsonSchema.schema_dialect
# A number may be written as text, as data frames and environment variables do.
_NUMERIC = r"^\s*[-+]?([\d_.]+([eE][-+]?\d+)?|[nN][aA][nN]|[iI][nN][fF]\w*|[nN][uU][lL][lL])\s*$"
_DURATION = r"^\s*(0\s*|(\d+(\.\d+)?\s*([mM][sS]|[wdhmsWDHMS])\s*)+)$"


def event_schema() -> Schema:
    def number(kind: str, description: str, **bounds: int) -> Schema:
        return _field([kind, "string", "null"], description, pattern=_NUMERIC, **bounds)

    label = _field(
        ["string", "number", "boolean", "null", "object"],
        "A group, or probabilities by group. Null or empty means unknown.",
        additionalProperties={"type": "number", "minimum": 0, "maximum": 1},
    )
    groups = _field(["object", "null"], "Labels by attribute.", additionalProperties=label)
    item = {
        "id": _field(["string", "integer"], 'Read as text, so 7 and "7" are one id.'),
        "score": number("number", "The ranker's estimate of relevance."),
        "groups": groups,
        "original_position": number(
            "integer", "The position before reranking.", minimum=1, maximum=limits.POSITION
        ),
        "pinned": {
            "description": "Whether a reranker must leave the item in its place.",
            "anyOf": [
                {"enum": [True, False, 0, 1, None]},
                {"type": "string", "pattern": "^([01]|[tTfFnN][a-zA-Z]{3,4})$"},
            ],
        },
    }
    user = {"id": _field(["string", "integer", "null"], "Tells visitors apart."), "groups": groups}
    return {
        "$schema": _DIALECT,
        "title": "A fairmon event: one ranked list",
        "type": "object",
        "required": ["time"],
        "anyOf": [{"required": ["items"]}, {"required": ["feedback"]}],
        "properties": {
            **_optional("event"),
            "id": _field(["string", "integer", "null"], "With the time, it tells duplicates."),
            "time": _field(
                ["string", "number"],
                "ISO 8601, or epoch seconds, milliseconds, microseconds or nanoseconds.",
                pattern=r"^\s*\d",
                minimum=0,
            ),
            "items": _field(
                "array",
                "In served order.",
                maxItems=limits.LIST_ITEMS,
                items={
                    "type": "object",
                    "required": ["id"],
                    "properties": _optional("item") | item,
                },
            ),
            "feedback": {"description": "In place of `items`: clicks and ratings, with no list."},
            "ranking": {"description": "With `feedback`, the id of the list that it is about."},
            "shown": number("integer", "How many items were displayed; by default all.", minimum=0),
            "user": _field(
                ["object", "null", "string"],
                "Who saw the list.",
                properties=_optional("user") | user,
                pattern="^[nN][uU][lL][lL]$",
            ),
            "context": _field(["object", "null"], "Fields to slice by."),
        },
    }


def _optional(owner: str) -> Schema:
    """They have no type here, since the monitor accepts anything in a field that is off."""
    return {
        name: {"description": "Read only while a measure or a reranker needs it."}
        for name, extra in EXTRAS.items()
        if extra.owner == owner and name != "id" and not name.startswith("_")
    }


def _field(kinds: str | list[str], description: str, **keywords: object) -> Schema:
    return {"description": description, "type": kinds, **keywords}


def settings_schema(rerank_options: Iterable[type[Section]]) -> Schema:
    """`rerank_options` are the rerankers' own, which a rule's `rerank` takes beside its keys."""
    schema = Settings.model_json_schema(schema_generator=_AsWritten)
    remedy = schema["$defs"][Remedy.__name__]
    forms: dict[str, list[Schema]] = defaultdict(list)
    for model in rerank_options:
        own = model.model_json_schema(schema_generator=_AsWritten)
        schema["$defs"] |= own.get("$defs", {})
        for name, key in own["properties"].items():
            forms[name] += [form for form in key.get("anyOf", [key]) if form not in forms[name]]
    remedy["properties"] |= {name: {"anyOf": each} for name, each in forms.items()}
    remedy["additionalProperties"] = False
    return {"$schema": _DIALECT, **schema, "title": "fairmon settings"}


class _AsWritten(GenerateJsonSchema):
    """Adds the other spellings that the settings allow to pydantic's strict types."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def get_default_value(self, schema: Any) -> Any:
        default = super().get_default_value(schema)
        return format_duration(default) if default and _is_duration(schema["schema"]) else default

    def int_schema(self, schema: Any) -> Schema:
        return super().int_schema(schema) | {"type": ["integer", "string"], "pattern": _NUMERIC}

    def float_schema(self, schema: Any) -> Schema:
        return super().float_schema(schema) | {"type": ["number", "string"], "pattern": _NUMERIC}

    def str_schema(self, schema: Any) -> Schema:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def bool_schema(self, schema: Any) -> Schema:
        return {"type": ["boolean", "string", "integer"]}

    def model_schema(self, schema: Any) -> Schema:
        """A section or a key that is left blank has its default."""
        made = super().model_schema(schema)
        for name, key in made["properties"].items():
            if name not in made.get("required", ()):
                default = {"default": key.pop("default")} if "default" in key else {}
                forms = key["anyOf"] if list(key) == ["anyOf"] else [key]
                forms = [form for form in forms if form != {"type": "null"}]
                made["properties"][name] = {"anyOf": [*forms, {"type": "null"}], **default}
        return made if "required" in made else made | {"type": ["object", "null"]}

    def function_before_schema(self, schema: Any) -> Schema:
        """A key's short form, such as `a, b` for a list, or `true` for a section."""
        inner = super().function_before_schema(schema)
        if schema["schema"]["type"] == "model-fields":
            return inner
        names = [{"type": "array"}] if schema["schema"]["type"] == "dict" else []
        return {"anyOf": [inner, {"type": ["string", "number", "boolean"]}, *names]}

    def function_plain_schema(self, schema: Any) -> Schema:
        if _is_duration(schema):
            return {"anyOf": [{"type": "string", "pattern": _DURATION}, {"const": 0}]}
        share = {"type": ["number", "string"], "minimum": 0}
        shares = {"type": "object", "additionalProperties": share}
        return {"anyOf": [{"enum": ["candidates", "catalog"]}, shares]}


def _is_duration(schema: Any) -> bool:
    return schema.get("serialization", {}).get("function") is format_duration
