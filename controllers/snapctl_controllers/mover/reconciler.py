"""Taking one VolumeTransfer through its attempts.

    Queued ──▶ Running ──▶ Succeeded, Failed, or Retrying, which leads back to Queued

Each phase is stored before its work begins. A result is stored before the pod that reported it is deleted.
"""

import asyncio
from datetime import datetime, timedelta

from msgspec.structs import replace

from snapctl import ConflictError, Context, Index, Key, LeadershipLostError, SnapctlError, UnreadableError, printable
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.api.transfers import TransferStatus, VolumeTransfer
from snapctl_controllers.archive.tenancy import Tenancy
from snapctl_controllers.common.errors import Blocked, FatalError
from snapctl_controllers.common.progress import FINAL, describe_error
from snapctl_controllers.mover import pods, queue
from snapctl_controllers.mover.agent.protocol import Report
from snapctl_controllers.mover.metrics import MoverMetrics
from snapctl_controllers.mover.settings import MoverSettings
from snapctl_controllers.mover.tidying import JOB, tidy
from snapctl_controllers.volumes.filling import ClaimFailedError

QUEUED, ACTIVE = "queued", "active"
BY_STATE = Index(
    VolumeTransfer, lambda each: ACTIVE if each.state.active else QUEUED if each.state.phase == "Queued" else None
)

# A pod's log cannot be watched. Nor are the lent objects, which only the few running transfers have.
_POLL_SECONDS, _PROGRESS_SECONDS = 0.5, 3.0
# The mover times itself out first, and knows better why.
_MARGIN = timedelta(minutes=1)


class MoverReconciler:
    """Runs the transfers, a limited number at a time."""

    def __init__(self, tenancy: Tenancy, settings: MoverSettings, metrics: MoverMetrics) -> None:
        self._tenancy, self._settings, self._metrics = tenancy, settings, metrics
        self._starting = asyncio.Lock()

    async def reconcile(self, transfer: VolumeTransfer, ctx: Context) -> None:
        if not await _is_wanted(transfer, ctx):
            await ctx.client.delete(transfer)
            return
        if transfer.state.phase == "Running":
            transfer = await self._follow(transfer, ctx)
        if transfer.state.active and transfer.state.phase != "Running":
            transfer = await _tidy_up(transfer, ctx)
        if transfer.state.phase == "Retrying" and not transfer.state.active:
            transfer = await _queue_again(transfer, ctx)
        if transfer.state.phase == "Queued":
            await self._start(transfer, ctx)

    async def cleanup(self, transfer: VolumeTransfer, ctx: Context) -> None:
        """Stop the mover of a deleted transfer, and remove all that it has made."""
        if transfer.state.phase == "Running":
            status = replace(transfer.state, phase="Failed", reason="it was deleted", last_progress_time=_now(ctx))
            transfer = await ctx.client.set_status(transfer, status)
        if waiting := await tidy(transfer, ctx, keep_claim=False):
            _poll(transfer, waiting, ctx)

    async def _start(self, transfer: VolumeTransfer, ctx: Context) -> None:
        """Begin an attempt if it is this transfer's turn. Whatever frees a mover wakes the next in the queue."""
        cached, limit, now = ctx.cache[VolumeTransfer], self._settings.limit, _now(ctx)
        active = cached.by(BY_STATE, ACTIVE, skip_unreadable=True)
        if any(each.state.phase != "Running" for each in active):
            ctx.requeue_after(queue.TIME_TO_TIDY / 5)
        for other in active:
            is_stuck = other.state.phase != "Running" and now - _since(other, now) > self._settings.timeout
            if is_stuck and queue.holds_up(other, transfer, now):
                message = f"transfer {other.metadata.name} of the same claim cannot be cleaned up; see its events"
                status = replace(transfer.state, attempt=transfer.state.attempt + 1)
                await self._end(replace(transfer, status=status), Report(False, message, permanent=True), ctx)
                return
        if sum(queue.takes_a_mover(each, now) for each in active) >= limit:
            return
        name, admin = transfer.metadata.name, self._tenancy.admin_namespace
        queued = [each for each in cached.by(BY_STATE, QUEUED, skip_unreadable=True) if each.metadata.name != name]
        if not any(each is transfer for each in queue.next_to_start([*queued, transfer], active, limit, admin, now)):
            return
        async with self._starting:
            # Read live: two movers that took locks in one repository would each take the other's for dead.
            active = [each for each in await ctx.client.list(VolumeTransfer) if each.state.active]
            if not queue.next_to_start([transfer], active, limit, admin, now):
                ctx.requeue_after(_PROGRESS_SECONDS)
                return
            before = transfer.state
            status = TransferStatus(
                phase="Running",
                attempt=before.attempt + 1,
                active=True,
                namespace=self._settings.namespace,
                last_progress_time=now,
                damaged=before.damaged,
                last_error=before.last_error,
            )
            await ctx.client.set_status(transfer, status)

    async def _follow(self, transfer: VolumeTransfer, ctx: Context) -> VolumeTransfer:
        """Start the Job, or see how it is doing. Ends the attempt if it has a result, or makes no progress."""
        status, key = transfer.state, Key(transfer.state.namespace, transfer.metadata.name)
        job, pod = await ctx.client.find(JOB, key), await pods.find_pod(transfer, ctx.client)
        if report := pods.report_of(pod, job):
            return await self._end(transfer, report, ctx)
        is_watched = True
        if job is None and pod is None:
            try:
                await pods.start_job(transfer, self._tenancy, self._settings, ctx)
                status = replace(status, reason="", last_progress_time=_now(ctx))
            except Blocked as blocked:
                status = replace(status, reason=str(blocked))
            except ClaimFailedError as error:
                return await self._end(transfer, Report(False, error.cause), ctx)
            except FatalError as error:
                return await self._end(transfer, Report(False, describe_error(error), permanent=True), ctx)
            except (ConflictError, LeadershipLostError):
                raise
            except SnapctlError as error:
                status = replace(status, reason=describe_error(error))
        elif not (pod and pods.is_running(pod)):
            status = replace(status, reason=pods.why_not_running(pod))
        elif (progress := await pods.read_progress(pod, ctx.client)) is None:
            is_watched = False  # the mover times itself out
        elif progress.mark:
            if progress.mark != status.progress_mark:
                status = replace(status, progress_mark=progress.mark, last_progress_time=_now(ctx))
            reason = printable(progress.note[:500])
            status = replace(status, bytes_done=progress.done, bytes_total=progress.total, reason=reason)
        timeout = self._settings.timeout
        if is_watched and ctx.now() - (status.last_progress_time or ctx.now()) > timeout + _MARGIN:
            message = f"it made no progress for {timeout.total_seconds():g} s{status.reason and f': {status.reason}'}"
            return await self._end(transfer, Report(False, message), ctx)
        if job or pod:
            ctx.requeue_after(_PROGRESS_SECONDS)
        else:
            _poll(transfer, "", ctx)
        return await ctx.client.set_status(transfer, status)

    async def _end(self, transfer: VolumeTransfer, report: Report, ctx: Context) -> VolumeTransfer:
        """Store the result of an attempt."""
        spec, message = transfer.spec, printable(report.message[:800])
        status = replace(transfer.state, reason=message, damaged=report.damaged, last_progress_time=_now(ctx))
        if report.succeeded:
            claim = None
            if spec.operation == "Restore":
                claim = await ctx.client.find(Claim, transfer.metadata.name, status.namespace)
            status = replace(
                status,
                phase="Succeeded",
                last_error="",
                bytes_done=report.total,
                bytes_total=report.total,
                bytes_uploaded=report.uploaded,
                restic_snapshot=report.snapshot,
                volume=claim.spec.volume_name if claim else "",
            )
        else:
            is_last = queue.is_last_attempt(transfer, permanent=report.permanent, damaged=report.damaged)
            status = replace(status, phase="Failed" if is_last else "Retrying", last_error=message)
        transfer = await ctx.client.set_status(transfer, status)
        self._metrics.count(transfer)
        if not report.succeeded:
            ctx.warn(status.phase, f"attempt {status.attempt} for claim {transfer.claim_key}: {message}")
        return transfer


