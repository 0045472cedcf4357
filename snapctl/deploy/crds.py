"""The CRDs that some controllers need."""

from collections.abc import Sequence
from typing import Any

from snapctl.model.builtin_kinds import BUILT_IN_GROUPS
from snapctl.model.crd import crd
from snapctl.model.kind import Kind, is_typed
from snapctl.runtime.controller import Controller


def crds_of(controllers: Sequence[Controller[Any]]) -> list[dict[str, Any]]:
    """The CRDs of the kinds in the API groups that the controllers reconcile. Other groups are others'."""
    groups = {controller.kind.group for controller in controllers} - BUILT_IN_GROUPS
    kinds = {
        kind.resource: kind
        for controller in controllers
        for kind in [*controller.kinds, *(Kind.of(each.kind) for each in controller.permissions)]
        if kind.group in groups and is_typed(kind) and not kind.form.__declaration__.view
    }
    return [crd(kinds[resource].form) for resource in sorted(kinds)]
