"""One namespace, one node's storage, the processes that serve them, and a user's hands."""

import asyncio
import random
from collections import Counter
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from informers import Key, SharedInformerFactory
from snapctl import AlreadyExistsError, ApiError, MissingKindError, ObjectMeta, UnreachableError
from snapctl_controllers.api import SnapshotSource, SnapshotSpec, VolumeSnapshot, VolumeSnapshotClass
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim, StorageClass
from tests.chaos.last_good import LastGoodData, files_in
from tests.chaos.replicas import Replica
from tests.support.kubelet import running_kubelet
from tests.support.schedules import STORK
from tests.support.storage import built_in, claim_manifest, from_snapshot

DRIVER = "local.snapctl.io"
CONTROLLERS = ("snapshot", "content", "schedule", "class-sync", "backup")
QUICK_RETRIES = ("--retry-interval-start=200ms", "--retry-interval-max=2s")


class Violation(AssertionError):
    """A promise was broken."""


async def insisting(call, *arguments, **options):
    """A user tries again while the API server is away."""
    async with asyncio.timeout(120):
        while True:
            try:
                return await call(*arguments, **options)
            except (UnreachableError, ApiError) as error:
                if isinstance(error, ApiError) and not isinstance(error, MissingKindError) and error.code < 429:
                    raise
            await asyncio.sleep(0.3)


def made_up_files(seed):
    chance = random.Random(seed)
    return {name: chance.randbytes(chance.randrange(1, 50_000)) for name in ("data", "log/1", "log/2")}


class World:
    def __init__(self, cluster, launcher, folder):
        self.cluster, self.client, self.namespace = cluster, cluster.client, cluster.namespace
        self.folder, self.store = folder, folder / "node/snapctl"
        self.replicas = []
        self.patience = 120
        """Seconds for anything that must happen in the end."""
        self.kept = {}
        """The files of each snapshot that was ready and has not been deleted."""
        self.retained = {}
        """By UID, the files of each deleted snapshot whose data is to stay."""
        self.classes = {"Delete": self.namespace, "Retain": f"{self.namespace}-retain"}
        self.factory = SharedInformerFactory(self.client, namespace=self.namespace)
        self.claims, self.snapshots = self.factory.informer(Claim), self.factory.informer(VolumeSnapshot)
        self.backups, self.application_restores, self.schedules = map(
            self.factory.informer, (ApplicationBackup, ApplicationRestore, VolumeSnapshotSchedule)
        )
        self.last_good = LastGoodData(folder)
        self.restores = 0
        self.replacements = Counter()
        self._launcher = launcher
        self._keepers = []

    @asynccontextmanager
    async def open(self):
        await self.cluster.install(*built_in(*CONTROLLERS))
        await self.create(StorageClass(metadata=ObjectMeta(name=self.namespace), provisioner=DRIVER))
        await self.add_classes_and_policy()
        (self.folder / "backups").mkdir()
        location = {"type": "filesystem", "path": "store"}
        await self.create(
            {"apiVersion": STORK, "kind": "BackupLocation", "metadata": {"name": "store"}, "location": location}
        )
        try:
            async with self.factory, running_kubelet(self.cluster, self.folder / "pods") as self.kubelet:
                yield self
        finally:
            for keeper in self._keepers:
                keeper.cancel()
            for replica in self.replicas:
                await replica.kill()
                print(f"The log of {replica.name} is {replica.log}")

    async def add_classes_and_policy(self):
        for policy, name in self.classes.items():
            await self.create(
                VolumeSnapshotClass(metadata=ObjectMeta(name=name), driver=DRIVER, deletion_policy=policy)
            )
        sections = {"interval": {"intervalMinutes": 1, "retain": 1}, "cron": {"expression": "* * * * *", "retain": 1}}
        await self.create(
            {"apiVersion": STORK, "kind": "NamespacedSchedulePolicy", "metadata": {"name": "often"}, "policy": sections}
        )

    async def start(self, name, controllers, *flags, restarted=True, **options):
        flags = [
            f"--controllers={','.join(controllers)}",
            f"--namespace={self.namespace}",
            f"--leader-election-namespace={self.namespace}",
            f"--node-name={self.namespace}",
            f"--local-root={self.store.parent}",
            f"--admin-namespace={self.namespace}",
            f"--backup-root={self.folder / 'backups'}",
            "--enable-rules",
            *flags,
        ]
        replica = Replica(name, self._launcher, await self.cluster.relay(), self.folder, flags, **options)
        self.replicas.append(replica)
        if restarted:
            self._keepers.append(asyncio.create_task(replica.keep_running()))
        await replica.report()
        return replica

    async def leader(self):
        async with asyncio.timeout(self.patience):
            while True:
                for replica in self.replicas:
                    if (await replica.report())["leader"]:
                        return replica
                await asyncio.sleep(0.2)

    async def create(self, obj):
        with suppress(AlreadyExistsError):
            await insisting(self.client.create, obj)

    async def delete(self, kind, name):
        if obj := await insisting(self.client.find, kind, name):
            await insisting(self.client.delete, obj)

    async def list(self, kind):
        return await insisting(self.client.list, kind, self.namespace)

    async def until(self, informer, name, condition, what):
        """The condition is given None for an object that is not there."""
        key = Key(self.namespace, name)
        try:
            async with asyncio.timeout(self.patience):
                await informer.wait_until(lambda: condition(informer.lister.get(key)))
        except TimeoutError:
            raise Violation(f"{name} {what} after {self.patience:g} s: {informer.lister.get(key)}") from None
        return informer.lister.get(key)

    async def add_claim(self, name, source=None, *, storage_class=None, labels=None):
        spec = {"storageClassName": storage_class or self.namespace, **(from_snapshot(source) if source else {})}
        await self.create(claim_manifest(name, **spec) | {"metadata": {"name": name, "labels": labels or {}}})

    async def add_pod(self, name, labels):
        await insisting(self.kubelet.add_pod, name, labels)

    async def volume(self, name):
        claim = await self.until(self.claims, name, lambda it: it and it.phase == "Bound", "is not bound")
        return Path(self.store, "volumes", claim.spec.volume_name)

    async def write(self, claim, seed):
        volume, files = await self.volume(claim), made_up_files(seed)
        for name, data in files.items():
            (volume / name).parent.mkdir(exist_ok=True)
            (volume / name).write_bytes(data)
        return files

    async def add_snapshot(self, name, claim, policy="Delete"):
        source = SnapshotSource(persistent_volume_claim_name=claim)
        spec = SnapshotSpec(source=source, volume_snapshot_class_name=self.classes[policy])
        await self.create(VolumeSnapshot(metadata=ObjectMeta(name=name), spec=spec))

    async def ready(self, name):
        return await self.until(self.snapshots, name, lambda it: it and it.ready, "is not ready")

    async def add_schedule(self, name, claim):
        spec = {"schedulePolicyName": "often", "template": {"spec": {"persistentVolumeClaimName": claim}}}
        await self.create(
            {"apiVersion": STORK, "kind": "VolumeSnapshotSchedule", "metadata": {"name": name}, "spec": spec}
        )

    async def expect_restored(self, claim, files):
        if files_in(await self.volume(claim)) != files:
            raise Violation(f"{claim} was restored to other bytes than its snapshot was taken of")
        self.restores += 1
        await self.delete(Claim, claim)
