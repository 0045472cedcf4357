"""Moving back: giving each claim of an unfinished swap its old volume again."""

from collections.abc import Collection
from enum import Enum, auto

from snapctl import AlreadyExistsError, Context, Key
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.common.restored import is_restored_by
from snapctl_controllers.volumes.admission import create_on_reserved_volume
from snapctl_controllers.volumes.claims import staging_key
from snapctl_controllers.volumes.live import LiveObjects
from snapctl_controllers.volumes.old_volume import OldVolume, reserve
from snapctl_controllers.volumes.removal import (
    adopt_schedule_record,
    adopt_schedules,
    evict,
    hurry_deletion,
    may_still_bind,
)
from snapctl_controllers.volumes.staging import delete_staging_claims
from snapctl_controllers.volumes.swap import MAX_EVICTIONS, complete_swaps
from snapctl_controllers.volumes.workloads import start_workloads

_BINDING = "waiting for Kubernetes to bind it"


class _End(Enum):
    """How the undoing of one claim's swap has ended."""

    BOUND_AGAIN = auto()
    IMPOSSIBLE = auto()


async def undo_swaps(
    owner_uid: str, ctx: Context, *, saved: Collection[Key] | None = None, is_too_late: bool = False
) -> str:
    """Take the next step in undoing an owner's swaps. Returns what it waits for, or "" once nothing is left.

    It needs no more than the UID, so it also works when the backup or the spec is gone. If every claim already has its
    new volume, some old ones may have been deleted, so the swaps are completed instead. So they are if the caller
    knows that it `is_too_late`. If `saved` is given, only the claims in it may lose their old volumes.
    """
    await delete_staging_claims(owner_uid, ctx)
    swaps, live = list((await OldVolume.all(ctx.client, owner_uid)).values()), LiveObjects(ctx.client)
    unfinished = [old.claim_key for old in swaps if not _has_new_volume(await live.claim(old.claim_key), old)]
    if is_too_late or not unfinished:
        unsaved = [old.claim_key for old in swaps if saved is not None and old.claim_key not in saved]
        kept = dict.fromkeys(unsaved, "it has no safety snapshot") | dict.fromkeys(unfinished, "it changed meanwhile")
        await complete_swaps(swaps, live, ctx, kept)
    else:
        steps = [(old, await _give_back(old, live, ctx)) for old in swaps]
        for old, step in steps:
            if isinstance(step, str):
                return f"claim {old.claim_key} is getting its old volume back: {step}"
        for old, step in steps:
            if step is _End.BOUND_AGAIN:
                await old.release()
            else:
                await old.abandon()
                ctx.warn(
                    "VolumeKept",
                    f"claim {old.claim_key} could not get its old volume back; its data is in volume {old.name}, "
                    "which is set to Retain",
                )
    await start_workloads(owner_uid, ctx.client)
    return ""


def _has_new_volume(claim: Claim | None, old: OldVolume) -> bool:
    if claim is None or claim.phase != "Bound" or claim.metadata.deletion_timestamp:
        return False
    return claim.spec.volume_name == old.record.new_volume and is_restored_by(claim, old.owner_uid)


async def _give_back(old: OldVolume, live: LiveObjects, ctx: Context) -> _End | str:
    """Take the next step towards a claim that is bound to the old volume. Returns what it waits for, as text."""
    await _discard_new_volume(old, ctx)
    claim, reference = await live.claim(old.claim_key), old.volume.spec.claim_ref
    staying = claim if claim and not claim.metadata.deletion_timestamp else None
    if staying and reference and reference.uid == staying.metadata.uid:
        # Under Delete, a volume whose phase is still Released would be deleted.
        if staying.phase != "Bound" or not (old.volume.status and old.volume.status.phase == "Bound"):
            return _BINDING
        await adopt_schedules(staying, old, live, ctx)
        return _End.BOUND_AGAIN
    if old.volume.claim_key not in (None, old.claim_key) or await live.is_going(old.claim_key.namespace):
        return _End.IMPOSSIBLE
    is_ours = staying is not None and is_restored_by(staying, old.owner_uid)
    # Our own claim goes first. While it is pending it would bind the old volume, and pass for a restored one.
    if not is_ours and (reference is None or reference.uid):
        old.volume = await reserve(old.volume, old.claim_key, ctx.client)
    if claim is None:
        try:
            await create_on_reserved_volume(old.record.claim, live.create_claim)
        except AlreadyExistsError:
            return "something else has just created it"
        if created := await live.claim(old.claim_key):
            await adopt_schedule_record(created, ctx)
        return _BINDING
    if claim.metadata.deletion_timestamp:
        return await hurry_deletion(claim, live, ctx)
    is_unbound = claim.phase == "Pending" and not is_ours
    if is_unbound and (claim.spec.volume_name == old.name or may_still_bind(claim, ctx)):
        return _BINDING
    if len({*old.record.evicted, claim.metadata.uid}) > 2 * MAX_EVICTIONS + 1:
        return _End.IMPOSSIBLE
    await evict(claim, old, live, ctx)
    return "waiting for the claim with the other volume to go"


async def _discard_new_volume(old: OldVolume, ctx: Context) -> None:
    """Have the provisioner delete a filled volume that is only reserved, and that no claim has been bound to."""
    volume = await ctx.client.find(Volume, old.record.new_volume) if old.record.new_volume else None
    if volume and volume.spec.claim_ref and not volume.spec.claim_ref.uid:
        # A volume is released when it names a claim, by UID, that does not exist.
        nobody = {"name": staging_key(old.claim_key, old.owner_uid).name, "uid": old.owner_uid}
        patch = {"spec": {"claimRef": nobody, "persistentVolumeReclaimPolicy": "Delete"}}
        await ctx.client.patch(volume, patch, guard=True)
