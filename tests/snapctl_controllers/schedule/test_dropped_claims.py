"""Retention when claims go, come back empty or are restored. The test plays the part of whatever serves the runs."""

import json
import uuid
from datetime import datetime, timedelta

import pytest

from snapctl import owner_reference, to_json
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.backups import NO_DRIVER, ApplicationBackup
from snapctl_controllers.api.keys import (
    BACKUP_UID,
    DROPPED_CLAIMS,
    KEEP_DROPPED_CLAIMS,
    RESTORED_BY,
    SCHEDULE_REQUEST_PREFIX,
    SCHEDULES_CREATED,
    SWAP_OWNER,
)
from snapctl_controllers.api.schedules import ApplicationBackupSchedule, VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.archive.contents import snapshot_name
from tests.support.schedules import WrongClock, assert_lasting, condition, condition_types, past_run
from tests.support.storage import claim_manifest, from_snapshot

DAY = timedelta(days=1)


def keeping(count):
    return {"interval": {"intervalMinutes": 60, "retain": count}}


def volume(name, **fields):
    uid = str(uuid.uuid5(uuid.NAMESPACE_DNS, name))
    return {
        "namespace": "shop",
        "persistentVolumeClaim": name,
        "persistentVolumeClaimUID": uid,
        "status": "Successful",
    } | fields


class Backups:
    """A backup schedule, whose runs the test finishes."""

    def __init__(self, schedules):
        self.schedules, self.cluster = schedules, schedules.cluster

    async def until(self, check):
        return await self.cluster.wait_for(ApplicationBackupSchedule, "nightly", check)

    async def pending(self):
        """The run under way, after moving the clock to the next if there is none."""
        status = (await self.until(lambda each: each.status.items)).status
        if status.items["Interval"][-1].status != "Pending":
            self.cluster.clock.advance(max(status.next_run_time - self.cluster.clock.now(), timedelta(0)))
        schedule = await self.until(lambda each: each.status.items["Interval"][-1].status == "Pending")
        return await self.cluster.client.get(ApplicationBackup, schedule.status.items["Interval"][-1].name)

    async def run(self, *volumes, status="Successful", **fields):
        backup = await self.pending()
        await self.schedules.storage.report(backup, stage="Final", status=status, volumes=volumes, **fields)
        wanted = backup.metadata.name, status
        await self.until(lambda each: wanted in [(item.name, item.status) for item in each.status.items["Interval"]])
        return backup.metadata.name

    async def names(self):
        return [
            each.metadata.name for each in await self.cluster.client.list(ApplicationBackup, self.cluster.namespace)
        ]

    async def get(self):
        return await self.until(lambda _: True)

    async def age_record(self, by):
        """As if claims had dropped out that much earlier. The API server's clock cannot be advanced."""
        schedule = await self.until(lambda each: DROPPED_CLAIMS in each.metadata.annotations)
        record = json.loads(schedule.metadata.annotations[DROPPED_CLAIMS])
        record["since"] = {(datetime.fromisoformat(at) - by).isoformat(): ids for at, ids in record["since"].items()}
        await self.schedules.storage.change(
            schedule, {"metadata": {"annotations": {DROPPED_CLAIMS: json.dumps(record)}}}
        )

    async def keep_dropped(self, text):
        await self.schedules.storage.change(
            await self.get(), {"metadata": {"annotations": {KEEP_DROPPED_CLAIMS: text}}}
        )


@pytest.fixture
async def backups(schedules):
    await schedules.set_policy(keeping(1))
    await schedules.add(kind="ApplicationBackupSchedule", template={"backupLocation": "b", "namespaces": ["shop"]})
    return Backups(schedules)


async def test_a_dropped_claims_last_backup_stays_for_30_days_across_restarts(backups, schedules, cluster):
    async with schedules.running():
        last = await backups.run(volume("data"), volume("logs"))
        await backups.run(volume("logs"))
        schedule = await backups.get()
        assert (condition(schedule, "ClaimsDropped").status, condition(schedule).status) == ("True", "True")
        message = await assert_lasting(cluster, schedule, "ClaimsDropped")
        assert "shop/data" in message and last in message
    await backups.age_record(29 * DAY)
    async with schedules.running():
        await backups.pending()
        newest = await backups.run(volume("logs"))
        assert await backups.names() == [last, newest]

    await backups.age_record(DAY + timedelta(hours=1))  # the hour by which the test's clock was ahead at the time
    async with schedules.running():  # for all that it knows, both clocks are ahead
        await backups.until(lambda each: "ClaimsDropped" not in condition_types(each))
        assert await backups.names() == [last, newest]
        cluster.clock.advance(timedelta(minutes=10))
        await cluster.wait_gone(ApplicationBackup, last)
        await backups.until(lambda each: not each.metadata.annotations)


