"""A warning about a state of a schedule, a claim or a StorageClass lasts as long as that state."""

from datetime import timedelta

from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import CLASS_DELETION_POLICY, SCHEDULE_REQUEST_PREFIX
from tests.support.schedules import assert_lasting, condition
from tests.support.storage import built_in

YEARLY = {"interval": {"intervalMinutes": 365 * 24 * 60, "retain": 1}}


async def test_the_warnings_of_schedules_last_until_the_state_ends(schedules, storage, cluster):
    await storage.add_claim()
    await schedules.set_policy(YEARLY)
    async with schedules.running():
        lost = await schedules.add("lost", schedulePolicyName="nothing")
        assert "nothing" in await assert_lasting(cluster, lost, "Error")

        waiting = await schedules.add("waiting", template={"persistentVolumeClaimName": "absent"}, timeout="2h")
        await schedules.reason("WaitingForClaim", name="waiting")
        assert await cluster.events(waiting) == []
        cluster.clock.advance(timedelta(hours=2))
        assert "absent" in await assert_lasting(cluster, waiting, "Error")

        failing = await schedules.add(timeout="100h")
        for _ in range(3):
            run = await schedules.finish(error="no space")
            cluster.clock.advance(90)
        await storage.settle(0.2)
        assert run.metadata.name in await assert_lasting(cluster, failing, "Error")

        await schedules.finish(run)
        await schedules.set_policy({"cron": {"expression": "0 0 29 2 *"}})
        for event in await cluster.events(failing, "Error"):
            await cluster.client.delete(event)
        assert "interval" in await assert_lasting(cluster, failing, "SectionRemoved")
        assert await cluster.events(failing, "Error") == []


async def test_a_run_that_cannot_be_deleted_shows_and_holds_up_no_other(schedules, storage, cluster):
    await storage.add_claim()
    await schedules.set_policy({"interval": {"intervalMinutes": 60}})
    async with schedules.running():
        await schedules.add()
        stuck, other, _ = [run.metadata.name for run in await schedules.run_slots(3)]
        storage.relay.fail(403, when=lambda request: (request.verb, request.name) == ("delete", stuck))
        await schedules.set_policy({"interval": {"intervalMinutes": 60, "retain": 1}})
        await cluster.wait_gone(VolumeSnapshot, other)
        await schedules.reason("CannotPrune", "Pruning")
        assert condition(await schedules.get()).status == "False"
        await assert_lasting(cluster, await schedules.get(), "Error")


async def test_a_schedule_that_is_catching_up_is_not_ready(schedules, storage, cluster):
    await storage.add_claim()
    await schedules.set_policy({"interval": {"intervalMinutes": 60}})
    await schedules.add()
    cluster.clock.advance(timedelta(days=1))
    async with schedules.running():
        assert (await schedules.reason("Overdue")).status == "False"
        await schedules.finish()
        await schedules.reason("OnSchedule")


async def test_the_warnings_of_pvc_watcher_and_class_sync_last(schedules, storage, cluster):
    await storage.add_csi_driver()
    await storage.add_class("theirs")
    classes = {
        "InvalidAnnotation": await storage.add_storage_class("bad", annotations={CLASS_DELETION_POLICY: "keep"}),
        "AnnotationIgnored": await storage.add_storage_class("theirs", annotations={CLASS_DELETION_POLICY: "Retain"}),
        "SnapshotClassFailed": await storage.add_storage_class("refused"),
    }
    storage.relay.fail(
        403, when=lambda request: (request.verb, request.resource) == ("create", "volumesnapshotclasses")
    )
    request = {f"{SCHEDULE_REQUEST_PREFIX}daily": "{schedulePolicyName: p, retain: 3}"}
    claim = await storage.change(await storage.add_claim(), {"metadata": {"annotations": request}})
    client = await cluster.connect(via=storage.relay)
    async with cluster.running(*built_in("pvc-watcher", "class-sync"), client=client, resync=0):
        await schedules.until(lambda _: True, "data-daily")
        assert "ignored retain" in await assert_lasting(cluster, claim, "Error")
        for reason, storage_class in classes.items():
            await assert_lasting(cluster, storage_class, reason)
