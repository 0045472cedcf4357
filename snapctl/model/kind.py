"""`Kind`, and reading an object in any of its three forms: a `Resource`, an official model or a dict."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Generic, TypeVar, cast

import msgspec
from msgspec import inspect as types

import informers
from informers import Stored, Unreadable
from snapctl.errors import SnapctlError
from snapctl.model.builtin_kinds import BUILT_IN
from snapctl.model.codec import decode_field, field_to_json, from_json, to_json
from snapctl.model.official import is_official
from snapctl.model.resource import Declaration, ObjectMeta, OwnerReference, Resource, declare

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class UnreadableError(SnapctlError, informers.UnreadableError):
    """An object exists but does not fit its type. A read that might include it raises this, and does not skip it."""


class Packed(msgspec.Struct, frozen=True, gc=False):
    """How an informer stores an official model or a dict: its metadata, and the rest as JSON bytes.

    That is far smaller than the decoded object, and each reader decodes a copy of its own.
    """

    metadata: ObjectMeta
    json: bytes


class _Head(msgspec.Struct, gc=False):
    """Any object, of which only the metadata is decoded."""

    metadata: ObjectMeta


_decode_head = msgspec.json.Decoder(_Head).decode


@dataclass(frozen=True)
class Kind(Generic[T_co]):
    """A Kubernetes kind, with the Python type (`form`) in which its objects are returned.

        Kind.of(V1Deployment).resource  # "deployments.apps"
        widgets = untyped("example.com/v1", "Widget", plural="widgets")
        await client.list(widgets)  # a list of dicts

    It is accepted wherever a resource class is. `Kind.of`, `untyped` and `client.discover` make one.
    """

    api_version: str
    name: str
    plural: str
    namespaced: bool
    form: type[T_co]

    @staticmethod
    def of(kind: "type[T] | Kind[T]") -> "Kind[T]":
        """The kind of a `Resource` class or of an official model's class."""
        if isinstance(kind, Kind):
            return kind
        if not isinstance(kind, type):
            raise TypeError(f"a {type(kind).__name__} is no kind; pass a class, such as V1Pod, or untyped(...)")
        return _kind_of_class(cast(Any, kind))

    @cached_property
    def group(self) -> str:
        """The API group, which is `""` for the core."""
        return self.api_version.rpartition("/")[0]

    @cached_property
    def resource(self) -> str:
        """The name that kubectl and CRDs use, such as `deployments.apps`."""
        return f"{self.plural}.{self.group}".rstrip(".")

    def unpack(self, stored: Any) -> T_co:
        """Decode what an informer stores into an object of `form`. Raises ValueError if it does not fit."""
        if type(stored) is not Packed:
            return cast(T_co, stored)
        data = {**msgspec.json.decode(stored.json), "apiVersion": self.api_version, "kind": self.name}
        return cast(T_co, data) if self.form is dict else from_json(self.form, data)

    def __str__(self) -> str:
        return self.name

    def __hash__(self) -> int:
        return hash(self.plural)  # each read of a cache looks a kind up


AnyKind = type[Any] | Kind[Any]


def untyped(api_version: str, kind: str, *, plural: str | None = None, namespaced: bool = True) -> Kind[dict[str, Any]]:
    """Make a `Kind` whose objects are plain dicts. A built-in kind needs no `plural` or `namespaced`."""
    return _from_declaration(declare(api_version, kind, plural, namespaced), dict)


def metadata_only(kind: type[Any] | Kind[Any]) -> type[Resource]:
    """Make a resource class for `kind` that has nothing but `metadata`.

    The server then sends only that, so a Secret's data never reaches this process. Annotations do come, and a
    client-side `kubectl apply` keeps a copy of the whole object in one.
    """
    of = Kind.of(kind)
    return _metadata_view(of.api_version, of.name, of.plural, of.namespaced)


@cache
def _metadata_view(api_version: str, kind: str, plural: str, namespaced: bool) -> type[Resource]:
    options = {"api_version": api_version, "kind": kind, "plural": plural, "namespaced": namespaced}
    make_class: Any = type(Resource)
    return cast(type[Resource], make_class(f"{kind}Metadata", (Resource,), {}, view=True, **options))


def _from_declaration(declared: Declaration, form: type[T]) -> Kind[T]:
    return Kind(declared.api_version, declared.kind, declared.plural, declared.namespaced, form)


@cache
def _kind_of_class(cls: type[Any]) -> Kind[Any]:
    if issubclass(cls, Resource) and hasattr(cls, "__declaration__"):
        return _from_declaration(cls.__declaration__, cls)
    parts = re.fullmatch(r"(Core|Events|Resource)?(V\d+(?:(?:alpha|beta)\d+)?)(\w+)", cls.__name__)
    if parts and is_official(cls) and "metadata" in cls.attribute_map:
        for group, kind in BUILT_IN:
            if kind == parts[3] and (parts[1] == "Events") == (group == "events.k8s.io"):
                return _from_declaration(declare(f"{group}/{parts[2].lower()}".lstrip("/"), kind), cls)
    raise TypeError(
        f"{cls.__name__} is no kind that snapctl knows; use a Resource that has api_version=, "
        "a model of kubernetes.client, or untyped(...)"
    )