@pytest.mark.parametrize("at_boot", [False, True])
async def test_a_clock_that_is_ahead_lets_no_dropped_claims_backup_expire(backups, schedules, storage, at_boot):
    async with schedules.running():
        last = await backups.run(volume("data"), volume("logs"))
        await backups.run(volume("logs"))
        await backups.until(lambda each: DROPPED_CLAIMS in each.metadata.annotations)
    clock = WrongClock(40 * DAY * at_boot)
    async with schedules.running(clock=clock):
        await storage.settle(0.2)
        clock.error = 40 * DAY
        for _ in range(2):
            clock.advance(timedelta(hours=1))
            await backups.until(lambda each: each.status.items["Interval"][-1].creation_timestamp > clock.now() - DAY)
            await storage.settle(0.2)
        assert last in await backups.names()
    async with schedules.running():
        schedule = await backups.until(lambda each: "ClaimsDropped" in condition_types(each))
    assert last in condition(schedule, "ClaimsDropped").message


async def test_the_time_is_a_setting_and_an_invalid_one_lets_nothing_expire(backups, schedules, cluster):
    async with schedules.running():
        await backups.keep_dropped("30")
        last = await backups.run(volume("data"))
        await backups.run(volume("data", persistentVolumeClaimUID="of-an-empty-one"))
        cluster.clock.advance(40 * DAY)
        await backups.run(volume("data", persistentVolumeClaimUID="of-an-empty-one"))
        schedule = await backups.get()
        assert "re-created" in condition(schedule, "ClaimsDropped").message
        assert KEEP_DROPPED_CLAIMS in condition(schedule, "SettingsIgnored").message
        assert last in await backups.names()
        await backups.keep_dropped("39d")
        await cluster.wait_gone(ApplicationBackup, last)


async def test_backups_that_lack_only_a_claim_without_a_driver_are_retained_and_not_retried(backups, schedules):
    await schedules.set_policy(keeping(4))
    nfs = volume("nfs", status="Failed", driverName=NO_DRIVER)
    async with schedules.running():
        names = [await backups.run(volume("data"), nfs, status="PartialSuccess", reason="no driver") for _ in range(5)]
        assert await backups.names() == names[1:]
        assert not any(name.endswith("-2") for name in names)
        schedule = await backups.get()
        assert condition(schedule).status == "False" and "ClaimsDropped" not in condition_types(schedule)


async def test_a_backup_that_does_not_list_its_volumes_is_judged_by_its_snapshots_or_kept(backups, schedules, storage):
    async def large_run():
        uid = (await backups.pending()).metadata.uid
        name = snapshot_name(uid, volume("data")["persistentVolumeClaimUID"])
        snapshot = await storage.add_snapshot(name, labels={BACKUP_UID: uid})
        await storage.report(snapshot, readyToUse=True, restoreSize="1Ki")
        return snapshot, await backups.run(largeResourceEnabled=True, totalSize=1024)

    async with schedules.running():
        await large_run()
        snapshot, last = await large_run()
        await storage.cluster.eventually(lambda: only(backups, last))

        await storage.client.delete(snapshot)  # as when its namespace is deleted
        await storage.settle(0.2)
        newest = await backups.run(volume("other"))
        assert await backups.names() == [last, newest]
        assert condition(await backups.get(), "ClaimsDropped").status == "Unknown"


async def only(backups, *names):
    return await backups.names() == list(names)


async def test_a_claims_last_backup_survives_a_cache_that_still_shows_a_newer_one(backups, schedules, storage, cluster):
    await schedules.set_policy(keeping(3))
    async with schedules.running():
        older, newer, _ = [await backups.run(*map(volume, names)) for names in ("ab", "ab", "b")]
        storage.relay.delay(
            1.5, when=lambda request: (request.verb, request.resource) == ("watch", "applicationbackups")
        )
        await cluster.client.delete(await cluster.client.get(ApplicationBackup, newer))
        await schedules.set_policy(keeping(1))
        await backups.until(lambda each: older in condition(each, "ClaimsDropped").message)
    assert older in await backups.names()


