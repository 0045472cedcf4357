"""Pure rules: what a backup, a restore or a location waits for or lacks, and what a person can do about it."""

from collections.abc import Iterable, Sequence

from snapctl import Key
from snapctl_controllers.api.backups import (
    NO_DRIVER,
    ApplicationBackup,
    ApplicationRestore,
    BackupStatus,
    RestoreStatus,
)
from snapctl_controllers.api.keys import BACKUP_FINALIZER, VOLUME_MODE
from snapctl_controllers.commands.common.bucket_data import VerificationReport, verification_of
from snapctl_controllers.commands.common.leftovers import Leftover
from snapctl_controllers.commands.common.locations import Location, location_problem
from snapctl_controllers.commands.common.stored_data import DAMAGED, IN_DOUBT, StoredData
from snapctl_controllers.commands.why.diagnosis import Finding
from snapctl_controllers.common.progress import (
    FAILED,
    FINAL,
    PARTIAL,
    PENDING,
    RETAINED,
    SUCCESSFUL,
    VOLUME_DATA,
    is_usable,
)

_MOST_OF_A_KIND = 10
_CHECK_CONTROLLER = "check that the backup controller runs, and read its log"
_PRUNE_ADVICE = "fix that; the controller tries again, at least once an hour, and deleted backups stay until then"
_SEE_STATUS = "read its status with kubectl get -o yaml"


def of_location(location: Location) -> tuple[str, list[Finding]]:
    """A location's state, and why it is not Ready or cannot be pruned."""
    state, findings = _of_readiness(location)
    return state, findings + ([Finding(location.prune_problem, _PRUNE_ADVICE)] if location.prune_problem else [])


def of_pruning(backup: ApplicationBackup, locations: Sequence[Location] | None) -> list[Finding]:
    """Explain a failing prune in a deleted backup's location, which may be what keeps the backup."""
    problems = [each.prune_problem for each in locations or () if BACKUP_FINALIZER in backup.metadata.finalizers]
    return [Finding(f"in its location, {each}", _PRUNE_ADVICE, BACKUP_FINALIZER) for each in problems if each]


def _of_readiness(location: Location) -> tuple[str, list[Finding]]:
    ready = location.ready
    if ready is None:
        advice = "check that the backup controller runs, and that the CRD and the controller's rights are up to date"
        return "Unknown", [Finding("it has no Ready condition, so nothing is known about it", advice)]
    if ready.status == "True":
        return "Ready", []
    finding = Finding(ready.message or ready.reason, "fix that; the backup controller checks the location again")
    return "NotReady" if ready.status == "False" else "Unknown", [finding]


def of_named_location(name: str, namespace: str, locations: Sequence[Location] | None) -> list[Finding]:
    """Explain why the location that a backup or schedule names cannot be used, if that is known."""
    problem = location_problem(name, locations)
    return (
        [Finding(problem, f"create or correct it: see snapctl why location/{name} -n {namespace}")] if problem else []
    )


def of_backup(backup: ApplicationBackup, data: StoredData) -> tuple[str, list[Finding]]:
    """A backup's state, what it waits for or failed at, and the claims whose data it does not hold."""
    status, volumes = backup.status or BackupStatus(), list[Finding]()
    for claim, volume in data.volumes_of(backup).items():
        reason = f": {volume.reason}" if volume.reason else ""
        if volume.status == DAMAGED:
            continue  # the verification's finding names them
        if volume.status == PARTIAL:
            advice = "fix that, and back up again; until then it can be restored only while the storage system has it"
            if VOLUME_MODE in volume.options:
                advice = "if it must survive the loss of the storage system, save its data in another way"
            volumes.append(Finding(f"it has only the storage snapshot of claim {claim}{reason}", advice))
        elif volume.status == IN_DOUBT:
            advice = "try a restore into another namespace, or back up again; for a backup by Stork this is normal"
            volumes.append(Finding(f"it may have lost the data of claim {claim}{reason}", advice))
        elif volume.status == FAILED or (status.stage == FINAL and volume.status != SUCCESSFUL):
            advice = "fix that, and back up again"
            if volume.driver_name == NO_DRIVER:
                advice = "give it a driver and a VolumeSnapshotClass, or save its data in another way"
            volumes.append(Finding(f"it does not hold the data of claim {claim}{reason}", advice))
        elif volume.status != SUCCESSFUL and status.stage == VOLUME_DATA:
            advice = "give it time; an administrator can follow its mover with kubectl get volumetransfers -o wide"
            waits = reason or ": waiting for a free mover"
            volumes.append(Finding(f"the data of claim {claim} is not in the bucket yet{waits}", advice))
        elif volume.status != SUCCESSFUL:
            advice = f"see snapctl why vs/{volume.volume_snapshot} -n {claim.namespace}"
            volumes.append(Finding(f"the snapshot of claim {claim} is not ready{reason}", advice))
    if backup.metadata.deletion_timestamp and BACKUP_FINALIZER in backup.metadata.finalizers:
        advice = f"see its warnings, or {_CHECK_CONTROLLER}; with spec.reclaimPolicy Retain, its data is left alone"
        return "Terminating", [Finding("its files and snapshots have yet to be deleted", advice, BACKUP_FINALIZER)]
    state = IN_DOUBT if status.status == SUCCESSFUL and volumes else status.status or PENDING
    findings = _of_progress(status, "back up again") + _first_few(volumes, "claims")
    if (verified := verification_of(backup)) and verified.result != "Verified":
        return DAMAGED if verified.result == DAMAGED else state, [_of_verification(backup, verified), *findings]
    return state, findings


