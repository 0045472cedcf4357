"""Keeping a claim from being deleted while a snapshot of it is taken, with a finalizer.

All the claim's snapshots and groups share that finalizer, and no version check notices a content that appears while it
is being removed. So it is decided for each claim, under a lock that each of them holds until its content exists.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from snapctl import Cache, ConflictError, Context, Index, Key
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.keys import BEING_CREATED, CLAIM_FINALIZER, FOUND_DAMAGED, SOURCE_CLAIM
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common.binding import content_name, is_dynamic, points_back, snapshot_key
from snapctl_controllers.common.errors import Blocked
from snapctl_controllers.common.failed_writes import warn_on_api_error
from snapctl_controllers.common.source_claims import finalizer_lock
from snapctl_controllers.snapshot.errors import CREATION_FAILED
from snapctl_controllers.snapshot.group_sources import group_using


def source_claim(snapshot: VolumeSnapshot) -> Key | None:
    """The claim that the snapshot is being taken of. None once it is ready, or if we do not create its content."""
    name = snapshot.spec.source.persistent_volume_claim_name
    return Key(snapshot.metadata.namespace, name) if name and not snapshot.ready and is_dynamic(snapshot) else None


def _claim_being_read(content: VolumeSnapshotContent) -> Key | None:
    """The claim that a driver is snapshotting for this content right now, even if the snapshot has gone."""
    annotations, status = content.metadata.annotations, content.status
    if content.ready or SOURCE_CLAIM not in annotations:
        return None
    at_work = BEING_CREATED in annotations or (status and status.snapshot_handle and not status.error)
    return Key(snapshot_key(content).namespace, annotations[SOURCE_CLAIM]) if at_work else None


UNREADY_SNAPSHOTS_BY_CLAIM = Index(VolumeSnapshot, source_claim)
CONTENTS_BY_CLAIM_BEING_READ = Index(VolumeSnapshotContent, _claim_being_read)


class ClaimGuard:
    """Adds and removes the finalizer that protects a claim while it is being snapshotted."""

    def __init__(self, *, watches_groups: bool) -> None:
        self._watches_groups = watches_groups

    @asynccontextmanager
    async def protecting(self, claim: Claim, ctx: Context) -> AsyncIterator[None]:
        """Add the finalizer to the claim, and keep it there throughout the block.

        Raises `Blocked` if it is too late.
        """
        async with finalizer_lock(claim):
            if CLAIM_FINALIZER in claim.metadata.finalizers:
                # The cache may not show yet that the finalizer was removed.
                live = await ctx.client.get(Claim, claim.metadata.name)
                if live.metadata.uid != claim.metadata.uid:
                    raise ConflictError(f"claim {Key.of(claim)} was replaced by another of the same name", 409)
                claim = live
            if claim.metadata.deletion_timestamp and CLAIM_FINALIZER not in claim.metadata.finalizers:
                raise Blocked(CREATION_FAILED, f"claim {claim.metadata.name} is being deleted; snapshot another")
            await ctx.client.change_finalizers(claim, add=[CLAIM_FINALIZER])
            yield

    async def release(self, claim: Claim, ctx: Context) -> None:
        """Remove the finalizer from the claim, once no snapshot or content needs it."""
        if CLAIM_FINALIZER not in claim.metadata.finalizers:
            return
        async with finalizer_lock(claim):
            holder = await _claim_user(Key.of(claim), ctx)
            if holder is None and self._watches_groups:
                holder = await group_using(claim, ctx)
            if holder is None:
                with warn_on_api_error(ctx, "ErrorPVCFinalizer"):
                    await ctx.change_finalizers(remove=[CLAIM_FINALIZER])
            elif claim.metadata.deletion_timestamp:
                message = f"the claim is kept until {holder} is ready; delete that to release the claim now"
                ctx.warn("PVCDeletePending", message, lasting=True)


def claims_of_content(content: VolumeSnapshotContent, cache: Cache) -> list[Key]:
    """The claims whose finalizer may depend on this content."""
    key = snapshot_key(content)
    snapshot = cache[VolumeSnapshot].get(key) if key.namespace else None
    return list(filter(None, (_claim_being_read(content), source_claim(snapshot) if snapshot else None)))


async def _claim_user(claim: Key, ctx: Context) -> str | None:
    """The snapshot or content that still needs the claim, as text for a message, or None."""
    contents = ctx.cache[VolumeSnapshotContent]
    unseen = []
    for snapshot in ctx.cache[VolumeSnapshot].by(UNREADY_SNAPSHOTS_BY_CLAIM, claim, namespace=claim.namespace):
        content = contents.get(content_name(snapshot) or "")
        if content is None and ((snapshot.status and snapshot.status.error) or snapshot.metadata.deletion_timestamp):
            unseen.append(snapshot)
        # Without an error, its content or an error is about to reach the cache, and either wakes us.
        elif content is None or _is_under_way(content, snapshot):
            return f"snapshot {snapshot.metadata.name}"
    for orphan in contents.keys_by(CONTENTS_BY_CLAIM_BEING_READ, claim):
        return f"VolumeSnapshotContent {orphan.name}"
    for snapshot in unseen:
        content = await ctx.client.find(VolumeSnapshotContent, content_name(snapshot) or "")
        if content is not None and _is_under_way(content, snapshot):
            return f"snapshot {snapshot.metadata.name}"
    return None


def _is_under_way(content: VolumeSnapshotContent, snapshot: VolumeSnapshot) -> bool:
    """Whether the content is this snapshot's, is taken from a volume, and has not been ready yet."""
    if FOUND_DAMAGED in content.metadata.annotations:
        return False
    return points_back(content, snapshot) and not content.ready and content.spec.source.snapshot_handle is None
