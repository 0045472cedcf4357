"""What users do with whole applications: they back them up under rules, and restore over them."""

import asyncio

from snapctl import ObjectMeta, owner_reference, to_json, untyped
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.keys import RESTORED_BY
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim, StorageClass
from tests.chaos.last_good import files_in
from tests.chaos.launcher import CANNOT_RESTORE
from tests.chaos.world import DRIVER, Violation, insisting
from tests.snapctl_controllers.backup.support import deployment
from tests.support.schedules import STORK

CONFIG, DEPLOYMENT = untyped("v1", "ConfigMap"), untyped("apps/v1", "Deployment")
# A class that uses the claim's name is filled in place, as any is under a full quota.
_IN_PLACE = {"csi.storage.k8s.io/provisioner-secret-name": "${pvc.name}"}
STORAGE = {
    "staged": {},
    "in-place": _IN_PLACE,
    "staged-failing": CANNOT_RESTORE,
    "in-place-failing": _IN_PLACE | CANNOT_RESTORE,
}


async def add_claim_on(storage, world, name, labels=None):
    metadata = ObjectMeta(name=f"{world.namespace}-{storage}")
    await world.create(StorageClass(metadata=metadata, provisioner=DRIVER, parameters=STORAGE[storage]))
    await world.add_claim(name, storage_class=metadata.name, labels=labels)


async def add_own_schedule(world, claim):
    """A suspended schedule that the claim owns."""
    owner = to_json(owner_reference(await insisting(world.client.get, Claim, claim)))
    metadata = {"name": f"{claim}-own", "ownerReferences": [owner]}
    spec = {"schedulePolicyName": "often", "suspend": True, "template": {"spec": {"persistentVolumeClaimName": claim}}}
    await world.create({"apiVersion": STORK, "kind": "VolumeSnapshotSchedule", "metadata": metadata, "spec": spec})


async def check_own_schedule(world, claim):
    schedule = await insisting(world.client.find, VolumeSnapshotSchedule, f"{claim.metadata.name}-own")
    if schedule is None or [owner.uid for owner in schedule.metadata.owner_references] != [claim.metadata.uid]:
        raise Violation(f"claim {claim.metadata.name} has lost its schedule: {schedule}")


