"""Making up objects that fit a CRD's schema."""

from random import Random
from typing import Any

from snapctl.model.official_schema import Schema
from snapctl.webhooks.placeholders import fitting_texts

_NUMBERS = (0, 1, 2, 3, 7, 60, 1000, -1)
_FULL_DEPTH = 4  # below it optional fields are rare, or a pod template would be huge


class NoExampleError(ValueError):
    """No text that we know fits a field's pattern or length."""


def example_of(schema: Schema, chance: Random, path: str = "") -> Any:
    """A random value that fits the schema, apart from its CEL rules."""
    if "enum" in schema:
        return chance.choice(schema["enum"])
    if schema.get("x-kubernetes-int-or-string"):
        return chance.choice([_text(schema, chance, path), abs(chance.choice(_NUMBERS))])
    match schema.get("type"):
        case "object" if "properties" in schema:
            return _object(schema, chance, path)
        case "object":
            count = chance.randint(least := schema.get("minProperties", 0), schema.get("maxProperties", least + 2))
            values = schema.get("additionalProperties", {})
            return {f"key{n}": example_of(values, chance, f"{path}.*") for n in range(min(count, least + 2))}
        case "array":
            return _array(schema, chance, path)
        case "integer" | "number":
            return _number(schema, chance)
        case "boolean":
            return chance.random() < 0.5
    return _text(schema, chance, path)


def _object(schema: Schema, chance: Random, path: str) -> dict[str, Any]:
    share, found = 0.7 if path.count(".") < _FULL_DEPTH else 0.1, {}
    for key, field in schema["properties"].items():
        is_needed = key in schema.get("required", ()) or "default" in field
        try:
            if is_needed or chance.random() < share:
                found[key] = example_of(field, chance, f"{path}.{key}")
        except NoExampleError:
            if is_needed:
                raise
    return found


def _array(schema: Schema, chance: Random, path: str) -> list[Any]:
    least, keys = schema.get("minItems", 0), schema.get("x-kubernetes-list-map-keys")
    count = chance.randint(least, min(schema.get("maxItems", least + 3), least + 3))
    items = [example_of(schema["items"], chance, f"{path}[]") for _ in range(count)]
    return list({tuple(item[key] for key in keys): item for item in items}.values()) if keys else items


def _number(schema: Schema, chance: Random) -> Any:
    step = schema.get("multipleOf", 1 if schema["type"] == "integer" else 0.5)
    low = schema["minimum"] + step * schema.get("exclusiveMinimum", False) if "minimum" in schema else None
    high = schema["maximum"] - step * schema.get("exclusiveMaximum", False) if "maximum" in schema else None
    choices = [number * step for number in _NUMBERS] + [bound for bound in (low, high) if bound is not None]
    return chance.choice([n for n in choices if (low is None or n >= low) and (high is None or n <= high)] or choices)


def _text(schema: Schema, chance: Random, path: str) -> str:
    if not (fitting := fitting_texts(schema)):
        raise NoExampleError(f"cannot make up a value for {path}; give that field Meta(examples=[...])")
    return chance.choice(fitting)
