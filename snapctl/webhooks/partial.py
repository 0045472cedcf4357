"""Converting the partial objects that the API server sends during a server-side apply.

The server removes the fields that a manager no longer applies, and converts the rest to learn which fields those are in
another version. It may also store the result. So the result must have each field that comes from one that is present,
and should have none that comes only from absent ones.

The user's function needs a whole object. So the absent fields are made up, and further calls with other values show
which fields of the result come from which.
"""

from collections.abc import Callable
from typing import Any

from snapctl.model.official_schema import Schema
from snapctl.webhooks.merging import ABSENT, same
from snapctl.webhooks.placeholders import other_than, placeholder

Manifest = dict[str, Any]


def completed(value: Any, schema: Schema, fill: Callable[[Any, Schema], Any] = lambda value, _: value) -> Any:
    """A copy with the default, or else a placeholder, for each absent field that has a default or is required.

    `fill` may change each value that is added.
    """
    if isinstance(value, list):
        return [completed(item, schema.get("items", {}), fill) for item in value]
    if not isinstance(value, dict):
        return value
    whole = {key: completed(item, _field(schema, key), fill) for key, item in value.items()}
    for key, field in schema.get("properties", {}).items():
        # The server leaves null where it has removed all of an object's fields.
        if whole.get(key) is None and ("default" in field or key in schema.get("required", ())):
            whole[key] = fill(completed(field["default"] if "default" in field else placeholder(field), field), field)
    return whole


def convert(function: Callable[[Manifest], Manifest], content: Manifest, source: Schema, target: Schema) -> Manifest:
    """What a function gives for a partial object, without the fields that come only from absent ones."""
    result = function(completed(content, source))
    try:
        if_absent_varied = function(completed(content, source, _varied))
        if_present_varied = function(completed(_varied(content, source), source))
    except Exception:
        return result  # with a field too many, the server at worst keeps one that it could have removed
    return {"metadata": {}, **_traced(result, if_absent_varied, if_present_varied, target)}


def covers(whole: Any, part: Any) -> bool:
    """Whether `whole` has every field of `part`, also inside lists, with the same value."""
    if isinstance(whole, dict) and isinstance(part, dict):
        return all(covers(whole.get(key), value) for key, value in part.items())
    if isinstance(whole, list) and isinstance(part, list):
        return len(whole) == len(part) and all(map(covers, whole, part))
    return part is None or same(whole, part)


def narrowed(whole: Any, part: Any) -> Any:
    """`whole` with only the fields that `part` has. Where those are equal, that is `part`."""
    if covers(whole, part):
        return part
    if isinstance(whole, dict) and isinstance(part, dict):
        return {key: narrowed(whole.get(key), value) for key, value in part.items() if key in whole or value is None}
    return whole


def _field(schema: Schema, key: str) -> Schema:
    found: Schema = schema.get("properties", {}).get(key, schema.get("additionalProperties", {}))
    return found


def _varied(value: Any, schema: Schema) -> Any:
    """A copy with another value in each field that the schema describes."""
    if isinstance(value, list):
        return [_varied(item, schema.get("items", {})) for item in value]
    if isinstance(value, dict):
        return {key: _varied(item, _field(schema, key)) for key, item in value.items()}
    return other_than(value, schema) if schema else value


def _traced(value: Any, if_absent_varied: Any, if_present_varied: Any, schema: Schema) -> Any:
    """`value` without the fields that change with the absent fields and not with the present ones, or `ABSENT`."""
    variants = if_absent_varied, if_present_varied
    if same(value, if_absent_varied):
        return value
    if isinstance(value, dict) and all(isinstance(each, dict) for each in variants):
        kept = {}
        for key, item in value.items():
            one, other = (each.get(key, ABSENT) for each in variants)
            traced = _traced(item, one, other, _field(schema, key))
            is_emptied = traced == {} != item and key not in schema.get("required", ())
            if traced is not ABSENT and not is_emptied:
                kept[key] = traced
        return kept
    if same(value, if_present_varied):
        return ABSENT
    if all(isinstance(each, list) and len(each) == len(value) for each in (value, *variants)):
        items = [
            _traced(item, one, other, schema.get("items", {}))
            for item, one, other in zip(value, *variants, strict=True)
        ]
        return [item if traced is ABSENT else traced for item, traced in zip(value, items, strict=True)]
    return value
