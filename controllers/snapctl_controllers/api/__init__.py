"""The kinds that the built-in reconcilers work with, and every key and record that they store.

The snapshot kinds are public, for use in your own controllers:

    snapshot = await ctx.client.create(
        VolumeSnapshot(
            metadata=ObjectMeta(name="before-upgrade"),
            spec=SnapshotSpec(source=SnapshotSource(persistent_volume_claim_name="data")),
        )
    )
    snapshot.ready  # False until a volume can be restored from it
"""

from snapctl_controllers.api.snapshots import (
    ContentSource,
    ContentSpec,
    ContentStatus,
    SnapshotError,
    SnapshotReference,
    SnapshotSource,
    SnapshotSpec,
    SnapshotStatus,
    VolumeSnapshot,
    VolumeSnapshotClass,
    VolumeSnapshotContent,
)

__all__ = [
    "ContentSource",
    "ContentSpec",
    "ContentStatus",
    "SnapshotError",
    "SnapshotReference",
    "SnapshotSource",
    "SnapshotSpec",
    "SnapshotStatus",
    "VolumeSnapshot",
    "VolumeSnapshotClass",
    "VolumeSnapshotContent",
]
