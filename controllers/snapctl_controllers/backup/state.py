"""The stored state of one backup during a pass: its status, its volumes and its rule record."""

from collections.abc import Sequence

from snapctl import ConflictError, Context, Key
from snapctl_controllers.api.backups import ApplicationBackup, BackupStatus, BackupVolume
from snapctl_controllers.api.records import PostRuleRecord
from snapctl_controllers.backup.volume_list import with_volumes
from snapctl_controllers.common.progress import FINAL
from snapctl_controllers.rules import record

FullLists = dict[str, Sequence[BackupVolume]]
"""All the volumes of each running backup that has too many for its status, by its UID, and those of its draft."""


class BackupState:
    """Writes to one backup, and holds its latest version."""

    def __init__(self, backup: ApplicationBackup, full_lists: FullLists, ctx: Context) -> None:
        self.backup, self._full_lists, self._ctx = backup, full_lists, ctx

    @property
    def status(self) -> BackupStatus:
        return self.backup.status or BackupStatus()

    @property
    def volumes(self) -> Sequence[BackupVolume] | None:
        """All of a running backup's volumes. None if the status lists only some, and another process knew the rest."""
        if self.status.large_resource_enabled:
            return self._full_lists.get(self.backup.metadata.uid)
        return self.status.volumes

    @property
    def drafted(self) -> Sequence[BackupVolume] | None:
        """The volumes in the backup's draft, once this process has read that."""
        return self._full_lists.get(f"{self.backup.metadata.uid}/draft")

    @drafted.setter
    def drafted(self, volumes: Sequence[BackupVolume]) -> None:
        self._full_lists[f"{self.backup.metadata.uid}/draft"] = volumes

    async def save(self, status: BackupStatus, volumes: Sequence[BackupVolume] | None = None) -> None:
        """Write the status, with as many of `volumes` as fit. Without `volumes`, its list stays as it is."""
        if volumes is not None:
            status = with_volumes(status, volumes)
            if status.large_resource_enabled:
                self._full_lists[self.backup.metadata.uid] = volumes
        self.backup = await self._ctx.client.set_status(self.backup, status)
        if status.stage == FINAL:
            self.forget_volumes()

    def forget_volumes(self) -> None:
        for key in (self.backup.metadata.uid, f"{self.backup.metadata.uid}/draft"):
            self._full_lists.pop(key, None)

    async def save_record(self, pending: PostRuleRecord | None) -> None:
        """Write the rule record, or remove it. Raises `ConflictError` if the backup has changed."""
        self.backup = await record.write(self.backup, pending, self._ctx)

    async def save_rule_outcome(self, pending: PostRuleRecord) -> None:
        """Write the record after a rule has run, whatever was edited meanwhile, so that the rule need not run again.

        Then it raises `ConflictError` if the edit matters to the rest of the pass.
        """
        before, self.backup = self.backup, await record.live(self.backup, self._ctx)
        if record.read(self.backup.metadata) != pending:
            await self.save_record(pending)
        if _essence(self.backup) != _essence(before):
            raise ConflictError(f"backup {Key.of(before)} has changed while its rule ran", 409)


def _essence(backup: ApplicationBackup) -> object:
    return backup.spec, backup.status, backup.metadata.deletion_timestamp
