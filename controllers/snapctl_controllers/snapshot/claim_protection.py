"""The finalizer on a claim that is being snapshotted.

All its snapshots share it, and no version check notices a content that appears while it is taken off. So
it is decided for each claim, under a lock that a snapshot holds until its content exists.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from snapctl import Cache, ConflictError, Context, Index, Key
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.keys import BEING_CREATED, CLAIM_FINALIZER, SOURCE_CLAIM
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common.binding import content_name, is_dynamic, points_back, snapshot_key
from snapctl_controllers.common.errors import Blocked
from snapctl_controllers.common.lasting_warnings import LastingWarnings
from snapctl_controllers.snapshot.errors import CREATION_FAILED, warn_on_api_error


def source_claim(snapshot: VolumeSnapshot) -> Key | None:
    name = snapshot.spec.source.persistent_volume_claim_name
    return Key(snapshot.metadata.namespace, name) if name and not snapshot.ready and is_dynamic(snapshot) else None


def _claim_being_read(content: VolumeSnapshotContent) -> Key | None:
    """Unlike a content that its snapshot still waits for, an orphan counts only while a driver is at work."""
    annotations, status = content.metadata.annotations, content.status
    if content.ready or SOURCE_CLAIM not in annotations:
        return None
    at_work = BEING_CREATED in annotations or (status and status.snapshot_handle and not status.error)
    return Key(snapshot_key(content).namespace, annotations[SOURCE_CLAIM]) if at_work else None


UNREADY_SNAPSHOTS_BY_CLAIM = Index(VolumeSnapshot, source_claim)
CONTENTS_BY_CLAIM_BEING_READ = Index(VolumeSnapshotContent, _claim_being_read)


class ClaimGuard:
    def __init__(self) -> None:
        self._locks = WeakValueDictionary[Key, asyncio.Lock]()
        self._warnings = LastingWarnings()

    @asynccontextmanager
    async def protecting(self, claim: Claim, ctx: Context) -> AsyncIterator[None]:
        """The claim has the finalizer throughout the block."""
        async with self._lock(claim):
            if CLAIM_FINALIZER in claim.metadata.finalizers:
                # The cache may not show yet that it has come off.
                live = await ctx.client.get(Claim, claim.metadata.name)
                if live.metadata.uid != claim.metadata.uid:
                    raise ConflictError(f"claim {Key.of(claim)} was replaced by another of the same name", 409)
                claim = live
            if claim.metadata.deletion_timestamp and CLAIM_FINALIZER not in claim.metadata.finalizers:
                raise Blocked(CREATION_FAILED, f"claim {claim.metadata.name} is being deleted; snapshot another")
            await ctx.client.change_finalizers(claim, add=[CLAIM_FINALIZER])
            yield

    async def release(self, claim: Claim, ctx: Context) -> None:
        if CLAIM_FINALIZER not in claim.metadata.finalizers:
            return
        async with self._lock(claim):
            holder = await _claim_user(Key.of(claim), ctx)
            if holder is None:
                with warn_on_api_error(ctx, "ErrorPVCFinalizer"):
                    await ctx.change_finalizers(remove=[CLAIM_FINALIZER])
            elif claim.metadata.deletion_timestamp:
                message = f"the claim is kept until {holder} is ready; delete that to release the claim now"
                self._warnings.warn(ctx, claim, "PVCDeletePending", message)

    def _lock(self, claim: Claim) -> asyncio.Lock:
        return self._locks.setdefault(Key.of(claim), asyncio.Lock())


def claims_of_content(content: VolumeSnapshotContent, cache: Cache) -> list[Key]:
    key = snapshot_key(content)
    snapshot = cache[VolumeSnapshot].get(key.name, key.namespace) if key.namespace else None
    return list(filter(None, (_claim_being_read(content), source_claim(snapshot) if snapshot else None)))


async def _claim_user(claim: Key, ctx: Context) -> str | None:
    """Whatever still needs the claim."""
    contents = ctx.cache[VolumeSnapshotContent]
    unseen = []
    for snapshot in ctx.cache[VolumeSnapshot].by(UNREADY_SNAPSHOTS_BY_CLAIM, claim):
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
    return points_back(content, snapshot) and not content.ready and content.spec.source.snapshot_handle is None
