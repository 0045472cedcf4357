"""Replacing an object that exists: in place if the server allows it, and never at the cost of a claim."""

import asyncio
from contextlib import suppress

from snapctl import AlreadyExistsError, ApiError, Client, Key, Kind, SnapctlError, untyped
from snapctl_controllers.api.backups import STORK
from snapctl_controllers.api.snapshots import GROUP
from snapctl_controllers.archive.stored_form import cleaned
from snapctl_controllers.common import kinds
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.common.left_out import describe
from snapctl_controllers.restore.comparison import needs_another_address, replacing_patch
from snapctl_controllers.restore.fallbacks import send_what_is_accepted
from snapctl_controllers.restore.owners import OwnerLookup

# How the server, or a webhook, refuses to change a field.
_IMMUTABLE = (400, 403, 422)
_GONE_POLLS, _POLL_SECONDS = 100, 0.1
_HOLD_DATA = (kinds.CLAIM, untyped(f"{GROUP}/v1", "VolumeSnapshot", plural="volumesnapshots"))


class StillDeletingError(SnapctlError):
    """The object that has the name is being deleted, so a later attempt may succeed."""

    def __init__(self, existing: Manifest) -> None:
        finalizers = ", ".join(existing["metadata"].get("finalizers", ())) or "none"
        super().__init__(f"waiting for the old {describe(existing)} to go; its finalizers: {finalizers}")


class Replacer:
    """Makes an existing object equal to one from a backup."""

    def __init__(self, lookup: OwnerLookup, client: Client) -> None:
        self._lookup, self._client = lookup, client

    async def replace(
        self, kind: Kind[Manifest], existing: Manifest, obj: Manifest, gone_owners: set[str], *, has_children: bool
    ) -> str:
        """Replace `existing` by `obj`, and return a note on it, or "". `has_children` is about the backup's objects."""
        if kinds.built_in_name(kind) == "StatefulSet":
            _refuse_to_scale_claims_away(existing, obj)
        # A Job is restored in order to run again, which only a new one does.
        if kinds.built_in_name(kind) != "Job" and not needs_another_address(existing, obj):
            try:
                return await send_what_is_accepted(
                    obj,
                    lambda each: self._client.patch(existing, replacing_patch(existing, each, gone_owners), guard=True),
                )
            except ApiError as error:
                if error.code not in _IMMUTABLE or kind.group == STORK:
                    raise
                if existing["metadata"].get("finalizers") and not kinds.built_in_name(kind):
                    raise FatalError(
                        "it cannot be changed, and its finalizers might destroy what it manages; "
                        f"delete it yourself, and restore again ({error})"
                    ) from None
        return await self._create_anew(kind, existing, obj, has_children)

    async def _create_anew(self, kind: Kind[Manifest], existing: Manifest, obj: Manifest, has_children: bool) -> str:
        """Delete the object and create the new one, once a dry run has found no fault with that but its name."""
        with suppress(AlreadyExistsError):
            await send_what_is_accepted(obj, lambda each: self._client.create(each, dry_run=True))
        # Only a workload's pods and a Service's endpoints are sure to be made again.
        is_remade = kinds.is_workload(obj) or kind == kinds.SERVICE
        cascades = is_remade and not has_children and not await self._may_own_data(existing)
        if not cascades:
            await self._release_claims(existing)
        await self._client.delete(existing, propagation="Background" if cascades else "Orphan")
        await self._wait_until_gone(kind, existing)
        try:
            note = await send_what_is_accepted(obj, self._client.create)
        except ApiError as error:
            if error.code in _IMMUTABLE:  # refused after all, so the old one is better than none
                await self._client.create(_as_it_was(existing))
            raise
        kept = "" if cascades else ", and what it owned was kept"
        return "; ".join(filter(None, [f"it was deleted and created again{kept}", note]))

    async def _may_own_data(self, owner: Manifest) -> bool:
        """Whether deleting the object could delete a claim or a snapshot, through any chain of owners."""
        if owner["spec"].get("persistentVolumeClaimRetentionPolicy", {}).get("whenDeleted") == "Delete":
            return True
        namespace, seen = owner["metadata"]["namespace"], set()
        for kind in _HOLD_DATA:
            async for holder in self._client.iterate(kind, namespace):
                references = list(holder["metadata"].get("ownerReferences", ()))
                while references:
                    reference = references.pop()
                    if reference["uid"] == owner["metadata"]["uid"]:
                        return True
                    if reference["uid"] not in seen:
                        seen.add(reference["uid"])
                        found = await self._lookup.named_by(reference, namespace)
                        references += found["metadata"].get("ownerReferences", ()) if found else ()
        return False

    async def _release_claims(self, owner: Manifest) -> None:
        """Take the owner off its claims. Orphaning alone misses one that the garbage collector has not seen yet."""
        async for claim in self._client.iterate(kinds.CLAIM, Key.of(owner).namespace):
            references = claim["metadata"].get("ownerReferences", [])
            others = [each for each in references if each["uid"] != owner["metadata"]["uid"]]
            if others != references:
                await self._client.patch(claim, {"metadata": {"ownerReferences": others}}, guard=True)

    async def _wait_until_gone(self, kind: Kind[Manifest], deleted: Manifest) -> None:
        for _ in range(_GONE_POLLS):
            found = await self._client.find(kind, Key.of(deleted))
            if found is None or found["metadata"]["uid"] != deleted["metadata"]["uid"]:
                return
            await asyncio.sleep(_POLL_SECONDS)
        raise StillDeletingError(found or deleted)


def _as_it_was(deleted: Manifest) -> Manifest:
    """The manifest that brings a deleted object back, with its owners and finalizers."""
    ties = {key: deleted["metadata"].get(key, []) for key in ("ownerReferences", "finalizers")}
    obj = cleaned(deleted, keep_addresses=True)
    return {**obj, "metadata": {**obj["metadata"], **ties}}


def _refuse_to_scale_claims_away(existing: Manifest, wanted: Manifest) -> None:
    """Raise `FatalError` if the StatefulSet would lose pods, and by its policy their claims."""

    def ordinals(stateful_set: Manifest) -> range:
        start = stateful_set["spec"].get("ordinals", {}).get("start", 0)
        return range(start, start + stateful_set["spec"].get("replicas", 1))

    present, kept = ordinals(existing), ordinals(wanted)
    deletes = wanted["spec"].get("persistentVolumeClaimRetentionPolicy", {}).get("whenScaled") == "Delete"
    if deletes and present and not (present[0] in kept and present[-1] in kept):
        raise FatalError(
            f"going from {len(present)} replicas to the backup's {len(kept)} would delete claims (whenScaled: Delete); "
            "scale it yourself, and restore again"
        )
