"""Claims, volumes, classes and snapshots for one test, under a driver name of its own."""

import asyncio
from contextlib import suppress
from functools import cache

from snapctl import ConflictError, Key, NotFoundError, ObjectMeta, installed_plugins, untyped
from snapctl_controllers.api import (
    ContentSource,
    ContentSpec,
    SnapshotReference,
    SnapshotSource,
    SnapshotSpec,
    VolumeSnapshot,
    VolumeSnapshotClass,
    VolumeSnapshotContent,
)
from snapctl_controllers.api.keys import CLAIM_FINALIZER, CONTENT_FINALIZER, IS_DEFAULT_CLASS
from snapctl_controllers.api.storage import Claim, StorageClass
from tests.support import upstream
from tests.support.sidecar import Sidecar

SIZE = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
RAW_CLAIM = untyped("v1", "PersistentVolumeClaim")
_plugins = cache(installed_plugins)


def built_in(*names, **flags):
    flags = {name.replace("_", "-"): value for name, value in flags.items()}
    return [controller for name in names for controller in _plugins()[name].controllers(flags)]


def claim_manifest(name, **spec):
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": SIZE | spec}


def from_snapshot(name, field="dataSource"):
    return {field: {"apiGroup": "snapshot.storage.k8s.io", "kind": "VolumeSnapshot", "name": name}}


async def patch_latest(client, obj, patch, subresource=""):
    """Patch the latest version of an object that a controller writes too, as another actor would."""
    kind = untyped(obj["apiVersion"], obj["kind"]) if isinstance(obj, dict) else type(obj)
    while True:
        with suppress(ConflictError):
            latest = await client.get(kind, Key.of(obj))
            return await client.patch(latest, patch, subresource=subresource)


