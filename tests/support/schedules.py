"""Policies and schedules for one test, on a clock that the test moves."""

from datetime import timedelta

from snapctl import untyped
from snapctl.testing import AdvanceableClock
from snapctl_controllers.api import SnapshotSource, SnapshotSpec, VolumeSnapshot
from snapctl_controllers.api.records import RunRecord
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.schedule.run_metadata import run_metadata
from tests.support.storage import built_in

STORK = "stork.libopenstorage.org/v1alpha1"
HOURLY = {"interval": {"intervalMinutes": 60}}
RAW_SCHEDULE = untyped(STORK, "VolumeSnapshotSchedule", plural="volumesnapshotschedules")


class WrongClock(AdvanceableClock):
    """Its wall time can be set, which timers do not notice."""

    def __init__(self, error):
        super().__init__()
        self.error = error

    def now(self):
        return super().now() + self.error


def condition(schedule, type="Ready"):
    return next(each for each in schedule.status.conditions if each.type == type)


def condition_types(schedule):
    return [each.type for each in schedule.status.conditions]


def past_run(schedule, slot, claim="data"):
    """The snapshot that a schedule's interval section would have made for a slot, without a record of its claim."""
    metadata = run_metadata(schedule.metadata, RunRecord(1, "Interval", slot, 1, slot))
    return VolumeSnapshot(
        metadata=metadata, spec=SnapshotSpec(source=SnapshotSource(persistent_volume_claim_name=claim))
    )


async def assert_lasting(cluster, obj, reason):
    """Expire an object's warnings, as the server does after an hour, and return the message that is sent again."""
    for event in await cluster.eventually(lambda: cluster.events(obj, reason)):
        await cluster.client.delete(event)
    cluster.clock.advance(timedelta(minutes=26))
    event = (await cluster.eventually(lambda: cluster.events(obj, reason)))[-1]
    assert event["type"] == "Warning"
    return event["message"]


class Schedules:
    """Only the `schedule` reconciler runs: the test plays the part of whatever serves the runs."""

    def __init__(self, storage):
        self.storage, self.cluster, self.client = storage, storage.cluster, storage.client

    async def install(self):
        await self.cluster.install(*built_in("schedule"))
        self._client = await self.cluster.connect(via=self.storage.relay)

    def running(self, *more, **options):
        return self.cluster.running(*built_in("schedule", *more), client=self._client, **{"resync": 0, **options})

    async def set_policy(self, policy, name="policy", kind="NamespacedSchedulePolicy"):
        return await self.client.apply(
            {"apiVersion": STORK, "kind": kind, "metadata": {"name": name}, "policy": policy}
        )

    async def add(self, name="nightly", *, kind="VolumeSnapshotSchedule", template=None, metadata=None, **spec):
        template = {"persistentVolumeClaimName": "data"} if template is None else template
        spec = {"schedulePolicyName": "policy", "template": {"spec": template}, **spec}
        metadata = {"name": name, **(metadata or {})}
        return await self.client.create({"apiVersion": STORK, "kind": kind, "metadata": metadata, "spec": spec})

    async def until(self, check, name="nightly"):
        return await self.cluster.wait_for(VolumeSnapshotSchedule, name, check)

    async def get(self, name="nightly"):
        return await self.client.get(VolumeSnapshotSchedule, name)

    async def reason(self, reason, type="Ready", name="nightly"):
        return condition(await self.until(lambda each: condition(each, type).reason == reason, name), type)

    async def names(self):
        return sorted(run.metadata.name for run in await self.client.list(VolumeSnapshot, self.cluster.namespace))

    async def pending(self, name="nightly"):
        def unfinished(schedule):
            return [item for items in schedule.status.items.values() for item in items if item.status == "Pending"]

        (item,) = unfinished(await self.until(unfinished, name))
        return await self.client.get(VolumeSnapshot, item.name)

    async def finish(self, run=None, *, error=None, name="nightly"):
        """End a run, by default the pending one, and wait until the schedule has seen it."""
        run = run or await self.pending(name)
        await self.storage.report(run, readyToUse=error is None, error=error and {"message": error})
        wanted = (run.metadata.name, "Error" if error else "Ready")
        await self.until(
            lambda s: wanted in [(i.name, i.status) for items in s.status.items.values() for i in items], name
        )
        return run

    async def to_next_run(self, late=0, name="nightly"):
        wait = (await self.get(name)).status.next_run_time - self.cluster.clock.now()
        self.cluster.clock.advance(max(wait, timedelta(0)) + timedelta(seconds=late))

    async def run_slots(self, count):
        runs = []
        for _ in range(count):
            runs.append(await self.finish())
            if len(runs) < count:
                await self.to_next_run()
        return runs
