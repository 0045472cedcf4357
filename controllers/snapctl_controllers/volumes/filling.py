"""Giving a new claim a VolumeSnapshot to restore from, for data that exists only in the storage system."""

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
from snapctl_controllers.common.kinds import Manifest


@dataclass(frozen=True)
class ClaimToFill:
    """A claim to create, the content with its data, and the names for the temporary snapshot and content."""

    claim: Manifest
    content: VolumeSnapshotContent
    snapshot_name: str
    content_name: str
    waits_for_a_pod: bool


async def ensure_snapshot(to_fill: ClaimToFill, target: Key, restore: ApplicationRestore, ctx: Context) -> str:
    """Create the temporary content and snapshot that a claim restores from, unless they exist.

    Returns what they still wait for, or "" once they are ready.
    """
    source, labels = to_fill.content, {RESTORE_UID: restore.metadata.uid}
    content = ctx.cache[VolumeSnapshotContent].get(to_fill.content_name)
    if content is None:
        driver, handle = driver_and_handle(source) or ("", "")
        node = {key: value for key, value in source.metadata.labels.items() if key == MANAGED_BY}
        content = await ctx.client.create(
            VolumeSnapshotContent(
                metadata=ObjectMeta(
                    name=to_fill.content_name, labels={**labels, **node}, annotations={RESTORE: str(Key.of(restore))}
                ),
                spec=ContentSpec(
                    driver=driver,
                    deletion_policy="Retain",
                    source=ContentSource(snapshot_handle=handle),
                    source_volume_mode=source.spec.source_volume_mode,
                    volume_snapshot_ref=SnapshotReference(namespace=target.namespace, name=to_fill.snapshot_name),
                ),
            )
        )
    snapshot = ctx.cache[VolumeSnapshot].get(to_fill.snapshot_name, target.namespace) or await ctx.client.create(
        VolumeSnapshot(
            metadata=ObjectMeta(name=to_fill.snapshot_name, namespace=target.namespace, labels=labels),
            spec=SnapshotSpec(source=SnapshotSource(volume_snapshot_content_name=to_fill.content_name)),
        )
    )
    if content.ready and snapshot.ready and points_back(content, snapshot):
        return ""
    error = (content.status and content.status.error) or (snapshot.status and snapshot.status.error)
    if error and error.message:
        return error.message[:300]
    return f"waiting for driver {content.spec.driver} to find the snapshot"
