"""Finishing the deletion of a VolumeSnapshot: its content is deleted or retained, and its finalizers are removed."""

from contextlib import suppress

from cachetools import TTLCache

from snapctl import Context, Key, MissingKindError, from_json
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.groups import GROUP_SNAPSHOTS, VolumeGroupSnapshot
from snapctl_controllers.api.keys import BEING_DELETED, SNAPSHOT_FINALIZERS
from snapctl_controllers.common.binding import content_name, group_name, points_back
from snapctl_controllers.common.deletion_policy import apply_policy
from snapctl_controllers.common.groups import is_member
from snapctl_controllers.common.stale_cache import UNCACHED_RECHECK_SECONDS
from snapctl_controllers.snapshot.pending_restores import PendingRestores

_HELD_RECHECK_SECONDS = 30


class SnapshotDeleter:
    """Finishes the deletion of snapshots, once no group and no pending claim needs them."""

    def __init__(self) -> None:
        self._restores = PendingRestores()
        self._seen_deleted: TTLCache[str, bool] = TTLCache(maxsize=65536, ttl=60)

    def note_content_deleted(self, content: VolumeSnapshotContent) -> None:
        """Remember that the watch showed a content deleted at its snapshot's request, which saves a live read."""
        if BEING_DELETED in content.metadata.annotations and content.spec.source.volume_handle is not None:
            self._seen_deleted[content.metadata.name] = True

    async def finish(self, snapshot: VolumeSnapshot, ctx: Context) -> None:
        """Take the next step for a deleted snapshot. Under Delete, its finalizers stay until its content has gone."""
        if not any(name in snapshot.metadata.finalizers for name in SNAPSHOT_FINALIZERS):
            return
        if await _is_held_by_group(snapshot, ctx):
            return
        content = await self._content(snapshot, ctx)
        if content is not None:
            released = content.metadata.deletion_timestamp and BEING_DELETED in content.metadata.annotations
            if not released and (claims := await self._restores.blocking_claims(snapshot, ctx)):
                names = ", ".join(str(Key.of(claim)) for claim in claims)
                message = f"the data is kept for the pending claim {names}; it goes once that is bound or deleted"
                ctx.warn("SnapshotDeletePending", message, lasting=True)
                return
            if await apply_policy(content, ctx):
                return
        await ctx.change_finalizers(remove=SNAPSHOT_FINALIZERS)

    async def _content(self, snapshot: VolumeSnapshot, ctx: Context) -> VolumeSnapshotContent | None:
        """The snapshot's own content, or None. A cache miss is confirmed live."""
        name = content_name(snapshot)
        if name is None:
            return None
        content = ctx.cache[VolumeSnapshotContent].get(name)
        if not (content and points_back(content, snapshot)) and name not in self._seen_deleted:
            content = await ctx.client.find(VolumeSnapshotContent, name)
            if content is not None:
                ctx.requeue_after(UNCACHED_RECHECK_SECONDS)
        return content if content and points_back(content, snapshot) else None


async def _is_held_by_group(snapshot: VolumeSnapshot, ctx: Context) -> bool:
    """Whether the snapshot is a member of a group that still exists. If it is, another pass is asked for.

    Groups are read live, since most clusters have none to watch. Our `group` controller wakes its members sooner.
    """
    name = group_name(snapshot)
    group = await _live_group(name, ctx) if name else None
    if group is None or not is_member(snapshot, group):
        return False
    if group.metadata.deletion_timestamp:
        ctx.requeue_after(UNCACHED_RECHECK_SECONDS)
    else:
        message = f"it is a member of VolumeGroupSnapshot {name}; it goes when that group is deleted"
        ctx.warn("SnapshotDeletePending", message, lasting=True)
        ctx.requeue_after(_HELD_RECHECK_SECONDS)
    return True


async def _live_group(name: str, ctx: Context) -> VolumeGroupSnapshot | None:
    """Read a group live, in whichever version the cluster serves. None if it does not exist."""
    with suppress(MissingKindError):
        return await ctx.client.find(VolumeGroupSnapshot, name)
    served = [kind for kind in await ctx.client.discover(GROUP_SNAPSHOTS) if kind.name == "VolumeGroupSnapshot"]
    with suppress(MissingKindError):
        if served and (found := await ctx.client.find(served[0], name)):
            return from_json(VolumeGroupSnapshot, {"metadata": found["metadata"], "spec": {"source": {}}})
    return None
