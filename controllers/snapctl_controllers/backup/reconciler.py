"""Taking one ApplicationBackup through its stages: pre rule, snapshots, post rule, objects, volume data.

Each stage is stored in the status before its work begins, and can be repeated after a crash.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from snapctl import Context, Key, SnapctlError
from snapctl_controllers.api.backups import NO_DRIVER, ApplicationBackup, BackupStatus, BackupVolume
from snapctl_controllers.archive.files import Archive
from snapctl_controllers.archive.tenancy import Tenancy, is_synced, location_of
from snapctl_controllers.archive.transfers import why_no_movers
from snapctl_controllers.backup import copying
from snapctl_controllers.backup.backup_rules import BackupRules
from snapctl_controllers.backup.collector import check_types, namespaces_to_back_up
from snapctl_controllers.backup.large_backups import mark_failed_snapshots, resumed_volumes
from snapctl_controllers.backup.location_status import known_problem
from snapctl_controllers.backup.planning import VolumePlanner
from snapctl_controllers.backup.snapshot_removal import drop_copied_snapshots
from snapctl_controllers.backup.snapshots import BackupSnapshots
from snapctl_controllers.backup.state import BackupState, FullLists
from snapctl_controllers.backup.upload import describe_failures, upload
from snapctl_controllers.backup.validation import check_backup, copies_data
from snapctl_controllers.backup.verification import BackupVerifier
from snapctl_controllers.common import progress, specs
from snapctl_controllers.common.errors import Blocked, FatalError
from snapctl_controllers.common.kinds import Catalog
from snapctl_controllers.common.progress import (
    APPLICATIONS,
    FAILED,
    FINAL,
    IN_PROGRESS,
    PENDING,
    POST_RULE_STAGE,
    SUCCESSFUL,
    VOLUME_DATA,
    VOLUMES,
)
from snapctl_controllers.common.stale_cache import confirm_unchanged
from snapctl_controllers.rules import engine

_NOT_COPIED = "the volumes' data is in storage snapshots, not in the bucket"


class BackupReconciler:
    """Advances each unfinished ApplicationBackup, and looks after the finished ones."""

    def __init__(self, tenancy: Tenancy, full_lists: FullLists, verifier: BackupVerifier) -> None:
        self._tenancy, self._full_lists, self._planner = tenancy, full_lists, VolumePlanner()
        self._verifier = verifier

    async def reconcile(self, backup: ApplicationBackup, ctx: Context) -> None:
        state = BackupState(backup, self._full_lists, ctx)
        await _BackupPass(state, self._tenancy, self._planner, ctx).run()
        if state.status.stage == FINAL:
            await self._verifier.reconcile(state.backup, ctx)
            await drop_copied_snapshots(state.backup, self._tenancy, ctx)


class _BackupPass:
    """One pass over one backup."""

    def __init__(self, state: BackupState, tenancy: Tenancy, planner: VolumePlanner, ctx: Context) -> None:
        self._state, self._tenancy, self._planner, self._ctx = state, tenancy, planner, ctx
        self._trusted = tenancy.trusts(state.backup)
        self._rules = BackupRules(state, self._trusted, ctx)

    @property
    def _backup(self) -> ApplicationBackup:
        return self._state.backup

    @property
    def _status(self) -> BackupStatus:
        return self._state.status

    async def run(self) -> None:
        if self._status.stage != FINAL:
            await self._try_to_advance()
        if self._status.stage == FINAL:
            await self._rules.close()

    async def _try_to_advance(self) -> None:
        """Advance as far as possible. An error is retried, unless it is fatal or the stage has timed out."""
        if self._status.last_update_timestamp is None:
            status = replace(self._status, trigger_timestamp=self._backup.metadata.creation_timestamp)
            await self._state.save(progress.enter_stage(status, status.stage, self._ctx))
        elif (status := progress.redated(self._status, self._ctx)) != self._status:
            await self._state.save(status)
        await self._rules.restore_record()
        if self._rules.failure:
            await self._fail(self._rules.failure)
        elif (error := await progress.try_work(self._advance())) is not None:
            reason = progress.describe_error(error)
            if isinstance(error, FatalError) or self._has_timed_out():
                await self._fail(reason)
                return
            self._requeue_at_timeout()
            self._ctx.warn("Retrying", reason, lasting=True)
            await self._save_reason(reason)
            raise error

    async def _advance(self) -> None:
        """Do the work of the current stage, and of each later one that can start at once."""
        if is_synced(self._backup):
            if not await self._finish_from_archive():
                raise FatalError("its location holds no finished backup at that path; delete this object")
            return
        self._check()
        try:
            if self._status.stage not in (VOLUMES, POST_RULE_STAGE, APPLICATIONS, VOLUME_DATA) and await self._thaw():
                await self._begin()
            if self._status.stage == VOLUMES:
                await self._take_snapshots()
            if self._status.stage == POST_RULE_STAGE and await self._thaw():
                await self._state.save(progress.enter_stage(self._status, APPLICATIONS, self._ctx))
            if self._status.stage == APPLICATIONS and await self._advance_volumes(PENDING, IN_PROGRESS):
                await self._upload()
            if self._status.stage == VOLUME_DATA:
                await self._copy_data()
        except Blocked as blocked:
            await self._save_reason(str(blocked))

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
        if self._rules.trouble:  # of an attempt that broke off: what could not be thawed is not frozen again
            raise FatalError("it was interrupted during its pre rule")
        await specs.check_unknown_fields(backup, ctx)
        if not self._status.reason:  # a store that does not answer takes minutes to fail
            await self._save_reason(known_problem(backup, ctx))
        if await self._finish_from_archive():
            return
        if copies_data(backup.spec):
            await self._check_movers()
        pre_rule, post_rule = await engine.read_rules(backup.spec.pre_exec_rule, backup.spec.post_exec_rule, ctx)
        if backup.spec.resource_types or backup.spec.include_resources:
            check_types(backup.spec, await Catalog.discover(ctx.client))
        namespaces = await namespaces_to_back_up(backup, self._trusted, ctx.client)
        volumes = await self._planner.plan(backup, namespaces, ctx)
        await self._rules.run_pre_rule(pre_rule, post_rule, namespaces)
        await self._state.save(progress.enter_stage(self._status, VOLUMES, ctx), volumes)

    async def _check_movers(self) -> None:
        """Raise `FatalError` if no data could be copied, before an application is frozen for nothing."""
        if missing := why_no_movers(self._tenancy, self._ctx):
            raise FatalError(f"spec.backupType is Generic, but {missing}")
        location = await location_of(self._backup, self._ctx)
        await self._tenancy.restic_access(location, Key(self._ctx.namespace, "any"), self._ctx)

    async def _take_snapshots(self) -> None:
        """Create the snapshots. Once all are cut, and count, enter the next stage."""
        self._rules.check_background()
        if not await self._advance_volumes(PENDING):
            return
        await self._rules.confirm_background()
        if self._rules.record and self._status.large_resource_enabled:
            await mark_failed_snapshots(await self._volumes(), self._ctx)
        stage = POST_RULE_STAGE if self._rules.record else APPLICATIONS
        await self._state.save(progress.enter_stage(self._status, stage, self._ctx))

    async def _thaw(self, failure: str = "") -> bool:
        """Try the post rule if one is due. Returns False while it waits for another try, and says so in the status."""
        over = await self._rules.run_post_rule()
        if not over:
            await self._save_reason("; ".join(filter(None, [failure, self._rules.trouble])))
        return over

    async def _volumes(self) -> Sequence[BackupVolume]:
        """All the backup's volumes, also if the status lists only some."""
        if (known := self._state.volumes) is not None:
            return known
        backup, ctx = self._backup, self._ctx
        planned = await self._planner.plan(backup, await namespaces_to_back_up(backup, self._trusted, ctx.client), ctx)
        return await resumed_volumes(planned, self._status, backup.metadata.uid, ctx)

    async def _advance_volumes(self, *waiting: str) -> bool:
        """Advance each volume's snapshot and save the result. Returns True once none has a `waiting` status."""
        origin, snapshots = self._tenancy.origin(self._backup), BackupSnapshots(self._planner)
        volumes = await snapshots.advance(await self._volumes(), self._backup.spec, origin, self._ctx)
        if self._has_timed_out():
            late = "its snapshot took too long; check its driver, and that the snapshot controller runs"
            volumes = [replace(v, status=FAILED, reason=late) if v.status in waiting else v for v in volumes]
        status, unfinished = self._status, [volume for volume in volumes if volume.status in waiting]
        if unfinished:
            self._requeue_at_timeout()
            errors = (
                f"claim {Key(v.namespace, v.persistent_volume_claim)}: {v.reason}" for v in unfinished if v.reason
            )
            status = replace(status, reason=next(errors, ""))
        await self._state.save(status, volumes)
        return not unfinished

    async def _upload(self) -> None:
        """Write the backup's files, and end it unless volume data is to be copied.

        The objects are read before that copy, which may take hours, so that they are of the snapshots' time.
        """
        volumes = await self._volumes()
        attempted = [volume for volume in volumes if volume.driver_name != NO_DRIVER]
        if attempted and not any(volume.status == SUCCESSFUL for volume in attempted):
            raise FatalError(describe_failures(attempted))
        if await self._finish_from_archive():
            return
        archive = await self._archive()
        if copies_data(self._backup.spec):  # a pass from a stale cache must not rewrite the files under a draft
            await confirm_unchanged(self._backup, self._ctx)
        status = await upload(self._backup, volumes, archive, self._trusted, self._ctx)
        if not any(volume.status == SUCCESSFUL for volume in status.volumes):
            await self._complete(archive, status)
        elif copies_data(self._backup.spec):
            await archive.write_draft(replace(self._backup, status=status))
            await self._state.save(progress.enter_stage(self._status, VOLUME_DATA, self._ctx))
        else:
            await self._complete(archive, replace(status, reason=f"{status.reason}; {_NOT_COPIED}"))

    async def _copy_data(self) -> None:
        """Follow the transfers, and end the backup once all have ended. Only the draft says what is to be copied."""
        ctx, origin = self._ctx, self._tenancy.origin(self._backup)
        if missing := why_no_movers(self._tenancy, ctx):
            raise SnapctlError(missing)
        volumes = self._state.drafted = self._state.drafted or (await self._draft(await self._archive())).volumes
        copies = await copying.advance_copies(self._backup, volumes, origin, ctx)
        if copying.unfinished(copies):
            status = replace(progress.extended(self._status, ctx), reason=copying.describe_copying(copies))
            await self._state.save(status, copying.with_copies(volumes, copies))
            ctx.requeue_after(progress.STAGE_TIMEOUT / 3)
        elif not await self._finish_from_archive():
            archive = await self._archive()
            await self._complete(archive, copying.final_status(self._backup, await self._draft(archive), copies, ctx))

    async def _draft(self, archive: Archive) -> BackupStatus:
        draft = await archive.read_draft()
        if draft is None or draft.status is None:
            raise FatalError("its files are no longer in its location; back up again")
        if not all(self._tenancy.may_cover(archive.origin, each.namespace) for each in draft.status.volumes):
            raise FatalError("its files name a claim of another namespace; back up again")
        return draft.status

    async def _complete(self, archive: Archive, status: BackupStatus) -> None:
        await archive.write_metadata(replace(self._backup, status=status))
        await self._finish(status)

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
        """End the backup as Failed, but not before its post rule is over: a schedule would start the next one."""
        await self._rules.note_failure(reason)
        if await self._thaw(reason):
            failed = sum(volume.status == FAILED for volume in self._state.volumes or self._status.volumes)
            status = progress.final_status(self._status, FAILED, reason, self._ctx)
            await self._finish(replace(status, failed_vol_count=failed))

    async def _finish(self, status: BackupStatus) -> None:
        status = replace(status, reason="; ".join(filter(None, [status.reason, self._rules.trouble])))
        await self._state.save(status, status.volumes)
        progress.record_event(status, self._ctx)

    async def _save_reason(self, reason: str) -> None:
        await self._state.save(replace(self._status, reason=reason))

    def _has_timed_out(self) -> bool:
        return progress.has_timed_out(self._status.last_update_timestamp, self._ctx)

    def _requeue_at_timeout(self) -> None:
        progress.requeue_at_timeout(self._status.last_update_timestamp, self._ctx)

    async def _archive(self) -> Archive:
        origin = self._tenancy.origin(self._backup)
        return Archive(await self._tenancy.open(await location_of(self._backup, self._ctx), self._ctx), origin)
