"""The OpenAPI schema of an official model, such as `V1PodTemplateSpec`, for a CRD that embeds it.

It has no descriptions. With them, one pod template would exceed the 256 KiB that `kubectl apply` can store.
"""

from datetime import datetime
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from snapctl.model import quantity
from snapctl.model.official import is_official, is_quantity

Schema = dict[str, Any]

ANYTHING = {"x-kubernetes-preserve-unknown-fields": True}
INT_OR_STRING = {"x-kubernetes-int-or-string": True}
QUANTITY = {**INT_OR_STRING, "pattern": quantity.PATTERN, "maxLength": quantity.MAX_LENGTH}

_SCALARS: dict[frozenset[type], Schema] = {
    frozenset([str]): {"type": "string"},
    frozenset([int]): {"type": "integer", "format": "int64"},
    frozenset([bool]): {"type": "boolean"},
    frozenset([float]): {"type": "number"},
    frozenset([float, int]): {"type": "number"},
    frozenset([int, str]): INT_OR_STRING,
    frozenset([bytes, str]): {"type": "string", "format": "byte"},
    frozenset([datetime]): {"type": "string", "format": "date-time"},
}


def official_schema(cls: Any, parents: tuple[type, ...] = ()) -> Schema:
    """The schema of an official model. `parents` are the models around it."""
    if cls in parents:  # a CRD cannot express recursion
        return {"type": "object", **ANYTHING}
    fields = {field.serialization_alias or name: field for name, field in cls.model_fields.items()}
    properties = {
        key: _schema(field.annotation, (*parents, cls), is_amount=is_quantity(key, cls))
        for key, field in fields.items()
    }
    required = sorted(key for key, field in fields.items() if field.is_required())
    return {"type": "object", "properties": properties, **({"required": required} if required else {})}


def has_conditions(cls: Any) -> bool:
    """Whether an official model has `status.conditions`."""
    status = cls.model_fields.get("status")
    return any("conditions" in getattr(each, "model_fields", ()) for each in _options(status and status.annotation))


def _schema(annotation: Any, parents: tuple[type, ...], *, is_amount: bool) -> Schema:
    options = _options(annotation)
    if is_amount and options == [str]:
        return dict(QUANTITY)
    if len(options) > 1 or frozenset(options) in _SCALARS:
        return dict(_SCALARS.get(frozenset(options), ANYTHING))
    (of,) = options
    if is_official(of):
        return official_schema(of, parents)
    if get_origin(of) is list:
        return {"type": "array", "items": _schema(get_args(of)[0], parents, is_amount=is_amount)}
    if get_origin(of) is dict:
        values = _schema(get_args(of)[1], parents, is_amount=is_amount)
        return {"type": "object", **(ANYTHING if values == ANYTHING else {"additionalProperties": values})}
    return dict(ANYTHING)


def _options(annotation: Any) -> list[Any]:
    """The types that an annotation allows, without None and without pydantic's constraints."""
    if get_origin(annotation) is Annotated:
        return _options(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [option for each in get_args(annotation) for option in _options(each)]
    return [] if annotation is NoneType else [annotation]
