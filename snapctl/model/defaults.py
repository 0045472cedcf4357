"""Giving an object its own copy of each default value that holds something mutable.

With `spec: Spec = Spec()`, every object that lacks a spec gets the same `Spec`, and so the same lists inside it.
That suits the cache, whose objects are never changed, but not a live read, which is the caller's to change.
"""

import copy
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import msgspec
from msgspec import inspect as types

from snapctl.model.official import is_official

# For each struct, the fields to look at, each with its mutable default or else None.
_Plan = dict[type, list[tuple[str, Any]]]


@cache
def default_copier(cls: type) -> Callable[[Any], None] | None:
    """A function that replaces such defaults in a freshly decoded `cls`, or None if `cls` has none."""
    if not issubclass(cls, msgspec.Struct):
        return None
    plan: _Plan = {}
    return partial(_copy_defaults, plan) if _add_to_plan(types.type_info(cls), plan) else None


def _add_to_plan(of: types.Type, plan: _Plan) -> bool:
    """Record in `plan` which fields of `of`, at any depth, have a mutable default. Returns whether there may be any."""
    match of:
        case types.Metadata(type=inner) | types.CollectionType(item_type=inner) | types.DictType(value_type=inner):
            return _add_to_plan(inner, plan)
        case types.UnionType(types=options) | types.TupleType(item_types=options):
            return sum(_add_to_plan(option, plan) for option in options) > 0
        case types.StructType() if of.cls in plan:
            return bool(plan[of.cls])
        case types.StructType():
            plan[of.cls] = [("", None)]  # not empty, so that a struct that contains itself is looked into
            plan[of.cls] = [
                (field.name, field.default if _holds_mutable(field.default) else None)
                for field in of.fields
                if _add_to_plan(field.type, plan) or _holds_mutable(field.default)
            ]
            return bool(plan[of.cls])
    return False


def _holds_mutable(value: Any) -> bool:
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.astuple(value)
    if isinstance(value, tuple):
        return any(map(_holds_mutable, value))
    return isinstance(value, list | dict | set | bytearray) or is_official(type(value))


def _copy_defaults(plan: _Plan, value: Any) -> None:
    if isinstance(value, (list, tuple, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            _copy_defaults(plan, item)
    for name, default in plan.get(type(value), ()):
        if (item := getattr(value, name)) is not default:
            _copy_defaults(plan, item)
        elif default is not None:
            msgspec.structs.force_setattr(value, name, copy.deepcopy(default))
