"""Making up a value that fits the schema of one field."""

import re
from collections.abc import Iterator
from typing import Any

from snapctl.model.official_schema import Schema

_WORDS = ("", "a", "b", "main", "Ab", "a-b", "a b", "a,b", "a:b/c", "1", "10", "1.2.3", "größe")
_TEXTS = (*_WORDS, "1Gi", "500m", "90s", "1h")
_FORMATTED = {
    "date-time": ("2030-01-02T03:04:05Z", "1999-12-31T23:59:59Z"),
    "date": ("2030-01-02", "1999-12-31"),
    "uuid": ("00000000-0000-0000-0000-000000000001", "00000000-0000-0000-0000-000000000002"),
    "byte": ("YQ==", "AAEC"),
}


def fitting_texts(schema: Schema) -> list[str]:
    """The texts that we know which fit a field's format, length and pattern. There may be none."""
    given = [str(schema[key]) for key in ("example", "default") if key in schema]
    known = _FORMATTED.get(schema.get("format", ""), (*_TEXTS, "a" * schema.get("minLength", 0)))
    return [text for text in (*known, *given) if _fits(text, schema)]


def placeholder(schema: Schema) -> Any:
    """A value for a required field that is absent."""
    if "enum" in schema or "example" in schema:
        return schema["example"] if "example" in schema else schema["enum"][0]
    match schema.get("type"):
        case "integer" | "number":
            bounds = [schema[key] + step for key in ("minimum", "maximum") if key in schema for step in (0, 1, -1)]
            return next((number for number in (1, 0, *bounds) if _fits(number, schema)), 0)
        case "string":
            return next(filter(None, fitting_texts(schema)), "")
        case "boolean":
            return False
        case "array":
            return [placeholder(schema["items"])] * schema.get("minItems", 0)
    return 1 if schema.get("x-kubernetes-int-or-string") else {}


def other_than(value: Any, schema: Schema) -> Any:
    """Another text, number or boolean that fits the field, or the same one if none is found."""
    candidates = schema.get("enum") or _neighbours(value, schema)
    return next((each for each in candidates if each != value and _fits(each, schema)), value)


def _neighbours(value: Any, schema: Schema) -> Iterator[Any]:
    """Values of the same shape, so that a function which parses one can parse the others."""
    if isinstance(value, bool):
        yield not value
    elif isinstance(value, int | float):
        yield from (value * 2, value + 1, value - 1, value // 2)
    elif isinstance(value, str):
        if schema.get("format") not in _FORMATTED:
            yield re.sub(r"\d", lambda digit: "2" if digit[0] == "1" else "1", value, count=1)
            yield re.sub(r"[a-z](?=[^a-z]*$)", lambda letter: "b" if letter[0] == "a" else "a", value)
        yield from fitting_texts(schema)


def _fits(value: Any, schema: Schema) -> bool:
    if isinstance(value, str):
        has_length = schema.get("minLength", 0) <= len(value) <= schema.get("maxLength", len(value))
        return has_length and re.search(schema.get("pattern", ""), value) is not None
    if not isinstance(value, int | float):
        return True
    excluded = [schema[key] for key in ("minimum", "maximum") if schema.get(f"exclusive{key.title()}")]
    is_multiple = "multipleOf" not in schema or value % schema["multipleOf"] == 0
    return (
        schema.get("minimum", value) <= value <= schema.get("maximum", value) and value not in excluded and is_multiple
    )
