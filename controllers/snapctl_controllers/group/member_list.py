"""Restoring a group content's list of members, which a write through v1beta1 erases.

The sidecar cannot delete a group's data without that list.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from snapctl import Context
from snapctl_controllers.api import VolumeSnapshotContent
from snapctl_controllers.api.groups import MemberInfo, VolumeGroupSnapshotContent


def is_erased(parent: VolumeGroupSnapshotContent) -> bool:
    """Whether the content was cut from volumes, but lists no members."""
    status = parent.status
    was_cut = parent.spec.source.volume_handles and status and status.volume_group_snapshot_handle
    return bool(was_cut and status and not status.volume_snapshot_info_list)


async def restore_list(
    parent: VolumeGroupSnapshotContent, contents: Iterable[VolumeSnapshotContent], ctx: Context
) -> VolumeGroupSnapshotContent | None:
    """Write the list anew from the members' contents, and return the result. None if one of those is missing."""
    known = {info.volume_handle: info for info in map(_entry, contents) if info}
    wanted = dict.fromkeys(parent.spec.source.volume_handles or ())
    if parent.status is None or wanted.keys() - known.keys():
        return None
    entries = [known[handle] for handle in wanted]
    return await ctx.client.set_status(parent, replace(parent.status, volume_snapshot_info_list=entries))


def _entry(content: VolumeSnapshotContent) -> MemberInfo | None:
    status, volume_handle = content.status, content.spec.source.volume_handle
    if not (status and status.snapshot_handle and volume_handle):
        return None
    return MemberInfo(
        volume_handle=volume_handle,
        snapshot_handle=status.snapshot_handle,
        creation_time=status.creation_time,
        ready_to_use=status.ready_to_use,
        restore_size=status.restore_size,
    )
