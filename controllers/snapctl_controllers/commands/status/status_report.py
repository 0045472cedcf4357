"""Building and printing the report of `snapctl status`."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import cast

from rich.text import Text

from snapctl import Key
from snapctl_controllers.api.keys import DRIVER_WARNING, SWAP_OWNER, TRANSFER
from snapctl_controllers.api.schedules import ApplicationBackupSchedule, Schedule, VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.commands.common.coverage import Coverage, Inventory
from snapctl_controllers.commands.common.display import Report, plain, relative, say, show_table
from snapctl_controllers.commands.common.leftovers import Leftover, find_leftovers
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.stored_data import created_at, taken_at
from snapctl_controllers.commands.common.targets import Target

_STYLES = {"Protected": "green", "Unprotected": "bold red", "Overdue": "bold red", "Failing": "bold red"}


class GoodSnapshot(Report):
    """A snapshot that succeeded, and when it was taken."""

    name: str
    time: datetime


class GoodBackup(Report):
    """A backup that holds a claim's data, and when it began."""

    namespace: str
    name: str
    time: datetime


class ClaimReport(Report):
    """One claim's state, schedules, last good snapshot and backup, and next run."""

    namespace: str
    name: str
    state: str
    message: str
    schedules: list[str]
    last_snapshot: GoodSnapshot | None
    next_run: datetime | None
    backup_schedules: list[str]
    last_backup: GoodBackup | None


class ScheduleCondition(Report):
    """A condition of a schedule that has something to say, and that no claim's state shows."""

    kind: str
    namespace: str
    name: str
    type: str
    status: str
    reason: str
    message: str


class StatusReport(Report):
    """The output of `snapctl status`. `namespace` is None with --all-namespaces."""

    namespace: str | None
    claims: list[ClaimReport]
    warnings: list[str]
    conditions: list[ScheduleCondition]
    leftovers: list[Leftover]


async def build_report(session: Session, target: Target | None, everywhere: bool) -> StatusReport:
    """Read the claims and what protects them, judge each claim, and look for leftovers."""
    namespace = None if everywhere else session.namespace
    if target:
        claims = cast(list[Claim], await session.find_target(target))
    else:
        claims = await session.client.list(Claim, namespace, labels=f"!{SWAP_OWNER},!{TRANSFER}")
    inventory = await Inventory.read(session, namespace)
    coverages = [await inventory.coverage(claim, session) for claim in claims]
    schedules = [schedule for coverage in coverages for schedule, _ in coverage.verdicts]
    if not target:  # a schedule whose last claim is gone may have the most to say
        schedules += inventory.schedules or ()
        schedules += [each.schedule for each in inventory.plans if namespace is None or each.covers(namespace)]
    leftovers = await find_leftovers(session, namespace, inventory.data)
    reports = list(map(_claim_report, claims, coverages))
    return StatusReport(namespace, reports, session.warnings, _conditions(schedules), leftovers)


def _claim_report(claim: Claim, coverage: Coverage) -> ClaimReport:
    health, snapshot, backup = coverage.overall, coverage.last_snapshot, coverage.last_backup
    schedules = [schedule for schedule, _ in coverage.verdicts]
    runs = [each.status.next_run_time for each in schedules if each.status and not each.spec.suspend]
    flaw = snapshot.metadata.annotations.get(DRIVER_WARNING) if snapshot else None
    return ClaimReport(
        namespace=claim.metadata.namespace,
        name=claim.metadata.name,
        state=health.state,
        message="; ".join(filter(None, [health.message, flaw and f"its last snapshot is flawed: {flaw}"])),
        schedules=[each.metadata.name for each in schedules if isinstance(each, VolumeSnapshotSchedule)],
        last_snapshot=GoodSnapshot(snapshot.metadata.name, taken_at(snapshot)) if snapshot else None,
        next_run=min(filter(None, runs), default=None),
        backup_schedules=[str(Key.of(each)) for each in schedules if isinstance(each, ApplicationBackupSchedule)],
        last_backup=GoodBackup(backup.metadata.namespace, backup.metadata.name, created_at(backup)) if backup else None,
    )


def _conditions(schedules: Iterable[Schedule]) -> list[ScheduleCondition]:
    """Each condition that has a message, whatever its type, but for the two from which the states are judged."""
    return [
        ScheduleCondition(
            type(schedule).__name__,
            schedule.metadata.namespace,
            schedule.metadata.name,
            it.type,
            it.status,
            it.reason,
            it.message,
        )
        for schedule in {each.metadata.uid: each for each in schedules}.values()
        for it in (schedule.status.conditions if schedule.status else ())
        if it.message and it.type not in ("Ready", "Suspended")
    ]


def show(report: StatusReport) -> None:
    """Print the claims as a table, followed by tables of conditions and leftovers if there are any."""
    if report.claims:
        now = datetime.now(UTC).replace(microsecond=0)
        rows = [_cells(claim, now) for claim in report.claims]
        hidden = ["NAMESPACE"] if report.namespace else []
        hidden += [] if any(claim.backup_schedules for claim in report.claims) else ["BACKUP SCHEDULE", "BACKED UP"]
        header = [title for title in rows[0] if title not in hidden]
        show_table(header, ([row[title] for title in header] for row in rows))
    else:
        where = f"namespace {report.namespace}" if report.namespace else "any namespace"
        say(f"There are no claims in {where}.", err=True)
    if report.conditions:
        say()
        show_table(
            ["SCHEDULE", "KIND", "CONDITION", "NOTE"],
            ((f"{it.namespace}/{it.name}", it.kind, f"{it.type}={it.status}", it.message) for it in report.conditions),
        )
    if report.leftovers:
        say()
        show_table(
            ["LEFTOVER", "KIND", "NOTE"],
            ((str(Key(it.namespace or "", it.name)), it.kind, it.message) for it in report.leftovers),
        )


def _cells(claim: ClaimReport, now: datetime) -> dict[str, Text | str]:
    """A claim's row in the table, by column."""
    return {
        "NAMESPACE": claim.namespace,
        "PVC": claim.name,
        "STATE": plain(claim.state, _STYLES.get(claim.state, "yellow")),
        "SCHEDULE": ",".join(claim.schedules) or "-",
        "LAST GOOD SNAPSHOT": claim.last_snapshot.name if claim.last_snapshot else "-",
        "TAKEN": relative(claim.last_snapshot.time, now) if claim.last_snapshot else "-",
        "BACKUP SCHEDULE": ",".join(claim.backup_schedules) or "-",
        "BACKED UP": relative(claim.last_backup.time, now) if claim.last_backup else "-",
        "NEXT RUN": relative(claim.next_run, now) if claim.next_run else "-",
        "NOTE": claim.message,
    }
