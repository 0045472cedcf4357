"""Declaring the RBAC that a controller needs."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from snapctl.model.kind import AnyKind, Kind

_VERBS = ("get", "list", "watch", "create", "update", "patch", "delete", "deletecollection")


@dataclass(frozen=True)
class Permission:
    """Verbs that a controller needs beyond those that its declaration implies, for `snapctl manifests`."""

    kind: AnyKind
    verbs: Sequence[str]
    _: KW_ONLY
    subresource: str = ""

    def __post_init__(self) -> None:
        Kind.of(self.kind)
        if isinstance(self.verbs, str) or not self.verbs:
            raise TypeError(f'verbs takes a list, such as ["{_VERBS[0]}", "{_VERBS[-2]}"]')
