"""Creating the VolumeSnapshotRestore for `snapctl rollback`, and following it to its end."""

import asyncio
from collections.abc import Sequence

from snapctl import ConflictError, Key, Kind, SnapctlError
from snapctl_controllers.api.rollbacks import RollbackStatus, VolumeSnapshotRestore
from snapctl_controllers.commands.common.applications import read_application
from snapctl_controllers.commands.common.creating import create_named
from snapctl_controllers.commands.common.display import Report, say, show_command, show_warnings
from snapctl_controllers.commands.common.progress_display import Activity
from snapctl_controllers.commands.common.rollbacks import HOW_TO_ENABLE, has_ended, has_started, undo_command
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.waiting import TimedOut, wait_until
from snapctl_controllers.commands.rollback.plan import Plan
from snapctl_controllers.common.progress import FAILED, PENDING, SUCCESSFUL

_START_SECONDS = 60


class RolledBackClaim(Report):
    """A claim, the snapshot that it goes back to, and the snapshot of the data that it held before."""

    name: str
    snapshot: str
    safety_snapshot: str | None


class RollbackReport(Report):
    """The output of `snapctl rollback`. `undo` is None until it is Successful."""

    namespace: str
    name: str
    target: str
    status: str
    reason: str
    claims: list[RolledBackClaim]
    undo: str | None


async def carry_out(session: Session, plan: Plan, flags: Sequence[str], wait: bool, timeout: float) -> RollbackReport:
    """Create the rollback, and perhaps wait for its end. `flags` are those that the undo command needs too."""
    await _require_unchanged(session, plan)
    namespace, target = session.namespace, plan.report.target
    try:
        rollback = await create_named(
            session, lambda it: VolumeSnapshotRestore(metadata=it, spec=plan.spec), None, target.partition("/")[2]
        )
    except asyncio.CancelledError:
        say(f"snapctl: the rollback may have begun; see kubectl get volumesnapshotrestores -n {namespace}", err=True)
        raise
    if wait:
        rollback = await _follow(session, rollback, timeout)
    status = rollback.status or RollbackStatus()
    safety = {each.pvc: each.safety_snapshot for each in status.volumes}
    undo = await undo_command(session, rollback, target, flags) if status.status == SUCCESSFUL else None
    show_warnings(session.warnings)
    return RollbackReport(
        namespace=namespace,
        name=rollback.metadata.name,
        target=target,
        status=status.status or PENDING,
        reason=status.reason,
        claims=[RolledBackClaim(it.name, it.snapshot, safety.get(it.name) or None) for it in plan.report.claims],
        undo=undo,
    )


async def _require_unchanged(session: Session, plan: Plan) -> None:
    """While the user thought it over, a name may have come to mean another object, even in another cluster."""
    for obj in plan.objects:
        live = await session.client.find(type(obj), obj.metadata.name, session.namespace)
        if live is None or live.metadata.uid != obj.metadata.uid:
            raise SnapctlError(
                f"{Kind.of(type(obj)).name} {obj.metadata.name} is no longer the one in the plan, so nothing was "
                "changed; check the context, and run the command again"
            )
    if (await read_application(session, plan.target)).names != plan.target_claims:
        raise SnapctlError(
            f"{plan.report.target} has other claims than in the plan, so nothing was changed; run the command again"
        )


async def _follow(session: Session, rollback: VolumeSnapshotRestore, timeout: float) -> VolumeSnapshotRestore:
    """Wait for the final status, and raise unless it is Successful.

    A rollback on which no controller starts is withdrawn. Otherwise it would replace the data days later, whenever
    the controller is turned on.
    """
    label = f"rollback/{rollback.metadata.name}"
    why = f"snapctl why {label} -n {session.namespace}"
    goes_on = f"the rollback goes on, and starts the workloads again when it ends; {why} shows how to undo it then"
    limit = min(timeout or _START_SECONDS, _START_SECONDS)
    try:
        left = "it may start later, unless it is deleted"
        rollback = await wait_until(
            session.client, rollback, label=label, goal="started", done=has_started, timeout=limit, left=left
        )
    except TimedOut:
        if await _withdraw(session, rollback):
            raise TimedOut(
                f"no controller has started on {label} in {limit:g}s, so it was deleted and nothing was changed; "
                f"check that the rollback controller runs: {HOW_TO_ENABLE}"
            ) from None
    except asyncio.CancelledError:
        is_withdrawn = await _withdraw(session, rollback)
        say("snapctl:", f"{label} was deleted, and nothing was changed" if is_withdrawn else goes_on, err=True)
        raise
    rollback = await wait_until(
        session.client,
        rollback,
        label=label,
        goal="finished",
        done=has_ended,
        activity=_activity,
        timeout=timeout,
        left=goes_on,
    )
    if rollback.status and rollback.status.status == FAILED:
        raise SnapctlError(f"{label} has failed: {rollback.status.reason}; see {why}")
    return rollback


async def _withdraw(session: Session, rollback: VolumeSnapshotRestore) -> bool:
    """Delete the rollback unless a controller has started on it. Returns whether it is gone."""
    try:
        live = await session.client.find(VolumeSnapshotRestore, Key.of(rollback))
        if live and has_started(live):
            return False
        if live:
            await session.client.delete(live, guard=True)
    except ConflictError:
        return False
    except SnapctlError as error:
        name, namespace = rollback.metadata.name, session.namespace
        raise SnapctlError(
            f"no controller has started on rollback/{name}, and it could not be deleted ({error}). It replaces the "
            f"data whenever one does, unless you run kubectl delete volumesnapshotrestore {name} -n {namespace}"
        ) from None
    return True


def _activity(rollback: VolumeSnapshotRestore) -> Activity:
    status = rollback.status or RollbackStatus()
    return Activity(": ".join(filter(None, [status.status or PENDING, status.reason])))


def show(report: RollbackReport) -> None:
    """Print the result, and last the command that undoes it."""
    label = f"rollback/{report.name}"
    if report.status != SUCCESSFUL:
        say(f"{label} created")
        say(f"snapctl why {label} -n {report.namespace} shows its progress, and then how to undo it.", err=True)
        return
    say(f"{label} {report.status}: {report.reason}" if report.reason else f"{label} {report.status}")
    if report.undo:
        say("To undo it, run:")
        show_command(report.undo)
