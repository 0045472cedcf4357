"""Restoring the claims of which a backup holds no data: those on NFS and the like, and those that were not bound."""

from contextlib import suppress
from dataclasses import dataclass

from snapctl import AlreadyExistsError, Client, Key
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import BOUND_BY_CONTROLLER
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.volumes.claims import claim_manifest, unbound_metadata
from snapctl_controllers.volumes.live import LiveObjects
from snapctl_controllers.volumes.old_volume import reserve


@dataclass(frozen=True)
class PlainClaim:
    """A claim that is restored as an object only. One of that name that exists is never replaced."""

    manifest: Manifest
    volume_name: str
    """The volume to bind it to again. It is "" in another namespace, where two applications would share the data."""
    volume: Manifest | None
    """That volume as an administrator's backup holds it."""


def plain_manifest(claim: Manifest, storage_class: str | None) -> Manifest:
    """A copy of the claim that is bound to no volume. None for the class means the default one."""
    spec = {key: value for key, value in claim["spec"].items() if key not in ("volumeName", "storageClassName")}
    return claim_manifest(
        unbound_metadata(claim), spec if storage_class is None else {**spec, "storageClassName": storage_class}
    )


async def create_plain_claim(plain: PlainClaim, live: LiveObjects, client: Client) -> None:
    """Create the claim unless it exists, on its own volume if that can be had."""
    manifest = plain.manifest
    if await live.claim(Key.of(manifest)):
        return
    if plain.volume_name and await _prepare_volume(plain, client):
        spec = {"storageClassName": "", **manifest["spec"], "volumeName": plain.volume_name}
        manifest = claim_manifest(manifest["metadata"], spec)
    with suppress(AlreadyExistsError):
        await live.create_claim(manifest)


async def why_never_bound(claim: Claim, client: Client) -> str:
    """Why a claim that was stored before it was bound cannot be filled here, or "". No backup holds its snapshot."""
    source = claim.restores_from
    if claim.phase != "Pending" or source is None or await client.find(VolumeSnapshot, source) is not None:
        return ""
    return f"it is to be filled from VolumeSnapshot {source}, which does not exist; create that, or another claim"


async def _prepare_volume(plain: PlainClaim, client: Client) -> bool:
    """Create or free the claim's volume, where the backup is an administrator's. Returns whether it is the claim's."""
    key, volume = Key.of(plain.manifest), await client.find(Volume, plain.volume_name)
    if volume is None and plain.volume:
        await client.create(_volume_manifest(plain.volume, plain.manifest))
        return True
    if volume is None or volume.metadata.deletion_timestamp or volume.claim_key not in (None, key):
        return False
    if volume.spec.claim_ref and volume.spec.claim_ref.uid:
        if volume.spec.persistent_volume_reclaim_policy != "Retain":
            return False  # it is about to be deleted or wiped
        if plain.volume:
            await reserve(volume, key, client)
    return True


def _volume_manifest(stored: Manifest, claim: Manifest) -> Manifest:
    """The volume, reserved for the claim. It is Retain, since the cluster that it came from may still use the data."""
    metadata, key = stored["metadata"], Key.of(claim)
    annotations = {name: value for name, value in metadata["annotations"].items() if name != BOUND_BY_CONTROLLER}
    spec = {
        **stored["spec"],
        "claimRef": {"namespace": key.namespace, "name": key.name},
        "storageClassName": claim["spec"].get("storageClassName", ""),
        "persistentVolumeReclaimPolicy": "Retain",
    }
    kept = {"name": metadata["name"], "labels": metadata["labels"], "annotations": annotations}
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": kept, "spec": spec}