async def _tidy_up(transfer: VolumeTransfer, ctx: Context) -> VolumeTransfer:
    """Remove what an attempt has made. A filled volume stays until its restore has taken it."""
    if waiting := await tidy(transfer, ctx, keep_claim=bool(transfer.state.volume)):
        _poll(transfer, waiting, ctx)
        return transfer
    return await ctx.client.set_status(transfer, replace(transfer.state, active=False))


async def _queue_again(transfer: VolumeTransfer, ctx: Context) -> VolumeTransfer:
    now = ctx.now()
    if (left := _since(transfer, now) + queue.retry_delay(transfer.state.attempt) - now) > timedelta(0):
        ctx.requeue_after(left)
        return transfer
    return await ctx.client.set_status(transfer, replace(transfer.state, phase="Queued"))


def _poll(transfer: VolumeTransfer, waiting: str, ctx: Context) -> None:
    """Look again, the less often the longer it has taken. Warn of a clean-up that seems stuck."""
    taken = ctx.now() - _since(transfer, ctx.now())
    ctx.requeue_after(min(max(taken.total_seconds() / 10, _POLL_SECONDS), 10))
    if waiting and taken > queue.TIME_TO_TIDY:
        ctx.warn("CleanUpPending", waiting, lasting=True)


async def _is_wanted(transfer: VolumeTransfer, ctx: Context) -> bool:
    """Whether its owner still needs the transfer. A cache that says no is confirmed live."""
    kind = ApplicationRestore if transfer.spec.operation == "Restore" else ApplicationBackup
    key = transfer.owner_key
    try:
        return _wants(ctx.cache[kind].get(key), transfer) or _wants(await ctx.client.find(kind, key), transfer)
    except UnreadableError:  # an error here would keep its mover, or its place in the queue, from everyone else
        return True


def _wants(owner: object, transfer: VolumeTransfer) -> bool:
    if not isinstance(owner, ApplicationBackup | ApplicationRestore) or owner.metadata.uid != transfer.spec.owner.uid:
        return False
    is_final, is_deleted = bool(owner.status and owner.status.stage == FINAL), owner.metadata.deletion_timestamp
    match transfer.spec.operation:
        case "Backup":
            return not (is_final or is_deleted)
        case "Verify":
            return not is_deleted
        case "Restore":
            return not is_final  # a deleted restore first undoes its swaps
        case "Forget":
            return True


def _since(transfer: VolumeTransfer, now: datetime) -> datetime:
    return min(transfer.state.last_progress_time or now, now)


def _now(ctx: Context) -> datetime:
    return ctx.now().replace(microsecond=0)
