"""Creating the claim for `snapctl restore`, with a StorageClass and a size that suit the snapshot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from snapctl import AlreadyExistsError, ForbiddenError, Key, ObjectMeta, SnapctlError
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotClass, VolumeSnapshotContent
from snapctl_controllers.api.keys import DRIVER_WARNING, RULE_FAILURE
from snapctl_controllers.api.snapshots import GROUP
from snapctl_controllers.api.storage import Claim, ClaimSpec, DataSource, Requests, Resources, StorageClass
from snapctl_controllers.commands.common.binding_mode import waits_for_pod
from snapctl_controllers.commands.common.display import Report, say, show_warnings
from snapctl_controllers.commands.common.mistaken_names import find_or_explain
from snapctl_controllers.commands.common.session import NoSuchTargetError, Session
from snapctl_controllers.commands.common.stored_data import created_at, last_activity
from snapctl_controllers.commands.common.targets import CLAIM, Target
from snapctl_controllers.commands.common.waiting import wait_until
from snapctl_controllers.commands.common.warning_events import warnings_about
from snapctl_controllers.commands.restore.choices import choose_class, choose_size
from snapctl_controllers.commands.restore.latest import latest_snapshot
from snapctl_controllers.common.binding import bound_name, points_back
from snapctl_controllers.common.claim_settings import recorded_settings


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
    """Create a claim from the target snapshot, or the target claim's newest, and perhaps wait until it is bound."""
    if CLAIM in target.kind_names:
        snapshot = await latest_snapshot(session, target.name)
    else:
        snapshot = await _named_snapshot(session, target)
    client, name = session.client, snapshot.metadata.name
    why = f"see snapctl why vs/{name} -n {session.namespace}"
    if snapshot.metadata.deletion_timestamp:
        raise SnapctlError(f"snapshot {name} is being deleted; {why}")
    if problem := await _unready_reason(snapshot, session):
        raise SnapctlError(f"{problem}; {why}")
    driver, volume_mode = await _driver_and_mode(snapshot, session)
    source = await _source_claim(snapshot, session)
    classes = await client.list(StorageClass)
    storage_class = choose_class(
        classes, driver, options.storage_class, source, snapshot.spec.volume_snapshot_class_name
    )
    size = choose_size(snapshot.status.restore_size if snapshot.status else None, options.size, source)
    spec = ClaimSpec(
        access_modes=options.access_modes or (source.spec.access_modes if source else ["ReadWriteOnce"]),
        resources=Resources(requests=Requests(storage=size)),
        storage_class_name=storage_class.metadata.name,
        volume_mode=volume_mode or (source.spec.volume_mode if source else None),
        data_source=DataSource(api_group=GROUP, kind="VolumeSnapshot", name=name),
    )
    # A copy gets no labels, or whatever selects the source claim would take the copy for its own too.
    is_same = options.name == snapshot.spec.source.persistent_volume_claim_name
    labels = source.metadata.labels if source and is_same else {}
    try:
        metadata = ObjectMeta(name=options.name, namespace=session.namespace, labels=labels)
        claim = await client.create(Claim(metadata=metadata, spec=spec))
    except AlreadyExistsError:
        rollback = f"snapctl rollback pvc/{options.name} --to vs/{name} -n {session.namespace} --dry-run"
        fix = "give --to a new name" + (f", or to replace its data, start with {rollback}" if is_same else "")
        raise SnapctlError(f"claim {options.name} exists, and is never overwritten; {fix}") from None
    show_warnings(_caveats(snapshot, is_same, storage_class, options))

    async def last_warning(claim: Claim) -> str:
        """The claim's latest Warning. Raises if the driver has found that the snapshot cannot be restored."""
        latest = await client.find(VolumeSnapshot, Key.of(snapshot))
        if latest and (problem := await _unready_reason(latest, session)):
            delete = f"kubectl delete pvc {options.name} -n {session.namespace}"
            raise SnapctlError(f"{problem}. Claim {options.name} stays Pending until it is ready; or run {delete}")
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
        session.namespace, options.name, name, claim.class_name, size, claim.phase == "Bound", needs_pod
    )


async def _named_snapshot(session: Session, target: Target) -> VolumeSnapshot:
    """The snapshot of that name. If the name is a claim's instead, the error points to --latest."""
    try:
        return cast(VolumeSnapshot, (await find_or_explain(session, target))[0])
    except NoSuchTargetError:
        if await session.named(Claim, target.name):
            raise SnapctlError(f"{target.name} is a claim; name a snapshot, or add --latest for its newest") from None
        raise


async def _unready_reason(snapshot: VolumeSnapshot, session: Session) -> str:
    """Why the snapshot is not ready, or "". Its content knows first, and is asked too if the user may read it."""
    contents = await session.named(VolumeSnapshotContent, bound_name(snapshot) or "")
    for obj in (*(contents or ()), snapshot):
        if not obj.ready:
            error = obj.status.error.message if obj.status and obj.status.error else ""
            return f"snapshot {snapshot.metadata.name} is not ready" + (f": {error}" if error else "")
    return ""


async def _source_claim(snapshot: VolumeSnapshot, session: Session) -> Claim | None:
    """The claim that the snapshot was taken of: as it is today or, if it is gone or replaced, as it was recorded."""
    name, settings = snapshot.spec.source.persistent_volume_claim_name, recorded_settings(snapshot)
    live = await session.client.find(Claim, name, session.namespace) if name else None
    if settings is None or (live and created_at(live) <= last_activity(snapshot)):
        return live
    spec = ClaimSpec(
        access_modes=settings.access_modes,
        resources=Resources(requests=Requests(storage=settings.size)),
        storage_class_name=settings.storage_class,
        volume_mode=settings.volume_mode,
    )
    return Claim(metadata=ObjectMeta(name=name or "", labels=settings.labels or {}), spec=spec)


def _caveats(snapshot: VolumeSnapshot, is_same: bool, chosen: StorageClass, options: RestoreOptions) -> Iterator[str]:
    """Yield a warning for a flaw in the snapshot, and for each way in which a claim comes back other than it was."""
    name, settings = snapshot.metadata.name, recorded_settings(snapshot)
    for key in (DRIVER_WARNING, RULE_FAILURE):
        if flaw := snapshot.metadata.annotations.get(key):
            yield f"snapshot {name} is flawed: {flaw}"
    if not is_same:
        return
    if settings is None:
        yield f"snapshot {name} has no record of its claim, so check the new claim's class, size, modes and labels"
        return
    if settings.labels is None:
        yield "the claim's labels were too large to record, so set them again"
    if settings.storage_class not in ("", chosen.metadata.name) and not options.storage_class:
        yield f"StorageClass {settings.storage_class} is gone or does not fit, so {chosen.metadata.name} is used"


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


def show(report: RestoreReport) -> None:
    """Print the new claim, and a note if it waits for a pod."""
    state = "bound" if report.bound else "created"
    say(f"persistentvolumeclaim/{report.name} {state} ({report.size}, StorageClass {report.storage_class})")
    if report.waits_for_pod:
        say(f"The data is restored once a pod uses the claim. Keep snapshot {report.snapshot} until then.", err=True)
