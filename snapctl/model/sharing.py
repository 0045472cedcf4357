"""Making cached objects share what they repeat: map keys, label values and lists of strings.

It saves a quarter of their memory. Shared lists also spare the garbage collector, which visits every list
in the process while the event loop stands still.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, cast

from msgspec import inspect as types
from msgspec.structs import force_setattr

from snapctl.model.resource import ObjectMeta

_Share = Callable[[Any], Any]

# Emptied when full, so that what never repeats cannot pile up.
_POOL_SIZE = 8192
_LONGEST_LIST = 8
_pool: dict[Any, Any] = {}
_shared = _pool.setdefault


@cache
def sharer(cls: type) -> _Share:
    """Make a function that swaps the repeated parts of a freshly decoded `cls` for shared ones, in place.

    Use it only on objects for the cache: a change to a shared list would show in every object that has it.
    """
    share = _for_type(types.type_info(cls), "", ())

    def bounded(obj: Any) -> None:
        if len(_pool) > _POOL_SIZE:
            _pool.clear()
        if share is not None:
            share(obj)

    return bounded


def _keys(mapping: dict[str, Any]) -> dict[str, Any]:
    return {_shared(key, key): value for key, value in mapping.items()}


def _labels(labels: dict[str, str]) -> dict[str, str]:
    return {_shared(key, key): _shared(value, value) for key, value in labels.items()}


def _strings(items: list[str]) -> list[str]:
    return _shared(tuple(items), items) if len(items) <= _LONGEST_LIST else items


def _metadata(metadata: ObjectMeta) -> ObjectMeta:
    """What `_for_struct` would make, written out, since every object has it."""
    if labels := metadata.labels:
        force_setattr(metadata, "labels", {_shared(key, key): _shared(value, value) for key, value in labels.items()})
    if annotations := metadata.annotations:
        force_setattr(metadata, "annotations", {_shared(key, key): value for key, value in annotations.items()})
    if finalizers := metadata.finalizers:
        force_setattr(metadata, "finalizers", _strings(cast(list[str], finalizers)))
    return metadata


def _for_type(of: types.Type, name: str, parents: tuple[type, ...]) -> _Share | None:
    """The function that shares the parts of a field of this type and name, or None if it has none to share."""
    match of:
        case types.Metadata():
            return _for_type(of.type, name, parents)
        case types.UnionType():
            options = [option for option in of.types if not isinstance(option, types.NoneType)]
            return _for_type(options[0], name, parents) if len(options) == 1 else None
        case types.DictType(key_type=types.StrType(), value_type=types.StrType()):
            return _labels if name == "labels" else _keys
        case types.ListType(item_type=types.StrType()):
            return _strings
        case types.StructType() if of.cls is ObjectMeta:
            return _metadata
        case types.StructType() if of.cls not in parents:
            return _for_struct(of, (*parents, of.cls))
    return None


def _for_struct(of: types.StructType, parents: tuple[type, ...]) -> _Share | None:
    steps = [(each.name, share) for each in of.fields if (share := _for_type(each.type, each.name, parents))]

    def share_fields(obj: Any) -> Any:
        for name, share in steps:
            if (value := getattr(obj, name)) and (shared := share(value)) is not value:
                force_setattr(obj, name, shared)
        return obj

    return share_fields if steps else None
