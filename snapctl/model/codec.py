"""Converting objects to plain JSON data and back. No error from here quotes a value: it could be a secret."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, lru_cache
from pathlib import Path
from traceback import walk_tb
from typing import TYPE_CHECKING, Any, TypeVar, cast

import msgspec
from msgspec import UNSET

from snapctl.model.durations import Duration
from snapctl.model.official import MisfitError, decode_official, is_official
from snapctl.model.quantity import Quantity
from snapctl.model.resource import ObjectMeta, Resource

if TYPE_CHECKING:
    from snapctl.model.kind import Kind

T = TypeVar("T")

TOO_DEEP = "its fields are nested too deeply"

_SCALARS = frozenset((str, int, float, bool, type(None)))
_SIZED = (str, tuple, dict, list, bytes, set, frozenset)
# The fields of Kubernetes' type MicroTime, for which the server demands exactly six decimals.
_MICRO_TIMES = frozenset(("acquireTime", "eventTime", "lastObservedTime", "pingTime", "renewTime"))


def to_json(value: Any) -> Any:
    """Convert a model, an official model or data that holds them into plain JSON data, as the client sends it.

        to_json(ObjectMeta(generate_name="web-"))  # {"generateName": "web-"}

    A model's field is left out if it is None or `msgspec.UNSET`, or if both it and its default are empty.
    `False` and `0` are always kept. A `Resource` gets its `apiVersion` and `kind`.
    """
    if isinstance(value, Resource) and (declared := getattr(value, "__declaration__", None)):
        return {"apiVersion": declared.api_version, "kind": declared.kind, **field_to_json(value)}
    return field_to_json(value)


def field_to_json(value: Any, name: object = "") -> Any:
    """Convert a part of an object into plain JSON data. `name` is the JSON name of the field that holds it."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, msgspec.Struct):
        data = {}
        for attribute, json_name, empty_default in _fields(type(value)):
            item = getattr(value, attribute)
            if item is not None and item is not UNSET and not (empty_default and isinstance(item, _SIZED) and not item):
                data[json_name] = item if type(item) is str else field_to_json(item, json_name)
        if isinstance(value, ObjectMeta) and not value.generation:
            data.pop("generation", None)
        return data
    if isinstance(value, (list, tuple)):
        return [field_to_json(item) for item in value]
    if isinstance(value, (dict, Mapping)):  # the test for a dict is much the quicker
        return {
            key if type(key) is str else _key(key): item if type(item) is str else field_to_json(item, key)
            for key, item in value.items()
            if item is not UNSET
        }
    if isinstance(value, datetime):
        if value.tzinfo is None:
            raise ValueError(f"the time {value} has no zone; use ctx.now() or datetime.now(UTC)")
        precision = "microseconds" if name in _MICRO_TIMES else "auto"
        return value.astimezone(UTC).isoformat(timespec=precision).replace("+00:00", "Z")
    if isinstance(value, Quantity | Duration):
        return str(value)
    if is_official(type(value)):
        return field_to_json(value.model_dump(by_alias=True, exclude_none=True))
    if isinstance(value, set | frozenset):  # sorted, so that an equal set is never taken for a change
        return sorted(map(field_to_json, value), key=msgspec.json.encode)
    return None if value is UNSET else msgspec.to_builtins(value)


def _key(key: Any) -> str:
    """A map key that is a number, an enum or the like, as the text that JSON needs."""
    return str(next(iter(msgspec.to_builtins({key: None}, str_keys=True))))


@cache
def _fields(cls: type[msgspec.Struct]) -> list[tuple[str, str, bool]]:
    """Each field's attribute, its JSON name, and whether its default is empty."""
    return [(field.name, field.encode_name, is_empty(default_of(field))) for field in msgspec.structs.fields(cls)]


def default_of(field: msgspec.structs.FieldInfo | msgspec.inspect.Field) -> Any:
    """A field's default value, or `msgspec.NODEFAULT`."""
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


