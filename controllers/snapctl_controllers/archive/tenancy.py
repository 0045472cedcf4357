"""Which namespace is trusted, and which files a backup may use.

A tenant can write a status and a bucket's contents, so neither ever leads outside the tenant's namespace.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from snapctl import Context, Key, Resource
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.keys import SYNCED_FROM
from snapctl_controllers.api.locations import BackupLocation
from snapctl_controllers.archive.locations import Bucket
from snapctl_controllers.archive.locations.opening import Settings, read_settings
from snapctl_controllers.archive.locations.restic_access import ResticAccess
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.names import NAMESPACE_NAME
from snapctl_controllers.common.progress import FINAL
from snapctl_controllers.common.unknown_fields import unknown_fields

_PATH = re.compile(rf"(?P<namespace>{NAMESPACE_NAME})/(?P<name>[a-z0-9][-.a-z0-9]{{0,252}})/(?P<uid>[-a-f0-9]{{36}})")


@dataclass(frozen=True)
class Origin:
    """The identity of the ApplicationBackup that first wrote a backup. It gives the path of the files in the bucket."""

    namespace: str
    name: str
    uid: str

    @staticmethod
    def parse(path: str) -> "Origin | None":
        """Parse NAMESPACE/NAME/UID, or return None."""
        found = _PATH.fullmatch(path)
        return Origin(**found.groupdict()) if found else None

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.name}/{self.uid}"


def is_synced(backup: ApplicationBackup) -> bool:
    """Whether the backup object was imported from a location, rather than taken in this cluster."""
    return _imported_from(backup) is not None


def declared_path(backup: ApplicationBackup) -> str:
    """The path of a backup's files: where it was imported from, else its own identity. `Tenancy.origin` checks it."""
    path = _imported_from(backup)
    return identity_of(backup).path if path is None else path


def identity_of(backup: ApplicationBackup) -> Origin:
    """The namespace, name and UID of the object itself."""
    return Origin(backup.metadata.namespace, backup.metadata.name, backup.metadata.uid)


def _imported_from(backup: ApplicationBackup) -> str | None:
    """The path that our sync or Stork's has imported the backup from, if any.

    Stork's leaves no mark: it creates a finished backup with a new UID, whose `status.backupPath` is the original's.
    It imports only within one namespace, so a path into another means nothing.
    """
    if SYNCED_FROM in backup.metadata.annotations:
        return backup.metadata.annotations[SYNCED_FROM]
    origin = Origin.parse(backup.status.backup_path) if backup.status and backup.status.stage == FINAL else None
    if origin is None or origin.namespace != backup.metadata.namespace or origin == identity_of(backup):
        return None
    return origin.path


@dataclass(frozen=True)
class Tenancy:
    """The settings that separate the administrator from tenants, and the checks that follow from them."""

    admin_namespace: str
    backup_root: Path | None
    ca_file: Path | None = None
    tenant_endpoints: Sequence[str] | None = None
    """The servers that a tenant's location may name, or None for any."""
    has_movers: bool = False

    def trusts(self, obj: Resource) -> bool:
        """Whether the object is in the admin namespace."""
        return obj.metadata.namespace == self.admin_namespace

    def origin(self, backup: ApplicationBackup) -> Origin:
        """The backup's origin. Raises `FatalError` if a tenant's backup points at another namespace's files."""
        origin, home = Origin.parse(declared_path(backup)), backup.metadata.namespace
        if origin is None or not (self.trusts(backup) or origin.namespace == home):
            raise FatalError(f"{SYNCED_FROM} of backup {backup.metadata.name} must be {home}/NAME/UID; let sync set it")
        return origin

    def may_cover(self, origin: Origin, namespace: str) -> bool:
        """Whether a backup of this origin can hold anything of the namespace, whatever its files say."""
        return origin.namespace in (namespace, self.admin_namespace)

    async def open(self, location: BackupLocation, ctx: Context) -> Bucket:
        """Open the location's bucket, with the rights of the namespace that the location is in."""
        return await (await self._settings(location, ctx)).open(self.backup_root, self.ca_file)

    async def restic_access(self, location: BackupLocation, claim: Key, ctx: Context) -> ResticAccess:
        """The access to a claim's repository in the location, after the same checks as for `open`."""
        settings = await self._settings(location, ctx)
        await settings.open(self.backup_root, self.ca_file)
        return settings.for_restic(claim, self.ca_file)

    async def _settings(self, location: BackupLocation, ctx: Context) -> Settings:
        if unknown := await unknown_fields(location, "location", ctx.client):  # a misspelt key would mean plaintext
            raise FatalError(
                f"BackupLocation {location.metadata.name}: {', '.join(unknown)} is not supported; correct it"
            )
        settings = await read_settings(location, ctx.client, trusted=self.trusts(location))
        if self.tenant_endpoints is not None and not settings.trusted:
            settings.check_endpoint(self.tenant_endpoints)
        return settings


async def location_of(backup: ApplicationBackup, ctx: Context) -> BackupLocation:
    """Read the backup's BackupLocation live. Raises `FatalError` if there is none."""
    name = backup.spec.backup_location
    location = await ctx.client.find(BackupLocation, name, backup.metadata.namespace)
    if location is None:
        raise FatalError(f"BackupLocation {name!r} of backup {backup.metadata.name} does not exist; create it")
    return location
