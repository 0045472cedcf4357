"""Who is trusted, and where a backup's files are. Nothing here rests on a status or on a bucket."""

import re
from dataclasses import dataclass
from pathlib import Path

from snapctl import Context, Resource
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.keys import SYNCED_FROM
from snapctl_controllers.api.locations import BackupLocation
from snapctl_controllers.archive.locations import Bucket, open_location
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.names import NAMESPACE_NAME
from snapctl_controllers.common.unknown_fields import unknown_fields

_PATH = re.compile(rf"(?P<namespace>{NAMESPACE_NAME})/(?P<name>[a-z0-9][-.a-z0-9]{{0,252}})/(?P<uid>[-a-f0-9]{{36}})")


@dataclass(frozen=True)
class Origin:
    """The backup object that made some files and snapshots."""

    namespace: str
    name: str
    uid: str

    @staticmethod
    def parse(path: str) -> "Origin | None":
        found = _PATH.fullmatch(path)
        return Origin(**found.groupdict()) if found else None

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.name}/{self.uid}"


def is_synced(backup: ApplicationBackup) -> bool:
    return SYNCED_FROM in backup.metadata.annotations


def declared_path(backup: ApplicationBackup) -> str:
    metadata = backup.metadata
    return metadata.annotations.get(SYNCED_FROM, Origin(metadata.namespace, metadata.name, metadata.uid).path)


@dataclass(frozen=True)
class Tenancy:
    admin_namespace: str
    backup_root: Path | None

    def trusts(self, obj: Resource) -> bool:
        return obj.metadata.namespace == self.admin_namespace

    def origin(self, backup: ApplicationBackup) -> Origin:
        origin, home = Origin.parse(declared_path(backup)), backup.metadata.namespace
        if origin is None or not (self.trusts(backup) or origin.namespace == home):
            raise FatalError(f"{SYNCED_FROM} of backup {backup.metadata.name} must be {home}/NAME/UID; let sync set it")
        return origin

    async def open(self, location: BackupLocation, ctx: Context) -> Bucket:
        if unknown := await unknown_fields(location, "location", ctx.client):  # a misspelt key would mean plaintext
            raise FatalError(
                f"BackupLocation {location.metadata.name}: {', '.join(unknown)} is not supported; correct it"
            )
        return await open_location(location, ctx.client, backup_root=self.backup_root, trusted=self.trusts(location))


async def location_of(backup: ApplicationBackup, ctx: Context) -> BackupLocation:
    name = backup.spec.backup_location
    location = await ctx.client.find(BackupLocation, name, backup.metadata.namespace)
    if location is None:
        raise FatalError(f"BackupLocation {name!r} of backup {backup.metadata.name} does not exist; create it")
    return location
