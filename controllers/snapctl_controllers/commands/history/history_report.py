"""Building and printing the report of `snapctl history`."""

from datetime import UTC, datetime

from rich.text import Text

from snapctl_controllers.commands.common.applications import Application, listed, no_such_claim, read_application
from snapctl_controllers.commands.common.display import Report, local_time, plain, say, show_table, span
from snapctl_controllers.commands.common.restore_points import (
    BACKUP,
    FLAWED,
    MANUAL,
    READY,
    SAFETY,
    SCHEDULED,
    SET,
    Point,
    apart,
)
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.targets import Target
from snapctl_controllers.commands.common.timeline import read_catalogue, read_timeline

_STYLES = {READY: "green", FLAWED: "yellow", "NotReady": "yellow"}
_ORIGINS = {MANUAL: "by hand", SCHEDULED: "schedule", SAFETY: "safety snapshot", BACKUP: "backup"}


class HeldClaim(Report):
    """A claim that a point holds. `snapshot` is None in a backup, and in a group that has no members yet."""

    name: str
    snapshot: str | None


class PointReport(Report):
    """One restore point. It is `complete` if it holds every claim of the target."""

    kind: str
    namespace: str
    name: str
    time: datetime
    state: str
    usable: bool
    origin: str
    made_by: str | None
    complete: bool
    claims: list[HeldClaim]
    message: str


class HistoryReport(Report):
    """The output of `snapctl history`."""

    namespace: str
    target: str
    claims: list[str]
    points: list[PointReport]
    warnings: list[str]


async def build_report(session: Session, target: Target) -> HistoryReport:
    """Read the target's claims and their restore points."""
    application = await read_application(session, target)
    points = (await read_timeline(session, application, await read_catalogue(session))).points
    if gone := [name for name in application.names if name not in application.claims]:
        if application.is_one_claim and not points:
            raise await no_such_claim(session, target.name)
        session.warn(f"there is no claim {listed(gone)} now")
    reports = [_point_report(each, application) for each in points]
    warnings = session.warnings + application.idle_notes
    return HistoryReport(session.namespace, application.label, [*application.names], reports, warnings)


def _point_report(point: Point, application: Application) -> PointReport:
    lacking, notes = point.lacks(application.names), [point.verdict.cause]
    if lacking:
        notes.append(f"only {point.claims[0]}" if len(point.claims) == 1 else f"lacks {listed(lacking)}")
    if point.kind == SET and len(point.snapshots) > 1:
        notes.append(apart(point.snapshots.values()))
    names = {claim: snapshot.metadata.name for claim, snapshot in point.snapshots.items()}
    return PointReport(
        kind=point.kind,
        namespace=point.namespace,
        name=point.name,
        time=point.time,
        state=point.verdict.state,
        usable=point.usable,
        origin=point.origin,
        made_by=point.made_by or None,
        complete=not lacking,
        claims=[HeldClaim(name, names.get(name)) for name in point.claims],
        message="; ".join(filter(None, notes)),
    )


def show(report: HistoryReport) -> None:
    """Print the points as a table. Only a StatefulSet's has the column CLAIMS."""
    if not report.points:
        say(f"There are no restore points of {report.target} in namespace {report.namespace}.", err=True)
        return
    now = datetime.now(UTC)
    rows = [_cells(point, report, now) for point in report.points]
    header = [title for title in rows[0] if title != "CLAIMS" or report.target.startswith("sts/")]
    show_table(header, ([row[title] for title in header] for row in rows))


def _cells(point: PointReport, report: HistoryReport, now: datetime) -> dict[str, Text | str]:
    origin = _ORIGINS[point.origin]
    if point.made_by:
        origin += f" of {point.made_by}" if point.origin == SAFETY else f" {point.made_by}"
    elsewhere = f"in namespace {point.namespace}" if point.namespace != report.namespace else ""
    return {
        "NAME": point.name,
        "KIND": point.kind,
        "TIME": local_time(point.time),
        "AGE": span(now - min(point.time, now)),
        "STATE": plain(point.state, _STYLES.get(point.state, "bold red")),
        "CLAIMS": f"{len(point.claims)}/{len(report.claims)}",
        "ORIGIN": origin,
        "NOTE": "; ".join(filter(None, [point.message, elsewhere])),
    }
