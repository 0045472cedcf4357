"""The reconciler of group contents: it adds the finalizer to bound ones, and releases those whose group is gone."""

from snapctl import Context
from snapctl_controllers.api.groups import VolumeGroupSnapshot, VolumeGroupSnapshotContent
from snapctl_controllers.api.keys import GROUP_BEING_DELETED, GROUP_CONTENT_FINALIZER
from snapctl_controllers.common.groups import group_key, is_content_of
from snapctl_controllers.common.stale_cache import UNCACHED_RECHECK_SECONDS
from snapctl_controllers.common.unheld import UnheldObjects
from snapctl_controllers.group.deletion import release


async def reconcile_content(
    unheld: UnheldObjects[VolumeGroupSnapshot], content: VolumeGroupSnapshotContent, ctx: Context
) -> None:
    """Warn of an invalid content, add the finalizer to a bound one, or see to one whose group is gone."""
    metadata, source, uid = content.metadata, content.spec.source, content.spec.volume_group_snapshot_ref.uid
    if bool(source.volume_handles) == (source.group_snapshot_handles is not None):
        message = f"content {metadata.name} must have either volumeHandles or groupSnapshotHandles; re-create it"
        ctx.warn("GroupContentValidationError", message, lasting=True)
    elif not uid:
        return
    elif (group := unheld.deleted.get(uid)) and is_content_of(content, group):
        if await release(group, content, ctx):
            unheld.deleted.pop(uid, None)
        else:
            ctx.requeue_after(UNCACHED_RECHECK_SECONDS)
    elif metadata.deletion_timestamp is None:
        await ctx.change_finalizers(add=[GROUP_CONTENT_FINALIZER])
    elif GROUP_CONTENT_FINALIZER in metadata.finalizers and GROUP_BEING_DELETED not in metadata.annotations:
        await _release_if_orphaned(content, ctx)


async def _release_if_orphaned(content: VolumeGroupSnapshotContent, ctx: Context) -> None:
    """Let the driver finish deleting a content whose group is gone, if no data is lost by that."""
    key = group_key(content)
    group = await ctx.client.find(VolumeGroupSnapshot, key)
    if group is not None and is_content_of(content, group):
        if group.metadata.deletion_timestamp is None:
            ctx.warn("ContentDeletePending", f"it is kept for its group {key}; delete that first", lasting=True)
    elif content.spec.deletion_policy == "Delete":
        # Another content may have been made for the same data, as restores of a whole cluster do.
        message = (
            f"its group {key} is gone or was replaced, so its data is kept; to delete the data too, "
            f"annotate this content with {GROUP_BEING_DELETED}=yes, or else set its deletionPolicy to Retain"
        )
        ctx.warn("ContentDeletePending", message, lasting=True)
    else:
        await ctx.client.patch(content, {"metadata": {"annotations": {GROUP_BEING_DELETED: "yes"}}}, guard=True)
