"""`Model` and `Resource`, the base classes of typed objects, and the parts that all kinds share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar, Literal, dataclass_transform

import msgspec

from snapctl.model.builtin_kinds import BUILT_IN
from snapctl.model.versions import Version

LIST_MAP_KEYS = "x-kubernetes-list-map-keys"


@dataclass(frozen=True)
class Column:
    """A column that `kubectl get` shows for a custom resource. One with `wide` shows only under `-o wide`."""

    name: str
    path: str
    type: Literal["string", "integer", "number", "boolean", "date"] = "string"
    description: str = ""
    wide: bool = False


@dataclass(frozen=True)
class Scale:
    """The fields through which `kubectl scale` and a HorizontalPodAutoscaler resize a custom resource.

        Scale(".spec.replicas", ".status.replicas", selector=".status.selector")

    An autoscaler also needs `selector`: a field that holds the label selector of the pods, as text.
    """

    spec_replicas: str
    status_replicas: str
    selector: str = ""


def cel(
    rule: str,
    message: str = "",
    *,
    message_expression: str = "",
    reason: Literal["", "FieldValueInvalid", "FieldValueForbidden", "FieldValueRequired", "FieldValueDuplicate"] = "",
    field_path: str = "",
    optional_old_self: bool = False,
) -> msgspec.Meta:
    """A CEL validation rule, for a field's `Annotated[...]` or a class's `rules=[...]`.

        engine: Annotated[str, cel("self == oldSelf", "the engine cannot change")]

    - `message_expression`: CEL that builds the message.
    - `reason`: the type of the cause in the server's error.
    - `field_path`: the field that the error is about, such as `.replicas`.
    - `optional_old_self`: the rule also runs when there is no old value, and `oldSelf` is an optional.
    """
    options = {
        "message": message,
        "messageExpression": message_expression,
        "reason": reason,
        "fieldPath": field_path,
        "optionalOldSelf": optional_old_self,
    }
    entry = {"rule": rule, **{name: value for name, value in options.items() if value}}
    return msgspec.Meta(extra_json_schema={"x-kubernetes-validations": [entry]})


def keyed_by(key: str, *more: str) -> msgspec.Meta:
    """Mark a list of models as a map, whose items are told apart by the fields of these JSON names.

        users: Annotated[Sequence[User], keyed_by("name")] = ()

    The server then refuses duplicates, and server-side apply merges the list item by item.
    """
    return msgspec.Meta(extra_json_schema={"x-kubernetes-list-type": "map", LIST_MAP_KEYS: [key, *more]})


@dataclass(frozen=True)
class Declaration:
    """The keywords of a resource's class statement, such as `api_version` and `plural`."""

    api_version: str
    kind: str
    plural: str
    namespaced: bool
    view: bool = False
    short_names: Sequence[str] = ()
    columns: Sequence[Column] = ()
    api_approved: str = ""
    strict: bool = False
    scale: Scale | None = None
    categories: Sequence[str] = ()
    selectable_fields: Sequence[str] = ()
    also_serves: Sequence[Version] = ()

    def __post_init__(self) -> None:
        for name in ("categories", "selectable_fields"):
            if isinstance(value := getattr(self, name), str):
                raise TypeError(f"{self.kind}: {name}= takes a list: write [{value!r}]")
        if not isinstance(self.also_serves, list | tuple) or not all(isinstance(v, Version) for v in self.also_serves):
            raise TypeError(f"{self.kind}: also_serves= takes a list of Version(...)")
        versions = [self.api_version]
        for each in self.also_serves:
            other = each.resource.__declaration__
            if other._identity != self._identity or other.api_version in versions:
                raise TypeError(
                    f'{each.resource.__name__} is no other version of {self.kind}; give it kind="{self.kind}", '
                    "the same group, plural and scope, and a version of its own"
                )
            versions.append(other.api_version)

    @property
    def needs_conversion(self) -> bool:
        """Whether its CRD needs a conversion webhook."""
        return any(each.up is not None for each in self.also_serves)

    @property
    def _identity(self) -> tuple[object, ...]:
        return self.api_version.rpartition("/")[0], self.kind, self.plural, self.namespaced


def declare(
    api_version: str, kind: str, plural: str | None = None, namespaced: bool | None = None, **rest: Any
) -> Declaration:
    """Check a kind's keywords and make its `Declaration`. A built-in kind gets its plural and scope from a table."""
    known = BUILT_IN.get((api_version.rpartition("/")[0], kind))
    if known is not None:
        return Declaration(api_version, kind, known.plural, known.namespaced, **{**rest, "view": True})
    if plural is None or "/" not in api_version:
        raise TypeError(
            f'{kind} of {api_version} is no built-in kind: give it api_version="group/version" and plural="...", '
            'or, if it is a view of another kind, kind="..."'
        )
    return Declaration(api_version, kind, plural, namespaced is not False, **rest)


