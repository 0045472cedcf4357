"""The safety snapshots: the data that the claims held once nothing wrote to them any more."""

from collections.abc import Mapping

from snapctl import ApiError, Client, Context, Key, ObjectMeta
from snapctl_controllers.api import SnapshotSource, SnapshotSpec, VolumeSnapshot
from snapctl_controllers.api.keys import SNAPSHOT_SET
from snapctl_controllers.api.records import RollbackClaim
from snapctl_controllers.common.names import valid_name
from snapctl_controllers.rollback.state import Rollback
from snapctl_controllers.volumes.filling import ClaimFailedError, FillFailedError, failing

SafetySnapshots = Mapping[str, VolumeSnapshot]
"""The safety snapshots that exist, by the names of their claims."""


async def read_safety(rollback: Rollback, client: Client) -> SafetySnapshots:
    if not rollback.record.claims:
        return {}
    labelled = await client.list(VolumeSnapshot, rollback.record.namespace, labels={SNAPSHOT_SET: rollback.safety_set})
    found = {(each.metadata.name, each.spec.source.persistent_volume_claim_name): each for each in labelled}
    wanted = [(_name(rollback, each), each.name) for each in rollback.record.claims]
    return {claim: found[name, claim] for name, claim in wanted if (name, claim) in found}


def usable_names(safety: SafetySnapshots) -> dict[str, str]:
    """The names of those that can be rolled back to, by the names of their claims."""
    return {claim: it.metadata.name for claim, it in safety.items() if it.ready and not it.metadata.deletion_timestamp}


async def take_safety(rollback: Rollback, safety: SafetySnapshots, ctx: Context) -> str:
    """Create those that are missing, and return what is waited for, or "". Raises `ClaimFailedError` if one fails."""
    waits = []
    for key, claim in zip(rollback.keys, rollback.record.claims, strict=True):
        snapshot = safety.get(claim.name) or await _create(rollback, key, claim, ctx.client)
        name, error = snapshot.metadata.name, snapshot.status and snapshot.status.error
        if snapshot.metadata.deletion_timestamp:
            raise ClaimFailedError(key, f"its safety snapshot {name} was deleted; roll back again")
        if snapshot.ready:
            continue
        waiting = f"waiting for the safety snapshot {name}"
        if error:
            try:
                waiting += f": {failing(key, error.message or 'no reason given', error.time, ctx).reason}"
            except FillFailedError as failure:
                raise ClaimFailedError(key, f"its safety snapshot failed: {failure.cause}") from None
        waits.append(waiting)
    return max(waits, key=len, default="")  # one with an error says the most


def check_safety(rollback: Rollback, safety: SafetySnapshots) -> None:
    """Raise `ClaimFailedError` unless every claim still has a safety snapshot that is ready."""
    usable = usable_names(safety)
    for key in rollback.keys:
        if key.name not in usable:
            raise ClaimFailedError(key, "its safety snapshot was deleted or is no longer ready; roll back again")


async def _create(rollback: Rollback, key: Key, claim: RollbackClaim, client: Client) -> VolumeSnapshot:
    """Create a safety snapshot. It has no owner, so that it outlives the rollback."""
    labels = {SNAPSHOT_SET: rollback.safety_set}
    source = SnapshotSource(persistent_volume_claim_name=key.name)
    snapshot = VolumeSnapshot(
        metadata=ObjectMeta(name=_name(rollback, claim), namespace=key.namespace, labels=labels),
        spec=SnapshotSpec(source=source, volume_snapshot_class_name=claim.safety_class),
    )
    try:
        return await client.create(snapshot)
    except ApiError as error:
        if error.code in (400, 403, 422):  # as under a full quota; the application is stopped, so it is not waited out
            raise ClaimFailedError(key, f"its safety snapshot was refused: {error}") from None
        raise


def _name(rollback: Rollback, claim: RollbackClaim) -> str:
    return valid_name(f"{rollback.safety_set}-{claim.name}")
