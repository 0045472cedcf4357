"""A scripted CSI driver with its two sidecars. Its volumes and snapshots are bytes in a dict."""

import time
from contextlib import suppress

from snapctl import AlreadyExistsError, Controller, Key
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.keys import BEING_DELETED, CONTENT_FINALIZER, GROUP_HANDLE, HOSTNAME, SELECTED_NODE
from snapctl_controllers.api.storage import Claim, StorageClass, Volume

ASKED = "volume.kubernetes.io/storage-provisioner"
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
NOT_FOUND = "rpc error: code = NotFound desc = cannot find snapshot"


class CsiDriver:
    def __init__(self, name):
        self.name = name
        self.volumes, self.snapshots = {}, {}
        self.lists_snapshots = False
        """Without ListSnapshots, the sidecar calls any handle ready."""
        self.asked_with_class = []
        """The class of each content whose handle was looked up."""
        self.is_stalled = False
        """While it is, no volume is filled from a snapshot."""
        self.stalled_claims = set()
        """The keys of the claims for which that is so all the same."""
        self.takes_snapshots = True
        self.controllers = [
            Controller(VolumeSnapshotContent, self._snapshot, name="csi-snapshotter"),
            Controller(Claim, self._provision, name="csi-provisioner"),
            Controller(Volume, self._reclaim, name="csi-deleter"),
        ]

    async def _snapshot(self, content, ctx):
        source = content.spec.source
        if content.spec.driver != self.name:
            return
        if content.metadata.deletion_timestamp and BEING_DELETED in content.metadata.annotations:
            if content.spec.deletion_policy == "Delete":
                self.snapshots.pop(content.status and content.status.snapshot_handle, None)
            await ctx.change_finalizers(remove=[CONTENT_FINALIZER])
        elif GROUP_HANDLE in content.metadata.annotations:  # a member was cut with its group
            return
        elif not content.ready and (self.takes_snapshots or not source.volume_handle):
            handle = source.snapshot_handle or f"snapshot-{content.spec.volume_snapshot_ref.uid}"
            if source.volume_handle:
                self.snapshots.setdefault(handle, self.volumes[source.volume_handle])
            else:
                self.asked_with_class.append(content.spec.volume_snapshot_class_name)
            if self.lists_snapshots and handle not in self.snapshots:
                await ctx.set_status({"readyToUse": False, "error": {"message": f"{NOT_FOUND} {handle}"}})
            else:
                await ctx.set_status({"snapshotHandle": handle, "creationTime": time.time_ns(), "readyToUse": True})

    async def _provision(self, claim, ctx):
        metadata, name = claim.metadata, f"pvc-{claim.metadata.uid}"
        if claim.spec.volume_name or metadata.deletion_timestamp or metadata.annotations.get(ASKED) != self.name:
            return
        data = b""
        if claim.restores_from:
            snapshot = await ctx.client.find(VolumeSnapshot, claim.restores_from)
            if self.is_stalled or Key.of(claim) in self.stalled_claims or not (snapshot and snapshot.ready):
                ctx.requeue_after(0.1)
                return
            content = await ctx.client.get(VolumeSnapshotContent, snapshot.status.bound_volume_snapshot_content_name)
            if (data := self.snapshots.get(content.status.snapshot_handle)) is None:
                ctx.warn("ProvisioningFailed", f"{NOT_FOUND} {content.status.snapshot_handle}")
                return
        storage_class = await ctx.client.get(StorageClass, claim.class_name)
        spec = {
            "capacity": {"storage": claim.spec.resources.requests.storage},
            "accessModes": claim.spec.access_modes,
            "storageClassName": claim.class_name,
            "persistentVolumeReclaimPolicy": storage_class.reclaim_policy,
            "volumeMode": claim.spec.volume_mode,
            "claimRef": {"namespace": metadata.namespace, "name": metadata.name, "uid": metadata.uid},
            "csi": {"driver": self.name, "volumeHandle": name},
        }
        if node := metadata.annotations.get(SELECTED_NODE):
            term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [node]}]}
            spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
        self.volumes.setdefault(name, data)
        own = {"name": name, "annotations": {PROVISIONED_BY: self.name}}
        with suppress(AlreadyExistsError):
            await ctx.client.create({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": own, "spec": spec})

    async def _reclaim(self, volume, ctx):
        is_ours = volume.metadata.annotations.get(PROVISIONED_BY) == self.name
        if is_ours and volume.status.phase == "Released" and volume.spec.persistent_volume_reclaim_policy == "Delete":
            self.volumes.pop(volume.metadata.name, None)  # at once, as the real one does, whatever changes next
            await ctx.client.delete(volume)
