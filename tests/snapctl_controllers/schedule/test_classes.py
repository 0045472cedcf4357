"""Stork's annotations about the kind of snapshot."""

from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.keys import PORTWORX_SNAPSHOT_TYPE, SCHEDULE_REQUEST_PREFIX, SNAPSHOT_CLASS_NAME
from tests.support.schedules import HOURLY, assert_lasting, condition, condition_types


async def test_the_class_in_the_annotation_is_used(schedules, storage, cluster):
    mine, other = [(await storage.add_class(name)).metadata.name for name in ("mine", "other")]
    request = f"schedulePolicyName: policy\nannotations:\n  {SNAPSHOT_CLASS_NAME}: {mine}\n"
    fast = await storage.add_storage_class("fast", parameters={f"{SCHEDULE_REQUEST_PREFIX}asked": request})
    await storage.add_class("fast")
    await storage.add_claim(storage_class=fast.metadata.name)
    await schedules.set_policy(HOURLY)
    await schedules.set_policy(
        {"interval": {"intervalMinutes": 60, "options": {SNAPSHOT_CLASS_NAME: other}}}, "options"
    )
    annotated = {"annotations": {SNAPSHOT_CLASS_NAME: f" {mine}\n"}}
    await schedules.add("annotated", metadata=annotated, schedulePolicyName="options")
    await schedules.add("by-policy", schedulePolicyName="options")
    await schedules.add(
        "both", metadata=annotated, template={"persistentVolumeClaimName": "data", "volumeSnapshotClassName": other}
    )
    await schedules.add(kind="ApplicationBackupSchedule", metadata=annotated, template={"backupLocation": "store"})
    async with schedules.running("pvc-watcher"):
        for name, expected in {"data-asked": mine, "annotated": mine, "by-policy": other, "both": other}.items():
            assert (await schedules.pending(name)).spec.volume_snapshot_class_name == expected
            assert ("SettingsIgnored" in condition_types(await schedules.get(name))) == (name == "both")
        (backup,) = await cluster.eventually(lambda: cluster.client.list(ApplicationBackup, cluster.namespace))
        assert backup.spec.options == {"stork.libopenstorage.org/csi-snapshot-class-name": mine}


async def test_cloud_without_a_class_for_it_still_runs_and_says_that_it_has_no_effect(schedules, storage, cluster):
    await storage.add_claim()
    await schedules.set_policy(HOURLY)
    async with schedules.running():
        await schedules.add(metadata={"annotations": {PORTWORX_SNAPSHOT_TYPE: "cloud"}})
        await schedules.finish()
        schedule = await schedules.get()
        assert (condition(schedule).status, condition(schedule, "SettingsIgnored").status) == ("True", "True")
        assert "cloud has no effect" in await assert_lasting(cluster, schedule, "SettingsIgnored")

        await storage.change(schedule, {"metadata": {"annotations": {SNAPSHOT_CLASS_NAME: storage.unique("px")}}})
        assert storage.unique("px") in (await schedules.reason("MissingClass")).message
        local = await storage.add_class("px", driver="pxd.portworx.com")
        await schedules.reason("OnSchedule")
        assert "SettingsIgnored" in condition_types(await schedules.get())
        await storage.change(local, {"parameters": {"csi.openstorage.org/snapshot-type": "cloud"}})
        await schedules.until(lambda each: "SettingsIgnored" not in condition_types(each))
