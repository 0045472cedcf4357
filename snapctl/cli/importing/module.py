"""Writing the source of a module with a class for each kind, and a model for each of its parts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from snapctl.cli.importing.names import attribute_name, capitalised, class_name, docstring, literal, needs_explicit_name
from snapctl.cli.importing.sources import KindSchema, Schema
from snapctl.errors import ConfigError
from snapctl.model import quantity
from snapctl.model.builtin_kinds import BUILT_IN

_IMPORTS = {
    "collections.abc": ("Mapping", "Sequence"),
    "datetime": ("datetime",),
    "typing": ("Any", "Literal"),
    "snapctl": ("Condition", "Model", "ObjectMeta", "Quantity", "Resource", "field"),
}
# The parts of Kubernetes' own schemas that snapctl has a class for.
_OURS = {
    "io.k8s.apimachinery.pkg.api.resource.Quantity": "Quantity",
    "io.k8s.apimachinery.pkg.apis.meta.v1.Condition": "Condition",
    "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta": "ObjectMeta",
}
_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
# Ours and controller-gen's. Any other may admit text that is no quantity, such as 50%.
_QUANTITY_PATTERNS = (
    quantity.PATTERN,
    r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))"
    r"(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$",
)
_HEAD = ("apiVersion", "kind", "metadata")
_UNSPEAKABLE = re.compile(r'["\\\x00-\x1f\ud800-\udfff]')  # msgspec takes no JSON name with one of these


@dataclass(frozen=True)
class _Place:
    """Where a schema is used."""

    name: str
    """The name for its class, if it needs one."""
    definitions: Mapping[str, Schema]
    is_built_in: bool


def module_text(kinds: Sequence[KindSchema]) -> str:
    return _Module(list({each.kind.resource: each for each in kinds}.values())).text()


class _Module:
    """Collects the classes, each after those that it uses, and the imports that they need."""

    def __init__(self, kinds: Sequence[KindSchema]) -> None:
        self._kind_names: dict[str, KindSchema] = {}
        for each in kinds:
            name = each.kind.name
            distinct = f"{each.kind.group.partition('.')[0]}-{name}" if name in self._kind_names else name
            self._kind_names[class_name(distinct, self._kind_names)] = each
        self._taken = {*self._kind_names, *(name for names in _IMPORTS.values() for name in names)}
        self._imported: set[str] = set()
        self._by_reference: dict[str, str | None] = {}  # None while it is being written
        self._class_texts: list[str] = []

    def text(self) -> str:
        for name, each in self._kind_names.items():
            try:
                self._add_kind(name, each)
            except (AttributeError, TypeError, RecursionError):
                raise ConfigError(
                    f"the schema of {each.kind.resource} is malformed, or nested too deeply; "
                    "check its CRD with kubectl apply --dry-run=server"
                ) from None
        imports = ""
        for module, names in _IMPORTS.items():
            used = [name for name in names if name in self._imported]
            spelt = [f"{name} as _{name}" if name in self._kind_names else name for name in used]
            imports += "\n" * (module == "snapctl" and bool(imports))
            imports += f"from {module} import {', '.join(spelt)}\n" * bool(used)
        summary = f"Classes for {', '.join(each.kind.resource for each in self._kind_names.values())}"
        head = "\n".join(line.removeprefix("    ") for line in docstring(f"{summary}, written by snapctl import."))
        return f"{head}\n\n" + "\n\n".join([imports, *self._class_texts])

    def _add_kind(self, name: str, source: KindSchema) -> None:
        kind, schema = source.kind, source.schema
        is_built_in = (kind.group, kind.name) in BUILT_IN
        arguments = [self._use("Resource"), f"api_version={literal(kind.api_version)}"]
        arguments += [f"kind={literal(kind.name)}"] * (name != kind.name)
        if not is_built_in:
            arguments += [f"plural={literal(kind.plural)}", *["namespaced=False"] * (not kind.namespaced), "view=True"]
        properties = {key: value for key, value in _part(schema, "properties").items() if key not in _HEAD}
        if not properties and (not schema or schema.get("x-kubernetes-preserve-unknown-fields")):
            properties = {"spec": {}, "status": {}}
        place = _Place(name, source.definitions, is_built_in)
        self._add_class(", ".join(arguments), {**schema, "properties": properties}, place, {"metadata"})

    def _add_class(self, bases: str, schema: Schema, place: _Place, attributes: set[str]) -> None:
        fields = []
        for json_name, its_schema in _part(schema, "properties").items():
            if _UNSPEAKABLE.search(json_name):
                fields.append(f"    # The field {json_name!a} is left out: no model can have that name.")
                continue
            attributes.add(attribute := attribute_name(json_name, attributes))
            its_schema = its_schema if isinstance(its_schema, dict) else {}
            inner = replace(place, name=place.name + capitalised(json_name))
            annotation, default = self._field(its_schema, json_name in (schema.get("required") or ()), inner)
            if needs_explicit_name(attribute, json_name):
                argument = "default_factory=dict, " if default == "{}" else f"default={default}, " * bool(default)
                default = f"{self._use('field')}({argument}name={literal(json_name)})"
            fields += [f"    {attribute}: {annotation}{f' = {default}' * bool(default)}"]
            fields += docstring(its_schema.get("description"))
        description = docstring(schema.get("description"))
        body = [*description, *[""] * bool(description and fields), *fields]
        body += ["    pass"] * all(line.startswith("    #") for line in body)
        self._class_texts.append("\n".join([f"class {place.name}({bases}):", *body]) + "\n")

    def _field(self, schema: Schema, is_required: bool, place: _Place) -> tuple[str, str]:
        """A field's annotation, and its default or "" for none."""
        annotation = self._type(schema, place)
        if place.is_built_in:
            # To Go, an empty list or map and an absent one are the same. A required time is null until it is set.
            if schema.get("type") == "array":
                return annotation, "()"
            if schema.get("additionalProperties"):
                return annotation, "{}"
            is_required &= annotation != "datetime"
        elif "default" in schema or schema.get("nullable"):
            is_required = False
        if is_required:
            return annotation, ""
        return annotation if annotation.lstrip("_") == "Any" else f"{annotation} | None", "None"

    def _type(self, schema: Schema, place: _Place) -> str:
        if reference := next((each["$ref"] for each in (schema, *schema.get("allOf", ())) if "$ref" in each), None):
            return self._referenced(reference.rpartition("/")[2], place)
        if schema.get("x-kubernetes-int-or-string") or schema.get("format") == "int-or-string":
            return self._use("Quantity") if schema.get("pattern") in _QUANTITY_PATTERNS else "int | str"
        match schema.get("type"), schema.get("format"):
            case "string", "date-time":
                return self._use("datetime")
            case "string", "byte":
                return "bytes"
            # Kubernetes adds values to its own enums, and one that is unknown would make an object unreadable.
            case "string", _ if not place.is_built_in and (values := _texts(schema.get("enum"))):
                return f"{self._use('Literal')}[{', '.join(map(literal, values))}]"
            case "array", _:
                return f"{self._use('Sequence')}[{self._item(_part(schema, 'items'), place)}]"
            case "object", _ if _part(schema, "properties") and not schema.get("x-kubernetes-embedded-resource"):
                self._taken.add(name := class_name(place.name, self._taken))
                self._add_class(self._use("Model"), schema, replace(place, name=name), set())
                return name
            case "object", _:
                return f"{self._use('Mapping')}[str, {self._item(_part(schema, 'additionalProperties'), place)}]"
            case str(name), _ if name in _SCALARS:
                return _SCALARS[name]
        return self._use("Any")

    def _item(self, schema: Schema, place: _Place) -> str:
        """The type of a list's items or a map's values."""
        annotation = self._type(schema, place)
        return f"{annotation} | None" if schema.get("nullable") else annotation

    def _referenced(self, reference: str, place: _Place) -> str:
        """The type of a named schema, which gets one class however often it is used."""
        if reference in _OURS:
            return self._use(_OURS[reference])
        if reference not in self._by_reference:
            self._by_reference[reference] = None
            schema = place.definitions.get(reference, {})
            self._by_reference[reference] = self._type(schema, replace(place, name=reference.rpartition(".")[2]))
        return self._by_reference[reference] or self._use("Any")  # it contains itself

    def _use(self, name: str) -> str:
        """Import a name, and return how the module spells it. A kind may be called Model or Sequence too."""
        self._imported.add(name)
        return f"_{name}" if name in self._kind_names else name


def _part(schema: Schema, keyword: str) -> Schema:
    """The value of a keyword that holds a map, or an empty one."""
    return found if isinstance(found := schema.get(keyword), dict) else {}


def _texts(values: Any) -> list[str]:
    """The values of an enum other than null, or none unless all are text."""
    present = [value for value in values or () if value is not None]
    return list(dict.fromkeys(present)) if all(isinstance(value, str) for value in present) else []
