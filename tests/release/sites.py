"""A namespace with the local driver behind it. Objects are dicts, so that nothing here needs a private type."""

import hashlib
import os
import stat
from pathlib import Path

from snapctl import installed_plugins, untyped

STORK = "stork.libopenstorage.org/v1alpha1"
CSI = "snapshot.storage.k8s.io/v1"
RBAC = "rbac.authorization.k8s.io/v1"
DRIVER = "local.snapctl.io"

NAMESPACE = untyped("v1", "Namespace")
CONFIG = untyped("v1", "ConfigMap")
SECRET = untyped("v1", "Secret")
SERVICE = untyped("v1", "Service")
CLAIM = untyped("v1", "PersistentVolumeClaim")
VOLUME = untyped("v1", "PersistentVolume")
DEPLOYMENT = untyped("apps/v1", "Deployment")
LEASE = untyped("coordination.k8s.io/v1", "Lease")
STORAGE_CLASS = untyped("storage.k8s.io/v1", "StorageClass")
SNAPSHOT = untyped(CSI, "VolumeSnapshot", plural="volumesnapshots")
CONTENT = untyped(CSI, "VolumeSnapshotContent", plural="volumesnapshotcontents", namespaced=False)
SNAPSHOT_CLASS = untyped(CSI, "VolumeSnapshotClass", plural="volumesnapshotclasses", namespaced=False)
POLICY = untyped(STORK, "NamespacedSchedulePolicy", plural="namespacedschedulepolicies")
CLUSTER_POLICY = untyped(STORK, "SchedulePolicy", plural="schedulepolicies", namespaced=False)
SCHEDULE = untyped(STORK, "VolumeSnapshotSchedule", plural="volumesnapshotschedules")
RULE = untyped(STORK, "Rule", plural="rules")
LOCATION = untyped(STORK, "BackupLocation", plural="backuplocations")
BACKUP = untyped(STORK, "ApplicationBackup", plural="applicationbackups")
BACKUP_SCHEDULE = untyped(STORK, "ApplicationBackupSchedule", plural="applicationbackupschedules")
RESTORE = untyped(STORK, "ApplicationRestore", plural="applicationrestores")
SHARE = untyped("examples.snapctl.io/v1", "SecretShare", plural="secretshares")

STORAGE = ("snapshot", "content", "class-sync", "local-driver")
WANTS_SCHEDULE = "snapshotschedule.stork.libopenstorage.org/"


def name_of(obj):
    return obj["metadata"]["name"]


def marks(obj):
    return obj["metadata"].get("annotations", {})


def runs(schedule):
    return [(item["name"], item["status"]) for item in schedule["status"]["items"]["Interval"]]


def outcomes(schedule):
    return [status for _, status in runs(schedule)]


def all_controllers():
    return [each for plugin in installed_plugins().values() for each in plugin.controllers({"enable-rules": True})]


def fill(folder):
    """Give a volume what git could not keep: modes, times, links, an empty folder and a name that is not UTF-8."""
    (folder / "empty").mkdir()
    (folder / "tables").mkdir()
    (folder / "tables" / "rows").write_bytes(bytes(range(256)))
    (folder / "start.sh").write_text("echo süß\n")
    (folder / os.fsdecode(b"latin-\xe9")).touch()
    (folder / "same-rows").hardlink_to(folder / "tables" / "rows")
    (folder / "latest").symlink_to("tables/rows")
    (folder / "dangling").symlink_to("nowhere")
    for name, mode in {"empty": 0o1777, "tables": 0o750, "tables/rows": 0o600, "start.sh": 0o755}.items():
        (folder / name).chmod(mode)
    for path in folder.rglob("*"):
        os.utime(path, (1_700_000_000, 1_700_000_000), follow_symlinks=False)


def tree(folder):
    """All that a restore must bring back of each entry."""
    found = {}
    for path in sorted(folder.rglob("*")):
        status = path.lstat()
        facts = found[str(path.relative_to(folder))] = {"mode": stat.filemode(status.st_mode)}
        if path.is_symlink():
            facts["target"] = os.readlink(path)
            continue
        facts["modified"] = int(status.st_mtime)
        if path.is_file():
            facts |= {"sha256": hashlib.sha256(path.read_bytes()).hexdigest(), "links": status.st_nlink}
    return found


