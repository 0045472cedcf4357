"""Taking a backup's snapshots: one for each bound claim."""

from collections.abc import Sequence
from datetime import timedelta

from msgspec.structs import replace

from snapctl import AlreadyExistsError, ApiError, Context, Key, ObjectMeta
from snapctl_controllers.api import (
    SnapshotSource,
    SnapshotSpec,
    VolumeSnapshot,
    VolumeSnapshotClass,
    VolumeSnapshotContent,
)
from snapctl_controllers.api.backups import ApplicationBackup, BackupSpec, BackupVolume
from snapctl_controllers.api.keys import BACKUP_UID, FULL_SNAPSHOT_OPTION
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.archive.contents import adopt_content, snapshot_name
from snapctl_controllers.archive.files import SnapshotsFile
from snapctl_controllers.archive.tenancy import Origin
from snapctl_controllers.backup.selection import is_chosen
from snapctl_controllers.backup.validation import CLASS_OPTION
from snapctl_controllers.common import kinds
from snapctl_controllers.common.binding import driver_and_handle, dynamic_content_name
from snapctl_controllers.common.class_choice import ClassChooser
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.progress import FAILED, IN_PROGRESS, PENDING, SUCCESSFUL, describe_error
from snapctl_controllers.drivers import installed_drivers
from snapctl_controllers.drivers.plugin import installed_eligibility

DRIVER_OPTION, CONTENT_OPTION = "csi-driver-name", "volumesnapshotcontent-name"
# The controller and the drivers try again after an error, and often succeed.
_ERROR_GRACE = timedelta(seconds=30)


class BackupSnapshots:
    """Plans, creates and follows the snapshots of backups.

    A volume is Pending until its snapshot is cut, and then InProgress until that is ready.
    """

    def __init__(self) -> None:
        self._classes = ClassChooser(installed_eligibility())
        self._drivers = installed_drivers()

    async def plan(self, backup: ApplicationBackup, namespaces: Sequence[str], ctx: Context) -> list[BackupVolume]:
        """List the claims to snapshot, as Pending volumes.

        It raises `Blocked` if a snapshot class is still to come, so that no application is frozen during that wait.
        """
        volumes = []
        for namespace in namespaces:
            async for raw in ctx.client.iterate(kinds.CLAIM, namespace):
                if raw["status"].get("phase") == "Bound" and is_chosen(raw, backup.spec):
                    claim = await ctx.client.get(Claim, raw["metadata"]["name"], namespace)
                    name = snapshot_name(backup.metadata.uid, claim.metadata.uid)
                    driver = self._driver(await ctx.client.find(Volume, claim.spec.volume_name))
                    self._class(backup.spec, claim, driver, ctx)
                    volumes.append(
                        BackupVolume(
                            persistent_volume_claim=claim.metadata.name,
                            persistent_volume_claim_uid=claim.metadata.uid,
                            namespace=namespace,
                            volume=claim.spec.volume_name,
                            backup_id=name,
                            volume_snapshot=name,
                            driver_name="csi",
                            storage_class=claim.class_name,
                            status=PENDING,
                            options={DRIVER_OPTION: driver},
                        )
                    )
        return volumes

    async def advance(self, volume: BackupVolume, spec: BackupSpec, origin: Origin, ctx: Context) -> BackupVolume:
        """Create the volume's snapshot if need be, and return the volume with its current status."""
        if volume.status not in (PENDING, IN_PROGRESS):
            return volume
        try:
            snapshot = await self._snapshot(volume, spec, origin, ctx)
            return await _observe(volume, snapshot, origin, ctx)
        except FatalError as failure:
            return replace(volume, status=FAILED, reason=describe_error(failure))

    async def _snapshot(self, volume: BackupVolume, spec: BackupSpec, origin: Origin, ctx: Context) -> VolumeSnapshot:
        """Find or create the volume's snapshot. Raises `FatalError` if it or its claim was deleted or replaced."""
        name, namespace = snapshot_name(origin.uid, volume.persistent_volume_claim_uid), volume.namespace
        snapshot = ctx.cache[VolumeSnapshot].get(name, namespace) or await ctx.client.find(
            VolumeSnapshot, name, namespace
        )
        if snapshot is None and volume.status == PENDING:
            claim = await ctx.client.find(Claim, volume.persistent_volume_claim, namespace)
            if claim is None or claim.metadata.uid != volume.persistent_volume_claim_uid:
                raise FatalError("the claim was deleted")
            annotations = {key: value for key, value in spec.options.items() if key == FULL_SNAPSHOT_OPTION}
            wanted = VolumeSnapshot(
                metadata=ObjectMeta(
                    name=name, namespace=namespace, labels={BACKUP_UID: origin.uid}, annotations=annotations
                ),
                spec=SnapshotSpec(
                    source=SnapshotSource(persistent_volume_claim_name=claim.metadata.name),
                    volume_snapshot_class_name=self._class(spec, claim, volume.options.get(DRIVER_OPTION, ""), ctx),
                ),
            )
            try:
                snapshot = await ctx.client.create(wanted)
            except ApiError as error:
                if isinstance(error, AlreadyExistsError) or error.code not in (403, 422):
                    raise
                raise FatalError(str(error)) from None
        if snapshot is None or snapshot.metadata.deletion_timestamp:
            raise FatalError(f"snapshot {name} was deleted")
        if snapshot.spec.source.persistent_volume_claim_name != volume.persistent_volume_claim:
            raise FatalError(f"snapshot {name} is not of this claim")
        return snapshot

    def _driver(self, volume: Volume | None) -> str:
        """The name of the driver that can snapshot the volume, or ""."""
        if volume is None or volume.spec.csi:
            return volume.spec.csi.driver if volume and volume.spec.csi else ""
        return next((driver.name for driver in self._drivers if driver.volume_handle(volume)), "")

    def _class(self, spec: BackupSpec, claim: Claim, driver: str, ctx: Context) -> str | None:
        """The VolumeSnapshotClass that the spec names, else the one named like the claim's StorageClass.

        None means the driver's default class.
        """
        name = spec.csi_snapshot_class_map.get(driver) or spec.options.get(CLASS_OPTION)
        return None if name == "default" else name or self._classes.choose(claim, ctx)


