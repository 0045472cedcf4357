"""The backups that hold some claims, as restore points."""

from collections.abc import Sequence

from snapctl import Key
from snapctl_controllers.api.backups import ApplicationBackup, BackupStatus, BackupVolume
from snapctl_controllers.api.keys import BACKUP_SCHEDULE_NAME
from snapctl_controllers.commands.common.applications import Application
from snapctl_controllers.commands.common.bucket_data import damage_to, omits_volumes, verification_of
from snapctl_controllers.commands.common.locations import Location, location_problem
from snapctl_controllers.commands.common.restore_points import BACKUP, MANUAL, READY, SCHEDULED, Point, Verdict, worst
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.stored_data import DAMAGED, IN_DOUBT, UNLISTED, StoredData, created_at
from snapctl_controllers.common.progress import FINAL, PARTIAL, SUCCESSFUL, is_usable


async def read_backup_points(session: Session, application: Application, data: StoredData) -> dict[str, Point]:
    """The points of the backups that the user may list, in any namespace, by their UIDs."""
    backups = await session.list(ApplicationBackup, quiet=True)
    if backups is None:
        backups = await session.list(ApplicationBackup, session.namespace, quiet=True)
        where = "" if backups is None else " of other namespaces"
        session.warn(f"the backups{where} are not counted: listing applicationbackups is forbidden")
    locations, points = dict[str, Sequence[Location] | None](), {}
    for backup in backups or ():
        found = {name: _volume(backup, Key(session.namespace, name), application, data) for name in application.names}
        if volumes := {name: volume for name, volume in found.items() if volume}:
            home, schedule = backup.metadata.namespace, backup.metadata.annotations.get(BACKUP_SCHEDULE_NAME, "")
            if home not in locations:
                locations[home] = await session.list(Location, home, quiet=True)
            problem = location_problem(backup.spec.backup_location, locations[home])
            verdict = _of_backup(backup) or worst(
                [*map(_of_volume, volumes.values()), Verdict("NotReady", problem) if problem else Verdict()]
            )
            time = (backup.status and backup.status.trigger_timestamp) or created_at(backup)
            origin = SCHEDULED if schedule else MANUAL
            points[backup.metadata.uid] = Point(
                BACKUP, home, backup.metadata.name, time.replace(microsecond=0), verdict, origin, schedule, [*volumes]
            )
    return points


def _volume(backup: ApplicationBackup, key: Key, application: Application, data: StoredData) -> BackupVolume | None:
    """The backup's entry for a claim of this name, which may have been deleted or replaced since."""
    if volume := data.volumes_of(backup).get(key):
        return volume
    claim, spec = application.claims.get(key.name), backup.spec
    if claim and (volume := data.volume_of(claim, backup)) and volume.status == SUCCESSFUL:
        return volume
    if not (omits_volumes(backup) and (spec.namespace_selector or {"*", key.namespace} & set(spec.namespaces))):
        return None
    damage = damage_to(key, verification_of(backup))
    return BackupVolume(status=DAMAGED, reason=damage) if damage else BackupVolume(status=UNLISTED)


def _of_backup(backup: ApplicationBackup) -> Verdict | None:
    """Why nothing can be restored from the backup, if that is so."""
    status = backup.status or BackupStatus()
    if backup.metadata.deletion_timestamp:
        return Verdict("Deleting", "it is being deleted")
    if is_usable(status):
        return None
    return Verdict("Failed", status.reason) if status.stage == FINAL else Verdict("NotReady", "it has not finished")


def _of_volume(volume: BackupVolume) -> Verdict:
    if volume.status == SUCCESSFUL:
        return Verdict()
    if volume.status == UNLISTED:
        return Verdict("Unknown", "the backup is too large for its status to say whether it holds the data")
    if volume.status == PARTIAL:
        return Verdict(READY, f"it has only a storage snapshot of {volume.persistent_volume_claim}: {volume.reason}")
    cause = ": ".join(filter(None, [volume.persistent_volume_claim, volume.reason or volume.status]))
    return Verdict(volume.status if volume.status in (DAMAGED, IN_DOUBT) else "Failed", cause)
