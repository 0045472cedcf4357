"""Stopping the workloads of a rollback's claims, and noticing if anything uses the claims again."""

import socket
from collections.abc import Mapping
from datetime import datetime

from snapctl import ApiError, Client, Key
from snapctl_controllers.api.keys import SWAP_OWNER
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.rollback.state import Rollback
from snapctl_controllers.volumes.admission import is_refusal
from snapctl_controllers.volumes.stop_plan import StopPlan, is_observed, replicas_of, workload_name
from snapctl_controllers.volumes.workloads import delete_pod, scale_to_zero


def refuse_unstoppable(plan: StopPlan) -> None:
    """Raise `FatalError` if the plan has a pod or a workload that cannot be stopped."""
    if plan.refusals:
        more = f" (and {len(plan.refusals) - 1} more like it)" if len(plan.refusals) > 1 else ""
        raise FatalError(plan.refusals[0] + more)
    for pod in plan.running:
        if pod["metadata"]["name"] == socket.gethostname():  # nothing would be left to start it again
            raise FatalError(
                f'pod {Key.of(pod)} uses a claim and runs this controller, which cannot stop itself; "snapctl restore" '
                "creates another claim"
            )


async def stop(rollback: Rollback, plan: StopPlan, client: Client) -> str:
    """Take the next step in stopping the workloads. Returns what it waits for, or "" once no pod uses a claim.

    All rollbacks stop workloads in the same order, and wait at one that another has stopped. So none starts a workload
    under another, and no two wait for each other.
    """
    refuse_unstoppable(plan)
    for workload in plan.workloads:
        if _stopped_by(workload) not in ("", rollback.uid):
            return f"waiting for the restore or rollback that has stopped {_describe(workload)} (label {SWAP_OWNER})"
    for workload in plan.workloads:
        if replicas_of(workload) and (_stopped_by(workload) or workload_name(workload) in rollback.record.workloads):
            raise _scaled_up(workload)
        try:
            await scale_to_zero(workload, rollback.uid, client)
        except ApiError as error:
            if is_refusal(error):
                raise FatalError(f"{_describe(workload)} cannot be scaled to 0: {error}") from None
            raise
    await rollback.save(workloads=generations(plan))
    for pod in plan.stragglers:
        await delete_pod(pod, client)
    if plan.running:
        return f"waiting for pod {Key.of(plan.running[0])} to stop"
    unsettled = (each for each in plan.workloads if replicas_of(each) or not is_observed(each))
    return next((f"waiting for {_describe(each)} to stop" for each in unsettled), "")


def generations(plan: StopPlan) -> Mapping[str, int]:
    return {workload_name(each): each["metadata"]["generation"] for each in plan.workloads}


def check_still_stopped(plan: StopPlan, stopped: Mapping[str, int], since: datetime | None) -> None:
    """Raise `FatalError` if anything may have written to the claims `since` the first safety snapshot was asked for."""
    for workload in plan.workloads:
        if replicas_of(workload):
            raise _scaled_up(workload)
        if stopped.get(workload_name(workload)) != workload["metadata"]["generation"]:
            raise FatalError(
                f"{_describe(workload)} was changed while it was stopped, and may have run; "
                "pause whatever changes it, and roll back again"
            )
    late = [
        pod for pod in plan.finished if since and datetime.fromisoformat(pod["metadata"]["creationTimestamp"]) > since
    ]
    for pod in (*plan.running, *late):
        raise FatalError(
            f"pod {Key.of(pod)} began to use a claim meanwhile; pause whatever starts it, and roll back again"
        )


async def delete_finished_pods(plan: StopPlan, client: Client) -> str:
    """Delete the finished pods that would keep a deleted claim from going. Returns what it waits for, or ""."""
    for pod in plan.finished:
        await delete_pod(pod, client)
    return f"waiting for the finished pod {Key.of(plan.finished[0])} to go" if plan.finished else ""


def _stopped_by(workload: Manifest) -> str:
    return str(workload["metadata"].get("labels", {}).get(SWAP_OWNER, ""))


def _scaled_up(workload: Manifest) -> FatalError:
    return FatalError(
        f"something scaled {_describe(workload)} up again; pause its operator or autoscaler, and roll back again"
    )


def _describe(workload: Manifest) -> str:
    return f"{workload['kind']} {Key.of(workload)}"
