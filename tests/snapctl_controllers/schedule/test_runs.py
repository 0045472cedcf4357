import asyncio
from datetime import timedelta

import pytest

from snapctl import ObjectMeta
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.schedules import ApplicationBackupSchedule, SchedulePolicy
from tests.support.schedules import HOURLY, STORK, condition

pytestmark = pytest.mark.slow

HOUR = timedelta(hours=1)


@pytest.fixture(autouse=True)
async def claim(storage, schedules):
    await schedules.set_policy(HOURLY)
    return await storage.add_claim()


async def test_the_first_run_starts_at_once_and_shows_in_status_events_and_metrics(
    schedules, storage, cluster, kubectl
):
    await schedules.set_policy({"interval": {"intervalMinutes": 60, "options": {"tier": "cold"}}})
    marks = {
        "labels": {"app": "db"},
        "annotations": {"a": "b", "kubectl.kubernetes.io/last-applied-configuration": "{}"},
    }
    async with schedules.running() as manager:
        await schedules.add(metadata=marks)
        run = await schedules.finish()
        schedule = await schedules.get()
        created, uid = schedule.metadata.creation_timestamp, schedule.metadata.uid

        assert run.metadata.name == f"nightly-interval-{uid[-4:]}-{created:%Y-%m-%d-%H%M%S}"
        assert (run.spec.source.persistent_volume_claim_name, run.spec.volume_snapshot_class_name) == ("data", None)
        assert (
            run.metadata.labels.items()
            >= {"app": "db", "stork.libopenstorage.org/snapshotName": run.metadata.name}.items()
        )
        assert {key: value for key, value in run.metadata.annotations.items() if "snapctl" not in key} == {
            "a": "b",
            "tier": "cold",
            "stork.libopenstorage.org/snapshotScheduleName": "nightly",
            "stork.libopenstorage.org/snapshotSchedulePolicyType": "Interval",
        }
        (item,) = schedule.status.items["Interval"]
        assert item.creation_timestamp == schedule.status.last_success_time <= item.finish_timestamp
        assert (schedule.status.next_run_time, condition(schedule).status) == (created + HOUR, "True")
        assert (await storage.event(schedule, "Ready"))["source"]["component"] == "stork"

        command = (kubectl, f"--kubeconfig={cluster.kubeconfig}", "get", "volumesnapshotschedules")
        table = (await (await asyncio.create_subprocess_exec(*command, stdout=-1)).communicate())[0].decode()
        assert "LAST SUCCESS" in table and f"{created + HOUR:%Y-%m-%dT%H:%M:%SZ}" in table and "OnSchedule" in table

        def metric(name, **labels):
            return manager.registry.get_sample_value(
                name, {"name": "nightly", "namespace": cluster.namespace, **labels}
            )

        kind = {"kind": "VolumeSnapshotSchedule"}
        await cluster.eventually(lambda: metric("snapctl_schedule_last_success_timestamp_seconds", **kind))
        assert metric("snapctl_schedule_last_success_timestamp_seconds", **kind) == item.creation_timestamp.timestamp()
        assert (
            metric("snapctl_schedule_overdue", **kind),
            metric("stork_volume_snapshotschedule_status", policy="policy"),
        ) == (0, 0)
        cluster.clock.advance(2 * HOUR)
        assert metric("snapctl_schedule_overdue", **kind) == 1


async def test_a_settled_schedule_sends_nothing_at_a_restart_or_between_slots(schedules, storage, cluster):
    async with schedules.running():
        await schedules.add()
        await schedules.finish()
        await cluster.wait_for(SchedulePolicy, "default-migration-policy")
        await storage.settle()
    storage.relay.requests.clear()
    async with schedules.running(resync=1):
        cluster.clock.advance(HOUR / 2)
        await asyncio.sleep(1.5)
    assert {request.verb for request in storage.relay.requests if request.resource} == {"list", "watch"}


async def test_100_slots_each_started_40_s_late_do_not_drift(schedules):
    await schedules.set_policy({"interval": {"intervalMinutes": 60, "retain": 2}})
    async with schedules.running():
        await schedules.add()
        for _ in range(100):
            await schedules.finish()
            await schedules.to_next_run(late=40)
        await schedules.finish()
    schedule = await schedules.get()
    assert schedule.status.last_slots["Interval"].slot == schedule.metadata.creation_timestamp + 100 * HOUR
    assert len(await schedules.names()) == 2


