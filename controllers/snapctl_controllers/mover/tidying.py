"""Removing a transfer's pod and temporary objects. It needs only their name, so it works after any crash."""

from snapctl import Context, Key, metadata_only, untyped
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.keys import SWAP_OWNER, TRANSFER
from snapctl_controllers.api.storage import Claim, Secret, Volume
from snapctl_controllers.api.transfers import VolumeTransfer
from snapctl_controllers.common import kinds
from snapctl_controllers.volumes.filling import has_its_own_volume
from snapctl_controllers.volumes.lending import take_back
from snapctl_controllers.volumes.old_volume import OldVolume, set_reclaim_policy

JOB = untyped("batch/v1", "Job")


async def tidy(transfer: VolumeTransfer, ctx: Context, *, keep_claim: bool) -> str:
    """Take the next step. Returns what it waits for, or "" once nothing is left."""
    client, key = ctx.client, Key(transfer.state.namespace, transfer.metadata.name)
    if not key.namespace:
        return ""  # it has never started
    labels = {TRANSFER: key.name}
    job = await client.find(JOB, key)
    if job and not job["metadata"].get("deletionTimestamp"):
        await client.delete(job, propagation="Foreground")
    pods = await client.list(metadata_only(kinds.POD), key.namespace, labels=labels)
    for pod in pods:
        if not pod.metadata.deletion_timestamp:
            await client.delete(pod)
    for secret in await client.list(metadata_only(Secret), key.namespace, labels=labels):
        await client.delete(secret)
    if job or pods:
        return f"waiting for {f'pod {Key.of(pods[0])}' if pods else f'Job {key}'} to go"
    if not keep_claim and (claim := await client.find(Claim, key)):
        if not claim.metadata.deletion_timestamp:
            await _discard_volume(claim, transfer, ctx)
            await client.delete(claim, guard=True)
        return f"waiting for claim {key} to go"
    if transfer.spec.operation == "Backup":
        if content := await client.find(VolumeSnapshotContent, key.name):
            if not content.metadata.deletion_timestamp:
                await take_back(content, client)
            return f"waiting for VolumeSnapshotContent {key.name} to go"
        if snapshot := await client.find(VolumeSnapshot, key):
            await client.delete(snapshot)
            return f"waiting for VolumeSnapshot {key} to go"
    return ""


async def _discard_volume(claim: Claim, transfer: VolumeTransfer, ctx: Context) -> None:
    """Have the claim's volume deleted with it, if it was made for that claim and no restore has taken it."""
    volume = await ctx.client.find(Volume, claim.spec.volume_name) if claim.spec.volume_name else None
    if volume is None or volume.spec.claim_ref is None or SWAP_OWNER in volume.metadata.labels:
        return
    policy = "Delete" if await has_its_own_volume(claim, ctx) else "Retain"
    if volume.spec.claim_ref.uid == claim.metadata.uid:
        await set_reclaim_policy(volume, policy, ctx.client)
    elif not volume.spec.claim_ref.uid and (target := volume.claim_key) and str(target) == transfer.spec.target:
        swap = (await OldVolume.all(ctx.client, transfer.spec.owner.uid)).get(target)
        if swap and swap.record.new_volume == volume.metadata.name:
            return  # the swap binds it, or discards it if it is undone
        # It is reserved for the restored claim. Unless that is about to bind it, the restore has ended before that.
        waiting = await ctx.client.find(Claim, target)
        if waiting is None or waiting.spec.volume_name not in ("", volume.metadata.name):
            mine = {"namespace": claim.metadata.namespace, "name": claim.metadata.name, "uid": claim.metadata.uid}
            patch = {"spec": {"claimRef": mine, "persistentVolumeReclaimPolicy": policy}}
            await ctx.client.patch(volume, patch, guard=True)