class Storage:
    def __init__(self, cluster):
        self.cluster = cluster
        self.client = cluster.client
        self.driver = f"{cluster.namespace}.example.com"
        self.sidecar = Sidecar(self.driver)

    def unique(self, name):
        """A name for a cluster-scoped object."""
        return f"{self.cluster.namespace}-{name}"

    async def install(self):
        """The official CRDs and the stock account where they are at hand; else our CRDs and an administrator."""
        if upstream.AVAILABLE:
            await self.cluster.install(*upstream.SNAPSHOT_CRDS, upstream.FOLDER / "rbac.yaml")
        else:
            await self.cluster.install(*built_in("snapshot"))
        self.account = upstream.ACCOUNT if upstream.AVAILABLE else None
        self.relay = await self.cluster.relay()
        self.controllers_client = await self.cluster.connect(via=self.relay, account=self.account)

    def running(self, *, flags=None, client=None, **options):
        controllers = built_in("snapshot", "content", **(flags or {}))
        return self.cluster.running(*controllers, client=client or self.controllers_client, **{"resync": 0, **options})

    def running_sidecar(self):
        return self.cluster.running(self.sidecar.controller)

    async def add_class(self, name="class", *, policy="Delete", default=False, driver=None, parameters=None):
        metadata = ObjectMeta(name=self.unique(name), annotations={IS_DEFAULT_CLASS: "true"} if default else {})
        return await self.client.create(
            VolumeSnapshotClass(
                metadata=metadata, driver=driver or self.driver, deletion_policy=policy, parameters=parameters or {}
            )
        )

    async def add_storage_class(self, name, *, provisioner=None, annotations=None, **fields):
        metadata = ObjectMeta(name=self.unique(name), annotations=annotations or {})
        return await self.client.create(
            StorageClass(metadata=metadata, provisioner=provisioner or self.driver, **fields)
        )

    async def add_csi_driver(self):
        metadata = {"name": self.driver}
        await self.client.create(
            {"apiVersion": "storage.k8s.io/v1", "kind": "CSIDriver", "metadata": metadata, "spec": {}}
        )

    async def add_volume(self, claim, **spec):
        source = (
            {} if {"hostPath", "local", "nfs"} & set(spec) else {"csi": {"driver": self.driver, "volumeHandle": claim}}
        )
        # Kubernetes binds at once only if the volume knows the claim's UID.
        uid = (await self.client.get(Claim, claim)).metadata.uid
        spec = {
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "claimRef": {"namespace": self.cluster.namespace, "name": claim, "uid": uid},
            **source,
            **spec,
        }
        manifest = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": self.unique(claim)}}
        return await self.client.create({**manifest, "spec": spec})

    async def add_claim(self, name="data", *, storage_class="", **volume):
        await self.client.create(claim_manifest(name, storageClassName=storage_class))
        await self.add_volume(name, storageClassName=storage_class, **volume)
        return await self.cluster.wait_for(Claim, name, lambda claim: claim.phase == "Bound")

    async def add_snapshot(self, name="snap", *, claim="data", content=None, of_class="class", **metadata):
        source = (
            SnapshotSource(volume_snapshot_content_name=self.unique(content))
            if content
            else SnapshotSource(persistent_volume_claim_name=claim)
        )
        spec = SnapshotSpec(source=source, volume_snapshot_class_name=of_class and self.unique(of_class))
        return await self.client.create(VolumeSnapshot(metadata=ObjectMeta(name=name, **metadata), spec=spec))

    async def add_content(
        self, name="old", *, of=None, snapshot="snap", uid=None, policy="Delete", driver=None, **source
    ):
        """With `of`, it has the name that that snapshot's own content would have."""
        name = f"snapcontent-{of.metadata.uid}" if of else self.unique(name)
        spec = ContentSpec(
            driver=driver or self.driver,
            deletion_policy=policy,
            source=ContentSource(**(source or {"snapshot_handle": "from-before"})),
            volume_snapshot_ref=SnapshotReference(namespace=self.cluster.namespace, name=snapshot, uid=uid),
        )
        return await self.client.create(VolumeSnapshotContent(metadata=ObjectMeta(name=name), spec=spec))

    async def ready(self, name="snap"):
        return await self.cluster.wait_for(VolumeSnapshot, name, lambda snapshot: snapshot.ready)

    async def failing(self, text, name="snap"):
        return await self.cluster.wait_for(VolumeSnapshot, name, lambda snapshot: text in snapshot.status.error.message)

    async def content_of(self, name="snap", condition=lambda _: True):
        snapshot = await self.cluster.wait_for(
            VolumeSnapshot, name, lambda s: s.status.bound_volume_snapshot_content_name
        )
        name = snapshot.status.bound_volume_snapshot_content_name
        return await self.cluster.wait_for(VolumeSnapshotContent, name, condition)

    async def claim_protected(self, protected, name="data"):
        await self.cluster.wait_for(Claim, name, lambda c: (CLAIM_FINALIZER in c.metadata.finalizers) == protected)

    async def event(self, obj, reason):
        return (await self.cluster.eventually(lambda: self.cluster.events(obj, reason)))[-1]

    async def change(self, obj, patch, subresource=""):
        return await patch_latest(self.client, obj, patch, subresource)

    async def report(self, content, **status):
        return await self.change(content, {"status": status}, "status")

    async def make_ready(self, content):
        return await self.report(content, snapshotHandle="h", creationTime=1_700_000_000 * 10**9, readyToUse=True)

    async def force_delete(self, obj):
        await self.client.delete(obj)
        with suppress(NotFoundError):
            await self.change(obj, {"metadata": {"finalizers": None}})

    async def release(self, content):
        """What the sidecar does last."""
        await self.cluster.wait_for(
            VolumeSnapshotContent, content.metadata.name, lambda c: c.metadata.deletion_timestamp
        )
        assert (await self.client.get(VolumeSnapshotContent, content.metadata.name)).metadata.finalizers == [
            CONTENT_FINALIZER
        ]
        await self.change(content, {"metadata": {"finalizers": None}})

    def sent(self, resource=None):
        """The controllers' requests, watches and events aside."""
        return [
            request
            for request in self.relay.requests
            if request.verb != "watch" and request.resource != "events" and resource in (None, request.resource)
        ]

    async def settle(self, quiet=0.5):
        """Wait until the controllers have sent nothing for a while."""
        while True:
            before = len(self.relay.requests)
            await asyncio.sleep(quiet)
            if len(self.relay.requests) == before:
                return

    async def clean_up(self):
        """The next test's controllers would meet what is cluster-scoped."""
        for content in await self.client.list(VolumeSnapshotContent):
            await self.force_delete(content)
        for snapshot_class in await self.client.list(VolumeSnapshotClass):
            await self.client.delete(snapshot_class)
        for storage_class in await self.client.list(StorageClass):
            await self.client.delete(storage_class)
