"""Finding the snapshot that is being taken of a claim, and so needs the claim to keep its finalizer."""

from snapctl import Cache, Context, Index, Key
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.keys import BEING_CREATED, FOUND_DAMAGED, SOURCE_CLAIM
from snapctl_controllers.common.binding import content_name, is_dynamic, points_back, snapshot_key


def source_claim(snapshot: VolumeSnapshot) -> Key | None:
    """The claim that the snapshot is being taken of. None once it is ready, or if we do not create its content."""
    name = snapshot.spec.source.persistent_volume_claim_name
    return Key(snapshot.metadata.namespace, name) if name and not snapshot.ready and is_dynamic(snapshot) else None


def _claim_being_read(content: VolumeSnapshotContent) -> Key | None:
    """The claim that a driver is snapshotting for this content right now, even if the snapshot has gone."""
    annotations, status = content.metadata.annotations, content.status
    if content.ready or SOURCE_CLAIM not in annotations:
        return None
    at_work = BEING_CREATED in annotations or (status and status.snapshot_handle and not status.error)
    return Key(snapshot_key(content).namespace, annotations[SOURCE_CLAIM]) if at_work else None


UNREADY_SNAPSHOTS_BY_CLAIM = Index(VolumeSnapshot, source_claim)
CONTENTS_BY_CLAIM_BEING_READ = Index(VolumeSnapshotContent, _claim_being_read)


def claims_of_content(content: VolumeSnapshotContent, cache: Cache) -> list[Key]:
    """The claims whose finalizer may depend on this content."""
    key = snapshot_key(content)
    snapshot = cache[VolumeSnapshot].get(key) if key.namespace else None
    return list(filter(None, (_claim_being_read(content), source_claim(snapshot) if snapshot else None)))


async def snapshot_using(claim: Key, ctx: Context) -> str | None:
    """The snapshot or content that still needs the claim, as text for a message, or None."""
    contents = ctx.cache[VolumeSnapshotContent]
    unseen = []
    for snapshot in ctx.cache[VolumeSnapshot].by(UNREADY_SNAPSHOTS_BY_CLAIM, claim, namespace=claim.namespace):
        content = contents.get(content_name(snapshot) or "")
        if content is None and ((snapshot.status and snapshot.status.error) or snapshot.metadata.deletion_timestamp):
            unseen.append(snapshot)
        # Without an error, its content or an error is about to reach the cache, and either wakes us.
        elif content is None or _is_under_way(content, snapshot):
            return f"snapshot {snapshot.metadata.name}"
    for orphan in contents.keys_by(CONTENTS_BY_CLAIM_BEING_READ, claim):
        return f"VolumeSnapshotContent {orphan.name}"
    for snapshot in unseen:
        content = await ctx.client.find(VolumeSnapshotContent, content_name(snapshot) or "")
        if content is not None and _is_under_way(content, snapshot):
            return f"snapshot {snapshot.metadata.name}"
    return None


def _is_under_way(content: VolumeSnapshotContent, snapshot: VolumeSnapshot) -> bool:
    """Whether the content is this snapshot's, is taken from a volume, and has not been ready yet."""
    if FOUND_DAMAGED in content.metadata.annotations:
        return False
    return points_back(content, snapshot) and not content.ready and content.spec.source.snapshot_handle is None