async def test_a_daily_run_in_berlin_happens_once_on_both_days_when_the_clocks_change(schedules, cluster, monkeypatch):
    monkeypatch.setenv("TZ", "America/Los_Angeles")
    await schedules.set_policy({"daily": {"time": "02:30"}, "timeZone": "Europe/Berlin"})
    await schedules.add()
    now = cluster.clock.now()
    for month, expected in ((3, ["01:30", "01:30", "00:30"]), (10, ["00:30", "00:30", "01:30"])):
        last_day = now.replace(year=now.year + 1, month=month, day=31, hour=12)
        sunday = last_day - timedelta(days=last_day.isoweekday() % 7)
        cluster.clock.advance(sunday - timedelta(days=1) - cluster.clock.now())
        async with schedules.running():
            runs = await schedules.run_slots(3)
        days = [sunday + timedelta(days=offset) for offset in (-1, 0, 1)]
        assert [run.metadata.name[-17:] for run in runs] == [
            f"{day:%Y-%m-%d}-{time.replace(':', '')}00" for day, time in zip(days, expected, strict=True)
        ]
    assert len(await schedules.names()) == 6


async def test_a_run_that_never_finishes_times_out_and_the_next_slot_runs(schedules, storage, cluster):
    async with schedules.running():
        await schedules.add(timeout="59m")
        stuck = await schedules.pending()
        cluster.clock.advance(timedelta(minutes=59))
        assert "did not finish in time" in (await schedules.reason("LastRunFailed")).message
        assert stuck.metadata.name in (await storage.event(await schedules.get(), "Error"))["message"]
        cluster.clock.advance(60)
        assert (await schedules.finish()).metadata.name != stuck.metadata.name
        await schedules.reason("OnSchedule")


async def test_100_slots_during_a_blockage_leave_one_run_outstanding_and_one_to_catch_up(schedules, storage, cluster):
    async with schedules.running():
        await schedules.add(timeout="1000h")
        blocking = await schedules.pending()
        for _ in range(10):
            cluster.clock.advance(10 * HOUR)
            await storage.settle(0.1)
        assert await schedules.names() == [blocking.metadata.name]
        await schedules.finish(blocking)
        await schedules.finish()
        await storage.settle()
        assert len(await schedules.names()) == 2


async def test_a_slot_during_a_suspension_does_not_run_but_one_during_downtime_does(schedules, storage, cluster):
    async with schedules.running():
        await schedules.add()
        await schedules.finish()
        await storage.change(await schedules.get(), {"spec": {"suspend": True}})
        await schedules.reason("Suspended")
    cluster.clock.advance(1.5 * HOUR)
    await storage.change(await schedules.get(), {"spec": {"suspend": False}})
    async with schedules.running():
        await schedules.reason("OnSchedule")
        await storage.settle()
        assert len(await schedules.names()) == 1
    cluster.clock.advance(5 * HOUR)
    async with schedules.running():
        await schedules.finish()
        await storage.settle()
        assert len(await schedules.names()) == 2


async def test_a_failed_slot_gets_three_attempts(schedules, storage, cluster):
    async with schedules.running():
        await schedules.add()
        names = []
        for _ in range(3):
            names.append((await schedules.finish(error="no space")).metadata.name)
            cluster.clock.advance(100)
        await storage.settle()
        assert await schedules.names() == names == [names[0], f"{names[0]}-2", f"{names[0]}-3"]
        assert "no space" in (await schedules.reason("LastRunFailed")).message


async def test_a_run_that_shows_an_error_and_turns_ready_counts_and_is_not_retried(schedules, storage, cluster):
    await schedules.set_policy({"interval": {"intervalMinutes": 60, "retain": 1}})
    async with schedules.running():
        await schedules.add()
        await schedules.finish()
        await schedules.to_next_run()
        recovered = await schedules.finish(await schedules.finish(error="a hiccup"))
        cluster.clock.advance(600)
        await storage.settle()
        assert await schedules.names() == [recovered.metadata.name]


async def test_a_crash_before_the_status_write_neither_loses_nor_repeats_the_slot(schedules, storage, cluster):
    storage.relay.fail(500, when=lambda request: request.resource == "volumesnapshotschedules/status")
    async with schedules.running():
        await schedules.add()
        (name,) = await cluster.eventually(schedules.names)
    storage.relay.heal()
    cluster.clock.advance(600)
    async with schedules.running():
        await schedules.finish()
        await storage.settle()
    assert await schedules.names() == [name]


async def test_deleting_a_finished_run_repeats_nothing_and_deleting_an_unfinished_one_loses_nothing(
    schedules, storage, cluster
):
    async with schedules.running():
        await schedules.add()
        await cluster.client.delete(await schedules.pending())
        assert "deleted" in (await schedules.reason("LastRunFailed")).message
        await schedules.to_next_run()
        second = await schedules.finish()
        assert second.metadata.name.endswith("-2")
        await cluster.client.delete(second)
        cluster.clock.advance(600)
        await storage.settle()
        assert await schedules.names() == []
        assert (await schedules.get()).status.last_success_time is not None


