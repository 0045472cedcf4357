"""Finding the backup that a user named, and the fields that every `snapctl backup` command prints of one."""

from datetime import datetime
from typing import cast

from snapctl import SnapctlError
from snapctl_controllers.api.backups import ApplicationBackup, BackupStatus
from snapctl_controllers.commands.common.bucket_data import VerificationReport, data_in_bucket, verification_of
from snapctl_controllers.commands.common.display import Report
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.stored_data import created_at
from snapctl_controllers.commands.common.targets import Target
from snapctl_controllers.common.progress import FINAL, PENDING, is_usable


class BackupSummary(Report):
    """One backup. `time` is when it began, which for an imported one is before its object was created."""

    namespace: str
    name: str
    status: str
    reason: str
    time: datetime
    location: str
    namespaces: list[str]
    data_in_bucket: str | None
    verification: VerificationReport | None


def summarise(backup: ApplicationBackup) -> BackupSummary:
    status = backup.status or BackupStatus()
    return BackupSummary(
        namespace=backup.metadata.namespace,
        name=backup.metadata.name,
        status="Terminating" if backup.metadata.deletion_timestamp else status.status or PENDING,
        reason=status.reason,
        time=status.trigger_timestamp or created_at(backup),
        location=backup.spec.backup_location,
        namespaces=namespaces_of(backup),
        data_in_bucket=data_in_bucket(backup),
        verification=verification_of(backup),
    )


def namespaces_of(backup: ApplicationBackup) -> list[str]:
    """The namespaces that the backup names, or lists something of."""
    status = backup.status or BackupStatus()
    listed = {each.namespace for each in status.resources} | {each.namespace for each in status.volumes}
    return sorted({*backup.spec.namespaces, *listed} - {"", "*"})


async def find_backup(session: Session, target: Target) -> ApplicationBackup:
    return cast(ApplicationBackup, (await session.find_target(target))[0])


async def find_usable_backup(session: Session, target: Target) -> ApplicationBackup:
    """Get the backup, and raise unless it can be read from its location."""
    backup = await find_backup(session, target)
    if backup.metadata.deletion_timestamp:
        state = "is being deleted"
    elif is_usable(backup.status):
        return backup
    else:
        state = "has failed" if backup.status and backup.status.stage == FINAL else "has not finished"
    raise SnapctlError(f"backup {target.name} {state}; see snapctl why backup/{target.name} -n {session.namespace}")
