"""The claims as they should be after a rollback: what they are now, but for their data."""

from collections.abc import Mapping

from snapctl import Client, Key, from_json
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import RESTORED_BY, SCHEDULES_CREATED, STORK_SCHEDULE_CREATED
from snapctl_controllers.api.records import RollbackClaim
from snapctl_controllers.api.storage import Claim, StorageClass
from snapctl_controllers.common import kinds
from snapctl_controllers.common.binding import blocks_deletion
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.common.restored import is_restored_by
from snapctl_controllers.drivers.plugin import installed_eligibility
from snapctl_controllers.rollback.checks import check_claim, storage_class_of
from snapctl_controllers.rollback.state import Rollback
from snapctl_controllers.volumes.claims import NewClaim, claim_manifest, size_of, staging_key, unbound_claim
from snapctl_controllers.volumes.filling import ClaimFailedError
from snapctl_controllers.volumes.live import LiveObjects
from snapctl_controllers.volumes.old_volume import OldVolume
from snapctl_controllers.volumes.removal import schedule_record

_ORIGIN = ("dataSource", "dataSourceRef", "selector")


async def wanted_claims(
    rollback: Rollback, in_swaps: Mapping[Key, OldVolume], live: LiveObjects, client: Client
) -> list[NewClaim]:
    """Read what each claim should become. Raises `ClaimFailedError` if it, or a snapshot that it needs, has gone."""
    wanted, pairs = [], list(zip(rollback.keys, rollback.record.claims, strict=True))
    filled = {key for key, old in in_swaps.items() if old.owner_uid == rollback.uid and old.record.new_volume}
    # They are read before the claims, since a deleted snapshot goes the moment that its new claim is bound.
    snapshots = {
        key: await client.find(VolumeSnapshot, each.snapshot, key.namespace) for key, each in pairs if key not in filled
    }
    for key, entry in pairs:
        claim, old = await live.claim(key), in_swaps.get(key)
        if old is None or (claim and claim.metadata.uid == old.record.claim_uid):
            if old is None:
                check_claim(key, claim)
            present = await live.raw_claim(key) or {}
            uid = present["metadata"]["uid"]
        else:
            present, uid = old.record.claim, old.record.claim_uid
        if key not in filled:
            in_place = claim if claim and is_restored_by(claim, rollback.uid) else None
            _check_source(key, entry, snapshots[key], in_place or await live.claim(staging_key(key, rollback.uid)))
        storage_class = await storage_class_of(from_json(Claim, present), client)
        size = 0 if key in filled else entry.restore_size
        wanted.append(new_claim(present, uid, storage_class, entry.snapshot, size, rollback.uid))
    return wanted


def new_claim(
    present: Manifest, uid: str, storage_class: StorageClass, snapshot: str, least_size: int, owner_uid: str
) -> NewClaim:
    """The claim `present`, whose UID is `uid`, as it is when it is filled from the snapshot."""
    manifest = unbound_claim(present, storage_class.metadata.name, snapshot)
    if least_size > size_of(manifest):
        manifest["spec"]["resources"] = {"requests": {"storage": str(least_size)}}
    annotations = present["metadata"].get("annotations", {})
    record = schedule_record(annotations)
    kept = (SCHEDULES_CREATED, STORK_SCHEDULE_CREATED) if record is None or record.uid == uid else ()
    manifest["metadata"]["annotations"] |= {key: annotations[key] for key in kept if key in annotations}
    manifest["metadata"]["annotations"][RESTORED_BY] = owner_uid
    # A driver in process restores on the snapshot's node, and so waits for no pod.
    in_process = storage_class.provisioner in installed_eligibility().in_process_drivers
    waits = storage_class.volume_binding_mode != "Immediate" and not in_process
    origin = {name: present["spec"][name] for name in _ORIGIN if name in present["spec"]}
    return NewClaim(manifest, storage_class, waits, origin=origin)


async def check_not_outgrown(new: NewClaim, old: OldVolume, client: Client) -> None:
    """Raise `ClaimFailedError` if the claim now asks for more than its filled volume has, and so would shrink."""
    volume = await client.find(kinds.VOLUME, old.record.new_volume) if old.record.new_volume else None
    if volume and size_of(new.manifest) > size_of(
        claim_manifest({}, {"resources": {"requests": volume["spec"]["capacity"]}})
    ):
        raise ClaimFailedError(new.key, "it was enlarged after its new volume was made; roll back again")


def _check_source(key: Key, entry: RollbackClaim, snapshot: VolumeSnapshot | None, filling: Claim | None) -> None:
    """Raise `ClaimFailedError` unless the recorded snapshot is the one that fills, or has filled, the new volume."""
    if snapshot and snapshot.metadata.uid != entry.snapshot_uid:
        raise ClaimFailedError(key, f"snapshot {entry.snapshot} was replaced by another of that name; roll back again")
    if filling and filling.phase == "Bound":
        return
    if snapshot is None or (
        snapshot.metadata.deletion_timestamp and not (filling and blocks_deletion(filling, snapshot))
    ):
        raise ClaimFailedError(key, f"snapshot {entry.snapshot} was deleted; roll back to another")
