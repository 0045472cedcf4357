"""What a restore says of its volumes is true, and a replaced claim keeps what was its own."""

import pytest

from snapctl import ObjectMeta, untyped
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import SCHEDULE_REQUEST_PREFIX
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Claim, StorageClass, Volume
from tests.snapctl_controllers.backup.support import CONFIG, DRIVER, manifest, results
from tests.support.schedules import STORK
from tests.support.storage import SIZE, Storage, from_snapshot

pytestmark = pytest.mark.slow

RAW_VOLUME = untyped("v1", "PersistentVolume")
NFS = {"server": "nfs.example.com", "path": "/shared"}


async def test_a_replaced_claim_keeps_its_schedule_and_its_history_which_is_pruned_as_before(site, cluster):
    parameters = {f"{SCHEDULE_REQUEST_PREFIX}own": "schedulePolicyName: hourly\nreclaimPolicy: Delete"}
    site.storage_class += "-scheduled"
    await site.client.create(
        StorageClass(metadata=ObjectMeta(name=site.storage_class), provisioner=DRIVER, parameters=parameters)
    )
    policy = {"interval": {"intervalMinutes": 60, "retain": 2}}
    await site.client.create(manifest(STORK, "NamespacedSchedulePolicy", "hourly", site.shop, policy=policy))
    await site.add_claim()

    async def history(wanted):
        def names(schedule):
            return [item.name for item in schedule.status.items["Interval"] if item.status == "Ready"]

        found = await cluster.wait_for(
            VolumeSnapshotSchedule, "data-own", lambda each: wanted(names(each)), namespace=site.shop
        )
        return found, names(found)

    async with site.running("schedule", "pvc-watcher", "class-sync"):
        await history(lambda names: len(names) == 1)
        cluster.clock.advance(3600)
        before, (first, second) = await history(lambda names: len(names) == 2)
        await site.back_up(site.admin)
        await site.restore(site.admin, replacePolicy="Delete")
        claim = await site.client.get(Claim, "data", site.shop)
        (after,) = await site.client.list(VolumeSnapshotSchedule, site.shop)
        assert after.metadata.uid == before.metadata.uid
        assert [owner.uid for owner in after.metadata.owner_references] == [claim.metadata.uid]
        assert (await site.client.get(VolumeSnapshot, first, site.shop)).ready

        cluster.clock.advance(3600)
        await history(lambda names: len(names) == 2 and first not in names)
        await cluster.wait_gone(VolumeSnapshot, first, namespace=site.shop)
        assert (await site.client.get(VolumeSnapshot, second, site.shop)).ready


async def test_claims_that_helm_made_again_are_named_as_not_restored(site, cluster):
    for name in "abc":
        await site.add_claim(name)
    await site.add_config()
    async with site.running():
        await site.back_up(site.admin)
        for name in "abc":
            await site.delete(await site.client.get(Claim, name, site.shop))
        for name in "ab":
            await site.add_claim(name, content=b"")
        restore = await site.restore(site.admin, outcome="PartialSuccess")
    assert restore.status.reason.startswith("2 of 3 volumes were not restored")
    assert results(restore)["ConfigMap", "settings"] == "Successful"
    assert [(await site.file(name)).read_bytes() for name in "abc"] == [b"", b"", b"precious"]


async def test_an_nfs_claim_comes_back_as_objects_is_never_replaced_and_shares_its_volume_with_no_copy(site, cluster):
    await site.add_claim()
    spec = SIZE | {"storageClassName": "", "volumeName": site.shop}
    claim = await site.client.create(manifest("v1", "PersistentVolumeClaim", "shared", site.shop, spec=spec))
    # Reserved, or a Pending claim of any other test could bind it.
    owner = {"namespace": site.shop, "name": "shared", "uid": claim["metadata"]["uid"]}
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": SIZE["accessModes"], "nfs": NFS, "claimRef": owner}
    await site.client.create(manifest("v1", "PersistentVolume", site.shop, spec=spec))

    async def bound():
        return await cluster.wait_for(Claim, "shared", lambda each: each.phase == "Bound", namespace=site.shop)

    before = await bound()
    async with site.running():
        assert f"{site.shop}/shared" in (await site.back_up(site.admin, outcome="PartialSuccess")).status.reason
        replaced = await site.restore(site.admin, "replace", "PartialSuccess", replacePolicy="Delete")
        assert replaced.status.reason.startswith("1 of 2 volumes were not restored")
        assert "the backup does not hold its data" in replaced.status.reason
        assert await bound() == before

        await site.delete(before)
        await site.delete(await site.client.get(Volume, site.shop))
        await site.restore(site.admin, "copy", "PartialSuccess", namespaceMapping={site.shop: site.copy})
        assert not (await site.client.get(Claim, "shared", site.copy)).spec.volume_name
        assert await site.client.find(Volume, site.shop) is None

        again = await site.restore(site.admin, "again", "PartialSuccess", replacePolicy="Delete")
    assert "the backup does not hold its data" in again.status.reason
    assert (await bound()).spec.volume_name == site.shop
    assert (await site.client.get(RAW_VOLUME, site.shop))["spec"]["nfs"] == NFS


async def test_of_a_portworx_backup_the_objects_are_restored_and_the_volumes_refused_by_name(site):
    await site.add_claim()
    await site.add_config(colour="green")
    async with site.running():
        backup = await site.back_up(site.admin)
        site.forge(backup, "metadata.json", lambda record: record["status"]["volumes"][0].update(driverName="pxd"))
        for name in ("snapshots.json", "storageclasses.json"):
            (site.stored(backup) / name).unlink()
        restore = await site.restore(site.admin, outcome="PartialSuccess", namespaceMapping={site.shop: site.copy})
    assert f"claim {site.copy}/data: Stork's driver pxd holds its data" in restore.status.reason
    assert await site.client.list(Claim, site.copy) == []
    assert (await site.client.get(CONFIG, "settings", site.copy))["data"] == {"colour": "green"}


async def test_a_claim_that_was_not_bound_comes_back_with_its_class(site):
    waiting = await Storage(site.cluster).add_storage_class("waiting", volume_binding_mode="WaitForFirstConsumer")
    spec = SIZE | {"storageClassName": waiting.metadata.name}
    await site.client.create(manifest("v1", "PersistentVolumeClaim", "later", site.shop, spec=spec))
    async with site.running():
        await site.back_up(site.admin)
        await site.delete(waiting)
        await site.restore(site.admin, namespaceMapping={site.shop: site.copy})
    claim = await site.client.get(Claim, "later", site.copy)
    assert (await site.client.get(StorageClass, claim.class_name)).provisioner == waiting.provisioner


async def test_a_claim_that_waited_for_a_snapshot_which_the_target_lacks_is_no_success(site):
    spec = SIZE | {"storageClassName": site.storage_class} | from_snapshot("elsewhere")
    await site.client.create(manifest("v1", "PersistentVolumeClaim", "later", site.shop, spec=spec))
    async with site.running():
        await site.back_up(site.admin)
        restore = await site.restore(site.admin, outcome="PartialSuccess", namespaceMapping={site.shop: site.copy})
    assert f"VolumeSnapshot {site.copy}/elsewhere" in restore.status.reason
