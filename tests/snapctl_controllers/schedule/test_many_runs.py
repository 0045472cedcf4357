"""SNAPCTL_SCHEDULE_RUNS=11000 pytest runs this at full size."""

import os
from datetime import timedelta

import msgspec

from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.schedules import MAX_LISTED
from tests.support.schedules import condition, past_run
from workqueue import parallelize

RUNS = int(os.environ.get("SNAPCTL_SCHEDULE_RUNS", MAX_LISTED + 30))


async def test_the_status_is_bounded_and_the_runs_that_it_omits_still_count(schedules, storage, cluster):
    async def add(number):
        run = await cluster.client.create(past_run(schedule, created - timedelta(hours=number + 1)))
        await cluster.client.patch(run, {"status": {"readyToUse": True}}, subresource="status")

    await storage.add_claim()
    await schedules.set_policy({"interval": {"intervalMinutes": 60, "retain": 100_000}})
    await schedules.add()
    schedule = await schedules.get()
    created = schedule.metadata.creation_timestamp
    await parallelize(add, range(RUNS), workers=8)
    names = await schedules.names()

    async with schedules.running():
        failed = await schedules.finish(error="a hiccup")
        cluster.clock.advance(90)  # the unlisted runs must not put off the retry
        newest = await schedules.finish()
        schedule = await schedules.get()
        assert len(schedule.status.items["Interval"]) == MAX_LISTED
        assert len(msgspec.json.encode(schedule.status)) < 25_000
        assert f"it has {RUNS + 2} runs" in condition(schedule, "Pruning").message
        assert not any(names[0] in event["message"] for event in await cluster.events(schedule))

        await schedules.set_policy({"interval": {"intervalMinutes": 60, "retain": RUNS - 9}})
        await cluster.wait_gone(VolumeSnapshot, names[9])
        assert await schedules.names() == [*names[10:], failed.metadata.name, newest.metadata.name]
        await schedules.set_policy({"interval": {"intervalMinutes": 60, "retain": RUNS - 120}})
        await cluster.wait_gone(VolumeSnapshot, names[120])
        assert (await schedules.names())[0] == names[121]
