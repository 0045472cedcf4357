"""Declaring the RBAC that a controller needs."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

from snapctl.model.builtin_kinds import BUILT_IN
from snapctl.model.kind import AnyKind, Kind
from snapctl.model.text import DNS_LABEL

_RESOURCE = re.compile(
    rf"(?P<plural>\*|{DNS_LABEL})(?:\.(?P<group>\*|{DNS_LABEL}(?:\.{DNS_LABEL})*))?(?:/(?P<subresource>{DNS_LABEL}))?"
)
_NAMESPACED = {(group, known.plural): known.namespaced for (group, _), known in BUILT_IN.items()}


@dataclass(frozen=True)
class Permission:
    """An RBAC rule that a controller needs beyond those that its declaration implies. `snapctl manifests` prints it.

        Permission(V1Pod, ["get"], subresource="log")
        Permission("secrets", ["get"], names=["registry"], namespaces=["ops"])
        Permission("*.apps", ["get", "list"])

    - `kind` is a kind, or a resource as kubectl writes it: `"pods"`, `"deployments.apps"`, `"*.apps"` or `"*.*"`.
    - `names` limits the rule to the objects of these names.
    - `namespaces` says where it holds: by default where the controller works, and everywhere if it is empty.
    """

    kind: AnyKind | str
    verbs: Sequence[str]
    _: KW_ONLY
    subresource: str = ""
    names: Sequence[str] | None = None
    namespaces: Sequence[str] | None = None

    def __post_init__(self) -> None:
        target = resource_of(self)
        if isinstance(self.verbs, str) or not self.verbs:
            raise TypeError('verbs takes a list, such as ["get", "delete"]')
        for argument, values in (("names", self.names), ("namespaces", self.namespaces)):
            if isinstance(values, str):
                raise TypeError(f"{argument} takes a list: write [{values!r}]")
        # Each of these would grant more than it seems to.
        if self.names is not None and not self.names:
            raise ValueError(f"to RBAC, no names means all {target.resource}; name one, or leave names= out")
        if self.namespaces and not target.namespaced:
            raise ValueError(f"{target.resource} have no namespace; leave namespaces= out, or limit them by names=")


class ApiResource(NamedTuple):
    """What a permission is for, in RBAC's terms. `resource` includes the subresource, as in `pods/log`."""

    group: str
    resource: str
    namespaced: bool


def resource_of(permission: Permission) -> ApiResource:
    """Resolve a permission's kind. Text that names no built-in kind is taken to be namespaced."""
    subresource = permission.subresource
    if isinstance(permission.kind, str):
        group, plural, in_text = _parse(permission.kind)
        if subresource and in_text:
            raise ValueError(f"{permission.kind!r} names a subresource already; leave subresource= out")
        subresource, namespaced = subresource or in_text, _NAMESPACED.get((group, plural), True)
    else:
        kind = Kind.of(permission.kind)
        group, plural, namespaced = kind.group, kind.plural, kind.namespaced
    return ApiResource(group, f"{plural}/{subresource}".rstrip("/"), namespaced)


def _parse(text: str) -> tuple[str, str, str]:
    """Split `plural.group/subresource` into its group, plural and subresource."""
    parts = _RESOURCE.fullmatch(text)
    if parts is None:
        raise ValueError(f'{text!r} is no resource; write one like "pods", "deployments.apps", "*.apps" or "*.*"')
    plural, group = parts["plural"], parts["group"] or ""
    if not group and plural != "*" and ("", plural) not in _NAMESPACED:  # the rule would match nothing
        raise ValueError(f'the core group has no {plural}; write the plural and its group, as in "deployments.apps"')
    return group, plural, parts["subresource"] or ""
