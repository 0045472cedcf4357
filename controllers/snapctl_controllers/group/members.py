"""Making the members of a group that was cut from volumes, and repairing those that are missing or half made."""

from msgspec.structs import replace

from snapctl import Context, Key
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.groups import MemberInfo, VolumeGroupSnapshot, VolumeGroupSnapshotContent
from snapctl_controllers.api.keys import BEING_DELETED
from snapctl_controllers.common.binding import bound_name, handle_of, points_back, snapshot_key
from snapctl_controllers.common.errors import Blocked
from snapctl_controllers.common.groups import is_member
from snapctl_controllers.common.snapshot_status import status_from_content
from snapctl_controllers.group import member_objects
from snapctl_controllers.group.lookups import content_of, members_of, source_of
from snapctl_controllers.group.member_list import is_erased, restore_list
from snapctl_controllers.group.status import CREATION_FAILED


class MemberMaker:
    """One pass over the members of a group. Each takes four writes: its snapshot, its content, and their statuses."""

    def __init__(self, group: VolumeGroupSnapshot, parent: VolumeGroupSnapshotContent, ctx: Context) -> None:
        self._group, self._parent, self._ctx = group, parent, ctx
        self._handle = (parent.status.volume_group_snapshot_handle or "") if parent.status else ""

    async def make(self) -> list[VolumeSnapshot]:
        """Take the next step for each member, and return them all. There are none until the group is cut."""
        members = members_of(self._group, self._ctx.cache)
        if not (self._parent.status and self._handle):
            return members
        bound = [(each, content) for each in members if (content := content_of(each, self._ctx.cache))]
        if is_erased(self._parent):
            restored = await restore_list(self._parent, [content for _, content in bound], self._ctx)
            if restored is None and self._parent.ready:  # until then, the sidecar writes it again
                raise self._incomplete("its members")
            return members
        # By handle and not by name, since older releases of upstream gave other names.
        existing = {handle_of(content): (each, content) for each, content in bound}
        return [await self._advance(info, existing.get(info.snapshot_handle)) for info in self._checked()]

    def _checked(self) -> list[MemberInfo]:
        """The entry of each volume. Raises `Blocked` if the driver has left one out."""
        entries = self._parent.status.volume_snapshot_info_list if self._parent.status else ()
        by_volume = {info.volume_handle: info for info in entries if info.snapshot_handle}
        wanted = dict.fromkeys(self._parent.spec.source.volume_handles or ())
        if missing := [handle for handle in wanted if handle not in by_volume]:
            raise self._incomplete(f"a snapshot of volume {missing[0]}")
        return [by_volume[handle] for handle in wanted]

    def _incomplete(self, missing: str) -> Blocked:
        return Blocked(
            CREATION_FAILED,
            f"content {self._parent.metadata.name} does not list {missing}; "
            f"check the logs of driver {self._parent.spec.driver}, and take another group",
        )

    async def _advance(
        self, info: MemberInfo, pair: tuple[VolumeSnapshot, VolumeSnapshotContent] | None
    ) -> VolumeSnapshot:
        member, content = pair or await self._find_or_create(info)
        if not (content.status and content.status.snapshot_handle):
            # The snapshot is bound in the next pass. By then the snapshot reconciler's cache has this status too.
            await self._ctx.client.set_status(content, member_objects.first_status(info, self._handle))
        elif not (bound_name(member) and member.status and member.status.volume_group_snapshot_name):
            status = replace(status_from_content(member, content), volume_group_snapshot_name=self._group.metadata.name)
            member = await self._ctx.client.set_status(member, status)
        return member

    async def _find_or_create(self, info: MemberInfo) -> tuple[VolumeSnapshot, VolumeSnapshotContent]:
        """A member's snapshot and its content, which refers to it."""
        group, parent, cache, client = self._group, self._parent, self._ctx.cache, self._ctx.client
        name, content_name = member_objects.member_names(group, info.volume_handle)
        volume, claim = source_of((parent.spec.driver, info.volume_handle), group.metadata.namespace, cache)
        member = cache[VolumeSnapshot].get(name)
        if member is None:
            member = await client.create(member_objects.new_member(name, group, parent.spec.deletion_policy, claim))
        elif not is_member(member, group):
            raise Blocked(CREATION_FAILED, f"snapshot {name} has the name of a member, but is none; delete it")
        content = cache[VolumeSnapshotContent].get(content_name)
        if content is None:
            handles = self._handle, info.volume_handle
            content = await client.create(member_objects.new_content(content_name, member, parent, *handles, volume))
        elif not points_back(content, member):
            if snapshot_key(content) != Key.of(member) or BEING_DELETED in content.metadata.annotations:
                message = f"content {content_name} is not free for member {name}; delete it, and it is made again"
                raise Blocked(CREATION_FAILED, message)
            reference = {"volumeSnapshotRef": {"uid": member.metadata.uid}}
            content = await client.patch(content, {"spec": reference}, guard=True)
        return member, content
