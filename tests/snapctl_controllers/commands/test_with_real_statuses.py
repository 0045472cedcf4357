"""The commands on the statuses that the backup controller writes for an NFS claim, a broken location and damage."""

from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.commands.common.locations import Location
from tests.snapctl_controllers.backup.support import manifest
from tests.snapctl_controllers.commands.test_backups import add_schedule, first_run
from tests.support.schedules import STORK
from tests.support.storage import SIZE


async def test_an_nfs_claim_is_unprotected_and_a_broken_location_is_explained(cli, cluster, site):
    await site.add_claim()
    spec = SIZE | {"storageClassName": ""}
    claim = await site.client.create(manifest("v1", "PersistentVolumeClaim", "nfs", site.shop, spec=spec))
    volume = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "claimRef": {"namespace": site.shop, "name": "nfs", "uid": claim["metadata"]["uid"]},
        "nfs": {"server": "127.0.0.1", "path": "/export"},
    }
    await site.client.create(manifest("v1", "PersistentVolume", f"{site.shop}-nfs", spec=volume))
    await cluster.wait_for(Claim, "nfs", lambda each: each.phase == "Bound", namespace=site.shop)
    await site.add_location(site.admin, "broken", type="floppy")
    await add_schedule(site, site.admin, namespaces=[site.shop])
    async with site.running("schedule"):
        await first_run(site, site.admin)
        for name in ("store", "broken"):
            await cluster.wait_for(Location, name, lambda each: each.ready)
    claims = (await cli("status", "-n", site.shop, "-ojson")).data["claims"]
    assert [each["state"] for each in claims] == ["Protected", "Unprotected"]
    assert (await cli("why", "location/store")).code == 0
    broken = await cli("why", "location/broken")
    assert broken.code == 3 and "floppy" in broken.out


async def test_a_backup_that_a_restore_found_damaged_protects_nothing_and_pushes_out_no_sound_one(cli, cluster, site):
    async def next_backup(schedule):
        slot = schedule.status.next_run_time
        cluster.clock.advance(slot - cluster.clock.now())
        return await cluster.wait_for(type(schedule), "nightly", lambda each: each.status.last_success_time >= slot)

    await site.add_claim()
    await site.add_claim("logs")
    await add_schedule(site, site.admin, namespaces=[site.shop])
    policy = {"interval": {"intervalMinutes": 1, "retain": 2}}
    await site.client.apply(manifest(STORK, "NamespacedSchedulePolicy", "policy", site.admin, policy=policy))
    async with site.running("schedule"):
        schedule, sound = await first_run(site, site.admin)
        schedule = await next_backup(schedule)
        damaged = await site.client.get(ApplicationBackup, schedule.status.items["Interval"][-1].name)
        handle = (await site.content_of(damaged)).status.snapshot_handle
        (folder,) = [each for each in site.snapshots_on_disk() if handle.endswith(each.name)]
        (folder / "data" / "file").write_bytes(b"rot")

        await site.start_restore(site.admin, backupName=damaged.metadata.name, namespaceMapping={site.shop: site.copy})
        name = damaged.status.volumes[0].volume_snapshot
        await cluster.wait_for(VolumeSnapshot, name, lambda each: not each.ready, namespace=site.shop, timeout=15)
        result = await cli("status", "data", "-n", site.shop, "--check")
        assert result.code == 3 and "has 3 bytes instead of 8" in result.out
        assert (await cli("why", damaged.metadata.name, "-ojson")).data["state"] == "InDoubt"

        await site.delete(await site.client.get(Claim, "data", site.shop))
        schedule = await next_backup(schedule)
        assert sound.metadata.name in [each.name for each in schedule.status.items["Interval"]]