@pytest.mark.parametrize(
    ("spec", "reason", "text"),
    [
        ({"schedulePolicyName": "nothing"}, "MissingPolicy", "nothing"),
        ({"timeout": "1 hour"}, "InvalidSpec", "spec.timeout"),
        ({"reclaimPolicy": "keep"}, "InvalidSpec", "spec.reclaimPolicy"),
        ({"template": {}}, "InvalidSpec", "persistentVolumeClaimName"),
        ({"preExecRule": "freeze"}, None, "preExecRule"),
        ({"postExecRule": "thaw"}, None, "postExecRule"),
    ],
)
async def test_a_schedule_that_cannot_run_says_why(schedules, storage, spec, reason, text):
    async with schedules.running():
        await schedules.add(**spec)
        schedule = await schedules.until(lambda each: condition(each).status == "False")
        assert text in condition(schedule).message and reason in (None, condition(schedule).reason)
        await storage.event(schedule, "Error")
    assert await schedules.names() == []


async def test_a_schedule_wakes_for_its_claim_and_a_namespaced_policy_hides_a_clusters(schedules, storage, cluster):
    name = storage.unique("policy")
    shared = await schedules.set_policy({"monthly": {"date": 0}}, name, "SchedulePolicy")
    async with schedules.running(retry_start=300):
        await schedules.add(schedulePolicyName=name, template={"persistentVolumeClaimName": "late"})
        assert "policy.monthly.date" in (await schedules.reason("InvalidPolicy")).message
        await schedules.set_policy(HOURLY, name)
        await schedules.reason("WaitingForClaim")
        await storage.add_claim("late")
        await schedules.pending()
    await cluster.client.delete(shared)


async def test_the_default_policies_are_created_and_an_edit_to_one_stays(schedules, storage, cluster):
    async with schedules.running():
        await cluster.wait_for(SchedulePolicy, "default-migration-policy")
    await cluster.client.delete(await cluster.client.get(SchedulePolicy, "default-migration-policy"))
    monthly = await cluster.client.get(SchedulePolicy, "default-monthly-policy")
    edited = await cluster.client.patch(monthly, {"policy": {"monthly": {"retain": 99}}})
    async with schedules.running():
        await cluster.wait_for(SchedulePolicy, "default-migration-policy")
    assert await cluster.client.get(SchedulePolicy, "default-monthly-policy") == edited
    assert (edited.policy.monthly.date, edited.policy.monthly.time) == (15, "12:00am")


async def test_a_backup_schedule_creates_backups_and_takes_over_storks(schedules, storage, cluster):
    await schedules.set_policy({"interval": {"intervalMinutes": 60, "retain": 1, "options": {"a": "policy"}}})
    template = {"backupLocation": "bucket", "namespaces": [cluster.namespace], "options": {"a": "spec", "b": "spec"}}
    await schedules.add(kind="ApplicationBackupSchedule", template=template)
    schedule = await cluster.client.get(ApplicationBackupSchedule, "nightly")
    metadata = ObjectMeta(name="old", annotations={"stork.libopenstorage.org/applicationBackupScheduleName": "nightly"})
    await cluster.client.create(
        {"apiVersion": STORK, "kind": "ApplicationBackup", "metadata": metadata, "spec": template}
    )
    await storage.report(await cluster.client.get(ApplicationBackup, "old"), status="Successful")
    item = {"name": "old", "creationTimestamp": schedule.metadata.creation_timestamp, "status": "Successful"}
    await storage.report(schedule, items={"Interval": [item]})

    async def statuses(*expected):
        def found(each):
            return tuple(item.status for item in each.status.items["Interval"])

        schedule = await cluster.wait_for(ApplicationBackupSchedule, "nightly", lambda each: found(each) == expected)
        return await cluster.client.get(ApplicationBackup, schedule.status.items["Interval"][-1].name)

    async with schedules.running() as manager:
        await cluster.wait_for(ApplicationBackupSchedule, "nightly", lambda each: each.status.next_run_time)
        await statuses("Successful")
        cluster.clock.advance(HOUR)
        backup = await statuses("Successful", "Pending")
        assert (backup.spec.options, backup.metadata.owner_references) == ({"a": "policy", "b": "spec"}, ())
        await storage.report(backup, status="InProgress")
        await statuses("Successful", "InProgress")
        await storage.report(backup, status="PartialSuccess")
        await statuses("Successful", "PartialSuccess")
        cluster.clock.advance(100)
        await storage.report(await statuses("Successful", "PartialSuccess", "Pending"), status="Successful")
        await statuses("Successful")
        await cluster.wait_gone(ApplicationBackup, "old")
        labels = {"name": "nightly", "namespace": cluster.namespace}
        assert manager.registry.get_sample_value("stork_application_backup_schedule_status", labels) == 1
    assert await cluster.client.list(VolumeSnapshot, cluster.namespace) == []
