"""Creating a VolumeGroupSnapshot for `snapctl snapshot`, and waiting for it and its members."""

from collections.abc import Sequence

from informers import Selector
from snapctl import AlreadyExistsError, ForbiddenError, MissingKindError, SnapctlError
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.groups import GroupSource, GroupSpec, VolumeGroupSnapshot, VolumeGroupSnapshotClass
from snapctl_controllers.api.storage import Claim, StorageClass, Volume
from snapctl_controllers.commands.common.applications import Application, listed
from snapctl_controllers.commands.common.creating import create_named
from snapctl_controllers.commands.common.restore_points import claim_name
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.stored_data import error_of
from snapctl_controllers.commands.common.waiting import wait_until
from snapctl_controllers.commands.snapshot import grouping
from snapctl_controllers.commands.snapshot.grouping import NoGroupError
from snapctl_controllers.common.groups import is_member


async def create_group(
    session: Session,
    application: Application,
    selector: Selector | None,
    asked: str | None,
    name: str | None,
    stem: str,
) -> VolumeGroupSnapshot:
    """Create a group of exactly the application's claims. Raises `NoGroupError` if there can be none."""
    claims = [application.claims[each] for each in application.names]
    try:
        class_name = await _class_for(claims, asked, session)
        picks = grouping.shared_labels(claims) if selector is None else grouping.as_claim_selector(selector)
        grouping.require_exact(picks, application.names, application.claims.values())
        spec = GroupSpec(source=GroupSource(selector=picks), volume_group_snapshot_class_name=class_name)
        return await create_named(session, lambda it: VolumeGroupSnapshot(metadata=it, spec=spec), name, stem)
    except MissingKindError:
        raise NoGroupError("the cluster has no CRDs for group snapshots") from None
    except ForbiddenError as error:
        raise NoGroupError(str(error)) from None
    except AlreadyExistsError:
        raise SnapctlError(f"group {name} exists already; give another --name") from None


async def _class_for(claims: Sequence[Claim], asked: str | None, session: Session) -> str:
    """Choose the class. One that was asked for is left to the controller if the user may not check it."""
    try:
        classes = await session.client.list(VolumeGroupSnapshotClass)
        drivers = {await _driver_of(each, session) for each in claims}
    except ForbiddenError as error:
        if asked:
            return asked
        raise NoGroupError(f"{error}, or give --group-class") from None
    return grouping.choose_group_class(classes, drivers, asked)


async def _driver_of(claim: Claim, session: Session) -> str:
    """The CSI driver of the claim's volume. If the user may not read volumes, its StorageClass tells."""
    try:
        volume = await session.client.find(Volume, claim.spec.volume_name)
    except ForbiddenError:
        if claim.class_name and (storage_class := await session.client.find(StorageClass, claim.class_name)):
            return storage_class.provisioner
        raise
    if volume is None or volume.spec.csi is None:
        raise NoGroupError(f"claim {claim.metadata.name} is on no CSI driver")
    return volume.spec.csi.driver


async def wait_for_group(
    session: Session, group: VolumeGroupSnapshot, claims: Sequence[str], timeout: float
) -> list[VolumeSnapshot]:
    """Wait until the group and its members are ready, and return those. Raises unless they hold all the claims.

    Upstream's controller may call a group ready before its members are.
    """
    members: list[VolumeSnapshot] = []
    label = f"volumegroupsnapshot/{group.metadata.name}"

    async def problem(latest: VolumeGroupSnapshot) -> str:
        if latest.ready:
            members[:] = [
                it for it in await session.client.list(VolumeSnapshot, session.namespace) if is_member(it, latest)
            ]
        return error_of(latest) or next(filter(None, map(error_of, members)), "")

    await wait_until(
        session.client,
        group,
        label=label,
        goal="ready",
        done=lambda each: each.ready and bool(members) and all(member.ready for member in members),
        current_problem=problem,
        timeout=timeout,
    )
    held = [claim_name(each) for each in members]
    if missing := [each for each in claims if each not in held]:
        raise SnapctlError(f"{label} holds no snapshot of {listed(missing)}; check their labels, and take another")
    if extra := sorted(set(held) - set(claims)):
        session.warn(f"{label} also holds {listed(extra)}")
    return members
