"""Creating the claim for `snapctl restore`, with a StorageClass and a size that suit the snapshot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import click
from kubernetes.utils.quantity import parse_quantity

from snapctl import AlreadyExistsError, ForbiddenError, ObjectMeta, SnapctlError
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotClass, VolumeSnapshotContent
from snapctl_controllers.api.keys import IS_DEFAULT_STORAGE_CLASS
from snapctl_controllers.api.snapshots import GROUP
from snapctl_controllers.api.storage import Claim, ClaimSpec, DataSource, Requests, Resources, StorageClass
from snapctl_controllers.commands.common.binding_mode import waits_for_pod
from snapctl_controllers.commands.common.display import Report, say
from snapctl_controllers.commands.common.session import Session
from snapctl_controllers.commands.common.targets import Target
from snapctl_controllers.commands.common.waiting import wait_until
from snapctl_controllers.commands.common.warning_events import warnings_about
from snapctl_controllers.common.binding import bound_name, points_back
from snapctl_controllers.snapshot.status import binary_quantity

_MEBIBYTE = 2**20


@dataclass(frozen=True)
class RestoreOptions:
    """The new claim's name, and the settings that the user gave as flags."""

    name: str
    storage_class: str | None
    size: str | None
    access_modes: Sequence[str]


class RestoreReport(Report):
    """The output of `snapctl restore`."""

    namespace: str
    name: str
    snapshot: str
    storage_class: str
    size: str
    bound: bool
    waits_for_pod: bool


async def restore(
    session: Session, target: Target, options: RestoreOptions, wait: bool, timeout: float
) -> RestoreReport:
    """Create a claim from the target snapshot and, if `wait` is set, wait until it is bound."""
    client, snapshot = session.client, cast(VolumeSnapshot, (await session.find_target(target))[0])
    if snapshot.metadata.deletion_timestamp or not snapshot.ready:
        state = "being deleted" if snapshot.metadata.deletion_timestamp else "not ready"
        raise SnapctlError(
            f"snapshot {target.name} is {state}; see snapctl why vs/{target.name} -n {session.namespace}"
        )
    driver, volume_mode = await _driver_and_mode(snapshot, session)
    source_name = snapshot.spec.source.persistent_volume_claim_name
    source = await client.find(Claim, source_name, session.namespace) if source_name else None
    storage_class = choose_class(await client.list(StorageClass), driver, options.storage_class, source)
    size = choose_size(snapshot.status.restore_size if snapshot.status else None, options.size, source)
    spec = ClaimSpec(
        access_modes=options.access_modes or (source.spec.access_modes if source else ["ReadWriteOnce"]),
        resources=Resources(requests=Requests(storage=size)),
        storage_class_name=storage_class.metadata.name,
        volume_mode=volume_mode or (source.spec.volume_mode if source else None),
        data_source=DataSource(api_group=GROUP, kind="VolumeSnapshot", name=target.name),
    )
    try:
        metadata = ObjectMeta(name=options.name, namespace=session.namespace)
        claim = await client.create(Claim(metadata=metadata, spec=spec))
    except AlreadyExistsError:
        raise SnapctlError(f"claim {options.name} exists, and is never overwritten; give --to a new name") from None

    async def last_warning(claim: Claim) -> str:
        return "".join(event.message for event in (await warnings_about(claim, session))[-1:])

    needs_pod = waits_for_pod(claim, storage_class)
    if wait and not needs_pod:
        claim = await wait_until(
            client,
            claim,
            label=f"persistentvolumeclaim/{options.name}",
            goal="bound",
            done=lambda each: each.phase == "Bound",
            current_problem=last_warning,
            timeout=timeout,
        )
    return RestoreReport(
        session.namespace, options.name, target.name, claim.class_name, size, claim.phase == "Bound", needs_pod
    )


async def _driver_and_mode(snapshot: VolumeSnapshot, session: Session) -> tuple[str, str | None]:
    """The snapshot's driver and volume mode, from its content.

    A namespace's users often may not read contents. Then the driver comes from the class, and the mode is unknown.
    """
    name, class_name = bound_name(snapshot), snapshot.spec.volume_snapshot_class_name
    try:
        content = await session.client.find(VolumeSnapshotContent, name) if name else None
    except ForbiddenError as error:
        for each in await session.list(VolumeSnapshotClass) or ():
            if each.metadata.name == class_name:
                return each.driver, None
        raise SnapctlError(f"the driver of snapshot {snapshot.metadata.name} cannot be checked: {error}") from None
    if content is None or not points_back(content, snapshot):
        raise SnapctlError(f"snapshot {snapshot.metadata.name} has lost its content; restore from another")
    return content.spec.driver, content.spec.source_volume_mode


def choose_class(classes: Sequence[StorageClass], driver: str, asked: str | None, source: Claim | None) -> StorageClass:
    """Choose a StorageClass of the snapshot's driver: the one asked for, the source claim's, or the only candidate."""
    by_name = {each.metadata.name: each for each in classes}
    fitting = {name: each for name, each in by_name.items() if each.provisioner == driver}
    fix = f"use --storage-class {' or '.join(fitting)}" if fitting else f"create one whose provisioner is {driver}"
    if asked and asked not in by_name:
        raise SnapctlError(f"there is no StorageClass {asked}; {fix}")
    if asked and asked not in fitting:
        raise SnapctlError(
            f"StorageClass {asked} is served by {by_name[asked].provisioner}, not by the snapshot's driver {driver}, "
            f"and might give an empty volume; {fix}"
        )
    if known := fitting.get(asked or (source.class_name if source else "")):
        return known
    defaults = [each for each in fitting.values() if each.metadata.annotations.get(IS_DEFAULT_STORAGE_CLASS) == "true"]
    if len(candidates := defaults or list(fitting.values())) != 1:
        raise SnapctlError(f"{'more than one' if fitting else 'no'} StorageClass can restore the snapshot; {fix}")
    return candidates[0]


def choose_size(restore_size: int | str | None, asked: str | None, source: Claim | None) -> str:
    """Choose a size that holds the snapshot: the one asked for, the source claim's, or else the snapshot's own."""
    needed = _bytes(restore_size or 0)
    enough = binary_quantity(math.ceil(needed / _MEBIBYTE) * _MEBIBYTE)
    if asked is not None:
        try:
            size = _bytes(asked)
        except (ValueError, ArithmeticError):
            size = 0
        if size <= 0:
            raise click.UsageError(f"--size is {asked[:60]!r}, which is not a size; write it like 10Gi")
        if size < needed:
            raise SnapctlError(f"the snapshot does not fit into {asked}; give --size {enough} or more")
        return asked
    if source and _bytes(source.spec.resources.requests.storage) >= needed:
        return source.spec.resources.requests.storage
    if not needed:
        raise SnapctlError("the snapshot states no size, and has no source claim to go by; give --size")
    return enough


def _bytes(quantity: int | str) -> int:
    return int(parse_quantity(quantity))  # type: ignore[no-untyped-call]


def show(report: RestoreReport) -> None:
    """Print the new claim, and a note if it waits for a pod."""
    state = "bound" if report.bound else "created"
    say(f"persistentvolumeclaim/{report.name} {state} ({report.size}, StorageClass {report.storage_class})")
    if report.waits_for_pod:
        say(f"The data is restored once a pod uses the claim. Keep snapshot {report.snapshot} until then.", err=True)
