"""Copying a backup's snapshots to its location, once its objects are stored there."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from snapctl import Context, Key
from snapctl_controllers.api.backups import ApplicationBackup, BackupStatus, BackupVolume
from snapctl_controllers.api.keys import CONTENT_OPTION, RESTIC_SNAPSHOT, VOLUME_MODE
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.api.transfers import TransferSpec, TransferVolume, VolumeTransfer
from snapctl_controllers.archive import transfers
from snapctl_controllers.archive.tenancy import Origin
from snapctl_controllers.backup.validation import keeps_snapshots, skips_unchanged_files
from snapctl_controllers.common import progress
from snapctl_controllers.common.progress import IN_PROGRESS, PARTIAL, SUCCESSFUL
from snapctl_controllers.drivers.restore_checks import requested_bytes
from workqueue import parallelize

Copies = Mapping[Key, VolumeTransfer | str]
"""For each claim that has a snapshot, its transfer, or why it can have none."""

_SIZE_IF_UNKNOWN = 2**30


async def advance_copies(
    backup: ApplicationBackup, volumes: Sequence[BackupVolume], origin: Origin, ctx: Context
) -> Copies:
    """Make sure that each volume with a snapshot has its transfer."""
    copies: dict[Key, VolumeTransfer | str] = {}
    known = {each.claim_key: each for each in transfers.transfers_of(backup, "Backup", ctx)}

    async def advance(volume: BackupVolume) -> None:
        key = _key(volume)
        if VOLUME_MODE in volume.options:
            copies[key] = "it is a block volume (volumeMode: Block), and only file systems can be copied"
        else:
            spec = known[key].spec if key in known else await _spec(backup, volume, origin, ctx)
            copies[key] = await transfers.ensure_transfer(spec, ctx)

    await parallelize(advance, (each for each in volumes if each.status == SUCCESSFUL), workers=8)
    return copies


def unfinished(copies: Copies) -> list[VolumeTransfer]:
    return [each for each in copies.values() if not isinstance(each, str) and not each.has_ended]


def describe_copying(copies: Copies) -> str:
    return f"copying volume data: {transfers.summary([each for each in copies.values() if not isinstance(each, str)])}"


def with_copies(volumes: Sequence[BackupVolume], copies: Copies, *, drop: bool = False) -> list[BackupVolume]:
    """The volumes, each with the state of its copy. One that has only its snapshot is a PartialSuccess."""

    def updated(volume: BackupVolume) -> BackupVolume:
        copy = copies.get(_key(volume))
        if copy is None:
            return volume
        if isinstance(copy, str) or copy.state.phase == "Failed":
            why = copy if isinstance(copy, str) else copy.state.reason
            return replace(
                volume, status=PARTIAL, reason=f"it has a snapshot, but its data is not in the bucket: {why}"
            )
        if not copy.has_ended:
            reason = transfers.describe(copy) if copy.state.attempt else ""
            options = {**volume.options, **transfers.progress_option(copy)}
            return replace(volume, status=IN_PROGRESS, reason=reason, options=options)
        options = {**volume.options, RESTIC_SNAPSHOT: copy.state.restic_snapshot}
        if drop:
            options.pop(CONTENT_OPTION, None)
            volume = replace(volume, volume_snapshot="")
        size = volume.total_size or copy.state.bytes_total
        return replace(volume, options=options, total_size=size, actual_size=copy.state.bytes_uploaded)

    return [updated(each) for each in volumes]


def final_status(backup: ApplicationBackup, draft: BackupStatus, copies: Copies, ctx: Context) -> BackupStatus:
    """The status that the backup had without its copies, once all of those have ended."""
    volumes = with_copies(draft.volumes, copies, drop=not keeps_snapshots(backup.spec))
    missing = [each for each in volumes if each.status == PARTIAL]
    done = f"the data of {len(copies) - len(missing)} volumes is in the bucket"
    gap = ""
    if missing:
        others = f" (and {len(missing) - 1} more)" if len(missing) > 1 else ""
        gap = f"claim {_key(missing[0])}{others}: {missing[0].reason}"
    reason = "; ".join(filter(None, [gap, draft.reason, done]))
    status = progress.final_status(draft, PARTIAL if missing else draft.status, reason, ctx)
    return replace(status, volumes=volumes, failed_vol_count=(draft.failed_vol_count or 0) + len(missing))


async def _spec(backup: ApplicationBackup, volume: BackupVolume, origin: Origin, ctx: Context) -> TransferSpec:
    """The transfer for one volume. Its claim may be gone by now, since the snapshot outlives it."""
    claim = await ctx.client.find(Claim, _key(volume))
    size = max(volume.total_size or 0, requested_bytes(claim) if claim else 0) or _SIZE_IF_UNKNOWN
    modes = claim.spec.access_modes if claim else ()
    return TransferSpec(
        operation="Backup",
        owner=transfers.owner_for(backup),
        location=backup.spec.backup_location,
        namespace=volume.namespace,
        claim=volume.persistent_volume_claim,
        backup_path=origin.path,
        content=volume.options.get(CONTENT_OPTION, ""),
        skip_unchanged_files=skips_unchanged_files(backup.spec),
        volume=TransferVolume(storage_class=volume.storage_class, size=size, access_modes=modes),
    )


def _key(volume: BackupVolume) -> Key:
    return Key(volume.namespace, volume.persistent_volume_claim)
