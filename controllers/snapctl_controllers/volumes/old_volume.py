"""The volume that a claim had before its swap, and the record of the swap that it carries."""

from typing import Any

import msgspec
from msgspec.structs import replace

from snapctl import Client, Key, Resource
from snapctl_controllers.api.keys import SWAP, SWAP_OWNER
from snapctl_controllers.api.records import SwapRecord
from snapctl_controllers.api.storage import Volume
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.volumes.claims import recreatable


class OldVolume:
    """A PersistentVolume that is set to Retain until the swap of its claim has succeeded or is undone.

    The record is on the volume, because no tenant can write there, and it outlives the claim and the namespace.
    """

    def __init__(self, volume: Volume, record: SwapRecord, client: Client) -> None:
        self.volume, self.record, self._client = volume, record, client

    @staticmethod
    async def all(client: Client, owner_uid: str = "") -> dict[Key, "OldVolume"]:
        """Read the old volumes of one owner's swaps, or of everyone's, by the key of their claims."""
        found = {}
        for volume in await client.list(Volume, labels={SWAP_OWNER: owner_uid} if owner_uid else SWAP_OWNER):
            if record := _record_of(volume):
                found[Key.of(record.claim)] = OldVolume(volume, record, client)
        return found

    @staticmethod
    async def keep(volume: Volume, claim: Manifest, owner: Resource, new_volume: str, client: Client) -> "OldVolume":
        """Set the claim's volume to Retain and store the record, in one write."""
        check_staying(volume, Key.of(claim))
        if other := _record_of(volume):  # it was written since this pass looked
            raise collision(Key.of(claim), other)
        record = SwapRecord(
            version=1,
            owner=f"{type(owner).__name__} {Key.of(owner)}",
            reclaim_policy=volume.spec.persistent_volume_reclaim_policy,
            claim=recreatable(claim),
            claim_uid=claim["metadata"]["uid"],
            new_volume=new_volume,
        )
        old = OldVolume(volume, record, client)
        await old._set_swap(owner.metadata.uid, record, "Retain")
        return old

    @property
    def name(self) -> str:
        return self.volume.metadata.name

    @property
    def owner_uid(self) -> str:
        return self.volume.metadata.labels[SWAP_OWNER]

    @property
    def claim_key(self) -> Key:
        return Key.of(self.record.claim)

    async def save(self, **changes: Any) -> None:
        """Change fields of the record. It also puts Retain back, should someone have changed that."""
        record = replace(self.record, **changes)
        if record != self.record or self.volume.spec.persistent_volume_reclaim_policy != "Retain":
            await self._set_swap(self.owner_uid, record, "Retain")
            self.record = record

    async def release(self) -> None:
        """End the swap: remove the record, and give the volume its own reclaim policy back."""
        await self._set_swap(None, None, self.record.reclaim_policy)

    async def abandon(self) -> None:
        """End the swap, and leave the volume at Retain for someone to look at."""
        await self._set_swap(None, None, "Retain")

    async def _set_swap(self, owner_uid: str | None, record: SwapRecord | None, policy: str) -> None:
        text = record and msgspec.json.encode(record).decode()
        patch = {
            "metadata": {"labels": {SWAP_OWNER: owner_uid}, "annotations": {SWAP: text}},
            "spec": {"persistentVolumeReclaimPolicy": policy},
        }
        self.volume = await self._client.patch(self.volume, patch, guard=True)


def check_staying(volume: Volume, claim: Key) -> None:
    """Raise `FatalError` if a claim's volume is being deleted. It would vanish with the claim, record and all."""
    if volume.metadata.deletion_timestamp:
        raise FatalError(f"volume {volume.metadata.name} is being deleted; delete claim {claim} first")


def _record_of(volume: Volume) -> SwapRecord | None:
    """The record of the swap that the volume is in, if any."""
    try:
        record = msgspec.json.decode(volume.metadata.annotations.get(SWAP, ""), type=SwapRecord)
    except msgspec.DecodeError:
        return None  # if someone has edited it, the volume stays at Retain
    return record if SWAP_OWNER in volume.metadata.labels else None


def collision(claim: Key, other: SwapRecord) -> FatalError:
    """The error of an owner that gives way to another."""
    return FatalError(f"claim {claim}: {other.owner} is replacing it too; try again once that has ended")


async def reserve(volume: Volume, claim: Key, client: Client) -> Volume:
    """Unbind a volume, and have Kubernetes keep it for the next claim of this name."""
    reference = {"namespace": claim.namespace, "name": claim.name, "uid": None, "resourceVersion": None}
    return await client.patch(volume, {"spec": {"claimRef": reference}}, guard=True)


async def set_reclaim_policy(volume: Volume, policy: str, client: Client) -> None:
    if volume.spec.persistent_volume_reclaim_policy != policy:
        await client.patch(volume, {"spec": {"persistentVolumeReclaimPolicy": policy}}, guard=True)
