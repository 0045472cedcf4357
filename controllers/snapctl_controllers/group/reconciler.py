"""Reconciling a VolumeGroupSnapshot: create or bind its content, make its members, and report on them all."""

from contextlib import AsyncExitStack
from typing import Any

from snapctl import AlreadyExistsError, ApiError, ConflictError, Context, Key
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.groups import (
    GroupStatus,
    VolumeGroupSnapshot,
    VolumeGroupSnapshotClass,
    VolumeGroupSnapshotContent,
)
from snapctl_controllers.api.keys import GROUP_BEING_DELETED, GROUP_BOUND_FINALIZER, GROUP_CONTENT_FINALIZER
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common.errors import Blocked
from snapctl_controllers.common.failed_writes import block_on_api_error, warn_on_api_error
from snapctl_controllers.common.groups import bound_content_name, group_content_name, reads_volumes
from snapctl_controllers.common.source_claims import finalizer_lock
from snapctl_controllers.common.stale_cache import confirm_unchanged
from snapctl_controllers.group import planning, sources, status
from snapctl_controllers.group.adoption import adopt_members
from snapctl_controllers.group.deletion import finish_deletion
from snapctl_controllers.group.lookups import members_of, source_of
from snapctl_controllers.group.members import MemberMaker


async def reconcile(group: VolumeGroupSnapshot, ctx: Context) -> None:
    """Take a group from creation to deletion. Whatever blocks it goes into `status.error`."""
    if not (ctx.cache[VolumeGroupSnapshotContent].served and ctx.cache[VolumeGroupSnapshotClass].served):
        message = "group contents and group classes cannot be read; install all three CRDs, and grant the rights"
        ctx.warn("GroupSnapshotsOff", message, lasting=True)
        return
    if group.metadata.deletion_timestamp is not None:
        await finish_deletion(group, ctx)
        return
    bound = None
    try:
        status.check_source(group)
        content = ctx.cache[VolumeGroupSnapshotContent].get(group_content_name(group))
        if content is None and _is_new(group, ctx):
            await _create_content(group, ctx)
        else:
            bound = await _check_and_bind(group, content, ctx)
            members = await _advance_members(group, bound, ctx)
            await _report(group, status.from_content(group, bound, members), ctx)
    except Blocked as blocked:
        await _report(group, status.with_error(group, bound, blocked, ctx.now()), ctx)
        ctx.warn(blocked.reason, str(blocked), lasting=True)
        if isinstance(blocked.__cause__, ApiError):
            raise blocked.__cause__ from None


def _is_new(group: VolumeGroupSnapshot, ctx: Context) -> bool:
    """Whether the group is to be cut now. A second cut would put today's data under the first one's time."""
    was_cut = group.status is not None and group.status.creation_time is not None
    return group.spec.source.selector is not None and not (
        bound_content_name(group) or was_cut or members_of(group, ctx.cache)
    )


async def _create_content(group: VolumeGroupSnapshot, ctx: Context) -> None:
    """Add the finalizers to a new group and its claims, and only then create its content."""
    plan = planning.plan(group, ctx.cache)
    content = plan.content
    if not await _add_finalizer(group, ctx, content.spec.volume_group_snapshot_class_name):
        await confirm_unchanged(group, ctx)  # nothing would ever delete the content of one that is gone
    async with AsyncExitStack() as locks:
        for claim in plan.claims:  # in the order of their names, so that two groups cannot wait for each other
            await locks.enter_async_context(finalizer_lock(claim))
        with block_on_api_error(status.CREATION_FAILED):
            # A claim that the cache lacks would be left out without a word.
            live = sorted(await ctx.client.list(Claim, ctx.namespace, labels=plan.selector), key=Key.of)
            if list(map(_identity, live)) != list(map(_identity, plan.claims)):
                raise ConflictError(f"the claims of group {Key.of(group)} have changed since they were cached", 409)
            for claim in live:
                await sources.protect(claim, ctx)
            try:
                with warn_on_api_error(ctx, "CreateGroupSnapshotContentFailed"):
                    await ctx.client.create(content)
            except AlreadyExistsError:
                status.check_content(group, await ctx.client.get(VolumeGroupSnapshotContent, content.metadata.name))
            else:
                ctx.event("CreatingGroupSnapshot", f"waiting for driver {content.spec.driver} to take the snapshots")


