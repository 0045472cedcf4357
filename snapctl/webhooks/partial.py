"""Making do with the partial objects that the API server converts during a server-side apply."""

from typing import Any

from snapctl.model.official_schema import Schema
from snapctl.webhooks.merging import ABSENT, same

_PLACEHOLDERS = {"date-time": "1970-01-01T00:00:00Z", "date": "1970-01-01", "uuid": "0" * 32}


def completed(value: Any, schema: Schema) -> Any:
    """A copy with the default, or else a placeholder, for each absent field that has a default or is required."""
    if isinstance(value, list):
        return [completed(item, schema.get("items", {})) for item in value]
    if not isinstance(value, dict):
        return value
    fields, others = schema.get("properties", {}), schema.get("additionalProperties", {})
    whole = {key: completed(item, fields.get(key, others)) for key, item in value.items()}
    for key, field in fields.items():
        if key not in whole and ("default" in field or key in schema.get("required", ())):
            whole[key] = completed(field.get("default", _placeholder(field)), field)
    return whole


def _placeholder(schema: Schema) -> Any:
    if "enum" in schema or "example" in schema:
        return schema["example"] if "example" in schema else schema["enum"][0]
    match schema.get("type"):
        case "integer" | "number":
            return schema.get("minimum", 0) + schema.get("exclusiveMinimum", False)
        case "string":
            text = "0" * max(schema.get("minLength", 0), "pattern" in schema)
            return _PLACEHOLDERS.get(schema.get("format", ""), text)
        case "boolean":
            return False
        case "array":
            return [_placeholder(schema["items"])] * schema.get("minItems", 0)
    return 0 if schema.get("x-kubernetes-int-or-string") else {}


def without(value: dict[str, Any], invented: dict[str, Any]) -> dict[str, Any]:
    """A copy without the fields that have the same value in `invented`."""
    kept = {}
    for key, item in value.items():
        other = invented.get(key, ABSENT)
        if not same(item, other):
            kept[key] = without(item, other) if isinstance(item, dict) and isinstance(other, dict) else item
    return kept
