"""Snapshotting several claims: as a group if that is possible, and otherwise as a set."""

from dataclasses import dataclass

from informers import Selector
from snapctl import SnapctlError
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import DRIVER_WARNING, SWAP_OWNER, TRANSFER
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.commands.common.applications import Application, listed, read_application
from snapctl_controllers.commands.common.display import Report, say, show_warnings
from snapctl_controllers.commands.common.restore_points import GROUP, SET, claim_name
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.targets import Target
from snapctl_controllers.commands.snapshot.grouping import NoGroupError
from snapctl_controllers.commands.snapshot.new_group import create_group, wait_for_group
from snapctl_controllers.commands.snapshot.new_set import create_set, wait_for_set
from snapctl_controllers.commands.snapshot.new_snapshot import SnapshotReport, report_of, require_bound


@dataclass(frozen=True)
class Request:
    """The flags of `snapctl snapshot`. It has either a StatefulSet as its target, or a selector."""

    target: Target | None
    selector: Selector | None
    name: str | None
    snapshot_class: str | None
    group_class: str | None
    wait: bool
    timeout: float


class SeveralReport(Report):
    """The output of `snapctl snapshot` for a StatefulSet or a selector. Unless waited for, a group has no snapshots."""

    namespace: str
    name: str
    kind: str
    ready: bool
    claims: list[str]
    snapshots: list[SnapshotReport]
    warnings: list[str]


async def snapshot_several(session: Session, request: Request) -> SeveralReport:
    """Create a group or a set, and perhaps wait until it is ready. Warnings are printed as soon as they are known."""
    application = await _application(session, request)
    claims = [require_bound(application.claims[each]) for each in application.names]
    stem, group, why_not = request.target.name if request.target else "claims", None, "--snapshot-class was given"
    if not request.snapshot_class:
        try:
            group = await create_group(session, application, request.selector, request.group_class, request.name, stem)
        except NoGroupError as error:
            if request.group_class:
                raise SnapctlError(f"no group can be taken: {error}") from None
            why_not = str(error)
    session.warnings += application.idle_notes
    snapshots: list[VolumeSnapshot] = []
    if group:
        name = group.metadata.name
    else:
        name, snapshots = await create_set(session, claims, request.snapshot_class, request.name, stem)
        if len(claims) > 1:
            session.warn(f"the {len(claims)} snapshots are taken one by one, and are not one instant: {why_not}")
    show_warnings(shown := [*session.warnings])
    if request.wait and group:
        snapshots = await wait_for_group(session, group, application.names, request.timeout)
    elif request.wait:
        snapshots = await wait_for_set(session, name, snapshots, request.timeout)
    for each in snapshots:
        if flaw := each.metadata.annotations.get(DRIVER_WARNING):
            session.warn(f"snapshot {each.metadata.name} is flawed: {flaw}")
    show_warnings(session.warnings[len(shown) :])
    reports = [report_of(each) for each in sorted(snapshots, key=claim_name)]
    kind = GROUP if group else SET
    return SeveralReport(session.namespace, name, kind, request.wait, [*application.names], reports, session.warnings)


async def _application(session: Session, request: Request) -> Application:
    """The claims to snapshot, which all exist. A selector skips the temporary claims of movers and restores."""
    if request.target:
        application = await read_application(session, request.target)
        if missing := [each for each in application.names if each not in application.claims]:
            raise SnapctlError(
                f"{application.label} has no claim {listed(missing)} yet; wait for its pods, or pick claims with -l"
            )
        return application
    assert request.selector is not None
    claims = {each.metadata.name: each for each in await session.client.list(Claim, session.namespace)}
    labels = {name: claim.metadata.labels for name, claim in claims.items()}
    names = [
        name for name, own in labels.items() if request.selector.matches(own) and not {SWAP_OWNER, TRANSFER} & {*own}
    ]
    if not names:
        raise SnapctlError(f"no claim in namespace {session.namespace} matches {request.selector}; check -l and -n")
    return Application(f"-l {request.selector}", names, claims)


def show(report: SeveralReport) -> None:
    """Print the group or set, and then its snapshots."""
    state = "ready" if report.ready else "created"
    say(f"{'volumegroupsnapshot' if report.kind == GROUP else 'set'}/{report.name} {state}")
    for each in report.snapshots:
        say(f"volumesnapshot/{each.name} {state} (claim {each.claim})")