def _of_verification(backup: ApplicationBackup, verified: VerificationReport) -> Finding:
    again = f"snapctl backup verify {backup.metadata.name} -n {backup.metadata.namespace}"
    if verified.result != DAMAGED:
        return Finding(f"its last verification could not read it: {verified.message}", f"fix that, and run {again}")
    if not verified.damaged:
        advice = f"if the location's encryption key is wrong, correct it and run {again}; otherwise back up again"
        return Finding(f"its own files are damaged, so nothing can be restored from it: {verified.message}", advice)
    claims = ", ".join(verified.damaged[:_MOST_OF_A_KIND]) + (", ..." if verified.damaged[_MOST_OF_A_KIND:] else "")
    advice = f"later backups share that data: run restic check --read-data, repair it, back up again, and run {again}"
    return Finding(f"the data of {claims} in the bucket is damaged: {verified.message}", advice)


def of_restore(restore: ApplicationRestore, marked: Sequence[Leftover]) -> tuple[str, list[Finding]]:
    """A restore's state, what it waits for or failed at, what it did not restore, and what still carries its mark."""
    status = restore.status or RestoreStatus()
    if restore.metadata.deletion_timestamp and BACKUP_FINALIZER in restore.metadata.finalizers:
        advice = f"see its warnings, or {_CHECK_CONTROLLER}"
        return "Terminating", [Finding("its unfinished work has yet to be undone", advice, BACKUP_FINALIZER)]
    findings = _of_progress(status, "create a new restore")
    if findings:
        claims = (
            (f"claim {Key(each.source_namespace, each.persistent_volume_claim)}", each.status, each.reason)
            for each in status.volumes
        )
        objects = (
            (f"{each.kind} {Key(each.namespace, each.name)}", each.status, each.reason) for each in status.resources
        )
        findings += _first_few(_not_restored(claims), "claims") + _first_few(_not_restored(objects), "objects")
    advice = "check it, and clean it up by hand" if status.stage == FINAL else "leave it; the restore sees to it"
    left = [Finding(f"{it.kind} {Key(it.namespace or '', it.name)} is {it.message}", advice) for it in marked]
    return status.status or PENDING, findings + _first_few(left, "marked objects")


def of_restore_source(restore: ApplicationRestore, backups: Sequence[ApplicationBackup] | None) -> list[Finding]:
    """Explain why a restore's backup cannot be restored. `backups` has those of that name, or is None if unknown."""
    name, namespace = restore.spec.backup_name, restore.metadata.namespace
    if backups is None or any(is_usable(each.status) for each in backups):
        return []
    if not backups:
        return [Finding(f"its backup, {name}, does not exist", "correct spec.backupName, or sync its location")]
    return [Finding(f"its backup, {name}, has not succeeded", f"see snapctl why backup/{name} -n {namespace}")]


def _of_progress(status: BackupStatus | RestoreStatus, again: str) -> list[Finding]:
    """Explain why a backup or restore is not Successful, in the controller's words where it has any."""
    if status.stage == FINAL and status.status == SUCCESSFUL:
        return []
    reason = f": {status.reason}" if status.reason else ""
    if status.stage == FINAL:
        what = "it is incomplete" if status.status == PARTIAL else "it has failed"
        return [Finding(f"{what}{reason}", f"fix that, and {again}")]
    if not (status.stage or status.status or reason):
        return [Finding("no controller has started on it", _CHECK_CONTROLLER)]
    if status.stage == VOLUME_DATA:
        cause = f"it is at the stage {VOLUME_DATA}, in which movers copy its snapshots to the bucket{reason}"
        return [Finding(cause, "give it time; a mover that makes no progress is stopped, and tried again")]
    where = f"it is at the stage {status.stage}" if status.stage else "it has not begun"
    return [Finding(f"{where}{reason}", f"give it time, or {_CHECK_CONTROLLER}")]


def _not_restored(entries: Iterable[tuple[str, str, str]]) -> list[Finding]:
    """The findings for the claims or objects, each given as its name, status and reason, that are not Successful."""
    advice = {
        FAILED: "fix that, and create a new restore",
        RETAINED: "to replace what exists, restore with replacePolicy Delete",
    }
    return [
        Finding(f"{name} is {status or PENDING}" + (f": {reason}" if reason else ""), advice.get(status, _SEE_STATUS))
        for name, status, reason in sorted(entries, key=lambda entry: entry[1] != FAILED)
        if status != SUCCESSFUL
    ]


def _first_few(findings: Sequence[Finding], what: str) -> list[Finding]:
    more = len(findings) - _MOST_OF_A_KIND
    return [
        *findings[:_MOST_OF_A_KIND],
        *([Finding(f"{more} more {what} are not shown", _SEE_STATUS)] if more > 0 else []),
    ]
