"""Finishing the deletion of a VolumeSnapshot: its content is deleted or retained, and its finalizers are removed."""

from contextlib import suppress

from cachetools import TTLCache

from snapctl import Context, Key, MissingKindError, SnapctlError
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.groups import GROUP_SNAPSHOTS
from snapctl_controllers.api.keys import (
    BEING_DELETED,
    CONTENT_FINALIZER,
    SNAPSHOT_FINALIZERS,
)
from snapctl_controllers.common.binding import content_name, group_name, points_back
from snapctl_controllers.common.stale_cache import UNCACHED_RECHECK_SECONDS
from snapctl_controllers.snapshot.errors import warn_on_api_error
from snapctl_controllers.snapshot.pending_restores import PendingRestores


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
        if group := await _existing_group(snapshot, ctx):
            message = f"it is a member of VolumeGroupSnapshot {group}; it goes when that group is deleted"
            ctx.warn("SnapshotDeletePending", message, lasting=True)
            # The group's CRD may not be installed, so it cannot be watched.
            raise SnapctlError(f"snapshot {Key.of(snapshot)} is kept: {message}")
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


async def apply_policy(content: VolumeSnapshotContent, ctx: Context) -> bool:
    """Carry out the deletion policy of a content whose snapshot was deleted. Returns whether the content is to go."""
    with warn_on_api_error(ctx, "SnapshotContentObjectDeleteError"):
        content = await _mark_being_deleted(content, ctx)
        if content.spec.deletion_policy == "Delete" and content.metadata.deletion_timestamp is None:
            await ctx.client.delete(content, guard=True)
    return content.spec.deletion_policy == "Delete"


async def _mark_being_deleted(content: VolumeSnapshotContent, ctx: Context) -> VolumeSnapshotContent:
    """Annotate the content as being deleted, and make sure that it has its finalizer.

    Without the finalizer, a delete would remove the content before its driver has seen it.
    """
    changes: dict[str, object] = {}
    if BEING_DELETED not in content.metadata.annotations:
        changes["annotations"] = {BEING_DELETED: "yes"}
    if CONTENT_FINALIZER not in content.metadata.finalizers and content.metadata.deletion_timestamp is None:
        changes["finalizers"] = [*content.metadata.finalizers, CONTENT_FINALIZER]
    return await ctx.client.patch(content, {"metadata": changes}, guard=True) if changes else content


async def _existing_group(snapshot: VolumeSnapshot, ctx: Context) -> str | None:
    """The name of the snapshot's VolumeGroupSnapshot if that still exists, read live."""
    name = group_name(snapshot)
    if not name:
        return None
    served = [kind for kind in await ctx.client.discover(GROUP_SNAPSHOTS) if kind.name == "VolumeGroupSnapshot"]
    with suppress(MissingKindError):
        if served and await ctx.client.find(served[0], name) is not None:
            return name
    return None
