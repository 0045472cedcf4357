"""Deleting a restore's temporary snapshots and contents. The data stays, since it belongs to the backup."""

from snapctl import Context
from snapctl_controllers.api import VolumeSnapshotContent
from snapctl_controllers.api.backups import ApplicationRestore
from snapctl_controllers.api.keys import RESTORE_UID
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.archive.contents import restore_of
from snapctl_controllers.common.binding import snapshot_key
from snapctl_controllers.common.indexes import PENDING_CLAIMS_BY_SNAPSHOT
from snapctl_controllers.common.progress import FINAL
from snapctl_controllers.volumes.lending import take_back


async def reconcile_leftover(content: VolumeSnapshotContent, ctx: Context) -> None:
    """Delete a temporary content and its snapshot, once the restore has ended and no pending claim needs them."""
    owner, key = restore_of(content), snapshot_key(content)
    if owner is None or content.metadata.deletion_timestamp or ctx.cache[Claim].by(PENDING_CLAIMS_BY_SNAPSHOT, key):
        return
    if _is_under_way(ctx.cache[ApplicationRestore].get(owner), content):
        return
    if _is_under_way(await ctx.client.find(ApplicationRestore, owner), content):
        return
    if await ctx.cache[Claim].by_live(PENDING_CLAIMS_BY_SNAPSHOT, key, namespace=key.namespace):
        return
    await take_back(content, ctx.client)


def _is_under_way(restore: ApplicationRestore | None, content: VolumeSnapshotContent) -> bool:
    """Whether this is the restore that created the content, and it has not finished."""
    if restore is None or restore.metadata.uid != content.metadata.labels[RESTORE_UID]:
        return False
    return restore.status is None or restore.status.stage != FINAL
