"""Saving the handles of a deleted backup's snapshots that are not ours to delete, before its files go.

Those are the snapshots that Stork took, that were taken in another cluster, or whose content someone has removed.
"""

from collections.abc import Sequence

from snapctl import Context, printable
from snapctl_controllers.api import VolumeSnapshotContent
from snapctl_controllers.api.backups import CSI_DRIVER, NO_DRIVER, ApplicationBackup, BackupVolume
from snapctl_controllers.api.keys import BACKUP_UID, CONTENT_OPTION
from snapctl_controllers.api.records import KeptSnapshot
from snapctl_controllers.archive import kept_snapshots
from snapctl_controllers.archive.files import Archive, SnapshotsFile
from snapctl_controllers.archive.locations import Bucket, MissingFileError
from snapctl_controllers.archive.tenancy import Origin
from snapctl_controllers.archive.transfers import is_only_in_bucket
from snapctl_controllers.common.binding import driver_and_handle, snapshot_key
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.progress import PARTIAL, SUCCESSFUL

_HANDLES_IN_WARNING = 3


async def save_foreign_handles(
    backup: ApplicationBackup, bucket: Bucket, origin: Origin, ours: Sequence[VolumeSnapshotContent], ctx: Context
) -> None:
    """List in the location each of the backup's snapshots that is not among `ours`, and say where in a Warning.

    Raises `FatalError` if there may be one, but the files that name it cannot be read.
    """
    path, kept = kept_snapshots.path_of(origin, ctx.namespace), []
    if path not in await kept_snapshots.list_paths(bucket, ctx.namespace):  # an earlier attempt knew more
        kept = await _foreign_snapshots(backup, Archive(bucket, origin), ours)
        if not kept:
            return
        await kept_snapshots.write_list(bucket, origin, ctx.namespace, kept)
    message = (
        "its snapshots that this controller cannot show to be its own are not deleted from storage; "
        f"their handles are in the file {path} of BackupLocation {backup.spec.backup_location}"
    )
    if kept:
        more = f" and {len(kept) - _HANDLES_IN_WARNING} more" if len(kept) > _HANDLES_IN_WARNING else ""
        message += f": {', '.join(printable(each.handle[:200]) for each in kept[:_HANDLES_IN_WARNING])}{more}"
    ctx.log.warning(message)
    ctx.warn("SnapshotsKept", message)


async def _foreign_snapshots(
    backup: ApplicationBackup, archive: Archive, ours: Sequence[VolumeSnapshotContent]
) -> list[KeptSnapshot]:
    """The snapshots that the backup's files or its status name, other than `ours`."""
    volumes = [
        each for each in (backup.status.volumes if backup.status else ()) if each.status in (SUCCESSFUL, PARTIAL)
    ]
    try:
        stored = await archive.read_metadata()
        snapshots = await _read_snapshots(archive)
    except FatalError:
        names = {content.metadata.name for content in ours}
        is_abridged = backup.status and backup.status.large_resource_enabled and not ours
        if is_abridged or any(volume.options.get(CONTENT_OPTION) not in names for volume in volumes):
            raise
        return []
    volumes = list(stored.status.volumes) if stored and stored.status else volumes
    by_id, deleted = {volume.backup_id: volume for volume in volumes}, set(map(driver_and_handle, ours))
    kept = [_kept(each, each.driver_name, each.backup_id) for each in volumes if _is_of_storks_driver(each)]
    for backup_id, content in snapshots.volume_snapshot_contents.items():
        found, snapshot = driver_and_handle(content), snapshots.volume_snapshots.get(backup_id)
        # Without valid metadata, this may be a second attempt, and the first has deleted the snapshots that we took.
        may_be_deleted = stored is None and snapshot is not None and BACKUP_UID in snapshot.metadata.labels
        was_dropped = backup_id in by_id and is_only_in_bucket(by_id[backup_id])
        if found and found not in deleted and not (may_be_deleted or was_dropped):
            kept.append(_kept(by_id.get(backup_id) or BackupVolume(namespace=snapshot_key(content).namespace), *found))
    return kept


async def _read_snapshots(archive: Archive) -> SnapshotsFile:
    try:
        return await archive.read_snapshots()
    except MissingFileError:  # Stork writes it only for CSI volumes
        return SnapshotsFile()


def _is_of_storks_driver(volume: BackupVolume) -> bool:
    """Whether one of Stork's own drivers, such as Portworx's, holds the volume's data. Its handle is `backupID`."""
    return bool(volume.backup_id) and volume.status == SUCCESSFUL and volume.driver_name not in (CSI_DRIVER, NO_DRIVER)


def _kept(volume: BackupVolume, driver: str, handle: str) -> KeptSnapshot:
    return KeptSnapshot(namespace=volume.namespace, claim=volume.persistent_volume_claim, driver=driver, handle=handle)
