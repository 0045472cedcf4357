"""What a user does with a workload and its two claims: they roll both back."""

import asyncio

from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import ROLLBACK, SNAPSHOT_SET, STOPPED, SWAP_OWNER
from snapctl_controllers.api.rollbacks import VolumeSnapshotRestore
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common.kinds import POD
from tests.chaos.applications import DEPLOYMENT, add_claim_on, add_own_schedule, check_own_schedule
from tests.chaos.last_good import files_in
from tests.chaos.world import Violation
from tests.snapctl_controllers.backup.support import manifest
from tests.snapctl_controllers.rollback.support import HOLD, pod_spec, workload
from tests.support.schedules import STORK

REPLICAS = 3


class Database:
    """A Deployment whose pod writes to its claims until it stops. Each claim has a snapshot and a schedule."""

    def __init__(self, world, name, *storages):
        self._world, self._client, self.name = world, world.client, name
        self._storages = {f"{name}-{number}": storage for number, storage in enumerate(storages)}

    async def install(self):
        world, claims = self._world, self._storages
        for claim, storage in claims.items():
            await add_claim_on(storage, world, claim)
        self._snapshotted = await self._write("snapshotted")
        for claim in claims:
            await world.add_snapshot(claim, claim)
            await add_own_schedule(world, claim)
        for claim in claims:
            await world.ready(claim)
            world.last_good.guard(await world.volume(claim), until_restored=self._snapshotted[claim])
        self._live = await self._write("live")
        uid = (await self._client.create(workload("Deployment", self.name, *claims, replicas=REPLICAS)))["metadata"][
            "uid"
        ]
        owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": self.name, "uid": uid}
        metadata = {"ownerReferences": [owner], "finalizers": [HOLD]}
        await world.create(manifest("v1", "Pod", self.name, metadata=metadata, spec=pod_spec(*claims)))

    async def roll_back(self):
        """All claims have their snapshots' data or all the live data, which a safety snapshot has either way."""
        spec = {"pvcs": {claim: claim for claim in self._storages}}
        await self._world.create(manifest(STORK, "VolumeSnapshotRestore", self.name, spec=spec))
        status = await self._follow()
        is_successful = status.status == "Successful"
        if is_successful == any(each.endswith("failing") for each in self._storages.values()):
            raise Violation(f"rollback {self.name} is {status.status} on {self._storages}: {status.reason}")
        for claim, files in (self._snapshotted if is_successful else self._live).items():
            found = await self._client.find(Claim, claim)
            if not (found and found.phase == "Bound" and files_in(self._volume(found)) == files):
                raise Violation(f"rollback {self.name} is {status.status}, and claim {claim} has other data")
            await check_own_schedule(self._world, found)
        safety = {each.metadata.name: each for each in await self._safety_snapshots()}
        if sorted(safety) != sorted(each.safety_snapshot for each in status.volumes if each.safety_snapshot):
            raise Violation(f"rollback {self.name} does not name its safety snapshots {sorted(safety)}")
        saved = {
            each.spec.source.persistent_volume_claim_name: files_in(
                self._world.store / "snapshots" / f"snapshot-{each.metadata.uid}" / "data"
            )
            for each in safety.values()
        }
        if (saved or is_successful) and saved != self._live:
            raise Violation(f"the safety snapshots of rollback {self.name} lack the last data")
        deployment = await self._client.get(DEPLOYMENT, self.name)
        marks = {*deployment["metadata"].get("labels", ()), *deployment["metadata"].get("annotations", ())}
        if deployment["spec"]["replicas"] != REPLICAS or marks & {SWAP_OWNER, STOPPED}:
            raise Violation(f"Deployment {self.name} is still stopped")
        self._world.replacements[status.status] += 1

    async def remove(self):
        world = self._world
        await self._end_pod()
        world.last_good.release()
        for snapshot in await self._safety_snapshots():
            await world.delete(VolumeSnapshot, snapshot.metadata.name)
        for kind in (VolumeSnapshotRestore, DEPLOYMENT):
            await world.delete(kind, self.name)
        for claim in self._storages:
            for kind, name in ((VolumeSnapshotSchedule, f"{claim}-own"), (VolumeSnapshot, claim), (Claim, claim)):
                await world.delete(kind, name)

    async def _follow(self):
        """Play the pod, which stops only once the rollback says that it is waiting. Returns the final status."""
        is_running = True
        async with asyncio.timeout(5 * self._world.patience):
            while True:
                rollback = await self._client.get(VolumeSnapshotRestore, self.name)
                status = rollback.status
                if (
                    status
                    and status.status in ("Successful", "Failed")
                    and ROLLBACK not in rollback.metadata.finalizers
                ):
                    return status
                if is_running and await self._safety_snapshots():
                    raise Violation(f"rollback {self.name} went on under a running pod")
                if is_running and status and "waiting for pod" in status.reason:
                    self._live, is_running = await self._write("last words"), False
                    await self._end_pod()
                await asyncio.sleep(0.1)

    async def _end_pod(self):
        if pod := await self._client.find(POD, self.name):
            await self._client.patch(pod, {"metadata": {"finalizers": None}})
            await self._client.delete(pod)

    async def _write(self, text):
        return {claim: await self._world.write(claim, f"{claim} {text}") for claim in self._storages}

    def _volume(self, claim):
        return self._world.store / "volumes" / claim.spec.volume_name

    async def _safety_snapshots(self):
        found = await self._client.list(VolumeSnapshot, self._world.namespace, labels=SNAPSHOT_SET)
        return [each for each in found if each.spec.source.persistent_volume_claim_name in self._storages]