class Site:
    """Its node, its classes and its admin namespace all have the name of the cluster's namespace."""

    def __init__(self, cluster, root):
        self.cluster, self.client, self.root = cluster, cluster.client, root
        self.name = cluster.namespace
        self.other = f"{self.name}-other"
        self.clock = cluster.clock
        self.flags = {
            "local-root": str(root),
            "backup-root": str(root / "backups"),
            "node-name": self.name,
            "admin-namespace": self.name,
        }
        (root / "backups").mkdir(parents=True, exist_ok=True)

    def controllers(self, *names):
        plugins = installed_plugins()
        return [each for name in names for each in plugins[name].controllers({**self.flags, "enable-rules": True})]

    def running(self, *names, more=()):
        options = {"namespaces": [self.name, self.other], "resync": 0, "clock": self.clock}
        return self.cluster.running(*self.controllers(*names), *more, **options)

    async def create(self, kind, name, metadata=None, **fields):
        metadata = {"name": name, **(metadata or {})}
        return await self.client.create(
            {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields}
        )

    async def change(self, kind, name, patch, subresource=""):
        """Merge a patch into whatever version is there."""
        group = "/api" if kind.api_version == "v1" else "/apis"
        scope = f"/namespaces/{self.name}" if kind.namespaced else ""
        path = f"{group}/{kind.api_version}{scope}/{kind.plural}/{name}/{subresource}".rstrip("/")
        return await self.client.request("PATCH", path, body=patch, content_type="application/merge-patch+json")

    async def annotate(self, kind, name, annotations):
        return await self.change(kind, name, {"metadata": {"annotations": annotations}})

    async def delete(self, kind, name):
        await self.client.delete(await self.client.get(kind, name))
        await self.cluster.wait_gone(kind, name)

    async def names(self, kind, namespace=None):
        return sorted(map(name_of, await self.client.list(kind, namespace or self.name)))

    async def add_storage_class(self, **annotations):
        await self.create(STORAGE_CLASS, self.name, {"annotations": annotations}, provisioner=DRIVER)
        await self.cluster.wait_for(SNAPSHOT_CLASS, self.name)

    async def add_claim(self, name="data", metadata=None, **spec):
        """Its folder."""
        size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        await self.create(CLAIM, name, metadata, spec={**size, "storageClassName": self.name, **spec})
        return await self.folder(name)

    async def folder(self, claim="data", namespace=None):
        bound = await self.cluster.wait_for(
            CLAIM, claim, lambda it: it["status"]["phase"] == "Bound", namespace=namespace
        )
        return Path((await self.client.get(VOLUME, bound["spec"]["volumeName"]))["spec"]["local"]["path"])

    async def add_snapshot(self, name="snap"):
        spec = {"source": {"persistentVolumeClaimName": "data"}, "volumeSnapshotClassName": self.name}
        return await self.create(SNAPSHOT, name, spec=spec)

    async def ready(self, name="snap"):
        return await self.cluster.wait_for(SNAPSHOT, name, lambda it: it["status"]["readyToUse"])

    async def claim_from(self, snapshot):
        source = {"apiGroup": "snapshot.storage.k8s.io", "kind": "VolumeSnapshot", "name": snapshot}
        return await self.add_claim(f"from-{snapshot}", dataSource=source)

    async def add_hourly_policy(self, retain):
        await self.create(POLICY, "hourly", policy={"interval": {"intervalMinutes": 60, "retain": retain}})

    async def add_schedule(self, name, **spec):
        template = {"spec": {"persistentVolumeClaimName": "data"}}
        await self.create(SCHEDULE, name, spec={"schedulePolicyName": "hourly", "template": template, **spec})

    async def add_location(self, **location):
        trusted = {"annotations": {"snapctl.io/trusted-bucket": "true"}}
        await self.create(LOCATION, "store", trusted, location={"type": "filesystem", "path": "store", **location})

    async def back_up(self, **spec):
        await self.create(BACKUP, "backup", spec={"backupLocation": "store", "namespaces": [self.name], **spec})
        return await self.final(BACKUP, "backup")

    async def start_restore(self, backup, name="restore"):
        await self.create(RESTORE, name, spec={"backupName": backup, "namespaceMapping": {self.name: self.other}})

    async def final(self, kind, name, outcome="Successful"):
        obj = await self.cluster.wait_for(kind, name, lambda it: it["status"]["stage"] == "Final")
        assert obj["status"]["status"] == outcome, obj["status"]
        return obj

    def snapshots_on_disk(self):
        return sorted(path.parent.name for path in self.root.glob("snapctl/snapshots/*/manifest.json"))
