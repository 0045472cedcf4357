"""Building and printing the report of `snapctl why`. It reads the objects that the rules in `diagnosis` need."""

from datetime import UTC, datetime

from snapctl import Kind, Resource, SnapctlError
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.keys import CLAIM_FINALIZER, PROVISIONER_FINALIZER
from snapctl_controllers.api.schedules import ApplicationBackupSchedule, VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim, StorageClass
from snapctl_controllers.commands.common.display import Report, plain, relative, say
from snapctl_controllers.commands.common.schedule_health import health_of
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.targets import Target
from snapctl_controllers.commands.common.warning_events import warnings_about
from snapctl_controllers.commands.why import diagnosis
from snapctl_controllers.commands.why.diagnosis import Finding, Pod
from snapctl_controllers.common.binding import bound_name, content_name

_MOST_EVENTS = 5


class EventReport(Report):
    """One recent Warning event of the object."""

    time: datetime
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


async def build_report(session: Session, target: Target) -> WhyReport:
    """Find the target object, and diagnose what it waits for."""
    obj, *others = matches = await session.find_target(target)
    if others:
        choices = " or ".join(f"{Kind.of(type(each)).name.lower()}/{target.name}" for each in matches)
        raise SnapctlError(f"several objects are named {target.name}; write {choices}")
    state, findings = await _examine(obj, session)
    if obj.metadata.deletion_timestamp:
        state, findings = "Terminating", diagnosis.with_other_finalizers(obj, findings)
    events = (await warnings_about(obj, session))[-_MOST_EVENTS:] if findings else []
    return WhyReport(
        kind=Kind.of(type(obj)).name,
        namespace=session.namespace,
        name=target.name,
        state=state,
        findings=findings,
        events=[EventReport(event.time, event.reason, event.message) for event in events],
        warnings=session.warnings,
    )


async def _examine(obj: Resource, session: Session) -> tuple[str, list[Finding]]:
    """The object's state, and the findings for its kind."""
    if isinstance(obj, VolumeSnapshot):
        findings = await _of_snapshot(obj, session)
        return "NotReady" if findings else "Ready", findings
    if isinstance(obj, Claim):
        return obj.phase, await _of_claim(obj, session)
    assert isinstance(obj, VolumeSnapshotSchedule | ApplicationBackupSchedule)
    now = datetime.now(UTC)
    return health_of(obj, now).state.replace("Protected", "OnSchedule"), diagnosis.of_schedule(obj, now)


async def _of_snapshot(snapshot: VolumeSnapshot, session: Session) -> list[Finding]:
    """Read a snapshot's content and, if it is deleted, the claims, and diagnose it."""
    deleted = snapshot.metadata.deletion_timestamp
    if snapshot.ready and not deleted:
        return []
    content = await _content(content_name(snapshot), session)
    if not deleted:
        return [diagnosis.of_unready_snapshot(snapshot, content)]
    anywhere = PROVISIONER_FINALIZER in snapshot.metadata.finalizers
    claims = (await session.list(Claim) if anywhere else None) or await session.list(Claim, session.namespace)
    return diagnosis.of_deleted_snapshot(snapshot, content, claims or ())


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


def show(report: WhyReport) -> None:
    """Print the state, each finding, and the recent warnings."""
    state = plain(report.state, "bold red" if report.findings else "green")
    say(f"{report.kind} {report.namespace}/{report.name}:", state, *([] if report.findings else ["(nothing holds it)"]))
    for finding in report.findings:
        say()
        for title, text in (("Cause:", finding.cause), ("Finalizer:", finding.finalizer), ("To do:", finding.advice)):
            if text:
                say(plain(title, "bold").append(" " * (10 - len(title))), text, indent=2)
    if report.events:
        say()
        say(plain("Recent warnings:", "bold"), indent=2)
    now = datetime.now(UTC).replace(microsecond=0)
    for event in report.events:
        say(f"{relative(event.time, now)}, {event.reason}: {event.message}", indent=4)
