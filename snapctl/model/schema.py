"""The OpenAPI schema of a resource class, as its CRD has it."""

import ast
import enum
import inspect
import itertools
import textwrap
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect as types

from snapctl.errors import ConfigError
from snapctl.model import durations
from snapctl.model.codec import default_of, field_to_json, is_empty
from snapctl.model.official import is_official
from snapctl.model.official_schema import ANYTHING, INT_OR_STRING, QUANTITY, Schema, official_schema
from snapctl.model.quantity import Quantity
from snapctl.model.resource import LIST_MAP_KEYS, Condition, Resource

_RULES = "x-kubernetes-validations"
_SCALARS: dict[type[types.Type], Schema] = {
    types.AnyType: ANYTHING,
    types.BoolType: {"type": "boolean"},
    types.BytesType: {"type": "string", "format": "byte"},
    types.DateTimeType: {"type": "string", "format": "date-time"},
    types.DateType: {"type": "string", "format": "date"},
    types.UUIDType: {"type": "string", "format": "uuid"},
}


@dataclass(frozen=True)
class _Place:
    """Where in a resource a type is used."""

    path: str
    """The field's name in error messages."""
    strict: bool
    parents: tuple[type, ...] = ()
    """The models around it."""

    def inside(self, step: str, *parent: type) -> "_Place":
        return replace(self, path=self.path + step, parents=(*self.parents, *parent))


def schema_of(resource: type[Resource]) -> Schema:
    """The schema of a whole object. Raises `ConfigError` for a type that a CRD cannot express."""
    declared = resource.__declaration__
    schema = _schema(types.type_info(resource), _Place(declared.kind, declared.strict))
    head = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}}
    return {**schema, "properties": head | schema["properties"]}


def present(schema: Schema) -> Schema:
    """The schema without the keywords that are None."""
    return {key: value for key, value in schema.items() if value is not None}


def _extended(schema: Schema, extra: Schema | None) -> Schema:
    """A schema with the keywords of a `Meta` added. Validation rules accumulate."""
    extra = dict(extra or {})
    if examples := extra.pop("examples", None):  # a CRD has room for only one
        extra.setdefault("example", field_to_json(examples[0]))
    rules = [*schema.get(_RULES, ()), *extra.get(_RULES, ())]
    return present({**schema, **extra, _RULES: rules or None})


def _schema(of: types.Type, place: _Place) -> Schema:
    """The OpenAPI schema of a type."""
    match of:
        case types.Metadata():
            schema = _extended(_schema(of.type, place), of.extra_json_schema)
            _check_list_keys(schema, place)
            return schema
        case types.StructType():
            return _object(of, place)
        case types.UnionType():
            options = [option for option in of.types if not isinstance(option, types.NoneType)]
            if len(options) == 1:
                return _schema(options[0], place)
            if {type(option) for option in options} == {types.IntType, types.StrType}:
                return dict(INT_OR_STRING)
        case types.StrType():
            limits = {"minLength": of.min_length, "maxLength": of.max_length, "pattern": of.pattern}
            return {"type": "string", **present(limits)}
        case types.IntType() | types.FloatType():
            return _number(of)
        case types.LiteralType():
            return _choice(list(of.values))
        case types.EnumType():
            return _choice([member.value for member in of.cls if isinstance(member, enum.Enum)])
        case types.CollectionType():
            schema = {"type": "array", "items": _schema(of.item_type, place.inside("[]"))}
            if getattr(of.item_type, "cls", None) is Condition:
                schema |= {"x-kubernetes-list-type": "map", LIST_MAP_KEYS: ["type"]}
            return schema | present({"minItems": of.min_length, "maxItems": of.max_length})
        case types.DictType():
            values = _schema(of.value_type, place.inside("[]"))
            limits = {"minProperties": of.min_length, "maxProperties": of.max_length}
            content = ANYTHING if values == ANYTHING else {"additionalProperties": values}
            return {"type": "object", **content, **present(limits)}
        case types.CustomType() if is_official(of.cls):
            return official_schema(of.cls) if place.strict else {"type": "object", **ANYTHING}
        case types.CustomType() if of.cls is Quantity:
            return dict(QUANTITY)
        case types.CustomType() if of.cls is durations.Duration:
            return {"type": "string", "pattern": durations.PATTERN, "maxLength": durations.MAX_LENGTH}
        case _ if type(of) in _SCALARS:
            return dict(_SCALARS[type(of)])
    raise ConfigError(
        f"{place.path} has a type that a CRD cannot express; "
        "use a Model, a scalar, a Quantity, a Duration, a Sequence, a Mapping, a Literal, an Enum, int | str or Any"
    )


