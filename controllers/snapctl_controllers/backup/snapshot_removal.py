"""Deleting a backup's snapshots from storage: all of them with the backup, or those whose data is in the bucket."""

from collections.abc import Sequence

from snapctl import Context, Index, Key
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.keys import BACKUP_UID, BEING_DELETED, CONTENT_FINALIZER, CONTENT_OPTION, TRANSFER
from snapctl_controllers.archive.contents import owner_of, restore_of
from snapctl_controllers.archive.files import Archive
from snapctl_controllers.archive.tenancy import Origin, Tenancy, is_synced, location_of
from snapctl_controllers.archive.transfers import is_only_in_bucket
from snapctl_controllers.backup.validation import keeps_snapshots
from snapctl_controllers.common.binding import driver_and_handle, points_back, snapshot_key
from snapctl_controllers.common.progress import is_usable
from snapctl_controllers.common.stale_cache import UNCACHED_RECHECK_SECONDS

CONTENTS_BY_BACKUP = Index(VolumeSnapshotContent, lambda content: content.metadata.labels.get(BACKUP_UID))


async def own_contents(origin: Origin, ctx: Context) -> list[VolumeSnapshotContent]:
    """The contents that say that they are the backup's, and are not being deleted."""
    labelled = await ctx.client.list(VolumeSnapshotContent, labels={BACKUP_UID: origin.uid})
    return [each for each in labelled if owner_of(each) == origin and each.metadata.deletion_timestamp is None]


async def delete_contents(ours: Sequence[VolumeSnapshotContent], ctx: Context) -> str | None:
    """Delete contents with their snapshots and data.

    Returns None once all are deleted. Otherwise it asks for another pass, and returns who still needs one, or "".
    """
    if not ours:
        return None
    handles, names = set(filter(None, map(driver_and_handle, ours))), {each.metadata.name for each in ours}
    others = [
        each
        async for each in ctx.client.iterate(VolumeSnapshotContent)
        if driver_and_handle(each) in handles and each.metadata.name not in names
    ]
    waiting = None
    for content in ours:
        sharers = [each for each in others if driver_and_handle(each) == driver_and_handle(content)]
        if borrower := next(filter(None, map(_borrower, sharers)), None):
            waiting = borrower
        elif await _delete_snapshot_of(content, ctx):
            waiting = waiting or ""
        else:
            await _delete_content(content, sharers, ctx)
    if waiting is not None:
        ctx.requeue_after(UNCACHED_RECHECK_SECONDS)
    return waiting


async def drop_copied_snapshots(backup: ApplicationBackup, tenancy: Tenancy, ctx: Context) -> None:
    """Delete the snapshots that a finished backup no longer wants. Its files, not its status, say which are copied."""
    if not (backup.status and is_usable(backup.status)) or is_synced(backup) or keeps_snapshots(backup.spec):
        return
    kept = {volume.options.get(CONTENT_OPTION) for volume in backup.status.volumes}
    cached = ctx.cache[VolumeSnapshotContent].by(CONTENTS_BY_BACKUP, backup.metadata.uid, skip_unreadable=True)
    if all(each.metadata.name in kept or each.metadata.deletion_timestamp for each in cached):
        return
    origin = tenancy.origin(backup)
    stored = await Archive(await tenancy.open(await location_of(backup, ctx), ctx), origin).read_metadata()
    volumes = stored.status.volumes if stored and stored.status else ()
    copied = {Key(each.namespace, each.backup_id) for each in volumes if is_only_in_bucket(each)}
    await delete_contents([each for each in await own_contents(origin, ctx) if snapshot_key(each) in copied], ctx)


def _borrower(content: VolumeSnapshotContent) -> str:
    """The restore or the transfer that this content is lent to, or ""."""
    if restore := restore_of(content):
        return f"restore {restore}"
    return f"transfer {content.metadata.labels[TRANSFER]}" if TRANSFER in content.metadata.labels else ""


async def _delete_snapshot_of(content: VolumeSnapshotContent, ctx: Context) -> bool:
    """Delete the content's VolumeSnapshot, and return whether there still was one.

    The snapshot controller keeps it for as long as a claim restores from it.
    """
    key = snapshot_key(content)
    snapshot = await ctx.client.find(VolumeSnapshot, key)
    if snapshot is None or not points_back(content, snapshot):
        return False
    await ctx.client.delete(snapshot)
    return True


async def _delete_content(content: VolumeSnapshotContent, sharers: list[VolumeSnapshotContent], ctx: Context) -> None:
    """Delete a content, and its data too unless other contents (`sharers`) name the same data."""
    if sharers:
        ctx.warn("DataKept", f"content {sharers[0].metadata.name} names the same snapshot, so that stays in storage")
    finalizers = list(dict.fromkeys([*content.metadata.finalizers, CONTENT_FINALIZER]))
    patch = {
        "metadata": {"annotations": {BEING_DELETED: "yes"}, "finalizers": finalizers},
        "spec": {"deletionPolicy": "Retain" if sharers else "Delete"},
    }
    await ctx.client.delete(await ctx.client.patch(content, patch))
