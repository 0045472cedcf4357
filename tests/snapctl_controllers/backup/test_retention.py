"""A backup schedule with the real backup controller and driver behind it."""

from datetime import timedelta

from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.schedules import ApplicationBackupSchedule
from snapctl_controllers.api.storage import Claim
from tests.snapctl_controllers.backup.support import manifest
from tests.support.schedules import STORK, condition, condition_types


async def test_runs_without_volumes_never_push_out_the_last_backup_of_a_deleted_claim(site, cluster):
    async def next_run(after):
        cluster.clock.advance(after)
        slot = cluster.clock.now() - timedelta(hours=1)
        schedule = await cluster.wait_for(
            ApplicationBackupSchedule, "all", lambda each: each.status.last_success_time > slot + timedelta(minutes=30)
        )
        return schedule, schedule.status.items["Interval"][-1].name

    await site.add_claim()
    await site.add_config()
    policy = {"interval": {"intervalMinutes": 60, "retain": 2}}
    await site.client.create(manifest(STORK, "NamespacedSchedulePolicy", "hourly", site.admin, policy=policy))
    spec = {
        "schedulePolicyName": "hourly",
        "template": {"spec": {"backupLocation": "store", "namespaces": [site.shop]}},
    }
    await site.client.create(manifest(STORK, "ApplicationBackupSchedule", "all", site.admin, spec=spec))
    async with site.running("schedule") as manager:
        _, good = await next_run(0)
        await site.delete(await site.client.get(Claim, "data", site.shop))
        for _ in range(3):
            schedule, _ = await next_run(timedelta(hours=1))
        assert f"claim {site.shop}/data is gone" in condition(schedule, "ClaimsDropped").message
        assert (condition(schedule).status, condition(schedule).reason) == ("False", "EmptyRun")
        labels = {"name": "all", "namespace": site.admin, "kind": "ApplicationBackupSchedule"}
        assert manager.registry.get_sample_value("snapctl_schedule_claims_dropped", labels) == 1

        schedule, _ = await next_run(timedelta(days=400))
        assert len(schedule.status.items["Interval"]) == 3 and "ClaimsDropped" not in condition_types(schedule)
        assert not (await site.client.get(ApplicationBackup, good)).metadata.deletion_timestamp
        await site.restore(
            site.admin,
            backupName=good,
            includeResources=[
                {"kind": "PersistentVolumeClaim", "version": "v1", "name": "data", "namespace": site.shop}
            ],
        )
        assert (await site.file()).read_bytes() == b"precious"
