"""Taking one ApplicationBackup through its stages: pre rule, snapshots, upload.

Each stage is stored in the status before its work begins, and can be repeated after a crash.
"""

from msgspec.structs import replace

from snapctl import Context
from snapctl_controllers.api.backups import ApplicationBackup, BackupStatus
from snapctl_controllers.archive.files import Archive
from snapctl_controllers.archive.tenancy import Tenancy, is_synced, location_of
from snapctl_controllers.backup.backup_rules import BackupRules
from snapctl_controllers.backup.collector import check_types, namespaces_to_back_up
from snapctl_controllers.backup.snapshots import BackupSnapshots
from snapctl_controllers.backup.upload import describe_failures, upload
from snapctl_controllers.backup.validation import check_backup
from snapctl_controllers.common import progress, specs
from snapctl_controllers.common.errors import Blocked, FatalError
from snapctl_controllers.common.kinds import Catalog
from snapctl_controllers.common.progress import (
    APPLICATIONS,
    FAILED,
    FINAL,
    IN_PROGRESS,
    PENDING,
    PRE_RULE,
    SUCCESSFUL,
    VOLUMES,
)
from snapctl_controllers.common.stale_cache import confirm_unchanged


class BackupReconciler:
    """Advances each unfinished ApplicationBackup."""

    def __init__(self, tenancy: Tenancy, backup_rules: BackupRules) -> None:
        self._tenancy, self._rules, self._snapshots = tenancy, backup_rules, BackupSnapshots()

    async def reconcile(self, backup: ApplicationBackup, ctx: Context) -> None:
        if backup.status is None or backup.status.stage != FINAL:
            await _BackupPass(backup, self._tenancy, self._rules, self._snapshots, ctx).run()


