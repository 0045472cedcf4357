"""Choosing the CRDs that some controllers need, one for each kind."""

from collections.abc import Iterator, Sequence
from typing import Any

from snapctl.errors import ConfigError
from snapctl.model.builtin_kinds import BUILT_IN_GROUPS
from snapctl.model.crd import crd
from snapctl.model.kind import Kind, is_typed
from snapctl.model.resource import Resource
from snapctl.runtime.controller import Controller


def crds_of(things: Sequence[Controller[Any] | type[Resource]]) -> list[dict[str, Any]]:
    """The CRDs of resource classes, and of the kinds that controllers use in the API groups that they reconcile.

    Kinds in other groups belong to other projects. Raises `ConfigError` if two classes of one kind disagree.
    """
    controllers = [thing for thing in things if isinstance(thing, Controller)]
    groups = {controller.kind.group for controller in controllers} - BUILT_IN_GROUPS
    classes = [
        kind.form
        for controller in controllers
        for kind in _needed_kinds(controller)
        if kind.group in groups and is_typed(kind) and not kind.form.__declaration__.view
    ]
    classes += [thing for thing in things if not isinstance(thing, Controller)]
    definitions = {cls: crd(cls) for cls in dict.fromkeys(classes)}
    chosen = {}
    for cls in definitions:
        rivals = {other: definition for other, definition in definitions.items() if _same_kind(cls, other)}
        chosen[Kind.of(cls).resource] = _fullest(rivals)
    return [chosen[resource] for resource in sorted(chosen)]


def _needed_kinds(controller: Controller[Any]) -> Iterator[Kind[Any]]:
    """The kinds that a controller names, without those of other API groups that it watches only optionally."""
    watched = {Kind.of(watch.kind).resource for watch in controller.all_watches}
    optional = watched - {Kind.of(watch.kind).resource for watch in controller.all_watches if not watch.optional}
    permitted = (Kind.of(each.kind) for each in controller.permissions if not isinstance(each.kind, str))
    for kind in (*controller.kinds, *permitted):
        if kind.group == controller.kind.group or kind.resource not in optional:
            yield kind


def _same_kind(first: type[Resource], second: type[Resource]) -> bool:
    """Whether two classes claim the same plural or the same kind name in one API group."""
    one, other = Kind.of(first), Kind.of(second)
    return one.group == other.group and (one.plural == other.plural or one.name == other.name)


def _fullest(definitions: dict[type[Resource], dict[str, Any]]) -> dict[str, Any]:
    """The CRD that includes all the others. Applying any lesser one would prune stored fields."""
    for definition in definitions.values():
        if all(_includes(definition, other) for other in definitions.values()):
            return definition
    names = " and ".join(f"{cls.__module__}.{cls.__qualname__} ({Kind.of(cls).api_version})" for cls in definitions)
    raise ConfigError(
        f"{names} define {Kind.of(next(iter(definitions))).resource} differently, and it can have only one CRD; "
        "keep the class that has every field, and declare each other one with view=True"
    )


def _includes(whole: Any, part: Any) -> bool:
    """Whether `whole` says all that `part` says, apart from descriptions."""
    if isinstance(whole, dict) and isinstance(part, dict):
        return all(
            (key == "description" and isinstance(value, str)) or (key in whole and _includes(whole[key], value))
            for key, value in part.items()
        )
    if isinstance(whole, list) and isinstance(part, list):
        return all(any(_includes(each, item) for each in whole) for item in part)
    return bool(whole == part)
