"""The kinds that the built-in reconcilers work with."""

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
