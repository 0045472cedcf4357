"""When a restore turns to the bucket, where it puts the volume, and what a failure there costs."""

from itertools import cycle

import pytest

from snapctl import untyped
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.keys import HOSTNAME, KEEP_SNAPSHOTS
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.common.nodes import named_node
from snapctl_controllers.restore.bucket_copies import PATIENCE
from tests.snapctl_controllers.backup.support import deployment, manifest
from tests.snapctl_controllers.mover import support
from tests.snapctl_controllers.volumes.test_interference import add_web, replicas
from tests.snapctl_controllers.volumes.test_swap import OWN_NAME
from tests.support.csi import NOT_FOUND

pytestmark = pytest.mark.slow
NODE = untyped("v1", "Node")


async def back_up(depot, **spec):
    """The claim `data` holds "old data" in the backup, and "new data" now."""
    await depot.client.create(depot.shop.claim_manifest())
    await depot.shop.write("data", "old data")
    backup = await depot.back_up(**spec)
    await depot.shop.write("data", "new data")
    await depot.is_tidy()
    return backup


async def test_a_snapshot_is_used_while_it_works_and_the_bucket_after_a_time_out_or_a_lasting_error(depot, site):
    shop = depot.shop
    await shop.add_storage_class()
    await add_web(shop)
    async with site.running():
        await back_up(depot)
        assert (await shop.replace("first")).status.volumes[0].reason == ""

        shop.driver.is_stalled = True
        await site.start_restore(site.admin, "pending", namespaceMapping={site.shop: site.copy})
        await shop.says("to fill its volume", "pending")
        assert depot.movers.operations() == ["backup"]
        site.cluster.clock.advance(PATIENCE)
        restore = await depot.ends(ApplicationRestore, "pending")
        assert await shop.read(namespace=site.copy) == "old data"
        (warning,) = await site.cluster.eventually(lambda: site.cluster.events(restore, "RestoringFromBucket"))
        assert "lasted 5 minutes" in warning["message"]
        await depot.is_tidy()
        await shop.is_tidy("old data", "old data")


async def test_a_claim_is_replaced_from_the_bucket_within_a_minute_of_its_snapshots_error(depot, site):
    shop = depot.shop
    await shop.add_storage_class()
    await add_web(shop)
    async with site.running():
        await back_up(depot)
        shop.lose_snapshot()
        await shop.start_replacing()
        await shop.says(NOT_FOUND)
        depot.movers.is_paused = True
        site.cluster.clock.advance(50)
        await shop.says("restoring from the bucket")
        assert (await shop.read(), await replicas(shop)) == ("new data", 3)  # fill first
        depot.movers.is_paused = False
        await depot.ends(ApplicationRestore, "restore")
        assert (await shop.read(), await replicas(shop)) == ("old data", 3)
        await depot.is_tidy()
        await shop.is_tidy("old data")


async def test_damage_is_found_by_verify_and_a_restore_of_it_fails_and_keeps_the_claim(depot, site):
    shop = depot.shop
    await shop.add_storage_class()
    await shop.client.create(shop.claim_manifest())
    await shop.write("data", "".join(map(str, range(9000))))
    async with site.running() as manager:
        backup = await depot.back_up(options={KEEP_SNAPSHOTS: "no"})
        before = await shop.write("data", "new data")
        sample = await depot.verify(backup, "10")
        assert (sample.result, sample.message) == (
            "Verified",
            "read its objects, and a sample of 10% of the data of 1 volumes",
        )

        depot.damage()
        found = await depot.verify(backup)
        assert (found.result, list(found.damaged)) == ("Damaged", [f"{site.shop}/data"])
        labels = {"namespace": site.admin, "name": "backup", "result": "Damaged"}
        await site.cluster.eventually(
            lambda: manager.registry.get_sample_value("snapctl_backup_verified_timestamp_seconds", labels)
        )
        assert (await depot.verify(backup, "many")).result == "Damaged"  # nothing less than a whole read takes it back

        await shop.start_replacing()
        assert (
            "the data in the bucket is damaged"
            in (await depot.ends(ApplicationRestore, "restore", "Failed")).status.reason
        )
        assert await shop.bound() == before
        await depot.is_tidy()
        await shop.is_tidy("new data")


