"""Opening the backup that a restore reads, and deciding how far to trust it."""

from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from snapctl import Context, Kind
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore, BackupStatus, RestoreSpec
from snapctl_controllers.api.keys import TRUSTED_BUCKET
from snapctl_controllers.archive.files import NAMESPACES, RESOURCES, Archive
from snapctl_controllers.archive.stored_form import ties_of
from snapctl_controllers.archive.tenancy import Tenancy, is_synced, location_of
from snapctl_controllers.common import kinds
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.common.left_out import LeftOut
from snapctl_controllers.common.progress import is_usable


@dataclass(frozen=True)
class BackupSource:
    """The backup that a restore reads: its files, its stored status, and how far it is trusted."""

    spec: RestoreSpec
    archive: Archive
    stored: BackupStatus
    synced: bool
    """True if the backup was imported from a location."""
    by_admin: bool
    """True if the restore is in the admin namespace."""
    trusted: bool
    """True if both the restore and its backup are in the admin namespace.

    A tenant's files get a tenant's rights, whoever restores them.
    """
    mapping: Mapping[str, str]
    """The new name of each namespace to restore."""
    location_secret: tuple[str, str]
    """The namespace and name of the location's Secret, which the restore must not replace."""
    began: datetime
    """When the restore was created, by the API server's clock."""
    location: str

    @staticmethod
    async def open(restore: ApplicationRestore, tenancy: Tenancy, ctx: Context) -> "BackupSource":
        """Find the restore's backup and open its files. Raises `FatalError` if this restore may not use it."""
        spec, home, by_admin = restore.spec, restore.metadata.namespace, tenancy.trusts(restore)
        if not by_admin and spec.namespace_mapping not in ({}, {home: home}):
            raise FatalError(
                f"a restore in {home} may write only that namespace; "
                f"remove spec.namespaceMapping, or create the restore in {tenancy.admin_namespace}"
            )
        backup = await _finished_backup(restore, ctx)
        origin, location = tenancy.origin(backup), await location_of(backup, ctx)
        archive = Archive(await tenancy.open(location, ctx), origin)
        record = await archive.read_metadata()
        if record is None or record.status is None:
            raise FatalError(f"backup {spec.backup_name} did not finish, or its files are gone; use another backup")
        trusted = by_admin and origin.namespace == tenancy.admin_namespace
        if trusted and is_synced(backup) and location.metadata.annotations.get(TRUSTED_BUCKET) != "true":
            raise FatalError(
                f"only its bucket says that backup {spec.backup_name} is an administrator's; if no tenant can write "
                f"there, annotate BackupLocation {location.metadata.name} with {TRUSTED_BUCKET}=true and restore again"
            )
        held = [each["metadata"]["name"] async for each in objects_of_kind(archive, NAMESPACES, kinds.NAMESPACE)]
        held = held if trusted else [origin.namespace]
        for name in spec.namespace_mapping.keys() - set(held):
            raise FatalError(f"spec.namespaceMapping: backup {spec.backup_name} has no namespace {name!r}; correct it")
        mapping = spec.namespace_mapping or {name: name for name in held}
        secret = home, location.location.secret_config
        began = restore.metadata.creation_timestamp or ctx.now()
        return BackupSource(
            spec,
            archive,
            record.status,
            is_synced(backup),
            by_admin,
            trusted,
            mapping,
            secret,
            began,
            location.metadata.name,
        )

    async def objects(self, left_out: LeftOut | None = None) -> AsyncIterator[Manifest]:
        """Yield the backup's objects that the restore asks for, as they were stored. `left_out` gets its Jobs."""
        included = self.spec.include_resources
        async for obj in self.archive.objects(RESOURCES):
            kind, namespace = kinds.built_in_kind(obj), obj["metadata"]["namespace"]
            is_named = not included or any(kinds.entry_matches(each, obj) for each in included)
            if kind == "PersistentVolume" or namespace not in ("", *self.mapping) or not is_named:
                continue
            if kind != "Job" or self.spec.include_optional_resource_types:
                ties_of(obj)  # a record that cannot be read fails the restore while it is planned
                yield obj
            elif left_out:
                left_out.add(obj, "spec.includeOptionalResourceTypes lacks Job")


def objects_of_kind(archive: Archive, name: str, kind: Kind[Manifest]) -> AsyncIterator[Manifest]:
    """Yield the objects of a file that holds only one kind, with that kind filled in."""
    return archive.objects(name, {"apiVersion": kind.api_version, "kind": kind.name})


async def _finished_backup(restore: ApplicationRestore, ctx: Context) -> ApplicationBackup:
    """Read the restore's backup live. Raises `FatalError` if it is missing, unfinished or being deleted."""
    name = restore.spec.backup_name
    backup = await ctx.client.find(ApplicationBackup, name)
    if backup is None:
        raise FatalError(f"backup {name!r} does not exist in this namespace; correct spec.backupName")
    if backup.metadata.deletion_timestamp and not (restore.status and restore.status.stage):
        raise FatalError(f"backup {name} is being deleted; use another backup")
    # An imported backup may not have its status yet, so only its files can tell whether it finished.
    if not (is_usable(backup.status) or is_synced(backup)):
        raise FatalError(f"backup {name} did not finish; restore it once it is Successful, or use another backup")
    if restore.spec.backup_location not in ("", backup.spec.backup_location):
        raise FatalError(f"spec.backupLocation is not that of backup {name}, {backup.spec.backup_location}; remove it")
    return backup
