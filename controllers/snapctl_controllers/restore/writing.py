"""Writing one object of a restore: creating it, or else keeping, merging or replacing the one that exists."""

from datetime import datetime

from snapctl import Client, Key, Kind
from snapctl_controllers.api.backups import STORK
from snapctl_controllers.api.keys import STOPPED, SWAP_OWNER
from snapctl_controllers.common import kinds
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.common.progress import RETAINED, SUCCESSFUL
from snapctl_controllers.common.restored import is_restored_by
from snapctl_controllers.restore.comparison import is_identical, merging_patch
from snapctl_controllers.restore.copies import is_copy
from snapctl_controllers.restore.fallbacks import send_what_is_accepted
from snapctl_controllers.restore.owners import OwnerLookup
from snapctl_controllers.restore.replacing import Replacer, StillDeletingError
from snapctl_controllers.restore.results import Result
from snapctl_controllers.restore.rewriting import for_target_namespace
from snapctl_controllers.restore.source import BackupSource
from snapctl_controllers.restore.validation import replaces_existing

_IDENTICAL = SUCCESSFUL, "an identical one exists"


class ObjectWriter:
    """Writes a restore's objects. A repeated write changes nothing. A conflict is raised, to be tried again."""

    def __init__(self, source: BackupSource, restore_uid: str, lookup: OwnerLookup, client: Client) -> None:
        self._source, self._uid, self._lookup, self._client = source, restore_uid, lookup, client
        self._replaces, self._replacer = replaces_existing(source.spec), Replacer(lookup, client)

    async def write(self, kind: Kind[Manifest], stored: Manifest, *, has_children: bool) -> Result:
        """Restore one object, given as the backup stores it."""
        mapping = self._source.mapping
        key = Key(mapping.get(stored["metadata"]["namespace"], ""), stored["metadata"]["name"])
        existing = await self._client.find(kind, key)
        if existing and existing["metadata"].get("deletionTimestamp"):
            raise StillDeletingError(existing)
        if existing and is_restored_by(existing, self._uid):
            return SUCCESSFUL, ""
        if existing and is_copy(mapping) and not kind.namespaced and kind != kinds.CLUSTER_BINDING:
            if is_identical(existing, stored):
                return SUCCESSFUL, "it is as in the backup, and a copy leaves it to the original"
            return RETAINED, "it exists and differs, and a copy changes nothing that others use"
        obj = for_target_namespace(stored, mapping, self._uid)
        if existing is None:
            return SUCCESSFUL, await send_what_is_accepted(obj, self._client.create)
        return await self._write_over(kind, existing, obj, has_children)

    async def _write_over(self, kind: Kind[Manifest], existing: Manifest, obj: Manifest, has_children: bool) -> Result:
        owners = await self._lookup.owners_of(existing)
        gone = {uid for uid, owner in owners.items() if owner is None or _takes_children_along(owner)}
        # Kubernetes is about to delete an object whose owners are all gone, so keeping it would keep nothing.
        is_garbage = bool(gone) and len(gone) == len(existing["metadata"]["ownerReferences"])
        is_spare = is_garbage or any(owner and self._has_regenerated(owner, existing) for owner in owners.values())
        name = kinds.built_in_name(kind)
        if name in ("ServiceAccount", "ClusterRoleBinding") and not is_garbage:
            return await self._merge(existing, obj, overwrite=self._replaces or is_spare)
        kept = self._why_kept(kind, existing, is_spare)
        if is_identical(existing, obj) and (kept or not (is_garbage or _is_stopped(existing) or name == "Job")):
            return _IDENTICAL
        if kept:
            return RETAINED, kept
        return SUCCESSFUL, await self._replacer.replace(kind, existing, obj, gone, has_children=has_children)

    def _has_regenerated(self, owner: Manifest, child: Manifest) -> bool:
        """Whether the child was made, during this restore, for an owner that this restore made."""
        owner_made, child_made = (datetime.fromisoformat(o["metadata"]["creationTimestamp"]) for o in (owner, child))
        return is_restored_by(owner, self._uid) and child_made >= owner_made >= self._source.began

    async def _merge(self, existing: Manifest, obj: Manifest, *, overwrite: bool) -> Result:
        """Add what it lacks to the existing ServiceAccount or ClusterRoleBinding.

        Every namespace gets a blank account `default`, and replacing a binding would lock others out.
        """
        if existing.get("roleRef") != obj.get("roleRef"):
            return RETAINED, "it exists, and binds another role"
        patch, differing = merging_patch(existing, obj, overwrite=overwrite)
        if patch:
            await self._client.patch(existing, patch, guard=True)
        if differing:
            return RETAINED, f"it exists, and keeps its own {', '.join(differing)}"[:300]
        return SUCCESSFUL, "merged with the one that exists"

    def _why_kept(self, kind: Kind[Manifest], existing: Manifest, is_spare: bool) -> str:
        """The reason to keep an existing object that differs, or "" if it is to be replaced."""
        if not (self._replaces or is_spare):
            return "it exists and differs; replacePolicy: Delete would replace it"
        if kind.group == STORK and not is_spare:
            return "it exists and differs, and replacing it could delete snapshots"
        if (kind.resource, Key.of(existing)) == ("secrets", Key(*self._source.location_secret)):
            return "it holds the credentials of the backup's location"
        return ""


def _is_stopped(workload: Manifest) -> bool:
    """Whether the object has the marks of a workload that was scaled to 0 to swap a volume."""
    metadata = workload["metadata"]
    return SWAP_OWNER in metadata.get("labels", {}) or STOPPED in metadata.get("annotations", {})


def _takes_children_along(owner: Manifest) -> bool:
    metadata = owner["metadata"]
    return bool(metadata.get("deletionTimestamp")) and "orphan" not in metadata.get("finalizers", ())
