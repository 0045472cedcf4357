"""Looking up the owners of objects, and pointing restored children at their restored owners."""

from collections.abc import Mapping
from typing import Any

import msgspec

from snapctl import Client, ForbiddenError, Key, Kind, printable
from snapctl_controllers.api.keys import DISTANT_OWNER
from snapctl_controllers.api.records import StoredOwner
from snapctl_controllers.common import kinds
from snapctl_controllers.common.kinds import Manifest, group_of
from snapctl_controllers.common.restored import is_restored_by
from snapctl_controllers.restore.copies import is_copy
from snapctl_controllers.restore.order import Item
from snapctl_controllers.restore.source import BackupSource
from snapctl_controllers.restore.validation import replaces_existing


class OwnerLookup:
    """Reads the objects that owner references name, whatever their kind."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._kinds: dict[str, list[Kind[Manifest]]] = {}

    async def kind_of(self, reference: Mapping[str, Any]) -> Kind[Manifest] | None:
        """The owner's kind, in the reference's version if that is served. None if the kind is not served."""
        group = group_of(reference)
        if group not in self._kinds:
            self._kinds[group] = [] if "/" in group else await self._client.discover(group, verbs=["get"])
        served = [kind for kind in self._kinds[group] if kind.name == reference["kind"]]
        return min(served, key=lambda kind: kind.api_version != reference["apiVersion"], default=None)

    async def named_by(self, reference: Mapping[str, Any], namespace: str) -> Manifest | None:
        """The object of the reference's kind and name, for a child in `namespace`. It may have another UID."""
        kind = await self.kind_of(reference)
        if kind is None or (kind.namespaced and not namespace):
            return None
        return await self._client.find(kind, reference["name"], namespace)

    async def owners_of(self, obj: Manifest) -> dict[str, Manifest | None]:
        """The live owners of a live object, by UID; None for one that is gone. Those of unknown kinds are omitted."""
        owners = {}
        for reference in obj["metadata"].get("ownerReferences", ()):
            if await self.kind_of(reference):
                found = await self.named_by(reference, Key.of(obj).namespace)
                owners[reference["uid"]] = found if found and found["metadata"]["uid"] == reference["uid"] else None
        return owners


class OwnerLinker:
    """Gives restored objects the owners that they had, under the UIDs that those have now."""

    def __init__(self, source: BackupSource, restore_uid: str, lookup: OwnerLookup, client: Client) -> None:
        self._source, self._uid, self._lookup, self._client = source, restore_uid, lookup, client

    async def link(self, item: Item) -> str:
        """Link one child to its owners. Returns a note if one of them could not be linked."""
        child = await self._client.find(item.kind, item.entry.name, item.entry.namespace)
        if child is None:
            return ""
        is_ours = is_restored_by(child, self._uid)
        if not is_ours and (item.kind == kinds.CLAIM or (is_copy(self._source.mapping) and not item.kind.namespaced)):
            return ""
        # Under Retain, an object that was there before gets only owners that were not.
        takes_any = is_ours or replaces_existing(self._source.spec)
        present = child["metadata"].get("ownerReferences", [])
        references, note = present, ""
        for stored in item.owners:
            owner = await self._owner(stored, item)
            if owner is None:
                note = printable(
                    f"it is not linked to its owner {stored.kind} {stored.name}, which was not restored"[:300]
                )
            elif takes_any or is_restored_by(owner, self._uid):
                references = _with_owner(references, stored, owner)
        changes: Manifest = {"ownerReferences": references} if references != present else {}
        if distant := item.distant_owner:
            owner = await self._client.find(distant.kind, distant.entry.name, distant.entry.namespace)
            if owner and (takes_any or is_restored_by(owner, self._uid)):
                changes["annotations"] = {DISTANT_OWNER: f"v1:{owner['metadata']['uid']}:{Key.of(owner)}"}
        if changes:
            await self._patch(child, changes)
        return note if is_ours else ""

    async def _owner(self, stored: StoredOwner, item: Item) -> Manifest | None:
        """The object that stands in the stored owner's place, unless it is going and would take the child along."""
        owner = await self._lookup.named_by(msgspec.to_builtins(stored), item.entry.namespace)
        if owner is None or owner["metadata"].get("deletionTimestamp"):
            return None
        if Key.of(owner).namespace or is_restored_by(owner, self._uid):
            return owner
        # A cluster-scoped owner is the original's. A tenant's object gets only the very one that it had.
        is_allowed = self._source.trusted or owner["metadata"]["uid"] == stored.uid
        return owner if is_allowed and not is_copy(self._source.mapping) else None

    async def _patch(self, child: Manifest, changes: Manifest) -> None:
        try:
            await self._client.patch(child, {"metadata": changes}, guard=True)
        except ForbiddenError:
            # Some clusters let only those who may update an owner's finalizers set blockOwnerDeletion.
            references, present = changes.get("ownerReferences", ()), child["metadata"].get("ownerReferences", ())
            plain = [each if each in present else {**each, "blockOwnerDeletion": False} for each in references]
            if not any(each.get("blockOwnerDeletion") for each in references):
                raise
            await self._client.patch(child, {"metadata": {**changes, "ownerReferences": plain}}, guard=True)


def _with_owner(references: list[Manifest], stored: StoredOwner, owner: Manifest) -> list[Manifest]:
    """The references with one to `owner`, instead of any to an earlier object of its name."""
    uid = owner["metadata"]["uid"]
    if any(each["uid"] == uid for each in references):
        return references
    identity = group_of(owner), stored.kind, stored.name
    others = [each for each in references if (group_of(each), each["kind"], each["name"]) != identity]
    is_controller = stored.controller and not any(each.get("controller") for each in others)
    new = msgspec.structs.replace(stored, api_version=owner["apiVersion"], uid=uid, controller=is_controller)
    return [*others, msgspec.to_builtins(new)]
