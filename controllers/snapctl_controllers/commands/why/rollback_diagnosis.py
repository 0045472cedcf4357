"""Pure rules: what a VolumeSnapshotRestore waits for, or why it failed."""

from collections.abc import Sequence

from snapctl_controllers.api.keys import ROLLBACK
from snapctl_controllers.api.rollbacks import RollbackStatus, VolumeSnapshotRestore
from snapctl_controllers.commands.common.leftovers import Leftover
from snapctl_controllers.commands.common.rollbacks import HOW_TO_ENABLE, has_ended, has_started, is_at_work
from snapctl_controllers.commands.why.diagnosis import Finding
from snapctl_controllers.common.progress import FAILED, PENDING


def of_rollback(rollback: VolumeSnapshotRestore, marked: Sequence[Leftover]) -> tuple[str, list[Finding]]:
    """A rollback's state and findings. `marked` are the objects that still carry its label."""
    status, metadata, findings = rollback.status or RollbackStatus(), rollback.metadata, list[Finding]()
    delete = f"kubectl delete volumesnapshotrestore {metadata.name} -n {metadata.namespace}"
    if not has_started(rollback):
        advice = f"{HOW_TO_ENABLE}. It then replaces the data, so if you no longer want that, run {delete}"
        return PENDING, [Finding("no controller has started on it", advice)]
    if metadata.deletion_timestamp and ROLLBACK in metadata.finalizers:
        cause = "the rollback controller has yet to leave the claims whole and start the workloads again"
        advice = "check that it runs. Do not remove the finalizer, or the workloads may stay stopped"
        findings.append(Finding(f"{cause}: {status.reason}" if status.reason else cause, advice, ROLLBACK))
    if status.status == FAILED:
        then = "the rollback then finishes undoing" if is_at_work(rollback) else "run snapctl rollback again"
        findings.append(Finding(status.reason or "it has failed", f"fix that, and {then}"))
        findings += [
            Finding(f"claim {each.pvc}: {each.reason}", f"see snapctl why pvc/{each.pvc} -n {each.namespace}")
            for each in status.volumes
            if each.status == FAILED and each.reason not in status.reason
        ]
    elif not has_ended(rollback):
        advice = "give it time; if this stays so, check that the rollback controller runs, and read its log"
        findings.append(Finding(status.reason or "it is under way", advice))
    advice = "nothing; the rollback tidies up" if is_at_work(rollback) else "check that the rollback controller runs"
    findings += [Finding(f"{each.kind} {each.name} is {each.message}", advice) for each in marked]
    return status.status or PENDING, findings