class Application:
    """A claim with a schedule, a Deployment that mounts it, a ConfigMap, a pod and its two rules."""

    def __init__(self, world, name, storage="staged"):
        self._world, self.name, self._storage = world, name, storage
        self._labels = {"app": name}
        self._rules = {"preExecRule": f"{name}-pre", "postExecRule": f"{name}-post"}

    async def install(self):
        world = self._world
        await add_claim_on(self._storage, world, self.name, self._labels)
        await world.add_pod(self.name, self._labels)
        for when in ("pre", "post"):
            action = {"type": "command", "value": f"echo {when} $POD >> $LOG"}
            await self._create(
                "Rule", f"{self.name}-{when}", rules=[{"podSelector": self._labels, "actions": [action]}]
            )
        self._backed_up = await self._write("backed up")
        workload = deployment(self.name, world.namespace)
        workload["metadata"]["labels"] = self._labels
        volume = {"name": "data", "persistentVolumeClaim": {"claimName": self.name}}
        workload["spec"]["template"]["spec"]["volumes"] = [volume]
        await world.create(workload)
        await add_own_schedule(world, self.name)

    async def back_up(self):
        """Returns whether it succeeded. A fault may fail it, since a rule's command is not run again."""
        spec = {
            "backupLocation": "store",
            "namespaces": [self._world.namespace],
            "selectors": self._labels,
            "csiSnapshotClassMap": {DRIVER: self._world.classes["Delete"]},
        }
        await self._create("ApplicationBackup", self.name, spec=spec | self._rules)
        return await self._outcome(self._world.backups) == "Successful"

    async def start_restore(self):
        self._live, self._old_volume = await self._write("live"), await self._world.volume(self.name)
        self._world.last_good.guard(self._old_volume, until_restored=self._backed_up)
        await self._create("ApplicationRestore", self.name, spec={"backupName": self.name, "replacePolicy": "Delete"})

    async def check_restore(self):
        """A Successful restore equals its backup, and a Failed one has left the live data."""
        world, outcome = self._world, await self._outcome(self._world.application_restores)
        files = await self._files()
        text = (await insisting(world.client.get, CONFIG, self.name))["data"]["text"]
        if outcome == "Successful" and (files, text) != (self._backed_up, "backed up"):
            raise Violation(f"restore {self.name} is Successful, but differs from its backup")
        if outcome != "Successful" and files != self._live:
            raise Violation(f"restore {self.name} is {outcome}, and the claim has lost its data")
        if (outcome == "Successful") == self._storage.endswith("failing"):
            restore = await insisting(world.client.get, ApplicationRestore, self.name)
            raise Violation(f"restore {self.name} is {outcome} on {self._storage} storage: {restore.status.reason}")
        await self._check_that_it_runs_on(is_restored=outcome == "Successful")
        world.replacements[outcome] += 1

    async def give_up_restore(self):
        """Whenever a restore is deleted, the claim ends up with all of one data or all of the other."""
        await self._delete(ApplicationRestore, self._world.application_restores)
        if (files := await self._files()) not in (self._live, self._backed_up):
            raise Violation(f"restore {self.name} was deleted, and the claim has lost its data")
        await self._check_that_it_runs_on(is_restored=files == self._backed_up)
        self._world.replacements["deleted"] += 1

    async def schedule_snapshots(self):
        template = {"persistentVolumeClaimName": self.name, "volumeSnapshotClassName": self._world.classes["Delete"]}
        spec = {"schedulePolicyName": "often", "template": {"spec": template}, **self._rules}
        await self._create("VolumeSnapshotSchedule", self.name, spec=spec)

    async def remove(self):
        world = self._world
        await self._delete(VolumeSnapshotSchedule, world.schedules)
        await self._delete(ApplicationRestore, world.application_restores)
        await self._delete(ApplicationBackup, world.backups)
        for snapshot in await world.list(VolumeSnapshot):
            if snapshot.spec.source.persistent_volume_claim_name == self.name:
                await world.delete(VolumeSnapshot, snapshot.metadata.name)
        world.last_good.release(await self._volume())
        for kind, name in ((VolumeSnapshotSchedule, f"{self.name}-own"), (DEPLOYMENT, self.name), (Claim, self.name)):
            await world.delete(kind, name)

    async def _check_that_it_runs_on(self, is_restored):
        find = self._world.client.find
        claim, workload = [await insisting(find, kind, self.name) for kind in (Claim, DEPLOYMENT)]
        if workload["spec"]["replicas"] == 0 or workload["metadata"]["labels"] != self._labels:
            raise Violation(f"Deployment {self.name} is still stopped")
        await check_own_schedule(self._world, claim)
        if (RESTORED_BY in claim.metadata.annotations) != is_restored:
            raise Violation(f"claim {self.name} is wrong about being restored")

    async def _write(self, text):
        metadata = {"name": self.name, "labels": self._labels}
        config = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"text": text}}
        await insisting(self._world.client.apply, config, force=True)
        return await self._world.write(self.name, f"{self.name} {text}")

    async def _volume(self):
        """The claim's volume now. A cache could still show the one before."""
        claim = await insisting(self._world.client.find, Claim, self.name)
        if claim is None or claim.phase != "Bound" or claim.metadata.deletion_timestamp:
            raise Violation(f"after its restore, claim {self.name} is {claim}")
        return self._world.store / "volumes" / claim.spec.volume_name

    async def _files(self):
        return files_in(await self._volume())

    async def _create(self, kind, name, **fields):
        await self._world.create({"apiVersion": STORK, "kind": kind, "metadata": {"name": name}, **fields})

    async def _outcome(self, informer):
        def is_final(obj):
            return obj and obj.status and obj.status.stage == "Final"

        return (await self._world.until(informer, self.name, is_final, "has not ended")).status.status

    async def _delete(self, kind, informer):
        if await insisting(self._world.client.find, kind, self.name):
            await self._world.until(informer, self.name, bool, "is not cached")
            await self._world.delete(kind, self.name)
            await self._world.until(informer, self.name, lambda it: it is None, "is not gone")


async def back_up_and_restore(world, name, chance, storage=None):
    application = Application(world, name, storage or chance.choice(list(STORAGE)))
    await application.install()
    if await application.back_up():
        await application.start_restore()
        await application.check_restore()
    await application.remove()


async def give_up_a_replacement(world, name, chance):
    application = Application(world, name, chance.choice(["staged", "in-place"]))
    await application.install()
    if await application.back_up():
        await application.start_restore()
        await asyncio.sleep(chance.uniform(0, 1.5))
        await application.give_up_restore()
    await application.remove()


async def delete_a_schedule_under_its_rules(world, name, chance):
    application = Application(world, name)
    await application.install()
    await application.schedule_snapshots()
    await world.cluster.eventually(lambda: f"pre {name}" in world.kubelet.log, timeout=world.patience)
    await asyncio.sleep(chance.uniform(0, 0.3))
    await application.remove()


STORIES = (back_up_and_restore, give_up_a_replacement, delete_a_schedule_under_its_rules)
