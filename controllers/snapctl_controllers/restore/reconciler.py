"""Taking one ApplicationRestore through its stages: first the volumes, then the other objects."""

from msgspec.structs import replace

from snapctl import Context, Key, SnapctlError
from snapctl_controllers.api.backups import ApplicationRestore, RestoreStatus
from snapctl_controllers.archive.tenancy import Tenancy
from snapctl_controllers.common import progress, specs
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.progress import (
    APPLICATIONS,
    FAILED,
    FINAL,
    IN_PROGRESS,
    PARTIAL,
    PENDING,
    SUCCESSFUL,
    VOLUMES,
)
from snapctl_controllers.common.stale_cache import confirm_unchanged
from snapctl_controllers.restore.objects import restore_objects
from snapctl_controllers.restore.plan import Plan, make_plan
from snapctl_controllers.restore.prerequisites import create_prerequisites
from snapctl_controllers.restore.source import BackupSource
from snapctl_controllers.restore.validation import check_restore
from snapctl_controllers.restore.volumes import advance_volumes

_MAX_EVENTS = 10


class RestoreReconciler:
    """Advances each unfinished ApplicationRestore, and keeps its plan between passes."""

    def __init__(self, tenancy: Tenancy) -> None:
        self._tenancy = tenancy
        self._plans: dict[str, Plan] = {}  # so that waiting for a volume downloads nothing

    async def reconcile(self, restore: ApplicationRestore, ctx: Context) -> None:
        if restore.status is None or restore.status.stage != FINAL:
            await _RestorePass(restore, self._tenancy, self._plans, ctx).run()

    async def cleanup(self, restore: ApplicationRestore, ctx: Context) -> None:
        """Forget the plan of a deleted restore. What it has restored stays."""
        self._plans.pop(restore.metadata.uid, None)


class _RestorePass:
    """One pass over one restore. It holds the latest version of the restore as the status is saved."""

    def __init__(self, restore: ApplicationRestore, tenancy: Tenancy, plans: dict[str, Plan], ctx: Context) -> None:
        self._restore, self._tenancy, self._plans, self._ctx = restore, tenancy, plans, ctx
        self._uid = restore.metadata.uid

    @property
    def _status(self) -> RestoreStatus:
        return self._restore.status or RestoreStatus()

    async def run(self) -> None:
        """Advance as far as possible. An error is retried, unless it is fatal or the stage has timed out."""
        if self._status.last_update_timestamp is None:
            await self._save(progress.enter_stage(self._status, self._status.stage, self._ctx))
        error = await progress.try_work(self._advance())
        if error is None:
            return
        if isinstance(error, FatalError) or self._has_timed_out():
            await self._finish(self._status, FAILED, progress.describe_error(error))
            return
        self._requeue_at_timeout()
        await self._save(replace(self._status, reason=progress.describe_error(error)))
        raise error

    async def _advance(self) -> None:
        check_restore(self._restore.spec)
        await confirm_unchanged(self._restore, self._ctx)
        if self._status.stage != APPLICATIONS:
            await self._restore_volumes(await self._plan())
        if self._status.stage == APPLICATIONS:
            await self._restore_objects()

    async def _plan(self) -> Plan:
        """Return the remembered plan. If there is none for this spec, make it and create its prerequisites."""
        plan = self._plans.get(self._uid)
        if plan is None or plan.spec != self._restore.spec:
            await specs.check_unknown_fields(self._restore, self._ctx)
            source = await BackupSource.open(self._restore, self._tenancy, self._ctx)
            plan = await make_plan(source, self._uid, self._ctx)
            if self._status.stage != VOLUMES:
                await self._save(progress.enter_stage(self._status, VOLUMES, self._ctx))
            await create_prerequisites(source, plan, self._ctx.client)
            self._plans[self._uid] = plan
        return plan

    async def _restore_volumes(self, plan: Plan) -> None:
        """Advance the volumes, and enter the Applications stage once none is waited for."""
        volumes = await advance_volumes(self._restore, plan, self._ctx)
        status = replace(self._status, volumes=volumes, reason="")
        late = [each for each in volumes if each.status in (PENDING, IN_PROGRESS) and each.reason]
        if not late:
            await self._save(progress.enter_stage(status, APPLICATIONS, self._ctx))
        elif self._has_timed_out():
            volumes = [replace(each, status=FAILED) if each in late else each for each in volumes]
            key = Key(late[0].source_namespace, late[0].persistent_volume_claim)
            await self._finish(replace(status, volumes=volumes), FAILED, f"claim {key} took too long: {late[0].reason}")
        else:
            self._requeue_at_timeout()
            if volumes != list(self._status.volumes):
                await self._save(status)

    async def _restore_objects(self) -> None:
        """Restore the objects, and set the final status."""
        source = await BackupSource.open(self._restore, self._tenancy, self._ctx)
        claims = {
            Key(source.mapping[each.source_namespace], each.persistent_volume_claim): (each.status, each.reason)
            for each in self._status.volumes
        }
        results = await restore_objects(source, self._uid, claims, self._ctx)
        if results.transient_error and not self._has_timed_out():
            raise SnapctlError(results.transient_error)
        counts = results.counts
        status = replace(
            self._status,
            total_size=sum(each.total_size or 0 for each in self._status.volumes if each.status == SUCCESSFUL),
            resource_count=results.all.count,
            restored_resource_count=counts[SUCCESSFUL],
            large_resource_enabled=results.all.overflowed,
            resources=(results.unsuccessful if results.all.overflowed else results.all).kept,
        )
        for entry in [each for each in results.unsuccessful.kept if each.status == FAILED][:_MAX_EVENTS]:
            self._ctx.warn(FAILED, f"{entry.kind} {str(Key(entry.namespace, entry.name))!r}: {entry.reason}")
        await self._finish(status, PARTIAL if results.unsuccessful.count else SUCCESSFUL, results.summary)

    async def _finish(self, status: RestoreStatus, outcome: str, reason: str) -> None:
        await self._save(progress.final_status(status, outcome, reason, self._ctx))
        self._plans.pop(self._uid, None)
        progress.record_event(self._status, self._ctx)

    async def _save(self, status: RestoreStatus) -> None:
        self._restore = await self._ctx.client.set_status(self._restore, status)

    def _has_timed_out(self) -> bool:
        return progress.has_timed_out(self._status.last_update_timestamp, self._ctx)

    def _requeue_at_timeout(self) -> None:
        progress.requeue_at_timeout(self._status.last_update_timestamp, self._ctx)
