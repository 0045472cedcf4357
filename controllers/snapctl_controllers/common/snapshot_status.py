"""Pure rules: computing a snapshot's status from its content's."""

from datetime import UTC, datetime

from msgspec.structs import replace

from snapctl_controllers.api import ContentStatus, SnapshotStatus, VolumeSnapshot, VolumeSnapshotContent

_LAST_SECOND = 253402300799  # of the year 9999


def status_from_content(snapshot: VolumeSnapshot, content: VolumeSnapshotContent) -> SnapshotStatus:
    """The snapshot's status, updated from its content's. A creation time or size that is set never changes."""
    own, its = snapshot.status or SnapshotStatus(), content.status or ContentStatus()
    created, size = own.creation_time, own.restore_size
    if created is None and its.creation_time is not None:
        created = datetime.fromtimestamp(min(max(its.creation_time // 10**9, 0), _LAST_SECOND), UTC)
    if size in (None, 0, "0") and its.restore_size is not None:
        size = binary_quantity(its.restore_size)
    return replace(
        own,
        bound_volume_snapshot_content_name=content.metadata.name,
        creation_time=created,
        ready_to_use=content.ready,
        restore_size=size,
        error=its.error,
    )


def binary_quantity(size: int) -> str:
    """Format a number of bytes as Kubernetes does, in the largest unit that loses nothing, such as 3Gi."""
    for power, unit in reversed(list(enumerate(("Ki", "Mi", "Gi", "Ti", "Pi", "Ei"), start=1))):
        if size and size % 1024**power == 0:
            return f"{size // 1024**power}{unit}"
    return "1k" if size == 1000 else str(size)
