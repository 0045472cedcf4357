"""Deleting a claim so that its volume, its schedules and their snapshots all stay."""

from collections.abc import Mapping
from datetime import timedelta

import msgspec
from msgspec.structs import replace

from snapctl import Context, Key, Kind, owner_reference, to_json, untyped
from snapctl_controllers.api.keys import CLAIM_FINALIZER, CLONING_FINALIZER, SCHEDULES_CREATED
from snapctl_controllers.api.records import CreatedSchedules
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.common.restored import is_restored_by
from snapctl_controllers.volumes.live import LiveObjects
from snapctl_controllers.volumes.old_volume import OldVolume, set_reclaim_policy
from snapctl_controllers.volumes.workloads import delete_pods

_TYPED = Kind.of(VolumeSnapshotSchedule)
_SCHEDULE = untyped(_TYPED.api_version, _TYPED.name, plural=_TYPED.plural)
_TIME_TO_BIND = timedelta(seconds=5)


def may_still_bind(claim: Claim, ctx: Context) -> bool:
    """Whether a pending claim is so new that Kubernetes may be binding it right now."""
    made = claim.metadata.creation_timestamp
    return claim.phase == "Pending" and made is not None and ctx.now() - made < _TIME_TO_BIND


def why_held(claim: Claim) -> str:
    """What would keep the claim from going even without its pods, as text, or "".

    A deletion cannot be taken back, and no pod starts on a deleted claim, so a swap waits for this first.
    """
    for finalizer, copy in ((CLAIM_FINALIZER, "snapshot"), (CLONING_FINALIZER, "clone")):
        if finalizer in claim.metadata.finalizers:
            return f"waiting for an unfinished {copy} of claim {Key.of(claim)} ({finalizer}); delete it if it is stuck"
    return ""


async def delete_claim(claim: Claim, old: OldVolume, live: LiveObjects, ctx: Context) -> None:
    """Delete a claim and nothing that it owns. Its schedules are noted in the record, for `adopt_schedules`."""
    uid = claim.metadata.uid
    schedules = (await live.of_kind(_SCHEDULE, claim.metadata.namespace)).values()
    owned = [each for each in schedules if any(owner["uid"] == uid for owner in _owners(each))]
    await old.save(schedules=sorted({*old.record.schedules, *(each["metadata"]["uid"] for each in owned)}))
    for schedule in owned:  # orphaning alone would miss a schedule that the garbage collector has not seen yet
        others = [owner for owner in _owners(schedule) if owner["uid"] != uid]
        await ctx.client.patch(schedule, {"metadata": {"ownerReferences": others}}, guard=True)
    await ctx.client.delete(claim, guard=True, propagation="Orphan")


async def adopt_schedules(claim: Claim, old: OldVolume, live: LiveObjects, ctx: Context) -> None:
    """Make the claim the owner of the schedules that its predecessor owned."""
    if not old.record.schedules:
        return
    for schedule in (await live.of_kind(_SCHEDULE, claim.metadata.namespace)).values():
        owners = _owners(schedule)
        if schedule["metadata"]["uid"] in old.record.schedules and claim.metadata.uid not in (o["uid"] for o in owners):
            reference = {**to_json(owner_reference(claim)), "blockOwnerDeletion": False}
            reference["controller"] = not any(owner.get("controller") for owner in owners)
            await ctx.client.patch(schedule, {"metadata": {"ownerReferences": [*owners, reference]}}, guard=True)


async def adopt_schedule_record(claim: Claim, ctx: Context) -> None:
    """Put a new claim's UID into the record of created schedules, if it has taken that over from its predecessor.

    pvc-watcher ignores a record with another UID, and would bring deleted schedules back once the claim is bound.
    """
    if record := schedule_record(claim.metadata.annotations):
        text = msgspec.json.encode(replace(record, uid=claim.metadata.uid)).decode()
        await ctx.client.patch(claim, {"metadata": {"annotations": {SCHEDULES_CREATED: text}}})


def schedule_record(annotations: Mapping[str, str]) -> CreatedSchedules | None:
    """The record of created schedules among a claim's annotations, if there is one."""
    try:
        return msgspec.json.decode(annotations.get(SCHEDULES_CREATED, ""), type=CreatedSchedules)
    except msgspec.DecodeError:
        return None


async def evict(claim: Claim, old: OldVolume, live: LiveObjects, ctx: Context) -> None:
    """Delete a claim that has the right name and the wrong volume, such as one that a GitOps tool re-created.

    Its volume is kept, since something may have been written to it. Only an unused copy of our own is not.
    """
    await old.save(evicted=sorted({*old.record.evicted, claim.metadata.uid}))
    volume = await ctx.client.find(Volume, claim.spec.volume_name) if claim.spec.volume_name else None
    if volume and volume.spec.claim_ref and volume.spec.claim_ref.uid == claim.metadata.uid:
        is_copy = is_restored_by(claim, old.owner_uid) and (
            volume.metadata.name == old.record.new_volume or volume.metadata.name.endswith(claim.metadata.uid)
        )
        if is_copy and not await live.pods_using(Key.of(claim)):
            await set_reclaim_policy(volume, "Delete", ctx.client)
        else:
            await set_reclaim_policy(volume, "Retain", ctx.client)
            ctx.warn(
                "VolumeKept",
                f"claim {Key.of(claim)} was bound to volume {volume.metadata.name} for a while, so that is kept; "
                "delete it if nothing was written to it",
            )
    await delete_claim(claim, old, live, ctx)


async def hurry_deletion(claim: Claim, live: LiveObjects, ctx: Context) -> str:
    """Delete the pods that hold a deleted claim, and return what it still waits for, as text."""
    if pod := await delete_pods(Key.of(claim), live, ctx.client):
        return f"waiting for the old claim to go; pod {pod} still uses it"
    return f"waiting for the old claim to go; it has the finalizers {', '.join(claim.metadata.finalizers)}"


def _owners(obj: Manifest) -> list[Manifest]:
    return list(obj["metadata"].get("ownerReferences", ()))
