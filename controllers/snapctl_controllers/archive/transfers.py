"""Asking for VolumeTransfers, and reading how they are doing. Backups and restores share this."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress

from snapctl import AlreadyExistsError, Cache, Context, Index, Key, ObjectMeta, Resource, Watch
from snapctl_controllers.api.backups import BackupVolume
from snapctl_controllers.api.keys import CONTENT_OPTION, RESTIC_SNAPSHOT, TRANSFER_PROGRESS
from snapctl_controllers.api.transfers import TransferOwner, TransferSpec, VolumeTransfer
from snapctl_controllers.archive.tenancy import Tenancy

TRANSFERS_BY_OWNER = Index(VolumeTransfer, lambda each: each.spec.owner.uid)


def watch_transfers(*operations: str) -> Watch[VolumeTransfer]:
    """A watch that wakes the owner of each transfer with one of these operations."""

    def owner(transfer: VolumeTransfer, _: Cache) -> Key | None:
        return transfer.owner_key if transfer.spec.operation in operations else None

    return Watch(VolumeTransfer, owner, when=_matters_to_its_owner, optional=True)


def _matters_to_its_owner(old: VolumeTransfer | None, new: VolumeTransfer | None) -> bool:
    """Only a copy shows its progress there. Each pass over a deleted backup reads and writes its bucket."""
    if old is None or new is None or new.spec.operation in ("Backup", "Restore"):
        return True
    return (old.has_ended, old.state.last_error) != (new.has_ended, new.state.last_error)


def why_no_movers(tenancy: Tenancy, ctx: Context) -> str:
    """What the installation lacks for moving volume data, or ""."""
    if not ctx.cache[VolumeTransfer].served:
        return "the controller cannot watch volumetransfers.snapctl.io; apply the current CRDs and RBAC"
    return "" if tenancy.has_movers else "the controller has no --mover-image; name its own image there"


def copy_of(volume: BackupVolume) -> str:
    """The ID of the restic snapshot that holds the volume's data, or "". A bucket may say anything there."""
    snapshot = volume.options.get(RESTIC_SNAPSHOT, "")
    return snapshot if re.fullmatch(r"[0-9a-f]{64}", snapshot) else ""


def is_only_in_bucket(volume: BackupVolume) -> bool:
    """Whether the volume's storage snapshot was dropped once its data had been copied."""
    return bool(copy_of(volume)) and CONTENT_OPTION not in volume.options


def owner_for(obj: Resource) -> TransferOwner:
    return TransferOwner(namespace=obj.metadata.namespace, name=obj.metadata.name, uid=obj.metadata.uid)


def transfer_name(operation: str, owner_uid: str, claim: Key, salt: str = "") -> str:
    digest = hashlib.sha256(f"{owner_uid}/{claim}/{salt}".encode()).hexdigest()
    return f"{operation.lower()}-{digest[:20]}"


def transfers_of(owner: Resource, operation: str, ctx: Context) -> list[VolumeTransfer]:
    found = ctx.cache[VolumeTransfer].by(TRANSFERS_BY_OWNER, owner.metadata.uid)
    return [each for each in found if each.spec.operation == operation]


async def ensure_transfer(spec: TransferSpec, ctx: Context, salt: str = "") -> VolumeTransfer:
    """The transfer for this owner, operation and claim. It is created if there is none."""
    name = transfer_name(spec.operation, spec.owner.uid, Key(spec.namespace, spec.claim), salt)
    wanted = VolumeTransfer(metadata=ObjectMeta(name=name), spec=spec)
    if found := ctx.cache[VolumeTransfer].get(name):
        # One that someone has deleted says nothing of the data. It is made again once it is gone.
        return wanted if found.metadata.deletion_timestamp else found
    with suppress(AlreadyExistsError):
        await ctx.client.create(wanted)
    return wanted


def describe(transfer: VolumeTransfer) -> str:
    """What an unfinished transfer is doing."""
    status = transfer.state
    if status.phase == "Running":
        done = f"{_amount(status.bytes_done)}{f' of {_amount(status.bytes_total)}' if status.bytes_total else ''}"
        return (
            "; ".join(filter(None, [f"{done} done" if status.bytes_done else "", status.reason]))
            or "its mover is starting"
        )
    if status.last_error:
        return f"attempt {status.attempt} failed, and another follows: {status.last_error}"
    return "waiting for a free mover"


def progress_option(transfer: VolumeTransfer) -> dict[str, str]:
    """The progress for a volume's entry in a status. Tenants cannot read the transfer itself."""
    return {TRANSFER_PROGRESS: f"{transfer.state.bytes_done}/{transfer.state.bytes_total}"}


def summary(transfers: Sequence[VolumeTransfer]) -> str:
    """How many have ended, and what the most telling of the others is doing. Some must be unfinished."""
    unfinished = [each for each in transfers if not each.has_ended]
    first = min(unfinished, key=lambda each: (not each.state.last_error, each.state.phase != "Running"))
    count = f"{len(transfers) - len(unfinished)} of {len(transfers)} volumes done"
    return f"{count}; claim {first.claim_key}: {describe(first)}"


def _amount(count: int) -> str:
    size, unit = next(
        ((2**bits, name) for bits, name in ((40, "TiB"), (30, "GiB")) if count >= 2**bits), (2**20, "MiB")
    )
    return f"{count / size:.1f} {unit}"
