"""Deciding which objects a restore may write."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from snapctl import Client
from snapctl_controllers.common import kinds
from snapctl_controllers.common.kinds import Catalog, Manifest
from snapctl_controllers.restore.source import BackupSource
from snapctl_controllers.restore.validation import replaces_existing

_EDITOR = "edit"


@dataclass(frozen=True)
class RestorePermissions:
    """What one restore may write. A tenant's backup is limited to the rights of the ClusterRole `edit`."""

    catalog: Catalog
    editor_rules: Sequence[Mapping[str, Any]] | None
    """The rules of that ClusterRole, or None for an administrator's backup, which has no such limit."""
    verbs: Sequence[str]

    @staticmethod
    async def of(source: BackupSource, client: Client) -> "RestorePermissions":
        """Read the served kinds, and for a tenant's backup the rules of `edit`."""
        rules = None
        if not source.trusted:
            rules = (await client.find(kinds.CLUSTER_ROLE, _EDITOR) or {}).get("rules") or []
        return RestorePermissions(
            await Catalog.discover(client),
            rules,
            ["create", "delete"] if replaces_existing(source.spec) else ["create"],
        )

    def why_not_allowed(self, obj: Manifest) -> str:
        """The reason why the object may not be restored, or "" if it may."""
        kind = self.catalog.kind_of(obj)
        if kind is None:
            return "this cluster does not serve its kind in that version, or backups do not hold it"
        if kind.namespaced != bool(obj["metadata"]["namespace"]):
            return "its namespace does not fit its kind"
        if self.editor_rules is None:
            return ""
        if not kind.namespaced or kind.group == kinds.RBAC:
            return "a tenant's backup cannot bring back RBAC or cluster-scoped objects; create it by hand"
        if kinds.built_in_kind(obj) in kinds.ADMIN_KINDS:
            return "a tenant's backup cannot bring back locations or backup schedules; create it by hand"
        for verb in ("create", "patch") if kinds.built_in_kind(obj) == "ServiceAccount" else self.verbs:
            if not any(_allows(rule, kind.group, kind.plural, verb) for rule in self.editor_rules):
                return f"the ClusterRole {_EDITOR} may not {verb} {kind.resource}; have a role aggregated to it"
        return ""


def _allows(rule: Mapping[str, Any], group: str, plural: str, verb: str) -> bool:
    """Whether an RBAC rule grants the verb on every object of the resource."""
    asked = (("apiGroups", group), ("resources", plural), ("verbs", verb))
    return not rule.get("resourceNames") and all({value, "*"} & set(rule.get(key, ())) for key, value in asked)