class _BackupPass:
    """One pass over one backup. It holds the latest version of the backup as the status is saved."""

    def __init__(
        self,
        backup: ApplicationBackup,
        tenancy: Tenancy,
        backup_rules: BackupRules,
        snapshots: BackupSnapshots,
        ctx: Context,
    ) -> None:
        self._backup, self._tenancy, self._rules, self._snapshots = backup, tenancy, backup_rules, snapshots
        self._ctx = ctx
        self._trusted = tenancy.trusts(backup)

    @property
    def _status(self) -> BackupStatus:
        return self._backup.status or BackupStatus()

    async def run(self) -> None:
        """Advance as far as possible. An error is retried, unless it is fatal or the stage has timed out."""
        if self._status.last_update_timestamp is None:
            status = replace(self._status, trigger_timestamp=self._backup.metadata.creation_timestamp)
            await self._save(progress.enter_stage(status, status.stage, self._ctx))
        error = await progress.try_work(self._advance())
        if error is None:
            return
        if isinstance(error, FatalError) or self._has_timed_out():
            await self._fail(progress.describe_error(error))
            return
        self._requeue_at_timeout()
        await self._save(replace(self._status, reason=progress.describe_error(error)))
        raise error

    async def _advance(self) -> None:
        """Do the work of the current stage, and of each later one that can start at once."""
        if is_synced(self._backup):
            if not await self._finish_from_archive():
                raise FatalError("its location holds no finished backup at that path; delete this object")
            return
        self._check()
        if self._status.stage == PRE_RULE:  # an earlier attempt broke off in the middle of the rule
            await confirm_unchanged(self._backup, self._ctx)
            await self._rules.run_post_rule(self._backup, self._ctx)
        if self._status.stage not in (VOLUMES, APPLICATIONS):
            await self._begin()
        if self._status.stage == VOLUMES:
            await self._take_snapshots()
        if self._status.stage == APPLICATIONS and await self._advance_volumes(PENDING, IN_PROGRESS):
            await self._upload()

    def _check(self) -> None:
        """Validate the spec, and that a tenant's backup covers only its own namespace."""
        spec, home = self._backup.spec, self._backup.metadata.namespace
        check_backup(spec)
        asked = {*spec.namespaces, *(volume.namespace for volume in self._status.volumes)}
        if not self._trusted and (asked != {home} or spec.namespace_selector):
            raise FatalError(
                f"a backup in {home} may cover only that namespace; "
                f"name only it in spec.namespaces, or create the backup in {self._tenancy.admin_namespace}"
            )

    async def _begin(self) -> None:
        """Plan the snapshots, run the pre rule, and enter the Volumes stage."""
        backup, ctx = self._backup, self._ctx
        await specs.check_unknown_fields(backup, ctx)
        if await self._finish_from_archive():
            return
        await self._rules.check(backup, ctx)
        if backup.spec.resource_types or backup.spec.include_resources:
            check_types(backup.spec, await Catalog.discover(ctx.client))
        namespaces = await namespaces_to_back_up(backup, self._trusted, ctx.client)
        try:
            volumes = await self._snapshots.plan(backup, namespaces, ctx)
        except Blocked as blocked:
            await self._save(replace(self._status, reason=str(blocked)))
            return
        if backup.spec.pre_exec_rule:
            if self._status.stage != PRE_RULE:
                await self._save(progress.enter_stage(self._status, PRE_RULE, ctx))
            await self._rules.run_pre_rule(backup, ctx)
        await self._save(replace(progress.enter_stage(self._status, VOLUMES, ctx), volumes=volumes))

    async def _take_snapshots(self) -> None:
        """Create the snapshots. Once all are cut, run the post rule and enter the Applications stage."""
        await self._rules.check_background_commands(self._backup, self._ctx)
        if await self._advance_volumes(PENDING):
            await confirm_unchanged(self._backup, self._ctx)
            self._rules.note_snapshots_cut(self._backup)
            await self._rules.run_post_rule(self._backup, self._ctx)
            await self._save(progress.enter_stage(self._status, APPLICATIONS, self._ctx))

    async def _advance_volumes(self, *waiting: str) -> bool:
        """Advance each volume's snapshot and save the result. Returns True once none has a `waiting` status."""
        origin, ctx = self._tenancy.origin(self._backup), self._ctx
        volumes = [await self._snapshots.advance(v, self._backup.spec, origin, ctx) for v in self._status.volumes]
        if any(v.status in waiting for v in volumes) and self._has_timed_out():
            late = "its snapshot took too long; check its driver, and that the snapshot controller runs"
            volumes = [replace(v, status=FAILED, reason=late) if v.status in waiting else v for v in volumes]
        elif any(v.status in waiting for v in volumes):
            self._requeue_at_timeout()
        if volumes != list(self._status.volumes):
            await self._save(replace(self._status, volumes=volumes))
        return not any(volume.status in waiting for volume in volumes)

    async def _upload(self) -> None:
        """Write the backup's files, with metadata.json last, and set the final status."""
        failed = [volume for volume in self._status.volumes if volume.status != SUCCESSFUL]
        if failed and len(failed) == len(self._status.volumes):
            raise FatalError(describe_failures(failed))
        if await self._finish_from_archive():
            return
        archive = await self._archive()
        await self._finish(await upload(self._backup, self._status.volumes, archive, self._trusted, self._ctx))

    async def _finish_from_archive(self) -> bool:
        """If the location holds this backup complete, copy its status from there and return True.

        A finished backup is never written again, even if its status was lost.
        """
        archive = await self._archive()
        stored = await archive.read_metadata()
        if stored and stored.status:
            await self._finish(replace(stored.status, backup_path=archive.origin.path))
        return stored is not None

    async def _fail(self, reason: str) -> None:
        """End the backup as Failed, after running the post rule if the pre rule may have run."""
        if self._status.stage in (PRE_RULE, VOLUMES) and not is_synced(self._backup):
            await confirm_unchanged(self._backup, self._ctx)
            if error := await progress.try_work(self._rules.run_post_rule(self._backup, self._ctx)):
                if not (isinstance(error, FatalError) or self._has_timed_out()):
                    self._requeue_at_timeout()
                    raise error
                if progress.describe_error(error) != reason:
                    reason += f"; the post rule failed too: {progress.describe_error(error)}"
        failed = sum(volume.status == FAILED for volume in self._status.volumes)
        await self._finish(
            replace(progress.final_status(self._status, FAILED, reason, self._ctx), failed_vol_count=failed)
        )

    async def _finish(self, status: BackupStatus) -> None:
        await self._save(status)
        self._rules.forget(self._backup)
        progress.record_event(status, self._ctx)

    async def _save(self, status: BackupStatus) -> None:
        self._backup = await self._ctx.client.set_status(self._backup, status)

    def _has_timed_out(self) -> bool:
        return progress.has_timed_out(self._status.last_update_timestamp, self._ctx)

    def _requeue_at_timeout(self) -> None:
        progress.requeue_at_timeout(self._status.last_update_timestamp, self._ctx)

    async def _archive(self) -> Archive:
        origin = self._tenancy.origin(self._backup)
        return Archive(await self._tenancy.open(await location_of(self._backup, self._ctx), self._ctx), origin)