def is_typed(kind: Kind[Any]) -> bool:
    """Whether the kind's objects are instances of a `Resource` class, and not official models or dicts."""
    return issubclass(kind.form, Resource)


def is_metadata_only(kind: Kind[Any]) -> bool:
    """Whether the kind's class has no field but `metadata`, so that the server need send no more."""
    return is_typed(kind) and kind.form.__struct_fields__ == ("metadata",)


@cache
def shows_conditions(kind: Kind[Any]) -> bool:
    """Whether decoded objects of this kind include `status.conditions`. A class may leave them out."""
    return not is_typed(kind) or _has_path(types.type_info(kind.form), ("status", "conditions"))


def _has_path(of: types.Type, path: tuple[str, ...]) -> bool:
    """Whether a value of this type can hold the nested field with these JSON names."""
    match of:
        case types.Metadata():
            return _has_path(of.type, path)
        case types.UnionType():
            return any(_has_path(option, path) for option in of.types)
        case types.StructType() if path:
            return any(field.encode_name == path[0] and _has_path(field.type, path[1:]) for field in of.fields)
    return not isinstance(of, types.NoneType)


def decode(kind: Kind[Any], raw: bytes | msgspec.Raw) -> Stored:
    """Decode one object's JSON into the form that an informer stores, or into `Unreadable` if it does not fit."""
    decode_typed = _decoder(kind).decode if is_typed(kind) else None
    try:
        if decode_typed is not None:
            return cast(Stored, decode_typed(raw))
        return Packed(_decode_head(raw).metadata, bytes(raw))
    except Exception:  # a `__post_init__` can raise anything
        data = msgspec.json.decode(raw)
    # The slow way, which takes null for unset, and says what is wrong.
    metadata = from_json(_Head, {"metadata": data.get("metadata")} if isinstance(data, dict) else data).metadata
    try:
        return from_json(kind.form, data) if is_typed(kind) else Packed(metadata, bytes(raw))
    except ValueError as error:
        return Unreadable(metadata, str(error))


@cache
def _decoder(kind: Kind[Any]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind.form, dec_hook=decode_field)


def pack(kind: Kind[Any], obj: Any) -> Stored:
    """Convert an object into the form that an informer stores. It is the reverse of `Kind.unpack`."""
    if isinstance(obj, Resource):
        return obj
    if not isinstance(obj, kind.form):
        raise TypeError(f"expected a {kind.form.__name__}, not a {type(obj).__name__}")
    return decode(kind, msgspec.json.encode(to_json(obj)))


def _is_mapping(obj: Any) -> bool:
    """`isinstance(obj, Mapping)`, which is slow, with the common cases first."""
    return type(obj) is dict or (not isinstance(obj, Resource) and isinstance(obj, Mapping))


def metadata_of(obj: Any) -> ObjectMeta:
    """The metadata of an object in any form."""
    if isinstance(obj, (Resource, Packed)) and type(obj.metadata) is ObjectMeta:
        return obj.metadata
    metadata = obj.get("metadata") if _is_mapping(obj) else obj.metadata
    return metadata if isinstance(metadata, ObjectMeta) else from_json(ObjectMeta, to_json(metadata) or {})


def field_of(obj: Any, name: str) -> Any:
    """A top-level field of an object in any form, as plain data."""
    return field_to_json(obj.get(name) if _is_mapping(obj) else getattr(obj, name, None))


def type_of(obj: Any) -> tuple[str, str]:
    """The apiVersion and kind of an object in any form."""
    if not _is_mapping(obj):
        kind = Kind.of(type(obj))
        return kind.api_version, kind.name
    if not (obj.get("apiVersion") and obj.get("kind")):
        raise ValueError("a dict needs apiVersion and kind to stand for an object")
    return obj["apiVersion"], obj["kind"]


def manifest_of(obj: Any) -> dict[str, Any]:
    """An object in any form as the plain data of its manifest."""
    api_version, kind = type_of(obj)
    return {"apiVersion": api_version, "kind": kind, "metadata": {}, **to_json(obj)}


def owner_reference(owner: Any) -> OwnerReference:
    """Make the owner reference that has Kubernetes delete a child together with `owner`.

    It goes into the `owner_references` of the child's `ObjectMeta` or `V1ObjectMeta`.
    """
    api_version, kind = type_of(owner)
    metadata = metadata_of(owner)
    return OwnerReference(api_version=api_version, kind=kind, name=metadata.name, uid=metadata.uid, controller=True)
