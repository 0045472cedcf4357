"""Finding, before anything is disturbed, whatever would keep a rollback from ending well."""

from collections.abc import Sequence

from snapctl import ApiError, Client, Context, Key, printable
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotClass, VolumeSnapshotContent
from snapctl_controllers.api.keys import (
    ALLOW_MODE_CHANGE,
    CLAIM_FINALIZER,
    CLONING_FINALIZER,
    DRIVER_WARNING,
    IS_DEFAULT_CLASS,
    RULE_FAILURE,
    SWAP_OWNER,
    TRANSFER,
)
from snapctl_controllers.api.records import RollbackClaim
from snapctl_controllers.api.storage import Claim, StorageClass
from snapctl_controllers.common.errors import Blocked, FatalError
from snapctl_controllers.common.unknown_fields import unknown_fields
from snapctl_controllers.rollback.sources import ready_content, snapshots_by_claim, source_namespace
from snapctl_controllers.rollback.state import Rollback
from snapctl_controllers.rollback.stopping import refuse_unstoppable
from snapctl_controllers.volumes.abandoned import refuse_abandoned_swaps
from snapctl_controllers.volumes.admission import is_refusal
from snapctl_controllers.volumes.filling import ClaimFailedError
from snapctl_controllers.volumes.live import LiveObjects
from snapctl_controllers.volumes.old_volume import OldVolume
from snapctl_controllers.volumes.stop_plan import read_stop_plan

_PASSING_FINALIZERS = ("kubernetes.io/pvc-protection", CLAIM_FINALIZER, CLONING_FINALIZER)


async def resolve(rollback: Rollback, ctx: Context) -> tuple[str, list[RollbackClaim]]:
    """The namespace and the claims to record. Raises `Blocked` if it has to wait, or else `FatalError`."""
    client, spec = ctx.client, rollback.obj.spec
    if unknown := await unknown_fields(rollback.obj, "spec", client):
        raise FatalError(f"{', '.join(unknown)} is not supported; remove it")
    namespace = source_namespace(spec, ctx.namespace, is_trusted=rollback.is_trusted)
    snapshots = await snapshots_by_claim(spec, namespace, client)
    await refuse_abandoned_swaps([Key(namespace, name) for name in snapshots], client)
    in_swaps, live, classes = await OldVolume.all(client), LiveObjects(client), await client.list(VolumeSnapshotClass)
    claims = []
    for name, snapshot in snapshots.items():
        key = Key(namespace, name)
        if other := in_swaps.get(key):
            raise Blocked("ClaimBusy", f"waiting for {other.record.owner}, which is replacing claim {key}")
        claim = check_claim(key, await live.claim(key))
        await _check_deletable(claim, client)
        content = await ready_content(snapshot, client)
        check_fit(claim, await storage_class_of(claim, client), content)
        size = (content.status and content.status.restore_size) or 0
        chosen = safety_class(claim, content, classes)
        claims.append(RollbackClaim(name, snapshot.metadata.name, snapshot.metadata.uid, size, chosen))
    refuse_unstoppable(await read_stop_plan(namespace, snapshots.keys(), live))
    for snapshot in snapshots.values():
        warn_of_flaws(snapshot, ctx)
    return namespace, claims


def check_claim(key: Key, claim: Claim | None) -> Claim:
    """Return the claim if it can be deleted and created again. Otherwise raise `ClaimFailedError`."""
    if claim is None:
        raise ClaimFailedError(key, 'it does not exist; "snapctl restore" creates a claim from a snapshot')
    metadata = claim.metadata
    if metadata.deletion_timestamp:
        raise ClaimFailedError(key, 'it is being deleted; once it is gone, "snapctl restore" creates it again')
    if claim.phase != "Bound":
        raise ClaimFailedError(
            key, f'it is {claim.phase}, so it has no data to replace; delete it, and use "snapctl restore"'
        )
    if any((owner.api_version, owner.kind) == ("v1", "Pod") for owner in metadata.owner_references):
        raise ClaimFailedError(key, 'it lasts only as long as its pod; "snapctl restore" creates another claim')
    if SWAP_OWNER in metadata.labels or TRANSFER in metadata.labels:
        raise ClaimFailedError(key, "it is a temporary claim of a restore or a backup; name the application's")
    for finalizer in metadata.finalizers:
        # A driver that runs in process takes its own off just after the claim is bound.
        if finalizer not in _PASSING_FINALIZERS and not finalizer.endswith("/provisioning"):
            raise ClaimFailedError(key, f"its finalizer {finalizer} may keep it from being replaced; remove that first")
    return claim


async def _check_deletable(claim: Claim, client: Client) -> None:
    """Raise `ClaimFailedError` if a policy protects the claim from deletion, which a dry run shows."""
    try:
        await client.delete(claim, propagation="Orphan", dry_run=True)
    except ApiError as error:
        if is_refusal(error):
            raise ClaimFailedError(Key.of(claim), f"it could not be deleted, as a swap needs: {error}") from None
        raise


async def storage_class_of(claim: Claim, client: Client) -> StorageClass:
    """Read the class that makes the claim's new volume. Raises `ClaimFailedError` if there is none."""
    found = await client.find(StorageClass, claim.class_name) if claim.class_name else None
    if found is None:
        lack = f"its StorageClass {claim.class_name} does not exist" if claim.class_name else "it has no StorageClass"
        raise ClaimFailedError(Key.of(claim), f'{lack}, so nothing makes its new volume; use "snapctl restore"')
    return found


def check_fit(claim: Claim, storage_class: StorageClass, content: VolumeSnapshotContent) -> None:
    """Raise `ClaimFailedError` unless the claim's class can fill a volume for it from this content."""
    if storage_class.provisioner != content.spec.driver:  # another provisioner may well bind an empty volume
        raise ClaimFailedError(
            Key.of(claim),
            f"its snapshot is from {content.spec.driver}, but its StorageClass {claim.class_name} is served by "
            f'{storage_class.provisioner}; use "snapctl restore" with a class of the snapshot\'s driver',
        )
    modes = {content.spec.source_volume_mode, claim.spec.volume_mode} - {None}
    if len(modes) > 1 and ALLOW_MODE_CHANGE not in content.metadata.annotations:
        raise ClaimFailedError(Key.of(claim), "its snapshot has another volumeMode; roll back to another")


def safety_class(claim: Claim, content: VolumeSnapshotContent, classes: Sequence[VolumeSnapshotClass]) -> str:
    """The driver's class that is named like the claim's, else its default, else the snapshot's, else its only one."""
    own = {each.metadata.name: each for each in classes if each.driver == content.spec.driver}
    defaults = sorted(name for name, each in own.items() if each.metadata.annotations.get(IS_DEFAULT_CLASS) == "true")
    for name in (claim.class_name, *defaults, content.spec.volume_snapshot_class_name, *(own if len(own) == 1 else ())):
        if name in own:
            return name
    raise ClaimFailedError(
        Key.of(claim),
        f"its safety snapshot needs a VolumeSnapshotClass; give driver {content.spec.driver} a default one",
    )


def warn_of_flaws(snapshot: VolumeSnapshot, ctx: Context) -> None:
    """Pass on what the driver or a rule has noted against a snapshot that is ready all the same."""
    for key in (DRIVER_WARNING, RULE_FAILURE):
        if flaw := snapshot.metadata.annotations.get(key):
            ctx.warn("SnapshotFlawed", f"snapshot {Key.of(snapshot)}: {printable(flaw[:500])}")
