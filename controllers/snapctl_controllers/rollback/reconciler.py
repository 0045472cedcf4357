"""Taking one VolumeSnapshotRestore forward until it has succeeded, or back once it has failed or is deleted."""

from datetime import timedelta

from snapctl import ApiError, ConflictError, Context, LeadershipLostError, SnapctlError
from snapctl_controllers.api.keys import BACKUP_FINALIZER, ROLLBACK
from snapctl_controllers.api.rollbacks import VolumeSnapshotRestore
from snapctl_controllers.common.errors import Blocked, FatalError
from snapctl_controllers.common.progress import FAILED, describe_error, try_work
from snapctl_controllers.common.stale_cache import confirm_unchanged
from snapctl_controllers.rollback.ending import report_result, wind_up
from snapctl_controllers.rollback.state import Rollback, has_result
from snapctl_controllers.rollback.steps import Steps
from snapctl_controllers.volumes.admission import is_refusal

# Claims and snapshots wake a rollback. Pods, workloads and volumes are not worth caching for something so rare.
_POLL_SECONDS = {"Resolving": 5, "Filling": 5}
_POLL_WHILE_STOPPED = 1
_POLL_WHEN_OVERDUE = 10


class RollbackReconciler:
    """Advances each unfinished VolumeSnapshotRestore. It manages the finalizer, since a finished one has none."""

    def __init__(self, admin_namespace: str) -> None:
        self._admin_namespace = admin_namespace

    async def reconcile(self, obj: VolumeSnapshotRestore, ctx: Context) -> None:
        rollback, is_deleted = Rollback(obj, self._admin_namespace, ctx), bool(obj.metadata.deletion_timestamp)
        if is_deleted and BACKUP_FINALIZER in obj.metadata.finalizers:  # Stork put it there
            await ctx.change_finalizers(remove=[BACKUP_FINALIZER])
            return
        if ROLLBACK not in obj.metadata.finalizers and (is_deleted or has_result(obj) or rollback.record.ended):
            return
        await confirm_unchanged(obj, ctx)
        await rollback.save(ended=False)
        if rollback.record.stage != "Swapped":
            if is_deleted or has_result(obj):
                await rollback.fail("it was deleted" if is_deleted else "something else gave it a final status")
            elif not rollback.record.failure:
                await _go_forward(rollback, ctx)
        if rollback.record.failure or rollback.record.stage == "Swapped":
            await _end(rollback, ctx)


async def _go_forward(rollback: Rollback, ctx: Context) -> None:
    """Take the next steps. An error is retried, unless it is fatal or the stage has timed out."""
    error = await try_work(_step(rollback, ctx))
    if error is None:
        return
    if _is_fatal(error, rollback) or rollback.has_timed_out:
        await rollback.fail(describe_error(error))
        return
    ctx.requeue_after(max(rollback.time_left, timedelta(0)))
    await rollback.report(describe_error(error))
    raise error


def _is_fatal(error: Exception, rollback: Rollback) -> bool:
    """A missing right may yet be granted, but that is waited for only while the application runs."""
    if not isinstance(error, ApiError):
        return isinstance(error, FatalError)
    return error.code in (400, 422) or (is_refusal(error) and rollback.record.stage not in ("Resolving", "Filling"))


async def _step(rollback: Rollback, ctx: Context) -> None:
    steps = Steps(rollback, ctx)
    try:
        waiting = await steps.advance()
    except Blocked as blocked:
        waiting = str(blocked)
        ctx.warn(blocked.reason, waiting, lasting=True)
    if waiting and rollback.has_timed_out:
        raise FatalError(f"{waiting}; that took too long")
    if waiting:
        ctx.requeue_after(_POLL_SECONDS.get(rollback.record.stage, _POLL_WHILE_STOPPED))
        await rollback.report(waiting, await steps.entries())


async def _end(rollback: Rollback, ctx: Context) -> None:
    """Wind the rollback up, and then write its result and remove its finalizer."""
    try:
        waiting = await wind_up(rollback, ctx)
    except (ConflictError, LeadershipLostError):
        raise
    except SnapctlError as error:
        await _report_delay(rollback, describe_error(error), ctx)
        raise
    if waiting:
        await _report_delay(rollback, waiting, ctx)
        return
    await report_result(rollback, ctx)
    await rollback.save(ended=True)


async def _report_delay(rollback: Rollback, waiting: str, ctx: Context) -> None:
    """Say why the end is delayed. Past its deadline the status is Failed, but the work goes on.

    Giving up would leave a claim missing, or start an application on some old volumes and some new ones.
    """
    reason = f"{rollback.record.failure or 'the claims have their new volumes'}; {waiting}"
    if rollback.has_timed_out:
        reason += "; the workloads start once that is over"
        ctx.warn(FAILED, reason, lasting=True)
    ctx.requeue_after(_POLL_WHEN_OVERDUE if rollback.has_timed_out else _POLL_WHILE_STOPPED)
    await rollback.report(reason, result=FAILED if rollback.has_timed_out else "")
