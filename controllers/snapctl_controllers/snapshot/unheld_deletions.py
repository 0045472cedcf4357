"""Carrying out the deletion policy of a snapshot that was deleted although it had our finalizer."""

from snapctl import Context, Key
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.keys import BOUND_FINALIZER, SOURCE_FINALIZER
from snapctl_controllers.common.binding import blocks_deletion, group_name, points_back
from snapctl_controllers.common.deletion_policy import apply_policy
from snapctl_controllers.common.failed_writes import warn_on_api_error
from snapctl_controllers.common.stale_cache import UNCACHED_RECHECK_SECONDS, list_restoring_claims
from snapctl_controllers.common.unheld import UnheldObjects


class UnheldDeletions(UnheldObjects[VolumeSnapshot]):
    """Notices the snapshots that our finalizer did not hold, and finishes their deletion for them."""

    def __init__(self) -> None:
        super().__init__(VolumeSnapshot, (SOURCE_FINALIZER, BOUND_FINALIZER))

    def snapshot_of(self, content: VolumeSnapshotContent) -> VolumeSnapshot | None:
        """The content's snapshot, if that was deleted in this way and its policy has yet to be carried out."""
        snapshot = self.deleted.get(content.spec.volume_snapshot_ref.uid or "")
        return snapshot if snapshot and points_back(content, snapshot) and not group_name(snapshot) else None

    async def finish(self, content: VolumeSnapshotContent, snapshot: VolumeSnapshot, ctx: Context) -> None:
        """Delete or retain the content as its policy says, once no pending claim restores from it."""
        with warn_on_api_error(ctx, "SnapshotContentObjectDeleteError"):
            claims = await list_restoring_claims(snapshot.metadata.namespace, ctx)
        for claim in claims:
            if blocks_deletion(claim, snapshot):
                message = (
                    f"the data is kept for the pending claim {Key.of(claim)}; it goes once that is bound or deleted"
                )
                ctx.warn("ContentDeletePending", message, lasting=True)
                ctx.requeue_after(UNCACHED_RECHECK_SECONDS)
                return
        await apply_policy(content, ctx)
        self.deleted.pop(snapshot.metadata.uid, None)
