"""Keeping claims from being deleted while a group is taken of them.

They get the finalizer that a single snapshot would give them, which upstream's controller can remove too. An
annotation beside it tells the `snapshot-source` controller, which knows nothing of groups, to leave it there.
"""

from typing import Any

from snapctl import Cache, Context, Index, Key
from snapctl_controllers.api.groups import VolumeGroupSnapshot, VolumeGroupSnapshotContent
from snapctl_controllers.api.keys import CLAIM_FINALIZER, GROUP_BOUND_FINALIZER, GROUP_SOURCE
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.common import groups
from snapctl_controllers.common.claim_users import snapshot_using
from snapctl_controllers.common.failed_writes import warn_on_api_error
from snapctl_controllers.common.source_claims import finalizer_lock, is_group_source, warn_if_deleted
from snapctl_controllers.common.stale_cache import UNCACHED_RECHECK_SECONDS
from snapctl_controllers.group.lookups import SNAPSHOTS_BY_GROUP, members_of

_MARKED_CLAIMS = Index(Claim, lambda it: it.metadata.namespace if is_group_source(it) else None)
_CONTENTS_BEING_CUT = Index(
    VolumeGroupSnapshotContent, lambda it: groups.group_key(it).namespace if groups.reads_volumes(it) else None
)
_UNREADY_GROUPS = Index(VolumeGroupSnapshot, lambda it: None if it.ready else it.metadata.namespace)

INDEXES = (_MARKED_CLAIMS, _CONTENTS_BEING_CUT, _UNREADY_GROUPS, SNAPSHOTS_BY_GROUP)


def marked_in(namespace: str, cache: Cache) -> list[Key]:
    """The claims of a namespace that a group has protected."""
    return cache[Claim].keys_by(_MARKED_CLAIMS, namespace)


async def protect(claim: Claim, ctx: Context) -> None:
    """Add the finalizer and the annotation to the claim, in one write."""
    finalizers = list(dict.fromkeys([*claim.metadata.finalizers, CLAIM_FINALIZER]))
    if not (is_group_source(claim) and CLAIM_FINALIZER in claim.metadata.finalizers):
        changes = {"finalizers": finalizers, "annotations": {GROUP_SOURCE: claim.metadata.uid}}
        await ctx.client.patch(claim, {"metadata": changes}, guard=True)


async def release(claim: Claim, ctx: Context) -> None:
    """Remove the annotation once no group needs the claim, and the finalizer with it unless a snapshot does."""
    if GROUP_SOURCE not in claim.metadata.annotations:
        return
    async with finalizer_lock(claim):
        if is_group_source(claim) and (holder := await _group_using(claim, ctx)):
            warn_if_deleted(claim, holder, ctx)
            return
        changes: dict[str, Any] = {"annotations": {GROUP_SOURCE: None}}
        if not await snapshot_using(Key.of(claim), ctx):
            changes["finalizers"] = [each for each in claim.metadata.finalizers if each != CLAIM_FINALIZER]
        with warn_on_api_error(ctx, "ErrorPVCFinalizer"):
            await ctx.client.patch(claim, {"metadata": changes}, guard=True)


async def _group_using(claim: Claim, ctx: Context) -> str | None:
    """The group that still needs the claim, as text for a message, or None."""
    namespace, contents = claim.metadata.namespace, ctx.cache[VolumeGroupSnapshotContent]
    if not contents.served:
        return None
    volume = ctx.cache[Volume].get(claim.spec.volume_name) if claim.spec.volume_name else None
    for group in ctx.cache[VolumeGroupSnapshot].by(_UNREADY_GROUPS, namespace, namespace=namespace):
        if await _needs(group, claim, volume, ctx):
            return f"VolumeGroupSnapshot {group.metadata.name}"
    for content in contents.by(_CONTENTS_BEING_CUT, namespace, skip_unreadable=True):  # its group may have gone
        if groups.is_taken_of(content, volume):
            return f"VolumeGroupSnapshotContent {content.metadata.name}"
    return None


async def _needs(group: VolumeGroupSnapshot, claim: Claim, volume: Volume | None, ctx: Context) -> bool:
    """Whether the driver may still read the claim for this group, or the group's members have yet to be made.

    A member that is made after its claim has gone cannot say which claim it was taken of.
    """
    name = groups.group_content_name(group)
    content = ctx.cache[VolumeGroupSnapshotContent].get(name)
    if content is None and groups.selects(group, claim):
        if _is_starting(group):  # its content or an error is about to reach the cache, and either wakes us
            return True
        if content := await ctx.client.find(VolumeGroupSnapshotContent, name):
            ctx.requeue_after(UNCACHED_RECHECK_SECONDS)
    if not (content and groups.is_content_of(content, group) and groups.is_taken_of(content, volume)):
        return False
    lacks_members = len(members_of(group, ctx.cache)) < len(set(content.spec.source.volume_handles or ()))
    return groups.reads_volumes(content) or (lacks_members and not group.metadata.deletion_timestamp)


def _is_starting(group: VolumeGroupSnapshot) -> bool:
    metadata = group.metadata
    return GROUP_BOUND_FINALIZER in metadata.finalizers and not metadata.deletion_timestamp and group.status is None
