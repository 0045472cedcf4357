"""Working out which claims' data a finished backup holds."""

from functools import lru_cache

from snapctl import Cache, Index
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.backups import NO_DRIVER, ApplicationBackup, BackupStatus, BackupVolume
from snapctl_controllers.api.keys import BACKUP_UID, VOLUME_MODE
from snapctl_controllers.common.names import uid_tail
from snapctl_controllers.common.progress import PARTIAL, SUCCESSFUL
from snapctl_controllers.common.verified import last_verification
from snapctl_controllers.schedule.contents import ClaimId, Contents, Worth

SNAPSHOTS_BY_BACKUP = Index(VolumeSnapshot, lambda snapshot: snapshot.metadata.labels.get(BACKUP_UID))


def backup_contents(backup: ApplicationBackup, cache: Cache) -> Contents:
    """What the backup holds, from its status. If that is too large to list the volumes, from its snapshots."""
    status = backup.status or BackupStatus()
    held = {_claim_of(volume): volume.volume for volume in status.volumes if volume.status == SUCCESSFUL}
    failed = [volume for volume in status.volumes if volume.status != SUCCESSFUL]
    # The flag is also set when only the objects are too many. Then the volumes that succeeded are listed.
    is_cut_short, unlisted = bool(status.large_resource_enabled) and not held, False
    snapshots = _snapshots(backup, cache)
    if is_cut_short:
        sizes = {claim: _bytes(it.status.restore_size) for claim, it in snapshots.items() if it.status and it.ready}
        held = dict.fromkeys(sizes.keys() - map(_claim_of, failed), "")
        # Snapshots go with their namespace, while their data stays. Only the sizes show that none is missing.
        found = [sizes[claim] for claim in held]
        unlisted = not (found and all(found) and sum(found) == status.total_size)

    if held or (is_cut_short and status.total_size):
        worth = Worth.VOLUMES
    elif unlisted:
        worth = Worth.PERHAPS_VOLUMES
    else:
        worth = Worth.NOTHING if status.resource_count == 0 else Worth.OBJECTS
    verified = last_verification(backup)
    damaged = verified.damaged if verified and verified.result == "Damaged" else None

    def is_in_doubt(claim: ClaimId) -> bool:
        # Damage that names no claim is in the backup's own files, without which nothing is restored.
        return (claim in snapshots and not snapshots[claim].ready) or (
            damaged is not None and (not damaged or str(claim.key) in damaged)
        )

    # The copy of these has failed. They take no run's place, but their snapshots may be all that is left of a claim.
    not_copied = {_claim_of(volume): volume.volume for volume in failed if volume.status == PARTIAL}
    hopeless = sum(
        volume.driver_name == NO_DRIVER or (volume.status == PARTIAL and VOLUME_MODE in volume.options)
        for volume in failed
    )
    return Contents(
        worth,
        held | not_copied,
        frozenset(map(_claim_of, failed)),
        unlisted,
        in_doubt=frozenset(claim for claim in held if is_in_doubt(claim)).union(not_copied),
        retry_is_futile=0 < hopeless == max(len(failed), status.failed_vol_count or 0),
    )


def _claim_of(volume: BackupVolume) -> ClaimId:
    return ClaimId.of(volume.namespace, volume.persistent_volume_claim, volume.persistent_volume_claim_uid)


def _snapshots(backup: ApplicationBackup, cache: Cache) -> dict[ClaimId, VolumeSnapshot]:
    """The backup's snapshots that still exist, by their claims. Each is named after its claim's UID."""
    snapshots = {}
    for snapshot in cache[VolumeSnapshot].by(SNAPSHOTS_BY_BACKUP, backup.metadata.uid, skip_unreadable=True):
        metadata, claim = snapshot.metadata, snapshot.spec.source.persistent_volume_claim_name
        if claim:
            snapshots[ClaimId.of(metadata.namespace, claim, uid_tail(metadata.name))] = snapshot
    return snapshots


@lru_cache(maxsize=1024)
def _bytes(size: int | str | None) -> int:
    """A snapshot's size in bytes, or 0 if it is unknown."""
    from kubernetes.utils.quantity import parse_quantity  # the package costs 25 MiB

    try:
        return int(parse_quantity(size or 0))  # type: ignore[no-untyped-call]
    except ValueError:
        return 0
