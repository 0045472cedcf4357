"""Building the report of `snapctl why`. It reads the objects that the pure rules beside it need."""

from collections.abc import Sequence
from datetime import UTC, datetime

from snapctl import Condition, Kind, Resource, SnapctlError
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.groups import VolumeGroupSnapshot
from snapctl_controllers.api.keys import CLAIM_FINALIZER, PROVISIONER_FINALIZER
from snapctl_controllers.api.rollbacks import VolumeSnapshotRestore
from snapctl_controllers.api.schedules import ApplicationBackupSchedule, Schedule, VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim, StorageClass, Volume
from snapctl_controllers.commands.common.backup_plans import template_of
from snapctl_controllers.commands.common.bucket_data import VerificationReport, verification_of
from snapctl_controllers.commands.common.coverage import Inventory
from snapctl_controllers.commands.common.display import Report
from snapctl_controllers.commands.common.leftovers import marked_by
from snapctl_controllers.commands.common.locations import Location
from snapctl_controllers.commands.common.mistaken_names import find_or_explain
from snapctl_controllers.commands.common.schedule_health import health_of
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.stored_data import StoredData
from snapctl_controllers.commands.common.targets import Target
from snapctl_controllers.commands.common.warning_events import warnings_about
from snapctl_controllers.commands.why import applications, backup_diagnosis, claim_risks, diagnosis
from snapctl_controllers.commands.why.claim_risks import Consequence, ProtectionReport
from snapctl_controllers.commands.why.diagnosis import Finding, Pod
from snapctl_controllers.commands.why.group_diagnosis import summary_of_member
from snapctl_controllers.commands.why.rollback_diagnosis import of_rollback
from snapctl_controllers.commands.why.schedule_diagnosis import of_schedule
from snapctl_controllers.common.binding import bound_name, content_name
from snapctl_controllers.common.progress import FINAL, SUCCESSFUL

_MOST_EVENTS = 5


class EventReport(Report):
    """One recent Warning event of the object."""

    time: datetime
    reason: str
    message: str


class ConditionReport(Report):
    """One condition of a schedule or location."""

    type: str
    status: str
    reason: str
    message: str


class WhyReport(Report):
    """The output of `snapctl why`."""

    kind: str
    namespace: str
    name: str
    state: str
    findings: list[Finding]
    events: list[EventReport]
    warnings: list[str]
    conditions: list[ConditionReport]
    protection: ProtectionReport | None
    """Only for a claim. It does not count as a finding: an unprotected claim waits for nothing."""
    on_deletion: list[Consequence]
    summary: str | None
    """A Successful backup's, restore's or rollback's own reason, a group's members, or a member's group."""
    verification: VerificationReport | None
    """Only for a backup that has had one."""
    undo: str | None
    """Only for a Successful rollback whose safety snapshots exist: the command that undoes it."""


async def build_report(session: Session, target: Target, flags: Sequence[str]) -> WhyReport:
    """Find the target object, and diagnose what it waits for. `flags` go into a command that it prints."""
    obj, *others = matches = await find_or_explain(session, target)
    if others:
        choices = " or ".join(f"{Kind.of(type(each)).name.lower()}/{target.name}" for each in matches)
        raise SnapctlError(f"several objects are named {target.name}; write {choices}")
    if isinstance(obj, VolumeGroupSnapshot):
        state, findings, summary = await applications.examine_group(obj, session)
    else:
        (state, findings), summary = await _examine(obj, session), _summary(obj)
    if obj.metadata.deletion_timestamp:
        state, findings = "Terminating", diagnosis.with_other_finalizers(obj, findings)
    events = (await warnings_about(obj, session))[-_MOST_EVENTS:] if findings else []
    protection, on_deletion = await _risks(obj, session) if isinstance(obj, Claim) else (None, [])
    return WhyReport(
        kind=Kind.of(type(obj)).name,
        namespace=session.namespace,
        name=target.name,
        state=state,
        findings=findings,
        events=[EventReport(event.time, event.reason, event.message) for event in events],
        warnings=session.warnings,
        conditions=[ConditionReport(each.type, each.status, each.reason, each.message) for each in _conditions(obj)],
        protection=protection,
        on_deletion=on_deletion,
        summary=summary,
        verification=verification_of(obj) if isinstance(obj, ApplicationBackup) else None,
        undo=await applications.undo_of(obj, session, flags) if isinstance(obj, VolumeSnapshotRestore) else None,
    )


async def _examine(obj: Resource, session: Session) -> tuple[str, list[Finding]]:
    """The object's state, and the findings for its kind."""
    if isinstance(obj, VolumeSnapshot):
        return await _of_snapshot(obj, session)
    if isinstance(obj, Claim):
        return obj.phase, await _of_claim(obj, session)
    if isinstance(obj, Location):
        return backup_diagnosis.of_location(obj)
    if isinstance(obj, ApplicationBackup):
        contents = await session.list(VolumeSnapshotContent, quiet=True)
        state, findings = backup_diagnosis.of_backup(obj, StoredData(None, contents))
        if obj.metadata.deletion_timestamp:
            findings += backup_diagnosis.of_pruning(obj, await session.named(Location, obj.spec.backup_location))
        return state, findings + await _of_location(obj.spec.backup_location, session)
    if isinstance(obj, ApplicationRestore):
        return await _of_restore(obj, session)
    if isinstance(obj, VolumeSnapshotRestore):
        return of_rollback(obj, await marked_by(obj, session))
    assert isinstance(obj, VolumeSnapshotSchedule | ApplicationBackupSchedule)
    return await _of_schedule(obj, session)


