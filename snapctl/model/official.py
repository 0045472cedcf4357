"""Decoding the official models: the pydantic classes of `kubernetes.client`, such as `V1Pod`.

They are stricter than the API server, which omits some fields that they require and takes a number for a
quantity. So data that a model refuses is read again field by field, by the server's rules.
"""

import sys
from typing import Any, get_args, get_origin

# The fields that hold a quantity, or a map or list of them. The models type these as plain text.
_QUANTITIES = frozenset(
    """allocatable allocatedResources averageValue capacity consumedCapacity default defaultRequest divisor hard
    limits max maxLimitRequestRatio maximumVolumeSize min overhead podFixed requests sizeLimit step tolerance
    used validValues""".split()  # noqa: SIM905
)


class MisfitError(ValueError):
    """Data does not fit an official model. The message names the field, and quotes no value."""


def is_official(cls: object) -> bool:
    """Whether `cls` is an official model. The `kubernetes` package is not imported just to find out."""
    return "pydantic" in sys.modules and hasattr(cls, "model_validate") and hasattr(cls, "attribute_map")


def decode_official(cls: Any, data: Any) -> Any:
    """Build an official model from plain data. It is also msgspec's hook for a field of such a type."""
    if not is_official(cls):
        raise MisfitError(f"{cls!r} cannot be a field's type; use a Model, an official model or plain data")
    return _model(cls, data, ())


def _model(cls: Any, data: Any, path: tuple[object, ...]) -> Any:
    try:
        return cls.model_validate(data, extra="ignore")
    except ValueError as error:
        if not isinstance(data, dict):
            raise _misfit(error, path) from None
    model = cls.model_construct(**dict.fromkeys(cls.model_fields), _fields_set=set())
    for name, field in cls.model_fields.items():
        key = field.serialization_alias or name
        if data.get(key) is not None:
            value = _field(field.annotation, data[key], (*path, key), quantity=is_quantity(key, cls))
        elif get_origin(field.annotation) in (list, dict):  # a required one: Go sends an empty one as null
            value = get_origin(field.annotation)()
        else:
            continue
        try:
            setattr(model, name, value)  # the models validate each assignment
        except ValueError as error:
            raise _misfit(error, (*path, key), skip=1) from None
    return model


def _field(of: Any, value: Any, path: tuple[object, ...], *, quantity: bool) -> Any:
    """Convert one JSON field to its declared type: build nested models, and turn a quantity's number into text."""
    arguments = get_args(of)
    if type(None) in arguments and len(arguments) == 2:
        return _field(arguments[0], value, path, quantity=quantity)
    if is_official(of):
        return _model(of, value, path)
    if get_origin(of) is list and isinstance(value, list):
        return [_field(arguments[0], item, (*path, place), quantity=quantity) for place, item in enumerate(value)]
    if get_origin(of) is dict and isinstance(value, dict) and arguments[1] is not Any:
        present = ((key, item) for key, item in value.items() if item is not None)
        return {key: _field(arguments[1], item, (*path, key), quantity=quantity) for key, item in present}
    is_text = of is str or arguments[:1] == (str,)
    return str(value) if quantity and is_text and type(value) in (int, float) else value


def is_quantity(key: str, cls: Any) -> bool:
    """Whether the text in the field `key` of an official model is a quantity."""
    if key == "requests" and cls.openapi_types[key].lower().startswith("list"):  # the names of device requests
        return False
    # A `value` beside a name or a key is free text, as in an environment variable or a toleration.
    return key in _QUANTITIES or (key == "value" and not cls.attribute_map.keys() & {"name", "key", "operator"})


def _misfit(error: Any, path: tuple[object, ...], skip: int = 0) -> MisfitError:
    """Pydantic's first complaint, without the value. `skip` drops the parts of its location that `path` has."""
    first = error.errors(include_input=False)[0]
    return MisfitError(f"{first['msg']} - at `$.{'.'.join(map(str, (*path, *first['loc'][skip:])))}`")
