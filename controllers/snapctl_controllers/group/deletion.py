"""Finishing the deletion of a group: its members are deleted, and its content is deleted or retained."""

from collections.abc import Sequence
from contextlib import suppress

from snapctl import ConflictError, Context, Key, NotFoundError
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.groups import VolumeGroupSnapshot, VolumeGroupSnapshotContent
from snapctl_controllers.api.keys import (
    GROUP_BEING_DELETED,
    GROUP_BOUND_FINALIZER,
    GROUP_FINALIZER,
    PROVISIONER_FINALIZER,
    SOURCE_FINALIZER,
)
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common.binding import blocks_deletion, bound_name, snapshot_key
from snapctl_controllers.common.deletion_policy import apply_policy
from snapctl_controllers.common.failed_writes import warn_on_api_error
from snapctl_controllers.common.groups import group_content_name, is_content_of, is_member
from snapctl_controllers.common.indexes import PENDING_CLAIMS_BY_SNAPSHOT
from snapctl_controllers.common.stale_cache import UNCACHED_RECHECK_SECONDS, list_restoring_claims, restoring_claims
from snapctl_controllers.group.lookups import SNAPSHOTS_BY_GROUP, members_of
from snapctl_controllers.group.member_list import is_erased, restore_list
from snapctl_controllers.group.member_objects import member_names


async def finish_deletion(group: VolumeGroupSnapshot, ctx: Context) -> None:
    """Take the next step for a deleted group. Under Delete, its finalizer stays until its content has gone."""
    if GROUP_BOUND_FINALIZER not in group.metadata.finalizers:
        return
    content = ctx.cache[VolumeGroupSnapshotContent].get(name := group_content_name(group))
    if not (content and is_content_of(content, group)):
        content = await ctx.client.find(VolumeGroupSnapshotContent, name)
        if content is not None and is_content_of(content, group):
            ctx.requeue_after(UNCACHED_RECHECK_SECONDS)
    if await release(group, content if content and is_content_of(content, group) else None, ctx):
        await ctx.change_finalizers(remove=[GROUP_BOUND_FINALIZER])
        await _wake_members(group, ctx)


async def _wake_members(group: VolumeGroupSnapshot, ctx: Context) -> None:
    """Remove the members' in-group finalizer, which shows the snapshot reconciler at once that their group has gone."""
    for cached in members_of(group, ctx.cache):
        member = await ctx.client.find(VolumeSnapshot, cached.metadata.name)
        if member and is_member(member, group) and SOURCE_FINALIZER in member.metadata.finalizers:
            with suppress(ConflictError, NotFoundError):  # whatever changed it has woken it
                await ctx.client.change_finalizers(member, remove=[GROUP_FINALIZER])


async def release(group: VolumeGroupSnapshot, content: VolumeGroupSnapshotContent | None, ctx: Context) -> bool:
    """Delete a deleted group's members, and carry out its content's policy. Returns whether the group may go.

    The members go first, so that no new restore can start from data that is being deleted. The snapshot reconciler
    keeps them until the group has gone.
    """
    if content and is_erased(content):
        content = await _with_member_list(group, content, ctx)
    if content and _is_going(content):
        return False
    members = await _live_members(group, ctx)
    if await _is_being_restored(members, ctx):
        return False
    parts = await _member_contents(group, content, members, ctx)
    if content is not None and content.spec.deletion_policy == "Retain":
        for part in parts:
            if part.spec.deletion_policy != "Retain":
                await ctx.client.patch(part, {"spec": {"deletionPolicy": "Retain"}})
    if staying := [each for each in members if not each.metadata.deletion_timestamp]:
        with warn_on_api_error(ctx, "SnapshotDeleteError"):
            for member in staying:
                await ctx.client.delete(member)
        if await _is_being_restored(members, ctx):  # one may have begun just before
            return False
    if content is None:
        return True
    if content.spec.deletion_policy == "Delete":
        if retained := [each for each in parts if each.spec.deletion_policy == "Retain"]:
            await _keep_for_member(content, retained[0], ctx)
            return True
        bound = {bound_name(each) for each in members}
        for part in parts:
            if part.metadata.name not in bound:  # half made, so no snapshot's deletion would reach it
                await apply_policy(part, ctx)
    return not await apply_policy(content, ctx)


