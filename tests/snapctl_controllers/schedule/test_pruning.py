import pytest
from msgspec.structs import replace

from snapctl import ObjectMeta
from snapctl_controllers.api import VolumeSnapshot
from tests.support.schedules import HOURLY


def keeping(count):
    return {"interval": {"intervalMinutes": 60, "retain": count}}


def names(runs):
    return [run.metadata.name for run in runs]


@pytest.fixture(autouse=True)
async def claim(storage):
    await storage.add_claim()


async def test_the_ready_run_survives_five_failures_which_do_not_pile_up(schedules):
    await schedules.set_policy(keeping(2))
    async with schedules.running():
        await schedules.add()
        good, failures = await schedules.finish(), []
        for _ in range(5):
            await schedules.to_next_run()
            failures.append(await schedules.finish(error="no space"))
    assert await schedules.names() == names([good, *failures[-2:]])


async def test_only_the_schedules_own_runs_are_pruned(schedules, storage, cluster):
    await schedules.set_policy(keeping(1))
    async with schedules.running():
        await schedules.add()
        first = await schedules.finish()
        copy = ObjectMeta(name="a-copy", labels=first.metadata.labels, annotations=first.metadata.annotations)
        await storage.report(await cluster.client.create(replace(first, metadata=copy)), readyToUse=True)
        await storage.change(first, {"metadata": {"labels": {"snapctl.io/schedule-uid": None}}})
        await schedules.to_next_run()
        runs = await schedules.run_slots(2)
    assert await schedules.names() == ["a-copy", *names([first, runs[-1]])]


@pytest.mark.parametrize(
    ("policy", "type", "reason"),
    [
        (None, "Ready", "MissingPolicy"),
        (keeping(-1), "Ready", "InvalidPolicy"),
        ({**keeping(1), "daily": {"time": "25:00"}}, "Ready", "InvalidPolicy"),
        ({"monthly": {"date": 1, "time": "1am", "retain": 1}}, "Pruning", "SectionRemoved"),
    ],
)
async def test_a_broken_policy_deletes_nothing_and_shows(schedules, cluster, policy, type, reason):
    original = await schedules.set_policy(HOURLY)
    async with schedules.running():
        await schedules.add()
        runs = await schedules.run_slots(3)
        await (schedules.set_policy(policy) if policy else cluster.client.delete(original))
        await schedules.reason(reason, type)
    assert set(names(runs)) <= set(await schedules.names())


async def test_a_suspended_schedule_still_prunes(schedules, storage, cluster):
    await schedules.set_policy(HOURLY)
    async with schedules.running():
        await schedules.add()
        runs = await schedules.run_slots(2)
        await storage.change(await schedules.get(), {"spec": {"suspend": True}})
        await schedules.set_policy(keeping(1))
        await cluster.wait_gone(VolumeSnapshot, runs[0].metadata.name)


async def test_a_snapshot_made_anew_just_before_the_delete_survives(schedules, storage, cluster):
    await schedules.set_policy(HOURLY)
    async with schedules.running():
        await schedules.add()
        old, _ = await schedules.run_slots(2)
        storage.relay.delay(2, when=lambda request: request.verb == "delete")
        await schedules.set_policy(keeping(1))
        await cluster.eventually(lambda: any(request.verb == "delete" for request in storage.sent()))
        await cluster.client.delete(old)
        new = await storage.add_snapshot(old.metadata.name)
        await schedules.until(lambda schedule: len(schedule.status.items["Interval"]) == 1)
    assert await cluster.client.get(VolumeSnapshot, old.metadata.name) == new


async def test_the_last_good_run_survives_a_cache_that_still_shows_a_newer_one(schedules, storage, cluster):
    await schedules.set_policy(HOURLY)
    async with schedules.running():
        await schedules.add()
        old, new = await schedules.run_slots(2)
        storage.relay.delay(1.5, when=lambda request: (request.verb, request.resource) == ("watch", "volumesnapshots"))
        await cluster.client.delete(new)
        await schedules.set_policy(keeping(1))
        await schedules.until(lambda schedule: len(schedule.status.items["Interval"]) == 1)
    assert await schedules.names() == names([old])


@pytest.mark.parametrize(
    ("first", "later", "stays"), [(None, None, False), ("retain", None, True), ("delete", "Retain", True)]
)
async def test_snapshots_go_with_their_schedule_or_stay(schedules, storage, cluster, first, later, stays):
    await schedules.set_policy(HOURLY)
    async with schedules.running():
        await schedules.add(reclaimPolicy=first)
        run = await schedules.finish()
        if later:
            await storage.change(await schedules.get(), {"spec": {"reclaimPolicy": later}})
            await cluster.wait_for(VolumeSnapshot, run.metadata.name, lambda each: not each.metadata.owner_references)
        await cluster.client.delete(await schedules.get())
        if stays:
            await storage.settle()
            assert not (await cluster.client.get(VolumeSnapshot, run.metadata.name)).metadata.owner_references
        else:
            await cluster.wait_gone(VolumeSnapshot, run.metadata.name, timeout=60)
