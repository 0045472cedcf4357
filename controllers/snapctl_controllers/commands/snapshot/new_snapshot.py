"""Creating the VolumeSnapshot for `snapctl snapshot`, with a class and a name that suit the claim."""

from datetime import datetime

from snapctl import AlreadyExistsError, SnapctlError
from snapctl_controllers.api import SnapshotSource, SnapshotSpec, SnapshotStatus, VolumeSnapshot, VolumeSnapshotClass
from snapctl_controllers.api.keys import DRIVER_WARNING, IS_DEFAULT_CLASS
from snapctl_controllers.api.storage import Claim, StorageClass
from snapctl_controllers.commands.common.applications import no_such_claim
from snapctl_controllers.commands.common.creating import create_named
from snapctl_controllers.commands.common.display import Report, show_warnings
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.stored_data import error_of
from snapctl_controllers.commands.common.waiting import wait_until
from snapctl_controllers.common.class_choice import can_snapshot
from snapctl_controllers.common.indexes import DEFAULT_CLASSES_BY_DRIVER
from snapctl_controllers.drivers.plugin import installed_eligibility


class SnapshotReport(Report):
    """The output of `snapctl snapshot`."""

    namespace: str
    name: str
    claim: str
    snapshot_class: str | None
    ready: bool
    time: datetime | None
    restore_size: str | None


async def create_snapshot(
    session: Session, claim_name: str, name: str | None, class_name: str | None, wait: bool, timeout: float
) -> SnapshotReport:
    """Create a snapshot of the claim and, if `wait` is set, wait until it is ready."""
    claim = await session.client.find(Claim, claim_name, session.namespace)
    if claim is None:
        raise await no_such_claim(session, claim_name)
    spec = await spec_for(require_bound(claim), class_name, session)
    try:
        snapshot = await create_named(session, lambda it: VolumeSnapshot(metadata=it, spec=spec), name, claim_name)
    except AlreadyExistsError:
        raise SnapctlError(f"snapshot {name} exists already; give another --name") from None
    if wait:
        snapshot = await wait_until_ready(session, snapshot, timeout)
    if flaw := snapshot.metadata.annotations.get(DRIVER_WARNING):
        show_warnings([f"snapshot {snapshot.metadata.name} is flawed: {flaw}"])
    return report_of(snapshot)


def require_bound(claim: Claim) -> Claim:
    """Return the claim if a snapshot can be taken of it, else raise."""
    name, namespace = claim.metadata.name, claim.metadata.namespace
    if claim.phase != "Bound" or claim.metadata.deletion_timestamp:
        state = "being deleted" if claim.metadata.deletion_timestamp else "not bound"
        raise SnapctlError(f"claim {name} is {state}; see snapctl why pvc/{name} -n {namespace}")
    return claim


async def spec_for(claim: Claim, class_name: str | None, session: Session) -> SnapshotSpec:
    return SnapshotSpec(
        source=SnapshotSource(persistent_volume_claim_name=claim.metadata.name),
        volume_snapshot_class_name=await _class_for(claim, class_name, session),
    )


async def wait_until_ready(session: Session, snapshot: VolumeSnapshot, timeout: float) -> VolumeSnapshot:
    async def problem(latest: VolumeSnapshot) -> str:
        return error_of(latest)

    return await wait_until(
        session.client,
        snapshot,
        label=f"volumesnapshot/{snapshot.metadata.name}",
        goal="ready",
        done=lambda each: each.ready,
        current_problem=problem,
        timeout=timeout,
    )


def report_of(snapshot: VolumeSnapshot) -> SnapshotReport:
    status = snapshot.status or SnapshotStatus()
    return SnapshotReport(
        namespace=snapshot.metadata.namespace,
        name=snapshot.metadata.name,
        claim=snapshot.spec.source.persistent_volume_claim_name or "",
        snapshot_class=snapshot.spec.volume_snapshot_class_name,
        ready=snapshot.ready,
        time=status.creation_time,
        restore_size=None if status.restore_size is None else str(status.restore_size),
    )


async def _class_for(claim: Claim, asked: str | None, session: Session) -> str | None:
    """Choose the snapshot class as a schedule would. None leaves it to the controller, which knows the default."""
    classes = await session.list(VolumeSnapshotClass)
    if classes is None:
        return asked
    drivers = {each.metadata.name: each.driver for each in classes}
    fix = f"give --snapshot-class one of {', '.join(drivers)}" if drivers else "the cluster has none, so create one"
    if asked:
        if asked not in drivers:
            raise SnapctlError(f"there is no VolumeSnapshotClass {asked}; {fix}")
        return asked
    if claim.class_name in drivers:
        found = await session.find(StorageClass, claim.class_name)
        if can_snapshot(drivers[claim.class_name], found, installed_eligibility()):
            return claim.class_name
    if not any(DEFAULT_CLASSES_BY_DRIVER.values(each) for each in classes):
        raise SnapctlError(
            f"no VolumeSnapshotClass is named like the StorageClass of claim {claim.metadata.name}, "
            f"or has {IS_DEFAULT_CLASS}=true; {fix}"
        )
    return None
