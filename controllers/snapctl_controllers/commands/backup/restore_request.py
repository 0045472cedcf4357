"""What `snapctl backup restore` was asked for, and the checks of that against the backup."""

from collections.abc import Mapping
from dataclasses import dataclass

from snapctl import SnapctlError
from snapctl_controllers.api.backups import ApplicationBackup, BackupStatus
from snapctl_controllers.commands.backup.summary import find_usable_backup, namespaces_of
from snapctl_controllers.commands.common.bucket_data import omits_volumes, verification_of
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.targets import Target


@dataclass(frozen=True)
class RestoreRequest:
    """The backup's name, and the flags that decide what its restore does."""

    target: Target
    namespaces: Mapping[str, str]
    storage_classes: Mapping[str, str]
    replace: bool
    from_bucket: bool
    confirmed_uid: str = ""
    """The backup that the user was asked about. Its name may since mean another, even in another cluster."""

    async def checked_backup(self, session: Session) -> ApplicationBackup:
        """Get the backup. Raises for what cannot work, and warns of what looks wrong."""
        backup = await find_usable_backup(session, self.target)
        name, held = self.target.name, namespaces_of(backup)
        if self.confirmed_uid not in ("", backup.metadata.uid):
            raise SnapctlError(
                f"backup {name} is no longer the one that you confirmed, so nothing was changed; "
                "check the context, and run the command again"
            )
        for old in sorted(self.namespaces.keys() - held):
            if not (backup.spec.namespace_selector or "*" in backup.spec.namespaces):
                raise SnapctlError(f"backup {name} has no namespace {old}; in --to-namespace, name {' or '.join(held)}")
            session.warn(f"backup {name} lists nothing of namespace {old}; check --to-namespace")
        classes = {each.storage_class for each in (backup.status or BackupStatus()).volumes}
        for old in () if omits_volumes(backup) else sorted(self.storage_classes.keys() - classes):
            session.warn(f"no volume of backup {name} has the StorageClass {old}; check --storage-class")
        if (verified := verification_of(backup)) and verified.result == "Damaged":
            session.warn(f"backup {name} was found damaged, so the restore may fail: {verified.message}")
        return backup
