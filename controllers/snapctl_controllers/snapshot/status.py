"""Pure rules: validating a snapshot and its content, and computing the snapshot's status."""

from datetime import UTC, datetime

from msgspec.structs import replace

from snapctl import Key
from snapctl_controllers.api import ContentStatus, SnapshotError, SnapshotStatus, VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.common.binding import bound_name, group_of, is_dynamic, points_back, snapshot_key, was_taken
from snapctl_controllers.common.errors import Blocked
from snapctl_controllers.snapshot.errors import CLASS_MISSING, NO_DEFAULT_CLASS

_LAST_SECOND = 253402300799  # of the year 9999


def check_source(snapshot: VolumeSnapshot) -> None:
    """Raise `Blocked` unless the snapshot names exactly one source."""
    source = snapshot.spec.source
    if (source.persistent_volume_claim_name is None) == (source.volume_snapshot_content_name is None):
        message = "its source must name either a claim or a content; delete this snapshot and create another"
        raise Blocked("SnapshotValidationError", message)
    if is_dynamic(snapshot) and not source.persistent_volume_claim_name and not bound_name(snapshot):
        message = "its persistentVolumeClaimName is empty; delete this snapshot and create one that names a claim"
        raise Blocked("SnapshotPVCSourceMissing", message)


def check_content(snapshot: VolumeSnapshot, content: VolumeSnapshotContent) -> None:
    """Raise `Blocked` unless the content is the snapshot's, or is waiting to be bound to it."""
    name, source = content.metadata.name, content.spec.source
    adopting = snapshot.spec.source.volume_snapshot_content_name is not None
    if not (points_back(content, snapshot) and (was_taken(snapshot) or group_of(snapshot))):
        if adopting and source.snapshot_handle is None:
            message = f"content {name} was made from a volume and cannot be adopted; name one with a snapshotHandle"
            raise Blocked("SnapshotContentMismatch", message)
        if is_dynamic(snapshot) and source.snapshot_handle is not None:
            reason = "SnapshotContentMismatch" if source.volume_handle is None else "SnapshotHandleSet"
            raise Blocked(reason, f"content {name} stands for an existing snapshot; create a snapshot that names it")
    unbound = adopting and not content.spec.volume_snapshot_ref.uid and snapshot_key(content) == Key.of(snapshot)
    if not (unbound or points_back(content, snapshot)):
        raise Blocked(
            "SnapshotMisbound" if was_taken(snapshot) else "SnapshotContentMisbound",
            f"content {name} belongs to another snapshot; "
            "give its volumeSnapshotRef this snapshot's namespace and name, and no other UID",
        )


def content_missing(snapshot: VolumeSnapshot, name: str) -> Blocked:
    """The `Blocked` error for a snapshot whose content does not exist."""
    fix = "create it"
    if is_dynamic(snapshot):
        fix = "this snapshot is never taken again, so delete it and create a new one"
    return Blocked("SnapshotContentMissing", f"content {name} does not exist; {fix}")


def is_reported(snapshot: VolumeSnapshot, blocked: Blocked) -> bool:
    """Whether `status.error` already shows this error, so that it need not be written again."""
    error = snapshot.status and snapshot.status.error
    return bool(error and error.message == str(blocked))


def with_error(snapshot: VolumeSnapshot, blocked: Blocked, now: datetime) -> SnapshotStatus:
    """The snapshot's status with this error in it. A problem with the class leaves `readyToUse` as it is."""
    status = snapshot.status or SnapshotStatus()
    ready = status.ready_to_use if blocked.reason in (CLASS_MISSING, NO_DEFAULT_CLASS) else False
    return replace(
        status, ready_to_use=ready, error=SnapshotError(time=now.replace(microsecond=0), message=str(blocked))
    )


def from_content(snapshot: VolumeSnapshot, content: VolumeSnapshotContent) -> SnapshotStatus:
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
