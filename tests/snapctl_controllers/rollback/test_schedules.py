"""A claim's schedules, their runs and their retention go on through a rollback."""

import pytest

from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import SCHEDULE_REQUEST_PREFIX, SCHEDULE_UID, SCHEDULES_CREATED
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim
from tests.snapctl_controllers.rollback.support import BOTH, deleting_claim
from tests.support.schedules import Schedules
from tests.support.storage import built_in


async def test_retention_goes_on_as_before_and_leaves_the_safety_snapshot_alone(app, cluster):
    async def runs():
        found = await app.client.list(VolumeSnapshot, app.name, labels=SCHEDULE_UID)
        return sorted(each.metadata.name for each in found if each.ready and not each.metadata.deletion_timestamp)

    async def expect(*names):
        async def check():
            return await runs() == list(names)

        await cluster.eventually(check)

    async def next_run(*known):
        async def check():
            return set(await runs()) - set(known)

        if known:
            await schedules.until(
                lambda it: known[-1] in [run.name for run in it.status.items["Interval"] if run.status == "Ready"],
                "data-own",
            )
            await schedules.to_next_run(name="data-own")
        return (await cluster.eventually(check)).pop()

    schedules = Schedules(app.storage)
    await schedules.install()
    await schedules.set_policy({"interval": {"intervalMinutes": 60, "retain": 2}})
    await app.add_claims("data", metadata={"annotations": {f"{SCHEDULE_REQUEST_PREFIX}own": "policy"}})
    async with schedules.running("pvc-watcher"):
        first = await next_run()
        second = await next_run(first)
        before = await schedules.get("data-own")
        await app.roll_back(sourceName=first)
        schedule = await schedules.get("data-own")
        assert schedule.metadata.uid == before.metadata.uid
        assert [owner.uid for owner in schedule.metadata.owner_references] == [(await app.bound()).metadata.uid]
        await expect(first, second)
        third = await next_run(first, second)
        await expect(second, third)
        fourth = await next_run(second, third)
        await expect(third, fourth)
    assert len(await app.safety_snapshots()) == 1


@pytest.mark.parametrize("result", ["Successful", "Failed"])
async def test_a_schedule_that_was_deleted_stays_deleted(idle_app, cluster, result):
    app = idle_app
    await app.add_claims("data", metadata={"annotations": {f"{SCHEDULE_REQUEST_PREFIX}own": "policy"}})
    await app.add_claims("logs")
    async with cluster.running(*built_in("pvc-watcher")):
        await cluster.wait_for(Claim, "data", lambda it: SCHEDULES_CREATED in it.metadata.annotations)
    await app.client.delete(await app.client.get(VolumeSnapshotSchedule, "data-own"))
    async with app.running() if result == "Successful" else app.forbidding(deleting_claim("logs")):
        await app.start(**BOTH)
        await app.ends(result)
    async with cluster.running(*built_in("pvc-watcher")):
        await cluster.settled()
    assert await app.client.list(VolumeSnapshotSchedule, app.name) == []
