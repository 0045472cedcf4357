"""Taking one ApplicationRestore through its stages: first the volumes, then the other objects."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec.structs import replace

from snapctl import Context, Key, SnapctlError
from snapctl_controllers.api.backups import ApplicationRestore, RestoreStatus
from snapctl_controllers.api.keys import RESTORE_FAILURE, RESTORE_SOURCE
from snapctl_controllers.archive.tenancy import Tenancy
from snapctl_controllers.archive.transfers import why_no_movers
from snapctl_controllers.common import progress, specs
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.progress import APPLICATIONS, FAILED, FINAL, PARTIAL, SUCCESSFUL, VOLUMES
from snapctl_controllers.common.stale_cache import confirm_unchanged
from snapctl_controllers.restore.objects import Results, restore_objects
from snapctl_controllers.restore.plan import Plan, make_plan
from snapctl_controllers.restore.prerequisites import create_prerequisites
from snapctl_controllers.restore.source import BackupSource
from snapctl_controllers.restore.validation import check_restore
from snapctl_controllers.restore.volumes import VolumeReport, advance_volumes, after_failure, check_volumes
from snapctl_controllers.volumes.abandoned import refuse_abandoned_swaps
from snapctl_controllers.volumes.undo import undo_swaps

_MAX_EVENTS = 10
# A restore also waits for pods, events and volumes, which the released role may list but not watch.
_POLL_SECONDS = 2
_TIME_FOR_PODS = timedelta(seconds=10)


@dataclass
class _Remembered:
    """What a restore keeps between its passes, so that waiting for a volume downloads nothing."""

    plan: Plan
    results: Results | None = None
    restored_at: datetime | None = None


class RestoreReconciler:
    """Advances each unfinished ApplicationRestore."""

    def __init__(self, tenancy: Tenancy) -> None:
        self._tenancy = tenancy
        self._memory: dict[str, _Remembered] = {}

    async def reconcile(self, restore: ApplicationRestore, ctx: Context) -> None:
        if restore.status is None or restore.status.stage != FINAL:
            await _RestorePass(restore, self._tenancy, self._memory, ctx).run()

    async def cleanup(self, restore: ApplicationRestore, ctx: Context) -> None:
        """Undo the unfinished swaps of a deleted restore. What it has restored stays."""
        self._memory.pop(restore.metadata.uid, None)
        if has_begun(restore) and (waiting := await undo_swaps(restore.metadata.uid, ctx)):
            ctx.warn("DeletePending", waiting, lasting=True)
            ctx.requeue_after(_POLL_SECONDS)


def has_begun(restore: ApplicationRestore) -> bool:
    """Whether the restore is at a stage at which it may have staging claims, swaps or stopped workloads."""
    return restore.status is not None and restore.status.stage in (VOLUMES, APPLICATIONS)


class _RestorePass:
    """One pass over one restore. It holds the latest version of the restore as the status is saved."""

    def __init__(
        self, restore: ApplicationRestore, tenancy: Tenancy, memory: dict[str, _Remembered], ctx: Context
    ) -> None:
        self._restore, self._tenancy, self._memory, self._ctx = restore, tenancy, memory, ctx
        self._uid = restore.metadata.uid

    @property
    def _status(self) -> RestoreStatus:
        return self._restore.status or RestoreStatus()

    async def run(self) -> None:
        """Advance as far as possible. An error is retried, unless it is fatal or the stage has timed out."""
        if self._status.last_update_timestamp is None:
            await self._save(progress.enter_stage(self._status, self._status.stage, self._ctx))
        elif (status := progress.redated(self._status, self._ctx)) != self._status:
            await self._save(status)
        await confirm_unchanged(self._restore, self._ctx)
        # Before it has begun, the annotation was copied from another restore.
        if has_begun(self._restore) and (reason := self._restore.metadata.annotations.get(RESTORE_FAILURE)):
            await self._fail(reason)
        elif error := await progress.try_work(self._advance()):
            if isinstance(error, FatalError) or self._has_timed_out():
                await self._fail(progress.describe_error(error))
                return
            self._requeue_at_timeout()
            await self._save(replace(self._status, reason=progress.describe_error(error)))
            raise error

    async def _advance(self) -> None:
        check_restore(self._restore.spec)
        remembered = await self._plan()
        if self._status.stage == VOLUMES:
            await self._restore_volumes(remembered.plan)
        if self._status.stage == APPLICATIONS:
            await self._restore_objects(remembered)

    async def _plan(self) -> _Remembered:
        """Return the remembered plan. If there is none for this spec, make it and create its prerequisites."""
        remembered = self._memory.get(self._uid)
        if remembered is None or remembered.plan.spec != self._restore.spec:
            await specs.check_unknown_fields(self._restore, self._ctx)
            source = await BackupSource.open(self._restore, self._tenancy, self._ctx)
            self._check_same_backup(source)
            plan = await make_plan(source, self._restore, why_no_movers(self._tenancy, self._ctx), self._ctx)
            if not has_begun(self._restore):
                await refuse_abandoned_swaps({each.target for each in plan.volumes if each.new_claim}, self._ctx.client)
                await self._annotate({RESTORE_FAILURE: None, RESTORE_SOURCE: source.archive.origin.path})
                await self._save(progress.enter_stage(self._status, VOLUMES, self._ctx))
            await create_prerequisites(source, plan, self._ctx.client)
            remembered = self._memory[self._uid] = _Remembered(plan)
        return remembered

    def _check_same_backup(self, source: BackupSource) -> None:
        """Raise `FatalError` if the restore began with another backup, whose data would pass for this one's."""
        path = source.archive.origin.path
        if has_begun(self._restore) and self._restore.metadata.annotations.get(RESTORE_SOURCE, path) != path:
            raise FatalError("spec.backupName was changed after the restore began; create a new restore")

    async def _restore_volumes(self, plan: Plan) -> None:
        """Advance the volumes, and enter the Applications stage once none is waited for."""
        report = await advance_volumes(self._restore, plan, self._ctx)
        if not report.waiting:
            status = replace(self._status, volumes=report.listed)
            await self._save(progress.enter_stage(status, APPLICATIONS, self._ctx))
        elif self._has_timed_out() and not self._is_moving(report):
            raise FatalError(f"{report.waiting}; that took too long")
        else:
            await self._wait(report)

    async def _restore_objects(self, remembered: _Remembered) -> None:
        """Restore the objects, start the workloads, and finish once the claims that waited for pods are filled."""
        ctx, plan = self._ctx, remembered.plan
        if remembered.results is None:
            source = await BackupSource.open(self._restore, self._tenancy, ctx)
            claims = (await check_volumes(self._restore, plan, False, ctx)).claims
            results = await restore_objects(source, self._uid, claims, ctx)
            if results.transient_error and not self._has_timed_out():
                raise SnapctlError(results.transient_error)
            if waiting := await undo_swaps(self._uid, ctx):  # all are complete, so this only starts the workloads
                raise SnapctlError(waiting)
            remembered.results, remembered.restored_at = results, ctx.now()
        pods_may_come = ctx.now() - (remembered.restored_at or ctx.now()) < _TIME_FOR_PODS
        report = await check_volumes(self._restore, plan, pods_may_come, ctx)
        if report.waiting and not self._has_timed_out():
            await self._wait(report)
        else:
            await self._succeed(report, remembered.results, plan)

    async def _wait(self, report: VolumeReport) -> None:
        self._ctx.requeue_after(_POLL_SECONDS)
        status = progress.extended(self._status, self._ctx) if self._is_moving(report) else self._status
        await self._save(replace(status, volumes=report.listed, reason=report.waiting))

    async def _succeed(self, report: VolumeReport, results: Results, plan: Plan) -> None:
        """End the restore as Successful, or as a PartialSuccess whose reason begins with the volumes."""
        status = replace(
            self._status,
            volumes=report.listed,
            total_size=sum(each.total_size or 0 for each in report.entries.values() if each.status == SUCCESSFUL),
            resource_count=results.all.count,
            restored_resource_count=results.counts[SUCCESSFUL],
            large_resource_enabled=results.all.overflowed or len(report.listed) < len(report.entries),
            resources=(results.unsuccessful if results.all.overflowed else results.all).kept,
        )
        for entry in [each for each in results.unsuccessful.kept if each.status == FAILED][:_MAX_EVENTS]:
            self._ctx.warn(FAILED, f"{entry.kind} {str(Key(entry.namespace, entry.name))!r}: {entry.reason}")
        gap = plan.backup_gap and f"the backup itself was a {PARTIAL}: {plan.backup_gap}"
        reason = "; ".join(filter(None, [report.shortfall, results.summary, gap]))
        await self._finish(status, PARTIAL if report.shortfall or results.unsuccessful.count else SUCCESSFUL, reason)

    async def _fail(self, reason: str) -> None:
        """End the restore as Failed, but not before each unfinished swap is undone."""
        status = self._status
        if has_begun(self._restore):
            # So that it never moves forward again once it has begun to undo.
            await self._annotate({RESTORE_FAILURE: reason})
            try:
                waiting = await undo_swaps(self._uid, self._ctx)
            except SnapctlError as error:
                await self._save(replace(status, reason=f"{reason}; undoing it: {progress.describe_error(error)}"))
                raise
            if waiting:
                self._ctx.requeue_after(_POLL_SECONDS)
                await self._save(replace(status, reason=f"{reason}; {waiting}"))
                return
            status = replace(status, volumes=await after_failure(self._restore, reason, self._ctx))
            if done := sum(each.status == SUCCESSFUL for each in status.volumes):
                reason += f"; {done} volumes were already restored, and their claims keep the backup's data"
        await self._finish(status, FAILED, reason)

    async def _annotate(self, annotations: dict[str, str | None]) -> None:
        """Store these annotations on the restore. None removes one."""
        if any(self._restore.metadata.annotations.get(key) != value for key, value in annotations.items()):
            patch = {"metadata": {"annotations": annotations}}
            self._restore = await self._ctx.client.patch(self._restore, patch, guard=True)

    async def _finish(self, status: RestoreStatus, outcome: str, reason: str) -> None:
        await self._save(progress.final_status(status, outcome, reason, self._ctx))
        self._memory.pop(self._uid, None)
        progress.record_event(self._status, self._ctx)

    async def _save(self, status: RestoreStatus) -> None:
        self._restore = await self._ctx.client.set_status(self._restore, status)

    def _is_moving(self, report: VolumeReport) -> bool:
        """Whether movers have worked since the stage's time last began, perhaps while no controller ran."""
        began = self._status.last_update_timestamp
        return report.has_movers or bool(began and report.moved_at and began < report.moved_at <= self._ctx.now())

    def _has_timed_out(self) -> bool:
        return progress.has_timed_out(self._status.last_update_timestamp, self._ctx)

    def _requeue_at_timeout(self) -> None:
        progress.requeue_at_timeout(self._status.last_update_timestamp, self._ctx)
