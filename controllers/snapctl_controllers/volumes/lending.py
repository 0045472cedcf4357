"""Lending a snapshot to another namespace, through a second content that names the same data."""

from msgspec.structs import replace

from snapctl import Client, Context, Key, ObjectMeta
from snapctl_controllers.api import (
    ContentSource,
    ContentSpec,
    SnapshotReference,
    SnapshotSource,
    SnapshotSpec,
    VolumeSnapshot,
    VolumeSnapshotContent,
)
from snapctl_controllers.api.keys import BEING_DELETED, MANAGED_BY
from snapctl_controllers.common.binding import driver_and_handle, points_back, snapshot_key
from snapctl_controllers.volumes.filling import Progress, failing, working


def lent_content(
    source: VolumeSnapshotContent, metadata: ObjectMeta, snapshot: Key, snapshot_class: str | None
) -> VolumeSnapshotContent:
    """A content that names the source's data, and never deletes it. The class gives the driver its secrets."""
    driver, handle = driver_and_handle(source) or ("", "")
    node = {name: value for name, value in source.metadata.labels.items() if name == MANAGED_BY}
    return VolumeSnapshotContent(
        metadata=replace(metadata, labels={**metadata.labels, **node}),
        spec=ContentSpec(
            driver=driver,
            deletion_policy="Retain",
            source=ContentSource(snapshot_handle=handle),
            source_volume_mode=source.spec.source_volume_mode,
            volume_snapshot_class_name=snapshot_class,
            volume_snapshot_ref=SnapshotReference(namespace=snapshot.namespace, name=snapshot.name),
        ),
    )


def lent_snapshot(metadata: ObjectMeta, content: str) -> VolumeSnapshot:
    source = SnapshotSource(volume_snapshot_content_name=content)
    return VolumeSnapshot(metadata=metadata, spec=SnapshotSpec(source=source))


def wait_for_lent(
    content: VolumeSnapshotContent, snapshot: VolumeSnapshot, claim: Key, ctx: Context
) -> Progress | None:
    """What the two still wait for, or None once they are ready. Raises `FillFailedError` after a lasting error."""
    if content.ready and snapshot.ready and points_back(content, snapshot):
        return None
    if content.status and content.status.error:
        message = content.status.error.message or f"driver {content.spec.driver} gave no reason for its error"
        return failing(claim, message, content.metadata.creation_timestamp, ctx)
    if snapshot.status and snapshot.status.error and snapshot.status.error.message:
        return failing(claim, snapshot.status.error.message, None, ctx)
    return working(f"waiting for driver {content.spec.driver} to find the snapshot")


async def take_back(content: VolumeSnapshotContent, client: Client) -> None:
    """Delete a lent content and its snapshot. The data stays, even if someone has changed the policy."""
    patch = {"metadata": {"annotations": {BEING_DELETED: "yes"}}, "spec": {"deletionPolicy": "Retain"}}
    content = await client.patch(content, patch)
    snapshot = await client.find(VolumeSnapshot, snapshot_key(content))
    if snapshot and snapshot.spec.source.volume_snapshot_content_name == content.metadata.name:
        await client.delete(snapshot)
    await client.delete(content)
