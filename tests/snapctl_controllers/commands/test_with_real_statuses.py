"""The commands on the statuses that the backup controller writes for an NFS claim and a broken location."""

from snapctl_controllers.api.storage import Claim
from snapctl_controllers.commands.common.locations import Location
from tests.snapctl_controllers.backup.support import manifest
from tests.snapctl_controllers.commands.test_backups import add_schedule, first_run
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
