"""Finding the members of a pre-provisioned group, which an administrator has created, and marking them."""

from msgspec.structs import replace

from snapctl import Context, Key, to_json
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.groups import VolumeGroupSnapshot, VolumeGroupSnapshotContent
from snapctl_controllers.common.binding import group_name, group_of, handle_of, points_back, snapshot_key
from snapctl_controllers.common.groups import is_member
from snapctl_controllers.group.lookups import CONTENTS_BY_GROUP_HANDLE, group_handle, members_of
from snapctl_controllers.group.member_objects import owner_reference


async def adopt_members(
    group: VolumeGroupSnapshot, parent: VolumeGroupSnapshotContent, ctx: Context
) -> list[VolumeSnapshot]:
    """Give each member the group's name and, once it is ready, the group as its owner. Returns them all."""
    members = {Key.of(each): each for each in members_of(group, ctx.cache)}
    for member in _one_for_each_handle(group, parent, ctx):
        if member.status is not None and not member.status.volume_group_snapshot_name:
            status = replace(member.status, volume_group_snapshot_name=group.metadata.name)
            member = await ctx.client.set_status(member, status)
        if member.ready and group_of(member) is None:
            owners = to_json([*member.metadata.owner_references, owner_reference(group)])
            member = await ctx.client.patch(member, {"metadata": {"ownerReferences": owners}}, guard=True)
        members[Key.of(member)] = member
    return list(members.values())


def _one_for_each_handle(
    group: VolumeGroupSnapshot, parent: VolumeGroupSnapshotContent, ctx: Context
) -> list[VolumeSnapshot]:
    """The snapshots of the group's namespace whose driver reports them as parts of this group.

    Where several stand for the same data, the member is the one that is marked already, or else the oldest.
    """
    source = parent.spec.source.group_snapshot_handles
    listed = source.volume_snapshot_handles if source else ()
    candidates: dict[str, list[VolumeSnapshot]] = {}
    for wanted in group_handle(parent):
        for content in ctx.cache[VolumeSnapshotContent].by(CONTENTS_BY_GROUP_HANDLE, wanted, skip_unreadable=True):
            key, handle = snapshot_key(content), handle_of(content)
            snapshot = ctx.cache[VolumeSnapshot].get(key) if key.namespace == group.metadata.namespace else None
            if (
                snapshot
                and handle
                and handle in listed
                and points_back(content, snapshot)
                and _is_free(snapshot, group)
            ):
                candidates.setdefault(handle, []).append(snapshot)
    return [
        min(each, key=lambda it: (not is_member(it, group), it.metadata.creation_timestamp, it.metadata.name))
        for each in candidates.values()
    ]


def _is_free(snapshot: VolumeSnapshot, group: VolumeGroupSnapshot) -> bool:
    """Whether the snapshot is this group's, or is no group's and is not being deleted."""
    return is_member(snapshot, group) or not (group_name(snapshot) or snapshot.metadata.deletion_timestamp)
