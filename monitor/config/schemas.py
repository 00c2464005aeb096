"""The JSON Schema of the settings. It accepts all that the monitor accepts.

The monitor refuses a little more, such as shares that don't sum to 1.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from monitor.config.rules import RerankerSettings
from monitor.config.section import Section
from monitor.config.settings import Settings
from monitor.core.times import format_duration

Schema = dict[str, Any]

DIALECT = GenerateJsonSchema.schema_dialect
# A number may be written as text, as data frames and environment variables do.
NUMERIC_TEXT = (
    r"^\s*[-+]?([\d_.]+([eE][-+]?\d+)?|[nN][aA][nN]|[iI][nN][fF]\w*|[nN][uU][lL][lL])\s*$"
)
_DURATION = r"^\s*(0\s*|(\d+(\.\d+)?\s*([mM][sS]|[wdhmsWDHMS])\s*)+)$"


def settings_schema(rerank_options: Iterable[type[Section]]) -> Schema:
    """`rerank_options` are the rerankers' own, which a rule's `rerank` takes beside its keys."""
    schema = Settings.model_json_schema(schema_generator=_AsWritten)
    remedy = schema["$defs"][RerankerSettings.__name__]
    forms: dict[str, list[Schema]] = defaultdict(list)
    for model in rerank_options:
        own = model.model_json_schema(schema_generator=_AsWritten)
        schema["$defs"] |= own.get("$defs", {})
        for name, key in own["properties"].items():
            forms[name] += [form for form in key.get("anyOf", [key]) if form not in forms[name]]
    remedy["properties"] |= {name: {"anyOf": each} for name, each in forms.items()}
    remedy["additionalProperties"] = False
    return {"$schema": DIALECT, **schema, "title": "fairmon settings"}


class _AsWritten(GenerateJsonSchema):
    """Adds the other spellings that the settings allow to pydantic's strict types."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def get_default_value(self, schema: Any) -> Any:
        default = super().get_default_value(schema)
        return format_duration(default) if default and _is_duration(schema["schema"]) else default

    def int_schema(self, schema: Any) -> Schema:
        return super().int_schema(schema) | {"type": ["integer", "string"], "pattern": NUMERIC_TEXT}

    def float_schema(self, schema: Any) -> Schema:
        return super().float_schema(schema) | {
            "type": ["number", "string"],
            "pattern": NUMERIC_TEXT,
        }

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
