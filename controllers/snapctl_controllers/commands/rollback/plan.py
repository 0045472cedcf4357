"""Building and printing the plan of `snapctl rollback`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from snapctl import Resource, SnapctlError
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import RESTORED_BY
from snapctl_controllers.api.rollbacks import RollbackSpec
from snapctl_controllers.commands.common.applications import Application, listed, no_such_claim, read_application
from snapctl_controllers.commands.common.display import Report, local_time, plain, say, show_table, span
from snapctl_controllers.commands.common.restore_points import SINGLE, cut_at
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.stored_data import created_at, last_activity
from snapctl_controllers.commands.common.targets import Target
from snapctl_controllers.commands.common.timeline import read_catalogue, read_timeline
from snapctl_controllers.commands.rollback.choice import Choice, choose
from snapctl_controllers.commands.rollback.destination import Destination
from snapctl_controllers.commands.rollback.obstacles import Workload, is_gone, other_refusals, read_stops
from snapctl_controllers.commands.rollback.undoing import claims_to_undo


class PlannedClaim(Report):
    """A claim, the snapshot that it goes back to, and when that was cut."""

    name: str
    snapshot: str
    time: datetime


class PlanReport(Report):
    """The output of `snapctl rollback --dry-run`. `point` is None if each claim has a snapshot of its own."""

    namespace: str
    target: str
    point: str | None
    claims: list[PlannedClaim]
    workloads: list[Workload]
    notes: list[str]
    refusals: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class Plan:
    """What the user is shown, and the request that carries it out."""

    report: PlanReport
    spec: RollbackSpec
    objects: Sequence[Resource]
    """The claims and snapshots that it was made for."""
    target: Target
    target_claims: Sequence[str]
    """The claims that the target had then."""


async def build_plan(session: Session, target: Target, destination: Destination) -> Plan:
    """Choose the snapshots, and find what would be stopped and what stands in the way."""
    present, catalogue = await read_application(session, target), await read_catalogue(session)
    application, spared = claims_to_undo(present, destination, catalogue)
    timeline, namespace = await read_timeline(session, application, catalogue), session.namespace
    if application.is_one_claim and not application.claims:
        if not timeline.points:
            raise await no_such_claim(session, target.name)
        raise SnapctlError(is_gone(target.name, namespace))
    choice = choose(timeline, namespace, destination, datetime.now(UTC))
    workloads, finished, unstoppable = await read_stops(session, application.names)
    snapshots = {name: choice.snapshots[name] for name in application.names}
    deleted = [f"these finished pods are deleted, since they hold a claim: {listed(finished)}"] if finished else []
    report = PlanReport(
        namespace=namespace,
        target=application.label,
        point=choice.point.label if choice.point else None,
        claims=[PlannedClaim(name, each.metadata.name, cut_at(each)) for name, each in snapshots.items()],
        workloads=workloads,
        notes=[*choice.notes, *_of_earlier_claims(application, snapshots), *spared, *application.idle_notes, *deleted],
        refusals=[*await other_refusals(session, timeline, snapshots), *unstoppable],
        warnings=session.warnings,
    )
    claims = filter(None, map(application.claims.get, application.names))
    return Plan(report, _spec(choice), [*claims, *snapshots.values()], target, present.names)


def _of_earlier_claims(application: Application, snapshots: Mapping[str, VolumeSnapshot]) -> list[str]:
    """A note on the claims that are younger than their snapshots, unless a rollback or a restore has created them."""
    names = [
        name
        for name, snapshot in snapshots.items()
        if (claim := application.claims.get(name))
        and RESTORED_BY not in claim.metadata.annotations
        and created_at(claim) > last_activity(snapshot)
    ]
    note = f"{listed(names)} was created after its snapshot, which holds the data of an earlier claim of that name"
    return [note] if names else []


def _spec(choice: Choice) -> RollbackSpec:
    """It names the very snapshots of the plan, and never their group, whose name may now be another group's."""
    point = choice.point
    if point and point.kind == SINGLE:
        return RollbackSpec(source_name=point.name)
    return RollbackSpec(pvcs={claim: snapshot.metadata.name for claim, snapshot in choice.snapshots.items()})


def show(report: PlanReport, *, err: bool) -> None:
    """Print the plan. It goes to standard error unless it is the command's result."""
    now = datetime.now(UTC)
    to = report.point or "a snapshot of each claim"
    say(plain(f"Roll back {report.target} in namespace {report.namespace} to {to}:", "bold"), err=err)
    rows = ((it.name, it.snapshot, local_time(it.time), span(now - min(it.time, now))) for it in report.claims)
    show_table(["PVC", "SNAPSHOT", "TAKEN", "AGE"], rows, err=err)
    for each in report.workloads:
        replicas = f"{each.replicas} replica{'s' * (each.replicas != 1)}"
        say(plain("Stop:", "yellow"), f"{each.kind} {each.name} ({replicas}), and start it again afterwards", err=err)
    say(plain("Keep:", "green"), "the present data, in a safety snapshot of each claim", err=err)
    for note in report.notes:
        say(plain("Note:", "bold"), note, err=err)
    for refusal in report.refusals:
        say(plain("Refused:", "bold red"), refusal, err=err)