def _identity(claim: Claim) -> object:
    return claim.metadata.uid, claim.spec.volume_name, claim.metadata.deletion_timestamp


async def _add_finalizer(group: VolumeGroupSnapshot, ctx: Context, class_name: str | None = None) -> bool:
    """Add the group's finalizer and default class, in one write. Returns whether it wrote."""
    patch: dict[str, Any] = {}
    if GROUP_BOUND_FINALIZER not in group.metadata.finalizers:
        patch["metadata"] = {"finalizers": [*group.metadata.finalizers, GROUP_BOUND_FINALIZER]}
    if class_name and not group.spec.volume_group_snapshot_class_name:
        patch["spec"] = {"volumeGroupSnapshotClassName": class_name}
    if patch:
        with block_on_api_error("GroupSnapshotFinalizerError"):
            await ctx.client.patch(group, patch, guard=True)
    return bool(patch)


async def _check_and_bind(
    group: VolumeGroupSnapshot, content: VolumeGroupSnapshotContent | None, ctx: Context
) -> VolumeGroupSnapshotContent:
    """Return the content of a group that should have one, binding it if it is pre-provisioned.

    Raises `Blocked` if the content is missing, is being deleted, or belongs to another group.
    """
    name = group_content_name(group)
    missing = status.content_missing(group, name)
    if content is None and not status.is_reported(group, missing):
        content = await ctx.client.find(VolumeGroupSnapshotContent, name)
    if content is None:
        raise missing
    status.check_content(group, content)
    metadata = content.metadata
    if metadata.deletion_timestamp and GROUP_BEING_DELETED in metadata.annotations:
        raise Blocked(missing.reason, f"content {name} is being deleted; delete this group too")
    await _add_finalizer(group, ctx)
    if content.spec.volume_group_snapshot_ref.uid:
        return content
    spec: dict[str, Any] = {"volumeGroupSnapshotRef": {"uid": group.metadata.uid}}
    class_name = group.spec.volume_group_snapshot_class_name
    if class_name and not content.spec.volume_group_snapshot_class_name:
        planning.named_class(class_name, ctx.cache)  # a misspelt name could never be corrected on the content
        spec["volumeGroupSnapshotClassName"] = class_name
    finalizers = [*metadata.finalizers, *([] if metadata.deletion_timestamp else [GROUP_CONTENT_FINALIZER])]
    with block_on_api_error("GroupSnapshotBindFailed"):
        patch = {"metadata": {"finalizers": list(dict.fromkeys(finalizers))}, "spec": spec}
        return await ctx.client.patch(content, patch, guard=True)


async def _advance_members(
    group: VolumeGroupSnapshot, content: VolumeGroupSnapshotContent, ctx: Context
) -> list[VolumeSnapshot]:
    """Adopt or make the group's members. Returns the snapshots on which its readiness depends."""
    if group.spec.source.selector is None:
        return await adopt_members(group, content, ctx)
    with block_on_api_error(status.CREATION_FAILED):
        await _protect_claims_again(content, ctx)
        return await MemberMaker(group, content, ctx).make()


async def _report(group: VolumeGroupSnapshot, new: GroupStatus, ctx: Context) -> None:
    """Write the group's status. There is an event when the group is cut, and one when it is ready."""
    if new == group.status:
        return
    with warn_on_api_error(ctx, "GroupSnapshotStatusUpdateFailed"):
        await ctx.set_status(new)
    if new.creation_time and not (group.status and group.status.creation_time):
        ctx.event("GroupSnapshotCreated", "the driver has taken the snapshots")
    if new.ready_to_use and not group.ready:
        ctx.event("GroupSnapshotReady", "volumes can be restored from the group's members")


async def _protect_claims_again(content: VolumeGroupSnapshotContent, ctx: Context) -> None:
    """Add the finalizer to the claims of a group that is not cut yet. Upstream's controller leaves them without."""
    if not reads_volumes(content) or (content.status and content.status.volume_group_snapshot_handle):
        return
    for handle in content.spec.source.volume_handles or ():
        _, claim = source_of((content.spec.driver, handle), ctx.namespace, ctx.cache)
        if claim is not None and claim.metadata.deletion_timestamp is None:
            await sources.protect(claim, ctx)