def _summary(obj: Resource) -> str | None:
    if isinstance(obj, VolumeSnapshot):
        return summary_of_member(obj)
    status = obj.status if isinstance(obj, ApplicationBackup | ApplicationRestore | VolumeSnapshotRestore) else None
    return status.reason if status and status.status == SUCCESSFUL and status.reason else None


def _conditions(obj: Resource) -> Sequence[Condition]:
    if isinstance(obj, Location | VolumeSnapshotSchedule | ApplicationBackupSchedule) and obj.status:
        return obj.status.conditions
    return ()


async def _of_schedule(schedule: Schedule, session: Session) -> tuple[str, list[Finding]]:
    """Diagnose a schedule, together with the location of its backups."""
    now = datetime.now(UTC)
    state, findings = health_of(schedule, now).state.replace("Protected", "OnSchedule"), of_schedule(schedule, now)
    if isinstance(schedule, ApplicationBackupSchedule):
        findings += (unusable := await _of_location(template_of(schedule).backup_location, session))
        state = "Failing" if unusable and state == "OnSchedule" else state
    return state, findings


async def _of_location(name: str, session: Session) -> list[Finding]:
    return backup_diagnosis.of_named_location(name, session.namespace, await session.named(Location, name))


async def _of_restore(restore: ApplicationRestore, session: Session) -> tuple[str, list[Finding]]:
    """Read what carries a restore's mark and, if it has not ended, its backup, and diagnose it."""
    state, findings = backup_diagnosis.of_restore(restore, await marked_by(restore, session))
    if not (restore.status and restore.status.stage == FINAL):
        backups = await session.named(ApplicationBackup, restore.spec.backup_name)
        findings += backup_diagnosis.of_restore_source(restore, backups)
        for backup in backups or ():
            findings += await _of_location(backup.spec.backup_location, session)
    return state, findings


async def _risks(claim: Claim, session: Session) -> tuple[ProtectionReport, list[Consequence]]:
    """Read a claim's schedules and volume, and say how well it is protected and what would go with it."""
    inventory = await Inventory.read(session, session.namespace)
    volume = next(iter(await session.named(Volume, claim.spec.volume_name) or ()), None)
    coverage = await inventory.coverage(claim, session)
    return claim_risks.protection_of(coverage), claim_risks.of_deletion(claim, volume, inventory)


async def _of_snapshot(snapshot: VolumeSnapshot, session: Session) -> tuple[str, list[Finding]]:
    """Read a snapshot's content and, if it is deleted, the claims, and diagnose it."""
    deleted = snapshot.metadata.deletion_timestamp
    if snapshot.ready and not deleted:
        contents = await session.named(VolumeSnapshotContent, bound_name(snapshot) or "")
        problem = StoredData(None, contents).content_problem(bound_name(snapshot))
        return "NotReady" if problem else "Ready", diagnosis.of_ready_snapshot(snapshot, problem)
    content = await _content(content_name(snapshot), session)
    if not deleted:
        return "NotReady", [diagnosis.of_unready_snapshot(snapshot, content)]
    anywhere = PROVISIONER_FINALIZER in snapshot.metadata.finalizers
    claims = (await session.list(Claim) if anywhere else None) or await session.list(Claim, session.namespace)
    return "Terminating", diagnosis.of_deleted_snapshot(snapshot, content, claims or ())


async def _of_claim(claim: Claim, session: Session) -> list[Finding]:
    """Read the pods, snapshots or StorageClasses that a claim may wait for, and diagnose it."""
    if claim.metadata.deletion_timestamp:
        read = CLAIM_FINALIZER in claim.metadata.finalizers
        snapshots = await session.list(VolumeSnapshot, session.namespace) if read else None
        return diagnosis.of_deleted_claim(claim, await session.list(Pod, session.namespace) or (), snapshots or ())
    if claim.phase == "Bound":
        return []
    source = claim.restores_from
    snapshots = await session.list(VolumeSnapshot, source.namespace) if source else None
    snapshot = next((each for each in snapshots or () if source and each.metadata.name == source.name), None)
    if source and snapshots is not None and (finding := diagnosis.of_restore_source(claim, snapshot)):
        return [finding]
    content = await _content(bound_name(snapshot) if snapshot else None, session)
    return [diagnosis.of_unbound_claim(claim, await session.list(StorageClass), snapshot, content)]


async def _content(name: str | None, session: Session) -> VolumeSnapshotContent | None:
    return await session.find(VolumeSnapshotContent, name) if name else None