async def _observe(volume: BackupVolume, snapshot: VolumeSnapshot, origin: Origin, ctx: Context) -> BackupVolume:
    """Adopt the snapshot's content, and return the volume with the snapshot's progress.

    A snapshot's error is fatal only after a grace period, since drivers retry.
    """
    content = ctx.cache[VolumeSnapshotContent].get(dynamic_content_name(snapshot))
    if content is not None:
        content = await adopt_content(content, snapshot, origin, ctx.client)
        if content is None:
            raise FatalError(f"the content of snapshot {snapshot.metadata.name} is being deleted, or is not its own")
        if content.status and (content.status.creation_time or content.ready):
            options = {DRIVER_OPTION: content.spec.driver, CONTENT_OPTION: content.metadata.name}
            volume = replace(volume, status=IN_PROGRESS, options=options, total_size=content.status.restore_size)
            if content.ready and driver_and_handle(content):
                return replace(volume, status=SUCCESSFUL, reason="")
    error = snapshot.status.error if snapshot.status else None
    if error is None:
        return replace(volume, reason="")
    message = error.message or "the driver gave no reason"
    left = (snapshot.metadata.creation_timestamp or ctx.now()) + _ERROR_GRACE - ctx.now()
    if left <= timedelta(0):
        raise FatalError(message)
    ctx.requeue_after(left)
    return replace(volume, reason=message[:300])


async def stored_snapshots(
    volumes: Sequence[BackupVolume], origin: Origin, trusted: bool, ctx: Context
) -> SnapshotsFile:
    """Build snapshots.json. All is read live, so that a backup never lists a snapshot that is gone."""
    snapshots, contents, classes = {}, {}, {}
    for volume in volumes:
        name = snapshot_name(origin.uid, volume.persistent_volume_claim_uid)
        snapshot = await ctx.client.find(VolumeSnapshot, name, volume.namespace)
        found = await ctx.client.find(VolumeSnapshotContent, dynamic_content_name(snapshot)) if snapshot else None
        content = await adopt_content(found, snapshot, origin, ctx.client) if found and snapshot else None
        if not (snapshot and content and content.ready):
            raise FatalError(f"snapshot {Key(volume.namespace, name)} was deleted; back up again")
        snapshots[name] = snapshot
        contents[name] = content if trusted else replace(content, metadata=ObjectMeta(name=content.metadata.name))
        class_name = content.spec.volume_snapshot_class_name or ""
        if trusted and (snapshot_class := ctx.cache[VolumeSnapshotClass].get(class_name)):
            classes[class_name] = snapshot_class
    return SnapshotsFile(volume_snapshots=snapshots, volume_snapshot_contents=contents, volume_snapshot_classes=classes)
