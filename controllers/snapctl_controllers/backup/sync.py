"""Importing the backups that a location holds and this cluster does not know."""

from contextlib import suppress

from msgspec.structs import replace

from snapctl import AlreadyExistsError, ApiError, Context, Index, ObjectMeta, SnapctlError
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.keys import BACKUP_SCHEDULE_NAME, SYNCED_FROM
from snapctl_controllers.api.locations import BackupLocation
from snapctl_controllers.archive.files import METADATA, Archive
from snapctl_controllers.archive.locations.bucket import namespaces_in
from snapctl_controllers.archive.tenancy import Origin, Tenancy, declared_path, is_synced
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.names import valid_name
from snapctl_controllers.common.progress import FAILED, describe_error

BACKUPS_BY_PATH = Index(ApplicationBackup, declared_path)
_SYNC_SECONDS = 60


class BackupImporter:
    """Lists each location that has `sync` set once a minute, and creates an ApplicationBackup for each new backup."""

    def __init__(self, tenancy: Tenancy) -> None:
        self._tenancy = tenancy

    async def reconcile(self, location: BackupLocation, ctx: Context) -> None:
        if not location.location.sync or location.metadata.deletion_timestamp:
            return
        ctx.requeue_after(_SYNC_SECONDS)
        try:
            bucket = await self._tenancy.open(location, ctx)
            # An admin location imports the backups of every namespace, since a tenant's namespace may be gone.
            for namespace in await namespaces_in(bucket) if self._tenancy.trusts(location) else [ctx.namespace]:
                async for path in bucket.list(namespace):
                    folder, _, name = path.rpartition("/")
                    if name == METADATA and (origin := Origin.parse(folder)) and not _is_known(origin, location, ctx):
                        await self._try_import(Archive(bucket, origin), location, ctx)
        except SnapctlError as error:
            ctx.warn(FAILED, describe_error(error), lasting=True)
            raise

    async def _try_import(self, archive: Archive, location: BackupLocation, ctx: Context) -> None:
        """Import one archive. If that is refused, warn, so that the others are still imported."""
        try:
            await self._import(archive, location, ctx)
        except (FatalError, ApiError) as error:
            if isinstance(error, ApiError) and error.code not in (400, 403, 413, 422):
                raise
            ctx.warn(FAILED, f"cannot import {archive.origin.path}: {describe_error(error)}", lasting=True)

    async def _import(self, archive: Archive, location: BackupLocation, ctx: Context) -> None:
        """Create the ApplicationBackup for one archive, if that is complete. If the name is taken, add a hash."""
        stored = await archive.read_metadata()
        if stored is None:
            return
        origin = archive.origin
        spec = replace(stored.spec, backup_location=location.metadata.name, reclaim_policy="Retain")
        # Labels are not copied: with a schedule's label, a forged backup could push real ones out of retention.
        annotations = {SYNCED_FROM: origin.path}
        name = _name(stored, origin, location)
        for salt in ("", origin.uid):
            metadata = ObjectMeta(name=valid_name(name, salt=salt), annotations=annotations)
            with suppress(AlreadyExistsError):
                await ctx.client.create(ApplicationBackup(metadata=metadata, spec=spec))
                return
            if declared_path(await ctx.client.get(ApplicationBackup, metadata.name)) == origin.path:
                return
        raise FatalError(f"other backups have the names {valid_name(name)} and {metadata.name}; delete one of them")


def _is_known(origin: Origin, location: BackupLocation, ctx: Context) -> bool:
    """Whether the backup needs no import: its original object exists, or the location's namespace has a copy."""
    backups = ctx.cache[ApplicationBackup].by(BACKUPS_BY_PATH, origin.path, skip_unreadable=True)
    return any(each.metadata.namespace == location.metadata.namespace or not is_synced(each) for each in backups)


def _name(stored: ApplicationBackup, origin: Origin, location: BackupLocation) -> str:
    """The name for an imported backup: the original's, with its namespace and start time where those tell it apart."""
    name = origin.name if origin.namespace == location.metadata.namespace else f"{origin.namespace}-{origin.name}"
    began = stored.status.trigger_timestamp if stored.status else None
    return (
        name if BACKUP_SCHEDULE_NAME in stored.metadata.annotations or not began else f"{name}-{began:%Y-%m-%d-%H%M%S}"
    )
