"""Taking a backup's snapshots: one for each bound claim."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta

from msgspec.structs import replace

from snapctl import AlreadyExistsError, ApiError, Context, Key, ObjectMeta, printable
from snapctl_controllers.api import (
    SnapshotSource,
    SnapshotSpec,
    VolumeSnapshot,
    VolumeSnapshotClass,
    VolumeSnapshotContent,
)
from snapctl_controllers.api.backups import BackupSpec, BackupVolume
from snapctl_controllers.api.keys import BACKUP_UID, CONTENT_OPTION, FULL_SNAPSHOT_OPTION, RULE_FAILURE
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.archive.contents import adopt_content, snapshot_name
from snapctl_controllers.archive.files import SnapshotsFile
from snapctl_controllers.archive.tenancy import Origin
from snapctl_controllers.backup.planning import DRIVER_OPTION, VolumePlanner
from snapctl_controllers.common.binding import driver_and_handle, dynamic_content_name
from snapctl_controllers.common.errors import Blocked, FatalError
from snapctl_controllers.common.progress import FAILED, IN_PROGRESS, PENDING, SUCCESSFUL, describe_error
from workqueue import parallelize

_AT_ONCE = 8
# The controller and the drivers try again after an error, and often succeed.
_ERROR_GRACE = timedelta(seconds=30)


class BackupSnapshots:
    """Creates and follows the snapshots of backups.

    A volume is Pending until its snapshot is cut, and then InProgress until that is ready.
    """

    def __init__(self, planner: VolumePlanner) -> None:
        self._planner = planner

    async def advance(
        self, volumes: Sequence[BackupVolume], spec: BackupSpec, origin: Origin, ctx: Context
    ) -> list[BackupVolume]:
        """Create the snapshots that are still to be taken, and return the volumes with their current statuses."""
        advanced = list(volumes)

        async def advance_one(index: int) -> None:
            volume = volumes[index]
            await asyncio.sleep(0)  # thousands of cached reads in a row would hold up the event loop
            try:
                advanced[index] = await _observe(volume, await self._snapshot(volume, spec, origin, ctx), origin, ctx)
            except Blocked as blocked:
                advanced[index] = replace(volume, reason=str(blocked))
            except FatalError as failure:
                advanced[index] = replace(volume, status=FAILED, reason=describe_error(failure))

        unfinished = (index for index, volume in enumerate(volumes) if volume.status in (PENDING, IN_PROGRESS))
        await parallelize(advance_one, unfinished, workers=_AT_ONCE)
        return advanced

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
            class_name = self._planner.snapshot_class(spec, claim, volume.options.get(DRIVER_OPTION, ""), ctx)
            wanted = VolumeSnapshot(
                metadata=ObjectMeta(
                    name=name, namespace=namespace, labels={BACKUP_UID: origin.uid}, annotations=annotations
                ),
                spec=SnapshotSpec(
                    source=SnapshotSource(persistent_volume_claim_name=claim.metadata.name),
                    volume_snapshot_class_name=class_name,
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
        if failure := snapshot.metadata.annotations.get(RULE_FAILURE):
            raise FatalError(failure)
        return snapshot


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
            options = {**volume.options, DRIVER_OPTION: content.spec.driver, CONTENT_OPTION: content.metadata.name}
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
    return replace(volume, reason=printable(message[:300]))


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