async def test_a_class_that_waits_for_a_consumer_gets_its_volume_where_the_workload_can_run(depot, site):
    shop, nodes = depot.shop, []
    await shop.add_storage_class(volume_binding_mode="WaitForFirstConsumer")
    await site.add_claim(content=b"old data")
    workload = deployment("web", site.shop)
    workload["spec"]["template"]["spec"] |= {
        "nodeSelector": {"disk": "fast"},
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
    }
    await site.client.create(workload)

    async def add_node(name, disk):
        labels = {"labels": {HOSTNAME: f"{site.admin}-{name}", "disk": disk}}
        node = await site.client.create(manifest("v1", "Node", f"{site.admin}-{name}", metadata=labels))
        nodes.append(await site.client.patch(node, {"spec": {"taints": None}}))

    async with site.running():
        await depot.back_up()
        # Another driver's class, so the snapshot is of no use.
        spec = {
            "namespaceMapping": {site.shop: site.copy},
            "storageClassMapping": {site.storage_class: shop.storage_class},
        }
        try:
            await add_node("a", "slow")
            assert "no node suits" in (await site.restore(site.admin, "nowhere", "Failed", **spec)).status.reason
            await add_node("b", "fast")
            await site.start_restore(site.admin, **spec)
            await depot.ends(ApplicationRestore, "restore")
        finally:
            for node in nodes:
                await site.client.delete(node)
    claim = await site.client.get(Claim, "data", site.copy)
    assert (claim.class_name, await shop.read(namespace=site.copy)) == (shop.storage_class, "old data")
    assert named_node(await site.client.get(Volume, claim.spec.volume_name)) == f"{site.admin}-b"


async def test_a_class_that_needs_the_claims_name_is_refused_before_anything_changes(depot, site):
    await depot.shop.add_storage_class(parameters=OWN_NAME)
    await site.add_claim()
    async with site.running():
        await depot.back_up()
        mapping = {site.storage_class: depot.shop.storage_class}
        restore = await site.restore(site.admin, outcome="Failed", replacePolicy="Delete", storageClassMapping=mapping)
    assert "has the claim's name or namespace in a parameter" in restore.status.reason


async def crash_until(site, is_done):
    """Run the controllers again and again, and let each run make only a few writes."""
    relay = await site.cluster.relay()
    client = await site.cluster.connect(via=relay)
    for allowed in cycle((1, 2, 1, 3, 1, 5)):
        writes = []

        def is_refused(request, writes=writes, allowed=allowed):
            if request.is_write and request.resource != "events":
                writes.append(request)
            return len(writes) > allowed and request.verb != "watch"

        async def has_crashed_or_is_done(writes=writes, allowed=allowed):
            return len(writes) > allowed or await is_done()

        relay.heal()
        relay.fail(500, when=is_refused)
        async with site.running(client=client):
            await site.cluster.eventually(has_crashed_or_is_done, timeout=support.PATIENCE)
        if await is_done():
            return


@pytest.mark.timeout(600)
async def test_a_backup_a_restore_and_a_deletion_survive_a_crash_after_every_few_writes(depot, site):
    site.namespaces = [site.admin, site.shop, depot.namespace]  # each is listed anew at some fifty restarts
    shop = depot.shop
    await shop.add_storage_class(reclaim_policy="Retain")
    await add_web(shop)
    await shop.client.create(shop.claim_manifest())
    await shop.write("data", "old data")

    async def is_over(kind, name):
        found = await site.client.find(kind, name)
        is_final = found is None or (
            found.status and found.status.stage == "Final" and not found.metadata.deletion_timestamp
        )
        return is_final and not await depot.leftovers() and not (found and shop.driver.snapshots)

    await depot.start_backup(options={KEEP_SNAPSHOTS: "false"})
    await crash_until(site, lambda: is_over(ApplicationBackup, "backup"))
    backup = await site.final(ApplicationBackup, "backup", site.admin)
    await shop.write("data", "new data")
    await shop.start_replacing()
    await crash_until(site, lambda: is_over(ApplicationRestore, "restore"))
    await site.final(ApplicationRestore, "restore", site.admin)
    assert (await shop.read(), await replicas(shop)) == ("old data", 3)
    await site.client.delete(backup)
    await crash_until(site, lambda: is_over(ApplicationBackup, "backup"))
    assert depot.movers.operations() == ["backup", "restore", "forget"]
    assert depot.files("data") == []
    await shop.is_tidy("old data", "new data")
