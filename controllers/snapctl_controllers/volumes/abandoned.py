"""Recognising a swap that nothing will finish, as when someone removed the finalizer of its restore or rollback."""

from collections.abc import Collection

from snapctl import Client, Key, MissingKindError
from snapctl_controllers.api.backups import ApplicationRestore
from snapctl_controllers.api.keys import ROLLBACK, SWAP_OWNER
from snapctl_controllers.api.rollbacks import VolumeSnapshotRestore
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.progress import FINAL
from snapctl_controllers.volumes.old_volume import OldVolume


async def refuse_abandoned_swaps(claims: Collection[Key], client: Client) -> None:
    """Raise `FatalError` if one of the claims is in such a swap, which a new one would wait for in vain.

    It is not undone, since the application may have run on either volume since.
    """
    for key, old in (await OldVolume.all(client)).items():
        if key not in claims or await _is_under_way(old, client):
            continue
        if key in await OldVolume.all(client, old.owner_uid):  # else its owner has just finished
            raise FatalError(
                f"claim {key}: {old.record.owner} ended without finishing its swap, and the data from before is in "
                f"volume {old.name}; remove that volume's label {SWAP_OWNER}, and try again"
            )


async def _is_under_way(old: OldVolume, client: Client) -> bool:
    """Whether the owner of a swap exists, and will still finish or undo it."""
    kind, _, name = old.record.owner.partition(" ")
    try:
        if kind == VolumeSnapshotRestore.__name__:
            rollback = await client.find(VolumeSnapshotRestore, Key.parse(name))
            return bool(
                rollback and rollback.metadata.uid == old.owner_uid and ROLLBACK in rollback.metadata.finalizers
            )
        restore = await client.find(ApplicationRestore, Key.parse(name))
    except MissingKindError:
        return False
    has_ended = restore and restore.status and restore.status.stage == FINAL
    return bool(restore and restore.metadata.uid == old.owner_uid and not has_ended)
