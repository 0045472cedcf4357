"""Between objects and their JSON. No error from here quotes a value: it could be a secret."""

import re
import sys
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any, TypeVar, cast

import msgspec

from snapctl.model.resource import ObjectMeta

T = TypeVar("T")

_PLAIN = (str, int, float, bool, type(None))


def is_official(cls: object) -> bool:
    """Whether it is a model of the `kubernetes` package, which is not imported just to find out."""
    return "pydantic" in sys.modules and hasattr(cls, "model_validate") and hasattr(cls, "attribute_map")


def to_json(value: Any) -> Any:
    """Plain JSON data. A model's None and empty defaults are left out; `False` and `0` never are."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, msgspec.Struct):
        data = {}
        for name, json_name, empty_default in _fields(type(value)):
            item = getattr(value, name)
            if item is not None and not (empty_default and is_empty(item)):
                data[json_name] = to_json(item)
        if isinstance(value, ObjectMeta) and not value.generation:
            del data["generation"]
        return data
    if isinstance(value, Mapping):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, datetime):
        if value.tzinfo is None:
            raise ValueError(f"the time {value} has no zone; use ctx.now() or datetime.now(UTC)")
        return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
    if is_official(type(value)):
        return to_json(value.model_dump(by_alias=True, exclude_none=True))
    return msgspec.to_builtins(value)


@cache
def _fields(cls: type[msgspec.Struct]) -> list[tuple[str, str, bool]]:
    return [(field.name, field.encode_name, is_empty(default_of(field))) for field in msgspec.structs.fields(cls)]


def default_of(field: msgspec.structs.FieldInfo | msgspec.inspect.Field) -> Any:
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


def is_empty(value: object) -> bool:
    return isinstance(value, str | bytes | tuple | list | dict | set | frozenset) and not value


def from_json(cls: type[T], data: Any) -> T:
    """Build a model from plain data, in which null means unset. Raises ValueError."""
    if is_official(cls):
        return cast(T, decode_official(cls, data))
    try:
        return msgspec.convert(_without_nulls(data), cls, dec_hook=decode_official)
    except msgspec.ValidationError as error:
        raise ValueError(re.sub(r"(?s)value .*?(?= - at `\$[^`]*`$|$)", "value", str(error))) from None


def decode_official(cls: Any, data: Any) -> Any:
    if not is_official(cls):
        raise TypeError(f"{cls!r} cannot be a field's type; use a Model, an official model or plain data")
    try:
        return cls.model_validate(data, extra="ignore")
    except ValueError as error:
        first = error.errors(include_input=False)[0]  # type: ignore[attr-defined]
        raise ValueError(f"{first['msg']} - at `$.{'.'.join(map(str, first['loc']))}`") from None


def _without_nulls(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _without_nulls(item) for key, item in data.items() if item is not None}
    return [_without_nulls(item) for item in data] if isinstance(data, list) else data