async def _keep_for_member(content: VolumeGroupSnapshotContent, retained: VolumeSnapshotContent, ctx: Context) -> None:
    """Keep a content whose policy is Delete, since a member's is Retain and a driver deletes only whole groups."""
    name = content.metadata.name
    fix = f"see the events of VolumeGroupSnapshotContent {name}"
    if content.metadata.deletion_timestamp is None:  # else the sidecar would take this as its cue to delete the data
        await apply_policy(content, ctx, keep=True)
        fix = f"delete VolumeGroupSnapshotContent {name}"
    message = (
        f"the group's data is kept, since the content {retained.metadata.name} of a member has the "
        f"deletionPolicy Retain; to delete the data, {fix}"
    )
    ctx.warn("GroupSnapshotRetained", message)


async def _with_member_list(
    group: VolumeGroupSnapshot, content: VolumeGroupSnapshotContent, ctx: Context
) -> VolumeGroupSnapshotContent:
    """The content with its erased list of members restored. If that cannot be done, it warns."""
    parts = await _member_contents(group, content, await _live_members(group, ctx), ctx)
    restored = await restore_list(content, parts, ctx)
    if restored is None and content.spec.deletion_policy == "Delete":
        message = (
            f"content {content.metadata.name} has lost its list of members, so the driver cannot delete the data; "
            "set the content's deletionPolicy to Retain, and delete the data in the storage system"
        )
        ctx.warn("SnapshotDeletePending", message, lasting=True)
    return restored or content


def _is_going(content: VolumeGroupSnapshotContent) -> bool:
    """Whether the driver has been told to delete the content's data."""
    released = content.metadata.deletion_timestamp and GROUP_BEING_DELETED in content.metadata.annotations
    return bool(released and content.spec.deletion_policy == "Delete")


async def _live_members(group: VolumeGroupSnapshot, ctx: Context) -> list[VolumeSnapshot]:
    """The group's members, read live: one that the cache lacks could be the source of a restore."""
    key = Key.of(group)
    named = await ctx.cache[VolumeSnapshot].by_live(SNAPSHOTS_BY_GROUP, key, namespace=key.namespace)
    return [each for each in named if is_member(each, group)]


async def _is_being_restored(members: Sequence[VolumeSnapshot], ctx: Context) -> bool:
    """Whether a pending claim restores from a member. It warns of those claims, and confirms live that none does."""
    if not members:
        return False
    cached = (claim for each in members for claim in ctx.cache[Claim].by(PENDING_CLAIMS_BY_SNAPSHOT, Key.of(each)))
    claims = [claim for claim in cached if any(blocks_deletion(claim, each) for each in members)]
    if not claims:
        anywhere = any(PROVISIONER_FINALIZER in each.metadata.finalizers for each in members)
        live = await (
            list_restoring_claims(None, ctx) if anywhere else restoring_claims(members[0].metadata.namespace, ctx)
        )
        if claims := [claim for claim in live if any(blocks_deletion(claim, each) for each in members)]:
            ctx.requeue_after(UNCACHED_RECHECK_SECONDS)
    if claims:
        names = ", ".join(sorted(str(Key.of(claim)) for claim in claims))
        message = f"the data is kept for the pending claim {names}; it goes once that is bound or deleted"
        ctx.warn("SnapshotDeletePending", message, lasting=True)
    return bool(claims)


async def _member_contents(
    group: VolumeGroupSnapshot,
    content: VolumeGroupSnapshotContent | None,
    members: Sequence[VolumeSnapshot],
    ctx: Context,
) -> list[VolumeSnapshotContent]:
    """The contents of the members, half-made ones too. They are read live, since their policy decides on the data."""
    expected = {name: each.metadata.name for each in members if (name := bound_name(each))}
    if content and content.status and content.status.volume_group_snapshot_handle:
        for handle in content.spec.source.volume_handles or ():
            snapshot_name, name = member_names(group, handle)
            expected[name] = snapshot_name
    found = [await ctx.client.find(VolumeSnapshotContent, name) for name in expected]
    namespace = group.metadata.namespace
    return [each for each in found if each and snapshot_key(each) == Key(namespace, expected[each.metadata.name])]
