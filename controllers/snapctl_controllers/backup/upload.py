"""Writing the files of a backup whose snapshots have ended, and working out its final status."""

from collections.abc import AsyncIterator, Sequence

from msgspec.structs import replace

from snapctl import Context, Key
from snapctl_controllers.api.backups import ApplicationBackup, BackupStatus, BackupVolume
from snapctl_controllers.archive import files
from snapctl_controllers.archive.files import Archive
from snapctl_controllers.backup.collector import (
    ObjectCollector,
    existing_namespaces,
    namespaces_to_back_up,
)
from snapctl_controllers.backup.snapshots import stored_snapshots
from snapctl_controllers.common import kinds, progress
from snapctl_controllers.common.kinds import Catalog, Manifest
from snapctl_controllers.common.progress import (
    FAILED,
    PARTIAL,
    SUCCESSFUL,
)

_TOO_LATE = "it was bound after the backup began; back up again"


async def upload(
    backup: ApplicationBackup, volumes: Sequence[BackupVolume], archive: Archive, trusted: bool, ctx: Context
) -> BackupStatus:
    """Write the backup's files, with metadata.json last. Returns the final status, which lists all of `volumes`."""
    good = [volume for volume in volumes if volume.status == SUCCESSFUL]
    failed = [volume for volume in volumes if volume.status != SUCCESSFUL]
    namespaces, entries = await namespaces_to_back_up(backup, trusted, ctx.client), progress.ResourceList()
    collector = ObjectCollector(backup.spec, trusted, await Catalog.discover(ctx.client), ctx.client)

    async def listed() -> AsyncIterator[Manifest]:
        async for obj in collector.objects(namespaces, volumes):
            entries.add(kinds.entry_of(obj, core="core"))
            yield obj

    await archive.write_objects(files.RESOURCES, listed())
    # Read after their objects: a namespace that began to go meanwhile has lost some of them.
    await archive.write_objects(files.NAMESPACES, existing_namespaces(namespaces, ctx.client))
    await archive.write_objects(files.CRDS, collector.definitions())
    classes = collector.named(kinds.STORAGE_CLASS, (volume.storage_class for volume in good))
    await archive.write_objects(files.STORAGE_CLASSES, classes)
    await archive.write_snapshots(await stored_snapshots(good, archive.origin, trusted, ctx))
    failed += [
        BackupVolume(namespace=key.namespace, persistent_volume_claim=key.name, status=FAILED, reason=_TOO_LATE)
        for key in collector.late_claims
    ]
    reason = describe_failures(failed) if failed else f"backed up {entries.count} objects and {len(good)} volumes"
    status = replace(
        progress.final_status(backup.status or BackupStatus(), PARTIAL if failed else SUCCESSFUL, reason, ctx),
        volumes=volumes,
        backup_path=archive.origin.path,
        total_size=sum(volume.total_size or 0 for volume in good),
        resource_count=entries.count,
        failed_vol_count=len(failed),
        large_resource_enabled=entries.overflowed,
        resources=() if entries.overflowed else entries.kept,
    )
    await archive.write_metadata(replace(backup, status=status))
    return status


def describe_failures(failed: Sequence[BackupVolume]) -> str:
    """A message that names the first claim without a snapshot, and counts the others."""
    first = failed[0]
    others = f" (and {len(failed) - 1} more)" if len(failed) > 1 else ""
    return f"claim {Key(first.namespace, first.persistent_volume_claim)}{others} has no snapshot: {first.reason}"
