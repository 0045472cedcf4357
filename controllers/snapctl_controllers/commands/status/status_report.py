"""Building and printing the report of `snapctl status`."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import cast

from snapctl import Key
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.commands.common.display import Report, plain, relative, say, show_table
from snapctl_controllers.commands.common.schedule_health import WORST_FIRST, Protection, health_of
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.targets import Target
from snapctl_controllers.schedule.runs import Outcome
from snapctl_controllers.schedule.snapshots import SnapshotRunHandler

_STYLES = {"Protected": "green", "Unprotected": "bold red", "Overdue": "bold red", "Failing": "bold red"}


class GoodSnapshot(Report):
    """A snapshot that succeeded, and when it was taken."""

    name: str
    time: datetime


class ClaimReport(Report):
    """One claim's state, schedules, last good snapshot and next run."""

    namespace: str
    name: str
    state: str
    message: str
    schedules: list[str]
    last_snapshot: GoodSnapshot | None
    next_run: datetime | None


class StatusReport(Report):
    """The output of `snapctl status`. `namespace` is None with --all-namespaces."""

    namespace: str | None
    claims: list[ClaimReport]
    warnings: list[str]


async def build_report(session: Session, target: Target | None, everywhere: bool) -> StatusReport:
    """Read the claims, schedules and snapshots, and judge how well each claim is protected."""
    namespace = None if everywhere else session.namespace
    claims = cast(list[Claim], await (session.find_target(target) if target else session.client.list(Claim, namespace)))
    schedules = await session.list(VolumeSnapshotSchedule, namespace)
    snapshots = await session.list(VolumeSnapshot, namespace)

    schedules_of, snapshots_of = defaultdict(list), defaultdict(list)
    for schedule in schedules or ():
        if schedule.metadata.deletion_timestamp is None:
            claim_name = schedule.template.persistent_volume_claim_name
            schedules_of[Key(schedule.metadata.namespace, claim_name)].append(schedule)
    handler = SnapshotRunHandler(rules_enabled=False)
    for snapshot in snapshots or ():
        if snapshot.metadata.deletion_timestamp is None and handler.observe(snapshot)[0] is Outcome.SUCCEEDED:
            claim_name = snapshot.spec.source.persistent_volume_claim_name or ""
            snapshots_of[Key(snapshot.metadata.namespace, claim_name)].append(snapshot)

    now, reports = datetime.now(UTC), []
    for claim in claims:
        own, last = schedules_of[Key.of(claim)], _newest_snapshot(snapshots_of[Key.of(claim)], claim)
        health = _worst(own, now)
        if schedules is None:
            health = Protection("Unknown", "you may not list schedules")
        elif health.state == "Protected" and snapshots is None:
            health = Protection("Unknown", "you may not list snapshots")
        elif health.state == "Protected" and last is None:
            health = Protection("Waiting", "it has no good snapshot yet")
        runs = [each.status.next_run_time for each in own if each.status and not each.spec.suspend]
        reports.append(
            ClaimReport(
                namespace=claim.metadata.namespace,
                name=claim.metadata.name,
                state=health.state,
                message=health.message,
                schedules=[each.metadata.name for each in own],
                last_snapshot=last,
                next_run=min(filter(None, runs), default=None),
            )
        )
    return StatusReport(namespace, reports, session.warnings)


def _worst(schedules: Sequence[VolumeSnapshotSchedule], now: datetime) -> Protection:
    """The health of the worst of a claim's schedules, or Unprotected if it has none."""
    if not schedules:
        return Protection("Unprotected", "no schedule names it")
    healths = {each.metadata.name: health_of(each, now) for each in schedules}
    name, worst = min(healths.items(), key=lambda item: WORST_FIRST.index(item[1].state))
    return Protection(worst.state, f"{name}: {worst.message}") if worst.message and len(healths) > 1 else worst


def _newest_snapshot(snapshots: Sequence[VolumeSnapshot], claim: Claim) -> GoodSnapshot | None:
    """The claim's newest snapshot. Those from before it was created are of an earlier claim, and do not count."""
    claim_created, own = claim.metadata.creation_timestamp, []
    for snapshot in snapshots:
        asked = snapshot.metadata.creation_timestamp
        taken = (snapshot.status and snapshot.status.creation_time) or asked
        if claim_created and asked and taken and max(asked, taken) >= claim_created:
            own.append(GoodSnapshot(snapshot.metadata.name, taken))
    return max(own, key=lambda each: (each.time, each.name), default=None)


def show(report: StatusReport) -> None:
    """Print the report as a table."""
    if not report.claims:
        say(
            f"There are no claims in {f'namespace {report.namespace}' if report.namespace else 'any namespace'}.",
            err=True,
        )
        return
    now, first = datetime.now(UTC).replace(microsecond=0), 1 if report.namespace else 0
    header = ["NAMESPACE", "PVC", "STATE", "SCHEDULE", "LAST GOOD SNAPSHOT", "TAKEN", "NEXT RUN", "NOTE"]
    show_table(
        header[first:],
        (
            (
                claim.namespace,
                claim.name,
                plain(claim.state, _STYLES.get(claim.state, "yellow")),
                ",".join(claim.schedules) or "-",
                claim.last_snapshot.name if claim.last_snapshot else "-",
                relative(claim.last_snapshot.time, now) if claim.last_snapshot else "-",
                relative(claim.next_run, now) if claim.next_run else "-",
                claim.message,
            )[first:]
            for claim in report.claims
        ),
    )
