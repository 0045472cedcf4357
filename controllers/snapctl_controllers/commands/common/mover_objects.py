"""Telling whether the VolumeTransfer of a mover's temporary claim or content still exists."""

from snapctl import Resource, metadata_only
from snapctl_controllers.api.keys import TRANSFER
from snapctl_controllers.api.transfers import VolumeTransfer
from snapctl_controllers.commands.common.session import Session


async def is_in_transfer(obj: Resource, session: Session) -> bool | None:
    """Whether the object's label names a transfer that exists. None if the user may not find out."""
    if TRANSFER not in obj.metadata.labels:
        return False
    found = await session.named(metadata_only(VolumeTransfer), obj.metadata.labels[TRANSFER])
    return None if found is None else bool(found)
