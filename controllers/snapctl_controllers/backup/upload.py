"""Writing a backup's files, and working out its final status."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sequence

from msgspec.structs import replace

from snapctl import Context, Key
from snapctl_controllers.api.backups import ApplicationBackup, BackupStatus, BackupVolume
from snapctl_controllers.archive import files
from snapctl_controllers.archive.files import Archive, SnapshotsFile
from snapctl_controllers.archive.stored_form import cleaned
from snapctl_controllers.backup.collector import (
    ObjectCollector,
    chosen_namespaces,
    describe_missing,
    existing_namespaces,
    required_namespaces,
)
from snapctl_controllers.backup.snapshots import stored_snapshots
from snapctl_controllers.backup.stored_claims import StoredClaims
from snapctl_controllers.common import kinds, progress
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.kinds import Catalog, Manifest
from snapctl_controllers.common.left_out import first_few
from snapctl_controllers.common.progress import FAILED, PARTIAL, SUCCESSFUL

_MAX_GAPS = 10


async def upload(
    backup: ApplicationBackup, volumes: Sequence[BackupVolume], archive: Archive, trusted: bool, ctx: Context
) -> BackupStatus:
    """Write the backup's files, all but metadata.json. Returns the status for that, which lists all of `volumes`."""
    client, entries, claims = ctx.client, progress.ResourceList(), StoredClaims(volumes, backup.spec)
    # A namespace with snapshots stays in the backup, even if the selector has stopped matching it.
    asked = {*await chosen_namespaces(backup, trusted, client), *(each.namespace for each in volumes if trusted)}
    namespaces = await required_namespaces(sorted(asked), client)
    collector = ObjectCollector(backup, claims, trusted, await Catalog.discover(client), client)

    async def listed() -> AsyncIterator[Manifest]:
        async for obj in collector.objects(list(namespaces)):
            entries.add(kinds.entry_of(obj, core="core"))
            yield obj

    await archive.write_objects(files.RESOURCES, listed())
    missing = sorted(asked - namespaces.keys())
    # Read again after their objects: a namespace that began to go meanwhile has lost some of them.
    going = sorted(namespaces.keys() - (await existing_namespaces(namespaces, client)).keys())
    collector.check_named_objects([*missing, *going])
    await archive.write_objects(files.NAMESPACES, _stream(namespaces.values()))
    needed = collector.dependencies
    await archive.write_objects(files.CRDS, _cleaned(needed.named(kinds.CRD, needed.definitions)))
    classes = needed.named(kinds.STORAGE_CLASS, needed.storage_classes)
    await archive.write_objects(files.STORAGE_CLASSES, _cleaned(classes))
    volumes = await _write_snapshots(claims.volumes, archive, trusted, ctx)

    good = [volume for volume in volumes if volume.status == SUCCESSFUL]
    failed = [volume for volume in volumes if volume.status != SUCCESSFUL]
    gaps = [
        *([describe_missing(missing)] if missing else []),
        *([f"namespace {first_few(going)} was deleted while it was read, so it may lack objects"] if going else []),
        *([describe_failures(failed)] if failed else []),
        *collector.gaps,
    ]
    more = f"{len(gaps) - _MAX_GAPS} more kinds are not backed up" if len(gaps) > _MAX_GAPS else ""
    done = f"backed up {entries.count} objects and {len(good)} volumes"
    reason = "; ".join(filter(None, [*gaps[:_MAX_GAPS], more, done, collector.left_out.summary]))
    return replace(
        progress.final_status(backup.status or BackupStatus(), PARTIAL if gaps else SUCCESSFUL, reason, ctx),
        volumes=volumes,
        backup_path=archive.origin.path,
        total_size=sum(volume.total_size or 0 for volume in good),
        resource_count=entries.count,
        failed_vol_count=len(failed),
        large_resource_enabled=entries.overflowed,
        resources=() if entries.overflowed else entries.kept,
    )


def describe_failures(failed: Sequence[BackupVolume]) -> str:
    """A message that names the first claim whose data the backup lacks, and counts the others."""
    first = failed[0]
    others = f" (and {len(failed) - 1} more)" if len(failed) > 1 else ""
    return f"claim {Key(first.namespace, first.persistent_volume_claim)}{others} has no snapshot: {first.reason}"


async def _write_snapshots(
    volumes: Sequence[BackupVolume], archive: Archive, trusted: bool, ctx: Context
) -> list[BackupVolume]:
    """Write snapshots.json, and return the volumes. One whose snapshot has gone meanwhile is Failed."""
    checked, parts = [], []
    for volume in volumes:
        try:
            if volume.status == SUCCESSFUL:
                parts.append(await stored_snapshots([volume], archive.origin, trusted, ctx))
            checked.append(volume)
        except FatalError as error:
            checked.append(replace(volume, status=FAILED, reason=progress.describe_error(error)))
    await archive.write_snapshots(
        SnapshotsFile(
            volume_snapshots=dict(item for part in parts for item in part.volume_snapshots.items()),
            volume_snapshot_contents=dict(item for part in parts for item in part.volume_snapshot_contents.items()),
            volume_snapshot_classes=dict(item for part in parts for item in part.volume_snapshot_classes.items()),
        )
    )
    return checked


async def _stream(objects: Iterable[Manifest]) -> AsyncIterator[Manifest]:
    for obj in objects:
        yield obj


async def _cleaned(objects: AsyncIterable[Manifest]) -> AsyncIterator[Manifest]:
    async for obj in objects:
        yield cleaned(obj)
