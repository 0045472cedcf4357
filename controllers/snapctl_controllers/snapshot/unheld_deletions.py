"""Carrying out the deletion policy of a snapshot that was deleted although it had our finalizer.

The API server looks at an object's finalizers before its admission webhooks run, and not again. So a snapshot that
gets our finalizer in between is removed at once, and no pass ever sees it being deleted.
"""

from cachetools import LRUCache
from msgspec.structs import replace

from informers import Subscription
from snapctl import Context, Key, Runtime
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.keys import BOUND_FINALIZER, SOURCE_FINALIZER
from snapctl_controllers.common.binding import blocks_deletion, group_name, points_back
from snapctl_controllers.common.stale_cache import UNCACHED_RECHECK_SECONDS, list_restoring_claims
from snapctl_controllers.snapshot.deletion import apply_policy
from snapctl_controllers.snapshot.errors import warn_on_api_error


class UnheldDeletions:
    """Notices the snapshots that our finalizer did not hold, and finishes their deletion for them."""

    def __init__(self) -> None:
        self._versions: dict[str, str] = {}  # by UID, of the live snapshots that have our finalizer
        self._deleted = LRUCache[str, VolumeSnapshot](maxsize=4096)

    def watch(self, runtime: Runtime) -> list[Subscription]:
        """Start to follow the snapshots. The caller removes the subscriptions."""
        self._versions.clear()
        return [
            informer.add_event_handler(
                on_add=self._note_version,
                on_update=lambda _, new: self._note_version(new),
                on_delete=lambda snapshot: self._note_deletion(snapshot, runtime),
                resync=0,
            )
            for informer in runtime.cache[VolumeSnapshot].informers
        ]

    def snapshot_of(self, content: VolumeSnapshotContent) -> VolumeSnapshot | None:
        """The content's snapshot, if that was deleted in this way and its policy has yet to be carried out."""
        snapshot = self._deleted.get(content.spec.volume_snapshot_ref.uid or "")
        return snapshot if snapshot and points_back(content, snapshot) else None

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
        self._deleted.pop(snapshot.metadata.uid, None)

    def _note_version(self, snapshot: VolumeSnapshot) -> None:
        if _is_held(snapshot):
            self._versions[snapshot.metadata.uid] = snapshot.metadata.resource_version
        else:
            self._versions.pop(snapshot.metadata.uid, None)

    def _note_deletion(self, snapshot: VolumeSnapshot, runtime: Runtime) -> None:
        """Remember a deleted snapshot, if the watch itself showed it with our finalizer on.

        Only the watch's own event has a version that we have not seen. When a new list merely lacks the snapshot, we
        are given our last copy of it, and nothing is known: etcd may have been restored, or the finalizer removed.
        """
        metadata = snapshot.metadata
        last_version = self._versions.pop(metadata.uid, metadata.resource_version)
        if last_version != metadata.resource_version and _is_held(snapshot) and not group_name(snapshot):
            self._deleted[metadata.uid] = replace(
                snapshot, metadata=replace(metadata, deletion_timestamp=runtime.now())
            )


def _is_held(snapshot: VolumeSnapshot) -> bool:
    """Whether the snapshot has our finalizer, and is not being deleted."""
    finalizers = snapshot.metadata.finalizers
    return snapshot.metadata.deletion_timestamp is None and (
        SOURCE_FINALIZER in finalizers or BOUND_FINALIZER in finalizers
    )
