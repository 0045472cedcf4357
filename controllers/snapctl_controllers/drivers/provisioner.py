"""Creating and deleting a driver's volumes, as the csi-provisioner sidecar does for a CSI driver."""

from contextlib import suppress
from typing import Any

from snapctl import AlreadyExistsError, Context, SnapctlError
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.keys import HOSTNAME, SELECTED_NODE
from snapctl_controllers.api.storage import Claim, StorageClass, Volume
from snapctl_controllers.common.binding import bound_name
from snapctl_controllers.common.stale_cache import confirm_unchanged
from snapctl_controllers.drivers.host import DriverHost
from snapctl_controllers.drivers.restore_checks import (
    ProvisioningBlocked,
    check_claim,
    requested_bytes,
    restorable_handle,
)

_REQUESTED_PROVISIONER = "volume.kubernetes.io/storage-provisioner"
_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"


class Provisioner:
    """Creates a PersistentVolume for each claim of the driver's StorageClasses, and deletes released ones."""

    def __init__(self, host: DriverHost) -> None:
        self._host = host
        self._driver = driver = host.driver
        self._node = driver.node if driver.node_local else ""
        self._node_annotation = f"{driver.name}/node"
        # On a claim while storage may exist that no PersistentVolume knows of, and on a volume until it is gone.
        self._claim_finalizer = f"{driver.name}/provisioning"
        self._volume_finalizer = f"{driver.name}/volume"

    async def reconcile_claim(self, claim: Claim, ctx: Context) -> None:
        """Provision the claim if it is this driver's, and remove our finalizer once it has a volume or is deleted."""
        metadata = claim.metadata
        storage_class = ctx.cache[StorageClass].get(claim.class_name)
        if storage_class is not None and storage_class.provisioner != self._driver.name:
            self._warn_of_foreign_restore(claim, storage_class, ctx)
        if (
            metadata.annotations.get(self._node_annotation, self._node) != self._node
            and self._claim_finalizer in metadata.finalizers
        ):
            return
        if metadata.deletion_timestamp or claim.spec.volume_name or ctx.cache[Volume].get(_volume_name(claim)):
            await self._release_claim(claim, ctx)
        elif storage_class is not None and storage_class.provisioner == self._driver.name:
            try:
                await self._provision(claim, storage_class, ctx)
            except ProvisioningBlocked as blocked:
                ctx.warn(blocked.reason, str(blocked), lasting=True)

    async def reconcile_volume(self, volume: Volume, ctx: Context) -> None:
        """Delete a released volume's data and object, if its reclaim policy is Delete."""
        if not self.owns(volume):
            return
        if _is_reclaimable(volume):
            live = await ctx.client.get(Volume, volume.metadata.name)
            if live.metadata.uid != volume.metadata.uid or not _is_reclaimable(live):
                return
            try:
                await self._driver.delete_volume(volume.metadata.name)
            except SnapctlError as error:
                ctx.warn("VolumeFailedDelete", str(error), lasting=True)
                raise
            await ctx.client.delete(await ctx.client.change_finalizers(live, remove=[self._volume_finalizer]))
        elif volume.metadata.deletion_timestamp and not (volume.status and volume.status.phase == "Bound"):
            await ctx.change_finalizers(remove=[self._volume_finalizer])

    def owns(self, volume: Volume) -> bool:
        """Whether this driver, on this node, created the volume."""
        annotations = volume.metadata.annotations
        return (annotations.get(_PROVISIONED_BY), annotations.get(self._node_annotation)) == (
            self._driver.name,
            self._node,
        )

    async def _provision(self, claim: Claim, storage_class: StorageClass, ctx: Context) -> None:
        """Create the storage and the PersistentVolume for a claim. Raises `ProvisioningBlocked`."""
        metadata, handle = claim.metadata, None
        if claim.restores_from is None and metadata.annotations.get(_REQUESTED_PROVISIONER) != self._driver.name:
            return  # Kubernetes is still looking for an existing volume, or waiting for a pod
        check_claim(claim)
        if claim.restores_from is not None:
            # Only the snapshot's node can serve it, so there is no waiting for the scheduler's choice.
            snapshot, content = _source(claim, ctx)
            handle = restorable_handle(claim, snapshot, content, self._driver.name)
            if snapshot is None or not self._driver.is_here(handle):
                return
            await confirm_unchanged(snapshot, ctx)  # by now its name may stand for other data
        elif self._node and metadata.annotations.get(SELECTED_NODE, self._node) != self._node:
            return
        if self._claim_finalizer not in metadata.finalizers:
            # If several nodes could serve the claim, the first to write this patch gets it.
            changes = {
                "annotations": {self._node_annotation: self._node},
                "finalizers": [*metadata.finalizers, self._claim_finalizer],
            }
            await ctx.client.patch(claim, {"metadata": changes})
        else:  # so that the last attempt's error is not taken for the latest word while this one runs
            ctx.event("Provisioning", "making the volume again")
        name = _volume_name(claim)
        try:
            source = await self._driver.create_volume(name, requested_bytes(claim), storage_class.parameters, handle)
        except SnapctlError as error:
            ctx.warn("ProvisioningFailed", str(error))  # sent for each attempt: a restore goes by the latest event
            raise
        with suppress(AlreadyExistsError):
            await ctx.client.create(self._volume(name, claim, storage_class, source))
            ctx.event("ProvisioningSucceeded", f"made volume {name}")

    async def _release_claim(self, claim: Claim, ctx: Context) -> None:
        """Remove our finalizer from the claim, after deleting any storage that never got a PersistentVolume."""
        if self._claim_finalizer not in claim.metadata.finalizers:
            return
        name = _volume_name(claim)
        never_used = claim.spec.volume_name != name and ctx.cache[Volume].get(name) is None
        if never_used and await ctx.client.find(Volume, name) is None:
            try:
                await self._driver.delete_volume(name)
            except SnapctlError as error:
                ctx.warn("VolumeFailedDelete", f"its unfinished volume is left: {error}", lasting=True)
                raise
        await ctx.change_finalizers(remove=[self._claim_finalizer])

    def _warn_of_foreign_restore(self, claim: Claim, storage_class: StorageClass, ctx: Context) -> None:
        """Warn if a claim restores this driver's snapshot through another provisioner's StorageClass."""
        _, content = _source(claim, ctx)
        handle = content and content.status and content.status.snapshot_handle
        if content and handle and content.spec.driver == self._driver.name and self._driver.is_here(handle):
            message = (
                f"snapshot {claim.restores_from} is from {self._driver.name}, but StorageClass "
                f"{claim.class_name} is served by {storage_class.provisioner}, which may bind an EMPTY volume; "
                f"make the claim again with a StorageClass whose provisioner is {self._driver.name}"
            )
            ctx.warn("RestoreWrongStorageClass", message, lasting=True)

    def _volume(self, name: str, claim: Claim, storage_class: StorageClass, source: Any) -> dict[str, Any]:
        """The manifest of the PersistentVolume for a claim."""
        metadata = claim.metadata
        spec = {
            "capacity": {"storage": claim.spec.resources.requests.storage},
            "accessModes": claim.spec.access_modes,
            "storageClassName": storage_class.metadata.name,
            "persistentVolumeReclaimPolicy": storage_class.reclaim_policy,
            "mountOptions": storage_class.mount_options,
            "claimRef": {
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                "namespace": metadata.namespace,
                "name": metadata.name,
                "uid": metadata.uid,
            },
            **source,
        }
        if self._node:
            here = {"key": HOSTNAME, "operator": "In", "values": [self._host.hostname]}
            spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}
        return {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {
                "name": name,
                "annotations": {_PROVISIONED_BY: self._driver.name, self._node_annotation: self._node},
                "finalizers": [self._volume_finalizer],
            },
            "spec": spec,
        }


def _volume_name(claim: Claim) -> str:
    return f"pvc-{claim.metadata.uid}"


def _is_reclaimable(volume: Volume) -> bool:
    """Whether the volume's claim is gone, and its reclaim policy is Delete."""
    released = volume.status is not None and volume.status.phase == "Released"
    return released and volume.spec.persistent_volume_reclaim_policy == "Delete"


def _source(claim: Claim, ctx: Context) -> tuple[VolumeSnapshot | None, VolumeSnapshotContent | None]:
    """The cached snapshot that a claim restores from, and that snapshot's content. Each is None if missing."""
    key = claim.restores_from
    snapshot = ctx.cache[VolumeSnapshot].get(key) if key else None
    name = snapshot and bound_name(snapshot)
    return snapshot, ctx.cache[VolumeSnapshotContent].get(name) if name else None
