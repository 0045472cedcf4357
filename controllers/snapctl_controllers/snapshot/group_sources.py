"""Finding the group snapshot that is being taken of a claim, and so needs the claim to keep its finalizer."""

from snapctl import Cache, Context, Index, Key, Watch
from snapctl_controllers.api.groups import VolumeGroupSnapshot, VolumeGroupSnapshotContent
from snapctl_controllers.api.keys import CLAIM_FINALIZER, GROUP_BOUND_FINALIZER
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.common import groups
from snapctl_controllers.common.stale_cache import UNCACHED_RECHECK_SECONDS

_PROTECTED_CLAIMS = Index(
    Claim, lambda it: it.metadata.namespace if CLAIM_FINALIZER in it.metadata.finalizers else None
)
_CONTENTS_BEING_CUT = Index(
    VolumeGroupSnapshotContent, lambda it: groups.group_key(it).namespace if groups.reads_volumes(it) else None
)

GROUP_INDEXES = (_PROTECTED_CLAIMS, _CONTENTS_BEING_CUT, groups.UNREADY_GROUPS_BY_NAMESPACE)


def _protected_in(namespace: str, cache: Cache) -> list[Key]:
    return cache[Claim].keys_by(_PROTECTED_CLAIMS, namespace)


GROUP_WATCHES = (
    Watch(VolumeGroupSnapshot, lambda it, cache: _protected_in(it.metadata.namespace, cache), optional=True),
    Watch(
        VolumeGroupSnapshotContent,
        lambda it, cache: _protected_in(groups.group_key(it).namespace, cache),
        optional=True,
    ),
)


async def group_using(claim: Claim, ctx: Context) -> str | None:
    """The group that still needs the claim, as text for a message, or None. Call it under the claim's lock."""
    namespace, contents = claim.metadata.namespace, ctx.cache[VolumeGroupSnapshotContent]
    if not contents.served:
        return None
    volume = ctx.cache[Volume].get(claim.spec.volume_name) if claim.spec.volume_name else None
    for content in contents.by(_CONTENTS_BEING_CUT, namespace, skip_unreadable=True):
        if groups.is_taken_of(content, volume):
            return f"VolumeGroupSnapshotContent {content.metadata.name}"
    for group in ctx.cache[VolumeGroupSnapshot].by(groups.UNREADY_GROUPS_BY_NAMESPACE, namespace, namespace=namespace):
        name = groups.group_content_name(group)
        if contents.get(name) is not None or not groups.selects(group, claim):
            continue
        if _is_starting(group):  # its content or an error is about to reach the cache, and either wakes us
            return f"group snapshot {group.metadata.name}"
        live = await ctx.client.find(VolumeGroupSnapshotContent, name)
        if live is not None and groups.reads_volumes(live) and groups.is_taken_of(live, volume):
            ctx.requeue_after(UNCACHED_RECHECK_SECONDS)
            return f"VolumeGroupSnapshotContent {name}"
    return None


def _is_starting(group: VolumeGroupSnapshot) -> bool:
    metadata = group.metadata
    return GROUP_BOUND_FINALIZER in metadata.finalizers and not metadata.deletion_timestamp and group.status is None
