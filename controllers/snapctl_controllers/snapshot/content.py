"""The `content` reconciler: it adds the finalizer to bound contents, and releases those whose snapshot is gone."""

from snapctl import Context
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.keys import BEING_DELETED, CONTENT_FINALIZER
from snapctl_controllers.common.binding import points_back, snapshot_key
from snapctl_controllers.snapshot.unheld_deletions import UnheldDeletions


async def reconcile_content(unheld: UnheldDeletions, content: VolumeSnapshotContent, ctx: Context) -> None:
    """Warn of an invalid content, add the finalizer to a bound one, or see to one whose snapshot is gone."""
    metadata = content.metadata
    if not _has_one_source(content):
        message = f"content {metadata.name} must have either a volumeHandle or a snapshotHandle; re-create it"
        ctx.warn("ContentValidationError", message, lasting=True)
    elif not content.spec.volume_snapshot_ref.uid:
        return
    elif snapshot := unheld.snapshot_of(content):
        await unheld.finish(content, snapshot, ctx)
    elif metadata.deletion_timestamp is None:
        await ctx.change_finalizers(add=[CONTENT_FINALIZER])
    elif CONTENT_FINALIZER in metadata.finalizers and BEING_DELETED not in metadata.annotations:
        await _release_if_orphaned(content, ctx)


async def _release_if_orphaned(content: VolumeSnapshotContent, ctx: Context) -> None:
    """Let the driver finish deleting a content whose snapshot is gone, if no data is lost by that.

    The driver waits for the being-deleted annotation, which is otherwise set only when the snapshot is deleted.
    """
    key = snapshot_key(content)
    snapshot = ctx.cache[VolumeSnapshot].get(key)
    if snapshot is None or not points_back(content, snapshot):
        snapshot = await ctx.client.find(VolumeSnapshot, key)
    if snapshot is not None and points_back(content, snapshot):
        if snapshot.metadata.deletion_timestamp is None:
            ctx.warn("ContentDeletePending", f"it is kept for its snapshot {key}; delete that first", lasting=True)
    elif content.spec.deletion_policy == "Delete":
        # Another content may have been made for the same data, as restores of a whole cluster do.
        message = (
            f"its snapshot {key} is gone or was replaced, so its data is kept; to delete the data too, "
            f"annotate this content with {BEING_DELETED}=yes, or else set its deletionPolicy to Retain"
        )
        ctx.warn("ContentDeletePending", message, lasting=True)
    else:
        await ctx.client.patch(content, {"metadata": {"annotations": {BEING_DELETED: "yes"}}}, guard=True)


def is_settled(content: VolumeSnapshotContent) -> bool:
    """Whether the content needs no pass: it is valid, and has its finalizer or, once deleted, its annotation."""
    metadata = content.metadata
    if not _has_one_source(content):
        return False
    return (
        BEING_DELETED in metadata.annotations
        if metadata.deletion_timestamp
        else CONTENT_FINALIZER in metadata.finalizers
    )


def _has_one_source(content: VolumeSnapshotContent) -> bool:
    return (content.spec.source.volume_handle is None) != (content.spec.source.snapshot_handle is None)