def _secret_repr(secret: "Resource") -> str:
    """The repr of a Secret, which shows only its name. Even its annotations may hold a copy of the data."""
    return f"{type(secret).__name__}({secret.metadata.namespace}/{secret.metadata.name}, the rest hidden)"


class _ModelType(msgspec.StructMeta):
    """The metaclass of models. It takes our class keywords, and makes every field keyword-only."""

    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], /, **options: Any) -> "_ModelType":
        if "rules" in options:
            namespace["__rules__"] = tuple(options.pop("rules"))
        if "api_version" in options:
            options = {"kind": name, **options}
            declared = namespace["__declaration__"] = declare(**options)
            if (declared.api_version, declared.kind) == ("v1", "Secret"):
                namespace.setdefault("__repr__", _secret_repr)
            options = {}
        # msgspec passes on every option to subclasses but this one.
        return super().__new__(cls, name, bases, namespace, **options, kw_only=True)


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(msgspec.field,))
class Model(msgspec.Struct, metaclass=_ModelType, frozen=True, gc=False, rename="camel", repr_omit_defaults=True):
    """The base class of a spec, a status or any other part of a resource.

        class SiteSpec(Model):
            host_name: str
            replicas: Annotated[int, Meta(ge=0)] = 1
            aliases: Sequence[str] = ()

    Instances are frozen, and take keyword arguments. `snake_case` fields are `camelCase` in JSON, and unknown
    ones are ignored. The class statement takes `rules=[cel(...)]`.
    """

    __rules__: ClassVar[tuple[msgspec.Meta, ...]] = ()


class OwnerReference(Model):
    """A reference to an object's owner. Kubernetes deletes the object once all its owners are gone."""

    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool | None = None
    block_owner_deletion: bool | None = None


class _FieldMapping(Mapping[str, Any]):
    """The methods that let a model be read as a mapping of its fields."""

    def __getitem__(self: Any, name: str) -> Any:
        if name not in self.__struct_fields__:
            raise KeyError(name)
        return getattr(self, name)

    def __iter__(self: Any) -> Iterator[str]:
        yield from self.__struct_fields__

    def __len__(self: Any) -> int:
        return len(self.__struct_fields__)


if not TYPE_CHECKING:
    # So that `V1ObjectMeta(owner_references=[...])` takes ours: an official model takes any mapping for a part.
    # A struct cannot inherit from Mapping, whose metaclass and equality differ.
    for _method in ("__getitem__", "__iter__", "__len__", "__contains__", "get", "items", "keys", "values"):
        setattr(OwnerReference, _method, getattr(_FieldMapping, _method))
    Mapping.register(OwnerReference)


class ObjectMeta(Model):
    """An object's metadata, without its managedFields. An unset time is None, and any other unset field is empty."""

    name: str = ""
    namespace: str = ""
    generate_name: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: Mapping[str, str] = {}
    annotations: Mapping[str, str] = {}
    finalizers: Sequence[str] = ()
    owner_references: Sequence[OwnerReference] = ()


class Condition(Model):
    """One aspect of an object's state."""

    type: str
    """The aspect, such as Ready."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str = ""
    """Why, as one CamelCase word."""
    message: str = ""
    """Why, for people."""
    observed_generation: int | None = None
    """The generation of the object that this is about."""
    last_transition_time: datetime | None = None
    """When the status last changed."""


class Resource(Model):
    """The base class of a typed kind: a custom resource of your own, or a view of a kind that exists.

        class Site(Resource, api_version="example.com/v1", plural="sites"):
            spec: SiteSpec
            status: SiteStatus | None = None

    The class statement also takes:

    - `kind` (by default the class's name), `namespaced`, `short_names` and `categories`;
    - `strict=True`: the server checks embedded official models, and prunes their unknown fields;
    - `rules`, `columns`, `scale`, `selectable_fields`, and `api_approved` (for a k8s.io group);
    - `also_serves=[Version(...)]`: the kind's other versions. This class's is the one that is stored;
    - `view=True`: the CRD is someone else's. A view declares only the fields that it needs. With none, only metadata
      is fetched.
    """

    __declaration__: ClassVar[Declaration]

    metadata: ObjectMeta
