"""Finding the members of a pre-provisioned group, which an administrator has created, and marking them."""

from msgspec.structs import replace

from snapctl import Context, Key, to_json
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.groups import VolumeGroupSnapshot, VolumeGroupSnapshotContent
from snapctl_controllers.common.binding import group_name, group_of, points_back, snapshot_key
from snapctl_controllers.common.groups import is_member
from snapctl_controllers.group.lookups import (
    CONTENTS_BY_EXISTING_HANDLE,
    Handle,
    group_handle,
    group_handle_of_member,
    listed_handles,
    members_of,
)
from snapctl_controllers.group.member_objects import owner_reference


async def adopt_members(
    group: VolumeGroupSnapshot, parent: VolumeGroupSnapshotContent, ctx: Context
) -> list[VolumeSnapshot]:
    """Mark the group's members, and return them all.

    For a listed handle that has no member yet, it also returns the snapshots that the driver has yet to report on:
    they may turn out to be members, so the group is not ready before them.
    """
    members = {Key.of(each): each for each in members_of(group, ctx.cache)}
    for handle in dict.fromkeys(listed_handles(parent)):
        pairs = _snapshots_of(handle, group, ctx)
        if reported := [each for each, content in pairs if group_handle_of_member(content) == group_handle(parent)]:
            # Of several snapshots of the same data, the member is the one that is marked already, or else the oldest.
            member = min(
                reported, key=lambda it: (not is_member(it, group), it.metadata.creation_timestamp, Key.of(it))
            )
            members[Key.of(member)] = await _mark(member, group, ctx)
        else:
            members |= {Key.of(each): each for each, content in pairs if not content.ready}
    return list(members.values())


async def _mark(member: VolumeSnapshot, group: VolumeGroupSnapshot, ctx: Context) -> VolumeSnapshot:
    """Give a member the group's name and, once it is ready, the group as its owner."""
    if member.status is not None and not member.status.volume_group_snapshot_name:
        status = replace(member.status, volume_group_snapshot_name=group.metadata.name)
        member = await ctx.client.set_status(member, status)
    if member.ready and group_of(member) is None:
        owners = to_json([*member.metadata.owner_references, owner_reference(group)])
        member = await ctx.client.patch(member, {"metadata": {"ownerReferences": owners}}, guard=True)
    return member


def _snapshots_of(
    handle: Handle, group: VolumeGroupSnapshot, ctx: Context
) -> list[tuple[VolumeSnapshot, VolumeSnapshotContent]]:
    """The snapshots of this handle that the group could adopt, each with its content."""
    pairs = []
    for content in ctx.cache[VolumeSnapshotContent].by(CONTENTS_BY_EXISTING_HANDLE, handle, skip_unreadable=True):
        key = snapshot_key(content)
        snapshot = ctx.cache[VolumeSnapshot].get(key) if key.namespace == group.metadata.namespace else None
        if snapshot and points_back(content, snapshot) and _is_free(snapshot, group):
            pairs.append((snapshot, content))
    return pairs


def _is_free(snapshot: VolumeSnapshot, group: VolumeGroupSnapshot) -> bool:
    """Whether the snapshot is this group's, or is no group's and is not being deleted."""
    return is_member(snapshot, group) or not (group_name(snapshot) or snapshot.metadata.deletion_timestamp)
