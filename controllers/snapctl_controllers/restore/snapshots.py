"""Giving a restore's claims VolumeSnapshots to be filled from, for data that exists only in the storage system."""

from dataclasses import dataclass

from snapctl import Context, Key, ObjectMeta
from snapctl_controllers.api import (
    ContentSource,
    ContentSpec,
    SnapshotReference,
    SnapshotSource,
    SnapshotSpec,
    VolumeSnapshot,
    VolumeSnapshotContent,
)
from snapctl_controllers.api.backups import ApplicationRestore
from snapctl_controllers.api.keys import MANAGED_BY, RESTORE, RESTORE_UID
from snapctl_controllers.common.binding import driver_and_handle, points_back
from snapctl_controllers.volumes.claims import NewClaim
from snapctl_controllers.volumes.filling import Progress, failing, working


@dataclass(frozen=True)
class ClaimToFill:
    """A claim to restore, the backup's content with its data, and the temporary content that points at that data."""

    claim: NewClaim
    content: VolumeSnapshotContent
    temporary_name: str
    snapshot_class: str | None
    """It gives the driver its secrets."""


async def ensure_snapshot(to_fill: ClaimToFill, restore: ApplicationRestore, ctx: Context) -> Progress | None:
    """Create the temporary content and snapshot that a claim restores from, unless they exist.

    Returns what they still wait for, or None once they are ready. Raises `ClaimFailedError` after a lasting error.
    """
    key, labels = to_fill.claim.snapshot, {RESTORE_UID: restore.metadata.uid}
    content = ctx.cache[VolumeSnapshotContent].get(to_fill.temporary_name) or await ctx.client.create(
        _temporary_content(to_fill, restore)
    )
    snapshot = ctx.cache[VolumeSnapshot].get(key) or await ctx.client.create(
        VolumeSnapshot(
            metadata=ObjectMeta(name=key.name, namespace=key.namespace, labels=labels),
            spec=SnapshotSpec(source=SnapshotSource(volume_snapshot_content_name=to_fill.temporary_name)),
        )
    )
    if content.ready and snapshot.ready and points_back(content, snapshot):
        return None
    if content.status and content.status.error:
        message = content.status.error.message or f"driver {content.spec.driver} gave no reason for its error"
        return failing(to_fill.claim.key, message, content.metadata.creation_timestamp, ctx)
    if snapshot.status and snapshot.status.error and snapshot.status.error.message:
        return failing(to_fill.claim.key, snapshot.status.error.message, None, ctx)
    return working(f"waiting for driver {content.spec.driver} to find the snapshot")


def _temporary_content(to_fill: ClaimToFill, restore: ApplicationRestore) -> VolumeSnapshotContent:
    """A content that names the backup's data, and never deletes it."""
    source, key = to_fill.content, to_fill.claim.snapshot
    driver, handle = driver_and_handle(source) or ("", "")
    node = {name: value for name, value in source.metadata.labels.items() if name == MANAGED_BY}
    return VolumeSnapshotContent(
        metadata=ObjectMeta(
            name=to_fill.temporary_name,
            labels={RESTORE_UID: restore.metadata.uid, **node},
            annotations={RESTORE: str(Key.of(restore))},
        ),
        spec=ContentSpec(
            driver=driver,
            deletion_policy="Retain",
            source=ContentSource(snapshot_handle=handle),
            source_volume_mode=source.spec.source_volume_mode,
            volume_snapshot_class_name=to_fill.snapshot_class,
            volume_snapshot_ref=SnapshotReference(namespace=key.namespace, name=key.name),
        ),
    )
