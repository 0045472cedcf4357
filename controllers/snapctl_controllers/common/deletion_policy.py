"""Carrying out the deletion policy of a content or a group content, in the way that the CSI sidecar expects."""

from typing import TypeVar

from snapctl import Context
from snapctl_controllers.api import VolumeSnapshotContent, keys
from snapctl_controllers.api.groups import VolumeGroupSnapshotContent
from snapctl_controllers.common.failed_writes import warn_on_api_error

C = TypeVar("C", VolumeSnapshotContent, VolumeGroupSnapshotContent)


async def apply_policy(content: C, ctx: Context, *, keep: bool = False) -> bool:
    """Release a content whose snapshot or group was deleted. Returns whether the content is to go.

    With `keep` it stays, whatever its policy.
    """
    goes = content.spec.deletion_policy == "Delete" and not keep
    prefix = "Group" if isinstance(content, VolumeGroupSnapshotContent) else ""
    with warn_on_api_error(ctx, f"{prefix}SnapshotContentObjectDeleteError"):
        content = await _mark_being_deleted(content, ctx)
        if goes and content.metadata.deletion_timestamp is None:
            await ctx.client.delete(content, guard=True)
    return goes


async def _mark_being_deleted(content: C, ctx: Context) -> C:
    """Annotate the content as being deleted, and make sure that it has its finalizer.

    Without the finalizer, a delete would remove the content before its driver has seen it.
    """
    annotation, finalizer = keys.BEING_DELETED, keys.CONTENT_FINALIZER
    if isinstance(content, VolumeGroupSnapshotContent):
        annotation, finalizer = keys.GROUP_BEING_DELETED, keys.GROUP_CONTENT_FINALIZER
    changes: dict[str, object] = {}
    if annotation not in content.metadata.annotations:
        changes["annotations"] = {annotation: "yes"}
    if finalizer not in content.metadata.finalizers and content.metadata.deletion_timestamp is None:
        changes["finalizers"] = [*content.metadata.finalizers, finalizer]
    return await ctx.client.patch(content, {"metadata": changes}, guard=True) if changes else content
