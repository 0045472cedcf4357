"""Recognising a swap that no restore will finish, as when someone removed its restore's finalizer."""

from collections.abc import Collection

from snapctl import Client, Key
from snapctl_controllers.api.backups import ApplicationRestore
from snapctl_controllers.api.keys import SWAP_OWNER
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.progress import FINAL
from snapctl_controllers.volumes.old_volume import OldVolume


async def refuse_abandoned_swaps(claims: Collection[Key], client: Client) -> None:
    """Raise `FatalError` if one of the claims is in such a swap, which a restore would wait for in vain.

    It is not undone, since the application may have run on either volume since.
    """
    for key, old in (await OldVolume.all(client)).items():
        if key not in claims:
            continue
        owner = await client.find(ApplicationRestore, Key.parse(old.record.owner.partition(" ")[2]))
        if owner and owner.metadata.uid == old.owner_uid and not (owner.status and owner.status.stage == FINAL):
            continue
        if key in await OldVolume.all(client, old.owner_uid):  # else its owner has just finished
            raise FatalError(
                f"claim {key}: {old.record.owner} ended without finishing its swap, and the data from before is in "
                f"volume {old.name}; remove that volume's label {SWAP_OWNER}, and restore again"
            )