async def delete_claim(storage):
    claim = await storage.client.get(Claim, "data")
    await storage.force_delete(claim)
    await storage.force_delete(await storage.client.get(Volume, claim.spec.volume_name))
    await storage.cluster.wait_gone(Claim, "data")


async def create_claim(storage, metadata=None, storage_class="", **spec):
    manifest = claim_manifest("data", storageClassName=storage_class, **spec)
    await storage.client.create(manifest | {"metadata": {"name": "data", **(metadata or {})}})
    await storage.add_volume("data", storageClassName=storage_class)
    return await storage.cluster.wait_for(Claim, "data", lambda claim: claim.phase == "Bound")


@pytest.mark.parametrize("restored", [False, True])
async def test_a_re_created_claim_pushes_out_the_last_snapshot_only_if_it_was_made_from_one(
    schedules, storage, restored
):
    await schedules.set_policy(keeping(1))
    await create_claim(storage)
    async with schedules.running():
        await schedules.add()
        last = (await schedules.finish()).metadata.name
        await delete_claim(storage)
        await schedules.reason("WaitingForClaim")
        await create_claim(storage, **(from_snapshot(last) if restored else {}))
        await schedules.to_next_run()
        newest = (await schedules.finish()).metadata.name
        assert await schedules.names() == ([newest] if restored else [last, newest])
        assert ("ClaimsDropped" in condition_types(await schedules.get())) is not restored


async def test_a_snapshot_that_names_no_claims_uid_is_of_the_claim_that_existed_by_then(schedules, storage, cluster):
    await schedules.set_policy(keeping(1))
    await storage.add_claim()
    await schedules.add()
    schedule = await schedules.get()
    old = await cluster.client.create(past_run(schedule, schedule.metadata.creation_timestamp - DAY))
    await storage.report(old, readyToUse=True)
    async with schedules.running():
        newest = await schedules.finish()
    assert await schedules.names() == [newest.metadata.name]


async def test_a_replaced_claim_keeps_its_schedule_and_its_history_which_is_pruned_as_before(
    schedules, storage, cluster
):
    name, request = "data-hourly", "{schedulePolicyName: policy, reclaimPolicy: Delete}"
    fast = await storage.add_storage_class("fast", parameters={f"{SCHEDULE_REQUEST_PREFIX}hourly": request})
    await schedules.set_policy(keeping(2))
    await create_claim(storage, storage_class=fast.metadata.name)

    async def next_run():
        await schedules.to_next_run(name=name)
        return (await schedules.finish(name=name)).metadata.name

    async with schedules.running("pvc-watcher"):
        await schedules.finish(name=name)
        second, schedule = await next_run(), await schedules.get(name)
        staging = claim_manifest("staging", storageClassName=fast.metadata.name)
        await cluster.client.create(staging | {"metadata": {"name": "staging", "labels": {SWAP_OWNER: "a-restore"}}})
        await storage.add_volume("staging", storageClassName=fast.metadata.name)
        await cluster.wait_for(Claim, "staging", lambda claim: claim.phase == "Bound")

        await storage.change(schedule, {"metadata": {"ownerReferences": None}})
        await delete_claim(storage)
        await schedules.reason("WaitingForClaim", name=name)
        await schedules.to_next_run(name=name)  # a slot falls into the gap
        claim = await create_claim(storage, {"annotations": {RESTORED_BY: "a-restore"}}, fast.metadata.name)
        await cluster.wait_for(Claim, "data", lambda each: "hourly" in each.metadata.annotations[SCHEDULES_CREATED])
        await storage.change(schedule, {"metadata": {"ownerReferences": [to_json(owner_reference(claim))]}})

        third = (await schedules.finish(name=name)).metadata.name
        assert await schedules.names() == [second, third]
        fourth = await next_run()
        assert await schedules.names() == [third, fourth]
    (after,) = await cluster.client.list(VolumeSnapshotSchedule, cluster.namespace)
    assert (after.metadata.uid, condition(after).status) == (schedule.metadata.uid, "True")
    assert not [each for obj in (after, claim) for each in await cluster.events(obj) if each["type"] == "Warning"]
    assert (await cluster.client.get(VolumeSnapshot, fourth)).metadata.owner_references