def is_empty(value: object) -> bool:
    """Whether it is an empty string or collection. None, `False` and `0` are not."""
    return isinstance(value, _SIZED) and not value


def from_json(kind: "type[T] | Kind[T]", data: Any) -> T:
    """Build a model, an official model or an object of a `Kind` from plain JSON data, as the client reads it.

        from_json(ObjectMeta, {"generateName": "web-"})  # ObjectMeta(generate_name="web-")

    Null means unset, and unknown fields are ignored. Data that does not fit raises a ValueError, which names
    the field and quotes no value.
    """
    form: Any = kind
    if not isinstance(kind, type) and hasattr(kind, "form"):
        form = kind.form
        if isinstance(data, Mapping):
            data = {"apiVersion": kind.api_version, "kind": kind.name, **data}
    try:
        if is_official(form):
            return cast(T, decode_official(form, data))
        data = field_to_json(data) if form is dict else without_nulls(data)  # a dict keeps its nulls
        return cast(T, msgspec.convert(data, form, dec_hook=decode_field, str_keys=True))
    except MisfitError as error:
        reason = str(error)
    except RecursionError:
        reason = TOO_DEEP
    except msgspec.ValidationError as error:
        reason = _validation_failure(error)
    except Exception as error:
        msgspec.json.Decoder(form)  # raises if the fault is in the type, and not in this data
        reason = _user_failure(error)
    raise ValueError(reason)  # outside the handlers, whose exceptions hold the data


def decode_field(cls: Any, data: Any) -> Any:
    """Msgspec's hook for the types of fields that it does not know: quantities, durations and official models."""
    if cls is not Quantity and cls is not Duration:
        return decode_official(cls, data)
    with suppress(TypeError, ValueError):  # whose messages quote the value
        return _amount(cls, data)
    raise MisfitError("Expected a quantity such as 10Gi" if cls is Quantity else "Expected a duration such as 1m30s")


@lru_cache(maxsize=1024, typed=True)
def _amount(cls: Any, data: Any) -> Any:
    """A quantity or a duration. Most objects have the same few, so they share them."""
    return cls(data)


def _validation_failure(error: msgspec.ValidationError) -> str:
    """Msgspec's message without the value that it may quote."""
    cause = error.__cause__
    if cause is None or cause.__traceback__ is None or isinstance(cause, MisfitError):
        return re.sub(r"(?s)value .*?(?= - at `\$[^`]*`$|$)", "value", str(error))
    # It passes on the text of a ValueError or TypeError from `__post_init__`, and appends the field.
    field = re.fullmatch(r" - at `\$[^`]*`", str(error).removeprefix(str(cause)))
    return _user_failure(cause) + (field[0] if field else "")


def _user_failure(error: BaseException) -> str:
    """Describe an exception from a model's own code, such as `__post_init__`, by its type and its line.

    Its message is added only if that is a literal in the code, since any other may quote a value.
    """
    frames = list(walk_tb(error.__traceback__))
    frame, line = next((each for each in frames if each[0].f_code is not from_json.__code__), frames[0])
    place = f"{frame.f_code.co_qualname} raised {type(error).__name__} ({Path(frame.f_code.co_filename).name}:{line})"
    literals = [each for each in frames[-1][0].f_code.co_consts if isinstance(each, str)]
    is_literal = len(error.args) == 1 and isinstance(error.args[0], str) and error.args[0] in literals
    return f"{place}: {error.args[0]}" if is_literal else place


def without_nulls(data: Any, *, in_lists: bool = False) -> Any:
    """A copy of plain data with text for its keys, and without the keys whose value is null.

    With `in_lists`, null items of lists are dropped too.
    """
    if isinstance(data, dict):
        return {
            str(key): item if type(item) is str else without_nulls(item, in_lists=in_lists)
            for key, item in data.items()
            if item is not None
        }
    if isinstance(data, list):
        return [without_nulls(item, in_lists=in_lists) for item in data if item is not None or not in_lists]
    return data
