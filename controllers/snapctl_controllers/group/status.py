"""Pure rules: validating a group and its content, and computing the group's status."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from snapctl import Key
from snapctl_controllers.api import SnapshotError, VolumeSnapshot
from snapctl_controllers.api.groups import (
    GroupContentStatus,
    GroupStatus,
    VolumeGroupSnapshot,
    VolumeGroupSnapshotContent,
)
from snapctl_controllers.common.errors import Blocked
from snapctl_controllers.common.groups import group_key, is_content_of

CREATION_FAILED = "GroupSnapshotContentCreationFailed"
CLASS_MISSING = "GetGroupSnapshotClassFailed"
NO_DEFAULT_CLASS = "SetDefaultGroupSnapshotClassFailed"
INVALID = "GroupSnapshotValidationError"


def check_source(group: VolumeGroupSnapshot) -> None:
    """Raise `Blocked` unless the group has exactly one source."""
    source = group.spec.source
    if (source.selector is not None) == bool(source.volume_group_snapshot_content_name):
        message = "its source must be either a selector or a content; delete this group and create another"
        raise Blocked(INVALID, message)


def check_content(group: VolumeGroupSnapshot, content: VolumeGroupSnapshotContent) -> None:
    """Raise `Blocked` unless the content is the group's, or is waiting to be bound to it."""
    name, adopting = content.metadata.name, group.spec.source.selector is None
    exists_already = content.spec.source.group_snapshot_handles is not None
    if adopting and not exists_already:
        message = f"content {name} was made from volumes and cannot be adopted; name one with groupSnapshotHandles"
        raise Blocked("GroupSnapshotContentMismatch", message)
    if exists_already and not adopting:
        message = f"content {name} stands for an existing group snapshot; create a group that names it"
        raise Blocked("GroupSnapshotContentMismatch", message)
    unbound = adopting and not content.spec.volume_group_snapshot_ref.uid and group_key(content) == Key.of(group)
    if not (unbound or is_content_of(content, group)):
        was_cut = group.status is not None and group.status.creation_time is not None
        raise Blocked(
            "GroupSnapshotMisbound" if was_cut else "GroupSnapshotContentMisbound",
            f"content {name} belongs to another group; "
            "create one whose volumeGroupSnapshotRef has this group's namespace and name, and no UID",
        )


def content_missing(group: VolumeGroupSnapshot, name: str) -> Blocked:
    """The `Blocked` error for a group whose content does not exist."""
    fix = "create it"
    if group.spec.source.selector is not None:
        fix = "this group is never taken again, so delete it and create a new one"
    return Blocked("GroupSnapshotContentMissing", f"content {name} does not exist; {fix}")


def is_reported(group: VolumeGroupSnapshot, blocked: Blocked) -> bool:
    """Whether `status.error` already shows this error, so that it need not be written again."""
    error = group.status and group.status.error
    return bool(error and error.message == str(blocked))


def with_error(
    group: VolumeGroupSnapshot, content: VolumeGroupSnapshotContent | None, blocked: Blocked, now: datetime
) -> GroupStatus:
    """The group's status with this error in it. It names the content, if any, so that no second one is made."""
    status = group.status or GroupStatus()
    error = status.error if is_reported(group, blocked) else _error(str(blocked), now)
    return replace(from_content(group, content, []) if content else status, ready_to_use=False, error=error)


def _error(message: str, now: datetime) -> SnapshotError:
    return SnapshotError(time=now.replace(microsecond=0), message=message)


def from_content(
    group: VolumeGroupSnapshot, content: VolumeGroupSnapshotContent, members: Sequence[VolumeSnapshot]
) -> GroupStatus:
    """The group's status, from its content's and its members'. It is ready only when all of them are.

    The members of a pre-provisioned group are the administrator's to create, so only those that exist count.
    """
    own, its = group.status or GroupStatus(), content.status or GroupContentStatus()
    is_whole = len(members) >= len(set(content.spec.source.volume_handles or ()))
    is_usable = all(each.ready and not each.metadata.deletion_timestamp for each in members)
    errors = (_error_of(each, group) for each in sorted(members, key=Key.of))
    return GroupStatus(
        bound_volume_group_snapshot_content_name=content.metadata.name,
        creation_time=own.creation_time or its.creation_time,
        ready_to_use=content.ready and is_whole and is_usable,
        error=its.error or next(filter(None, errors), None),
    )


def _error_of(member: VolumeSnapshot, group: VolumeGroupSnapshot) -> SnapshotError | None:
    """What is wrong with a member, if anything, as the group reports it."""
    name, error = member.metadata.name, member.status.error if member.status else None
    if deleted := member.metadata.deletion_timestamp:
        fix = "delete this group too"
        if group.spec.source.selector is not None:
            fix += ", or remove the member's finalizers to have it made again"
        return _error(f"member {name} is being deleted, so no volume can be restored from it; {fix}", deleted)
    if error and not member.ready:
        return replace(error, message=f"member {name}: {error.message or 'it has failed'}")
    return None
