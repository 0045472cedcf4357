"""CustomResourceDefinitions, generated from resource classes."""

import ast
import enum
import inspect
import itertools
import textwrap
from typing import Any

import msgspec
from msgspec import inspect as types

from snapctl.errors import ConfigError
from snapctl.model.codec import default_of, field_to_json, is_empty
from snapctl.model.kind import Kind
from snapctl.model.official import is_official
from snapctl.model.resource import Column, Condition, Resource

Schema = dict[str, Any]

_RULES = "x-kubernetes-validations"
_ANYTHING = {"x-kubernetes-preserve-unknown-fields": True}
_AGE = Column("Age", ".metadata.creationTimestamp", "date")
_SCALARS: dict[type[types.Type], Schema] = {
    types.AnyType: _ANYTHING,
    types.BoolType: {"type": "boolean"},
    types.BytesType: {"type": "string", "format": "byte"},
    types.DateTimeType: {"type": "string", "format": "date-time"},
    types.DateType: {"type": "string", "format": "date"},
    types.UUIDType: {"type": "string", "format": "uuid"},
}


def crd(resource: type[Resource]) -> dict[str, Any]:
    """Generate the CustomResourceDefinition of a resource class, as plain data.

    Types become the schema, and docstrings its descriptions. Raises `ConfigError` for a view, or for a type that a
    CRD cannot express.
    """
    kind = Kind.of(resource)
    if not issubclass(resource, Resource) or resource.__declaration__.view:
        # The server would drop every stored field that a view leaves out.
        raise ConfigError(f"{resource.__name__} is a view of a kind defined elsewhere, so it has no CRD")
    declared = resource.__declaration__
    metadata: Schema = {"name": kind.resource}
    if declared.api_approved:
        metadata["annotations"] = {"api-approved.kubernetes.io": declared.api_approved}
    elif f".{kind.group}".endswith((".k8s.io", ".kubernetes.io")):
        raise ConfigError(f'{kind} is in a group that Kubernetes reserves; give its class api_approved="..."')

    schema = _schema(types.type_info(resource), (), kind.name)
    schema["properties"] = {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
        **schema["properties"],
    }
    version: Schema = {
        "name": kind.api_version.rpartition("/")[2],
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": schema},
    }
    if "status" in schema["properties"]:
        version["subresources"] = {"status": {}}
    if declared.columns:
        # Any column of our own replaces the default Age.
        columns = [*declared.columns, *([] if any(c.name == "Age" for c in declared.columns) else [_AGE])]
        version["additionalPrinterColumns"] = [_column(column) for column in columns]
    names = {
        "kind": kind.name,
        "listKind": f"{kind.name}List",
        "plural": kind.plural,
        "singular": kind.name.lower(),
        "shortNames": list(declared.short_names) or None,
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": metadata,
        "spec": {
            "group": kind.group,
            "names": _present(names),
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "versions": [version],
        },
    }


def _present(schema: Schema) -> Schema:
    """The schema without the keywords that are None."""
    return {key: value for key, value in schema.items() if value is not None}


def _column(column: Column) -> Schema:
    extras = {"description": column.description or None, "priority": 1 if column.wide else None}
    return {"name": column.name, "type": column.type, "jsonPath": column.path, **_present(extras)}


def _extended(schema: Schema, extra: Schema | None) -> Schema:
    """A schema with the keywords of a `Meta` added. Validation rules accumulate."""
    extra = dict(extra or {})
    if examples := extra.pop("examples", None):  # a CRD has room for only one
        extra.setdefault("example", field_to_json(examples[0]))
    rules = [*schema.get(_RULES, ()), *extra.get(_RULES, ())]
    return _present({**schema, **extra, _RULES: rules or None})


def _schema(of: types.Type, parents: tuple[type, ...], where: str) -> Schema:
    """The OpenAPI schema of a type. `parents` are the models around it, and `where` names the field in errors."""
    match of:
        case types.Metadata():
            return _extended(_schema(of.type, parents, where), of.extra_json_schema)
        case types.StructType():
            return _object(of, parents, where)
        case types.UnionType():
            options = [option for option in of.types if not isinstance(option, types.NoneType)]
            if len(options) == 1:
                return _schema(options[0], parents, where)
            if {type(option) for option in options} == {types.IntType, types.StrType}:
                return {"x-kubernetes-int-or-string": True}
        case types.StrType():
            limits = {"minLength": of.min_length, "maxLength": of.max_length, "pattern": of.pattern}
            return {"type": "string", **_present(limits)}
        case types.IntType() | types.FloatType():
            return _number(of)
        case types.LiteralType():
            return _choice(list(of.values))
        case types.EnumType():
            return _choice([member.value for member in of.cls if isinstance(member, enum.Enum)])
        case types.CollectionType():
            schema = {"type": "array", "items": _schema(of.item_type, parents, f"{where}[]")}
            if getattr(of.item_type, "cls", None) is Condition:
                schema |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
            return schema | _present({"minItems": of.min_length, "maxItems": of.max_length})
        case types.DictType():
            values = _schema(of.value_type, parents, f"{where}[]")
            limits = {"minProperties": of.min_length, "maxProperties": of.max_length}
            content = _ANYTHING if values == _ANYTHING else {"additionalProperties": values}
            return {"type": "object", **content, **_present(limits)}
        case types.CustomType() if is_official(of.cls):
            return {"type": "object", **_ANYTHING}
        case _ if type(of) in _SCALARS:
            return dict(_SCALARS[type(of)])
    raise ConfigError(
        f"{where} has a type that a CRD cannot express; "
        "use a Model, a scalar, a Sequence, a Mapping, a Literal, an Enum, int | str or Any"
    )


def _choice(values: list[Any]) -> Schema:
    """The schema of a field that takes one of `values`."""
    names = {"string" if isinstance(each, str) else "boolean" if type(each) is bool else "integer" for each in values}
    return {**({"type": names.pop()} if len(names) == 1 else {"x-kubernetes-int-or-string": True}), "enum": values}


def _number(of: types.IntType | types.FloatType) -> Schema:
    whole = isinstance(of, types.IntType)
    return _present(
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


def _object(of: types.StructType, parents: tuple[type, ...], where: str) -> Schema:
    """The schema of a model, with its fields' defaults and descriptions and its validation rules."""
    if of.cls in parents:
        raise ConfigError(f"{where} contains itself, which a CRD cannot express; type that field as Any")
    descriptions = _field_docstrings(of.cls)
    fields = [field for field in of.fields if parents or field.name != "metadata"]
    properties = {}
    for field in fields:
        schema = _schema(field.type, (*parents, of.cls), f"{where}.{field.name}")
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
    return _present(schema)


def _unwrapped(text: str) -> str:
    """A docstring with each paragraph on one line."""
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in inspect.cleandoc(text).split("\n\n"))


def _field_docstrings(cls: type) -> dict[str, str]:
    """The docstring under each field of a class. Python discards these, so they are read from the source."""
    found = {}
    for base in reversed(cls.__mro__):
        try:
            definition = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0]
        except (OSError, TypeError, SyntaxError):
            continue
        for pair in itertools.pairwise(getattr(definition, "body", ())):
            match pair:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = _unwrapped(text)
    return found