def _check_list_keys(schema: Schema, place: _Place) -> None:
    """Raise `ConfigError` unless each key of a `keyed_by` list is a field that every item has."""
    item = schema.get("items", {})
    fields = item.get("properties", {})
    for key in schema.get(LIST_MAP_KEYS, ()):
        if key not in fields:
            raise ConfigError(
                f"{place.path} is keyed by {key!r}, so it must be a list of models with a field of that JSON name"
                + ("" if place.strict else "; a list of official models also needs strict=True on the kind")
            )
        if key not in item.get("required", ()) and "default" not in fields[key]:
            raise ConfigError(f"{place.path} is keyed by {key!r}; make that field required, or give it a default")


def _choice(values: list[Any]) -> Schema:
    """The schema of a field that takes one of `values`."""
    names = {"string" if isinstance(each, str) else "boolean" if type(each) is bool else "integer" for each in values}
    return {**({"type": names.pop()} if len(names) == 1 else dict(INT_OR_STRING)), "enum": values}


def _number(of: types.IntType | types.FloatType) -> Schema:
    whole = isinstance(of, types.IntType)
    return present(
        {
            "type": "integer" if whole else "number",
            "format": "int64" if whole else None,
            "minimum": of.ge if of.gt is None else of.gt,
            "exclusiveMinimum": of.gt is not None or None,
            "maximum": of.le if of.lt is None else of.lt,
            "exclusiveMaximum": of.lt is not None or None,
            "multipleOf": of.multiple_of,
        }
    )


def _object(of: types.StructType, place: _Place) -> Schema:
    """The schema of a model, with its fields' defaults and descriptions and its validation rules."""
    if of.cls in place.parents:
        raise ConfigError(f"{place.path} contains itself, which a CRD cannot express; type that field as Any")
    descriptions = {name: text for base in reversed(of.cls.__mro__) for name, text in _field_docstrings(base).items()}
    fields = [field for field in of.fields if place.parents or field.name != "metadata"]
    properties = {}
    for field in fields:
        schema = _schema(field.type, place.inside(f".{field.name}", of.cls))
        if field.name in descriptions:
            schema["description"] = descriptions[field.name]
        default = default_of(field)
        if default is not None and default is not msgspec.NODEFAULT and not is_empty(default):
            schema["default"] = field_to_json(default)
        properties[field.encode_name] = schema
    schema = {
        "type": "object",
        "description": _unwrapped(of.cls.__doc__ or "") or None,
        "properties": properties,
        "required": sorted(field.encode_name for field in fields if field.required) or None,
    }
    for rule in getattr(of.cls, "__rules__", ()):
        schema = _extended(schema, rule.extra_json_schema)
    return present(schema)


def _unwrapped(text: str) -> str:
    """A docstring with each paragraph on one line."""
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in inspect.cleandoc(text).split("\n\n"))


@cache
def _field_docstrings(cls: type) -> dict[str, str]:
    """The docstring under each field in a class's own body. Python discards these, so they are read from the source."""
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0]
    except (OSError, TypeError, SyntaxError):
        return {}
    found = {}
    for pair in itertools.pairwise(getattr(definition, "body", ())):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = _unwrapped(text)
    return found
