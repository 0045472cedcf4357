"""Creating the ApplicationBackup for `snapctl backup create`."""

from msgspec.structs import replace

from snapctl import AlreadyExistsError, ForbiddenError, SnapctlError
from snapctl_controllers.api.backups import ApplicationBackup, BackupSpec
from snapctl_controllers.commands.backup.following import follow
from snapctl_controllers.commands.backup.summary import BackupSummary, summarise
from snapctl_controllers.commands.common.creating import create_named
from snapctl_controllers.commands.common.locations import Location
from snapctl_controllers.commands.common.session import Session


async def create_backup(
    session: Session, name: str | None, spec: BackupSpec, wait: bool, timeout: float
) -> BackupSummary:
    """Create the backup, with defaults for the location and the namespaces, and perhaps wait for its end."""
    location = await _location(spec.backup_location, session)
    spec = replace(spec, backup_location=location, namespaces=spec.namespaces or [session.namespace])
    stem = spec.namespaces[0] if len(spec.namespaces) == 1 and spec.namespaces[0] != "*" else "backup"
    try:
        backup = await create_named(session, lambda it: ApplicationBackup(metadata=it, spec=spec), name, stem)
    except AlreadyExistsError:
        raise SnapctlError(f"backup {name} exists already; give another name, or none") from None
    return summarise(await follow(session, backup, timeout) if wait else backup)


async def _location(asked: str, session: Session) -> str:
    """The location that was asked for if it exists, or else the namespace's only one."""
    try:
        found = await session.client.list(Location, session.namespace)
    except ForbiddenError:
        if asked:
            return asked
        raise SnapctlError(f"you may not list the BackupLocations of {session.namespace}; give --location") from None
    names = [each.metadata.name for each in found if not each.metadata.deletion_timestamp]
    if asked in names or (len(names) == 1 and not asked):
        return asked or names[0]
    if not names:
        raise SnapctlError(f"namespace {session.namespace} has no BackupLocation; create one, or check -n")
    problem = f"no BackupLocation {asked}" if asked else "several BackupLocations"
    raise SnapctlError(f"namespace {session.namespace} has {problem}; give --location one of {', '.join(names)}")
