"""Preparing the volume that a mover reads or fills, in the movers' namespace."""

import msgspec
from msgspec.structs import replace

from snapctl import Context, Key, ObjectMeta, from_json
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.keys import SELECTED_NODE, SNAPSHOT_FOLDER
from snapctl_controllers.api.records import SnapshotFolder
from snapctl_controllers.api.storage import NO_PROVISIONER, Claim, Node, StorageClass, Volume
from snapctl_controllers.api.transfers import TransferVolume, VolumeTransfer
from snapctl_controllers.archive.contents import owner_of
from snapctl_controllers.common import kinds
from snapctl_controllers.common.binding import snapshot_key
from snapctl_controllers.common.errors import Blocked, FatalError
from snapctl_controllers.common.names import is_object_name
from snapctl_controllers.mover.manifests import Mount, claim_for, metadata_for
from snapctl_controllers.volumes.claims import NewClaim
from snapctl_controllers.volumes.filling import State, fill_progress
from snapctl_controllers.volumes.lending import lent_content, lent_snapshot, wait_for_lent
from snapctl_controllers.volumes.live import LiveObjects
from snapctl_controllers.volumes.placement import choose_node


async def prepare_mount(transfer: VolumeTransfer, ctx: Context) -> Mount:
    """Take the next step towards the mover's volume. Raises `Blocked` until it is there, or `FatalError`."""
    volume = transfer.spec.volume
    if volume is None:
        return Mount()
    if transfer.spec.operation == "Backup":
        return await _snapshot_mount(transfer, volume, ctx)
    storage_class = await ctx.client.find(StorageClass, volume.storage_class)
    if storage_class is None:
        raise FatalError(f"StorageClass {volume.storage_class!r} does not exist")
    return await _claim_mount(transfer, volume, storage_class, ctx)


async def _snapshot_mount(transfer: VolumeTransfer, volume: TransferVolume, ctx: Context) -> Mount:
    """The snapshot's own folder if its driver names one, and otherwise a clone of it."""
    spec = transfer.spec
    content = await ctx.client.find(VolumeSnapshotContent, spec.content) if is_object_name(spec.content) else None
    if content is None or content.metadata.deletion_timestamp or not content.ready:
        raise FatalError(f"VolumeSnapshotContent {spec.content} is gone, or no longer ready")
    # The name comes from the bucket, where a tenant may have changed it. Only the content is proof.
    owner = owner_of(content)
    if owner is None or (owner.path, snapshot_key(content).namespace) != (spec.backup_path, spec.namespace):
        raise FatalError(f"VolumeSnapshotContent {spec.content} does not belong to this backup")
    if text := content.metadata.annotations.get(SNAPSHOT_FOLDER):
        folder = msgspec.json.decode(text, type=SnapshotFolder)
        return Mount({"hostPath": {"path": folder.path, "type": "Directory"}}, folder.node)
    storage_class = await _class_for_clone(volume.storage_class, content.spec.driver, ctx)
    await _lend(transfer, content, ctx)
    node = await _node_for_clone(transfer, ctx) if storage_class.volume_binding_mode != "Immediate" else ""
    volume = replace(volume, storage_class=storage_class.metadata.name, node=node)
    return await _claim_mount(transfer, volume, storage_class, ctx)


async def _lend(transfer: VolumeTransfer, source: VolumeSnapshotContent, ctx: Context) -> None:
    """Give the movers' namespace a VolumeSnapshot of the same data. Raises `Blocked` until that is ready."""
    metadata, client = from_json(ObjectMeta, metadata_for(transfer)), ctx.client
    key = Key(metadata.namespace, metadata.name)
    wanted = lent_content(source, replace(metadata, namespace=""), key, source.spec.volume_snapshot_class_name)
    content = await client.find(VolumeSnapshotContent, key.name) or await client.create(wanted)
    snapshot = await client.find(VolumeSnapshot, key) or await client.create(lent_snapshot(metadata, key.name))
    if waiting := wait_for_lent(content, snapshot, key, ctx):
        raise Blocked("Lending", waiting.reason)


async def _class_for_clone(name: str, driver: str, ctx: Context) -> StorageClass:
    """The claim's own class if that is the driver's, else another of the driver's. Any other might make it empty."""
    classes = [each for each in await ctx.client.list(StorageClass) if each.provisioner == driver]
    if not classes:
        raise FatalError(f"no StorageClass has the provisioner {driver}, so its snapshot cannot be read; create one")
    return next((each for each in classes if each.metadata.name == name), classes[0])


async def _node_for_clone(transfer: VolumeTransfer, ctx: Context) -> str:
    """A node that reaches the claim's own volume, since a snapshot may be usable only there."""
    client = ctx.client
    claim = await client.find(kinds.CLAIM, transfer.claim_key)
    name = claim["spec"].get("volumeName") if claim else None
    volume = await client.find(Volume, name) if name else None
    if claim and volume:
        node = await choose_node(claim, volume, LiveObjects(client), client)
    else:
        node = next((each.metadata.name for each in await client.list(Node, fields="spec.unschedulable=false")), None)
    if node is None:
        raise Blocked("NoNode", "the cluster has no node on which its clone could be made")
    return node


async def _claim_mount(
    transfer: VolumeTransfer, volume: TransferVolume, storage_class: StorageClass, ctx: Context
) -> Mount:
    """Create the mover's claim, and wait until it is bound. So no mover ever starts on a volume that is not its own."""
    is_static = storage_class.provisioner == NO_PROVISIONER
    manifest = claim_for(transfer, replace(volume, node="") if is_static else volume)
    key = Key.of(manifest)
    claim = await ctx.client.find(Claim, key) or from_json(Claim, await ctx.client.create(manifest))
    if not is_static:  # only the scheduler can choose among volumes that exist
        progress = await fill_progress(claim, NewClaim(manifest, storage_class, False), LiveObjects(ctx.client), ctx)
        if progress.state is not State.DONE:
            raise Blocked("Provisioning", progress.reason)
    node = claim.metadata.annotations.get(SELECTED_NODE, "")
    return Mount({"persistentVolumeClaim": {"claimName": key.name}}, node)
