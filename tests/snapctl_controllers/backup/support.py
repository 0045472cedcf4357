"""An admin namespace, a tenant's, and the controllers with the local driver behind them."""

import json
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from snapctl import ObjectMeta, untyped
from snapctl_controllers.api import VolumeSnapshotClass, VolumeSnapshotContent
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.keys import IS_DEFAULT_CLASS
from snapctl_controllers.api.storage import Claim, StorageClass, Volume
from tests.support.schedules import STORK
from tests.support.storage import SIZE, built_in

DRIVER = "local.snapctl.io"
RBAC = "rbac.authorization.k8s.io/v1"
NAMESPACE, CONFIG = untyped("v1", "Namespace"), untyped("v1", "ConfigMap")


def manifest(api_version, kind, name, namespace="", metadata=None, **fields):
    metadata = {"name": name, "namespace": namespace, **(metadata or {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def deployment(name, namespace):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "none"}]}}
    spec = {"replicas": 3, "selector": {"matchLabels": labels}, "template": template}
    return manifest("apps/v1", "Deployment", name, namespace, spec=spec)


def results(restore):
    return {(each.kind, each.name): each.status for each in restore.status.resources}


class Site:
    def __init__(self, cluster, folder):
        self.cluster, self.client, self.folder = cluster, cluster.client, folder
        self.admin = cluster.namespace
        self.shop, self.copy, self.other = (f"{self.admin}-{name}" for name in ("shop", "copy", "other"))
        self.namespaces = [self.admin, self.shop, self.copy, self.other]
        self.storage_class = f"{self.admin}-local"
        self.flags = {}
        self.storage = AsyncExitStack()  # closing it stops the snapshot controller and the driver
        (folder / "backups").mkdir(exist_ok=True)

    async def install(self):
        await self.cluster.install(*built_in("snapshot", "backup", "schedule"))
        for name in (self.shop, self.other):
            await self.client.create(manifest("v1", "Namespace", name))

    async def add_classes(self):
        await self.client.create(StorageClass(metadata=ObjectMeta(name=self.storage_class), provisioner=DRIVER))
        metadata = ObjectMeta(name=self.storage_class, annotations={IS_DEFAULT_CLASS: "true"})
        await self.client.create(VolumeSnapshotClass(metadata=metadata, driver=DRIVER, deletion_policy="Delete"))

    def running(self, *more, **options):
        return self.running_only(("backup", *more), **options)

    def running_only(self, names, **options):
        flags = {"admin_namespace": self.admin, "backup_root": str(self.folder / "backups"), **self.flags}
        controllers = built_in(*names, local_root=str(self.folder / "disk"), node_name="node", **flags)
        return self.cluster.running(*controllers, namespaces=self.namespaces, resync=0, **options)

    @asynccontextmanager
    async def crashing(self, when):
        """The controller's requests fail from the first that `when` picks, and then it stops."""
        relay = await self.cluster.relay()
        struck = []

        def from_then_on(request):
            if request.verb != "watch" and (struck or when(request)):
                struck.append(request)
                return True
            return False

        relay.fail(500, when=from_then_on)
        async with self.running(client=await self.cluster.connect(via=relay)):
            yield
            await self.cluster.eventually(lambda: struck)

    async def add_location(self, namespace, name="store", **location):
        location = {"type": "filesystem", "path": "store", **location}
        return await self.client.apply(manifest(STORK, "BackupLocation", name, namespace, location=location))

    async def add_config(self, name="settings", namespace=None, metadata=None, **data):
        config = manifest("v1", "ConfigMap", name, namespace or self.shop, metadata, data=data)
        return await self.client.apply(config, force=True)

    async def add_claim(self, name="data", namespace=None, content=b"precious", **metadata):
        namespace, spec = namespace or self.shop, SIZE | {"storageClassName": self.storage_class}
        await self.client.create(manifest("v1", "PersistentVolumeClaim", name, namespace, metadata, spec=spec))
        (await self.file(name, namespace)).write_bytes(content)

    async def file(self, claim="data", namespace=None):
        claim = await self.cluster.wait_for(
            Claim, claim, lambda c: c.phase == "Bound", namespace=namespace or self.shop
        )
        return Path((await self.client.get(Volume, claim.spec.volume_name)).spec.local["path"]) / "file"

    async def start_backup(self, namespace, name="backup", metadata=None, **spec):
        spec = {"backupLocation": "store", "namespaces": [self.shop], **spec}
        await self.client.create(manifest(STORK, "ApplicationBackup", name, namespace, metadata, spec=spec))

    async def back_up(self, namespace, name="backup", outcome="Successful", **spec):
        await self.start_backup(namespace, name, **spec)
        return await self.final(ApplicationBackup, name, namespace, outcome)

    async def start_restore(self, namespace, name="restore", **spec):
        spec = {"backupName": "backup", **spec}
        await self.client.create(manifest(STORK, "ApplicationRestore", name, namespace, spec=spec))

    async def restore(self, namespace, name="restore", outcome="Successful", **spec):
        await self.start_restore(namespace, name, **spec)
        return await self.final(ApplicationRestore, name, namespace, outcome)

    async def final(self, kind, name, namespace, outcome="Successful"):
        obj = await self.cluster.wait_for(
            kind, name, lambda o: o.status.stage == "Final", namespace=namespace, timeout=60
        )
        assert obj.status.status == outcome, obj.status
        return obj

    async def imported(self, namespace):
        (backup,) = await self.cluster.eventually(lambda: self.client.list(ApplicationBackup, namespace))
        return await self.final(ApplicationBackup, backup.metadata.name, namespace)

    async def delete(self, obj):
        await self.client.delete(obj)
        await self.cluster.wait_gone(type(obj), obj.metadata.name, namespace=obj.metadata.namespace)

    async def delete_shop(self):
        await self.client.delete(await self.client.get(NAMESPACE, self.shop))
        await self.cluster.wait_gone(NAMESPACE, self.shop, timeout=120)

    async def content_of(self, backup):
        return await self.client.get(
            VolumeSnapshotContent, backup.status.volumes[0].options["volumesnapshotcontent-name"]
        )

    def snapshots_on_disk(self):
        return [path for path in (self.folder / "disk" / "snapctl" / "snapshots").iterdir() if path.name[0] != "."]

    def stored(self, backup):
        """The folder of its files, if it has any."""
        found = list((self.folder / "backups").glob(f"**/{backup.metadata.uid}/*.json"))
        return found[0].parent if found else None

    def forge(self, backup, name, change):
        """As anyone can who has the bucket."""
        for file, edit in (
            (name, change),
            ("metadata.json", lambda record: record["metadata"].pop("annotations", None)),
        ):
            path = self.stored(backup) / file
            data = json.loads(path.read_text())
            edit(data)
            path.write_text(json.dumps(data, indent=1))
