"""Pure rules: validating a snapshot and its content, and showing in its status what blocks it."""

from datetime import datetime

from msgspec.structs import replace

from snapctl import Key
from snapctl_controllers.api import SnapshotError, SnapshotStatus, VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.common.binding import bound_name, group_of, is_dynamic, points_back, snapshot_key, was_taken
from snapctl_controllers.common.errors import Blocked
from snapctl_controllers.snapshot.errors import CLASS_MISSING, NO_DEFAULT_CLASS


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
