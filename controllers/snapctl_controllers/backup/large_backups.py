"""Resuming a backup that has too many volumes for its status.

The process that runs it keeps the whole list in memory. Another one rebuilds it from the claims and their snapshots.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from snapctl import Context, Key
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.backups import CSI_DRIVER, BackupStatus, BackupVolume
from snapctl_controllers.api.keys import BACKUP_UID, RULE_FAILURE
from snapctl_controllers.common.progress import FAILED, IN_PROGRESS, PENDING, VOLUMES


async def resumed_volumes(
    planned: Sequence[BackupVolume], status: BackupStatus, backup_uid: str, ctx: Context
) -> list[BackupVolume]:
    """Bring a new plan in line with what the backup has done so far.

    After the Volumes stage the application is thawed, so a claim that has no snapshot by then gets none.
    """
    failed = {each.persistent_volume_claim_uid: each for each in status.volumes if each.status == FAILED}
    volumes = [failed.get(each.persistent_volume_claim_uid, each) for each in planned]
    if status.stage == VOLUMES:
        return volumes
    taken = {
        Key.of(snapshot)
        for namespace in {each.namespace for each in volumes}
        async for snapshot in ctx.client.iterate(VolumeSnapshot, namespace, labels={BACKUP_UID: backup_uid})
    }

    def resumed(volume: BackupVolume) -> BackupVolume:
        if Key(volume.namespace, volume.volume_snapshot) in taken:
            return replace(volume, status=IN_PROGRESS)
        return replace(volume, status=FAILED, reason="no snapshot of it was taken; back up again")

    return [resumed(each) if each.status == PENDING else each for each in volumes]


async def mark_failed_snapshots(volumes: Sequence[BackupVolume], ctx: Context) -> None:
    """Annotate the snapshots of the failed volumes, so that none counts if it is cut after the post rule."""
    for volume in volumes:
        if volume.status == FAILED and volume.driver_name == CSI_DRIVER and volume.volume_snapshot:
            snapshot = await ctx.client.find(VolumeSnapshot, volume.volume_snapshot, volume.namespace)
            if snapshot is not None and RULE_FAILURE not in snapshot.metadata.annotations:
                await ctx.client.patch(snapshot, {"metadata": {"annotations": {RULE_FAILURE: volume.reason}}})
