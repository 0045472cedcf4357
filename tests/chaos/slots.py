"""Schedules at work, and a witness of every run that they start."""

import json

from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import RUN, SCHEDULE_UID
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from tests.chaos.world import insisting


class Slots:
    def __init__(self, world):
        self._world = world
        self._files = {}
        self._runs = set()
        self._deleted = set()
        self.succeeded = {}
        """By schedule, section and slot: the first run that was seen ready."""
        self.repeats = []
        world.snapshots.add_event_handler(on_add=self._see, on_update=lambda _, new: self._see(new))

    async def add_schedule(self, name):
        await self._world.add_claim(name)
        self._files[name] = await self._world.write(name, name)
        await self._world.add_schedule(name, name)

    async def delete_successes(self, name):
        """With its run gone, only the schedule's status says that a slot was served."""
        status = (await insisting(self._world.client.get, VolumeSnapshotSchedule, name)).status
        done = [
            item.name for items in (status.items if status else {}).values() for item in items if item.status == "Ready"
        ]
        for run in done:
            self._deleted.add(run)
            await self._world.delete(VolumeSnapshot, run)
        return done

    async def suspend(self):
        for schedule in await self._world.list(VolumeSnapshotSchedule):
            await insisting(self._world.client.patch, schedule, {"spec": {"suspend": True}})

    async def unsettled(self):
        """Each section keeps its newest success, unless the user deleted that, and has pruned the rest."""
        runs = [run for run in await self._world.list(VolumeSnapshot) if RUN in run.metadata.annotations]
        problems = [f"run {run.metadata.name} is not ready" for run in runs if not run.ready]
        newest = {slot[:2]: run for slot, run in sorted(self.succeeded.items())}.values()
        wanted, found = {run.metadata.name for run in newest} - self._deleted, {run.metadata.name for run in runs}
        served = {run.spec.source.persistent_volume_claim_name for run in newest}
        problems += [f"schedule {name} has never succeeded" for name in self._files.keys() - served]
        problems += [f"the newest run {name} is lost" for name in wanted - found]
        return problems + [f"run {name} is not pruned" for name in found - wanted]

    async def files_of_runs(self):
        return {
            run.metadata.name: self._files[run.spec.source.persistent_volume_claim_name]
            for run in await self._world.list(VolumeSnapshot)
            if RUN in run.metadata.annotations
        }

    def _see(self, run):
        metadata = run.metadata
        if RUN not in metadata.annotations or run.spec.source.persistent_volume_claim_name not in self._files:
            return
        mark = json.loads(metadata.annotations[RUN])
        slot = metadata.labels[SCHEDULE_UID], mark["type"], mark["slot"]
        if metadata.uid not in self._runs and slot in self.succeeded:
            self.repeats.append(f"{metadata.name} ran after its slot had succeeded")
        self._runs.add(metadata.uid)
        if run.ready:
            self.succeeded.setdefault(slot, run)
