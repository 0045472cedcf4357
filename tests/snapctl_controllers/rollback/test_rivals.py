"""Rollbacks and restores that want the same claim or workload take turns."""

import pytest

from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.backups import ApplicationRestore
from snapctl_controllers.api.keys import ROLLBACK, SWAP_OWNER
from snapctl_controllers.api.rollbacks import VolumeSnapshotRestore
from tests.snapctl_controllers.backup.conftest import site  # noqa: F401
from tests.snapctl_controllers.backup.support import manifest
from tests.snapctl_controllers.volumes.conftest import shop  # noqa: F401
from tests.support.schedules import STORK
from tests.support.storage import built_in

pytestmark = pytest.mark.slow


async def release_safety_snapshots(app):
    app.driver.takes_snapshots = True
    for snapshot in await app.safety_snapshots():
        await app.change(await app.storage.content_of(snapshot.metadata.name), {"metadata": {"labels": {"wake": "up"}}})


@pytest.mark.parametrize(("source", "wait"), [("data", "which is replacing"), ("logs", "that has stopped Deployment")])
async def test_a_second_rollback_waits_for_the_claim_or_the_workload_of_the_first(app, source, wait):
    await app.add_claims("data", "logs")
    await app.add_web("data", "logs")
    app.driver.takes_snapshots = False
    await app.start("first")
    await app.says("waiting for the safety snapshot", "first")
    await app.start("second", sourceName=source)
    await app.says(wait, "second")
    await release_safety_snapshots(app)
    await app.ends(name="first")
    app.cluster.clock.advance(5)
    await app.ends(name="second")
    assert await app.replicas() == 2
    await app.is_tidy("old data", "new logs" if source == "data" else "old logs")


async def test_rollbacks_that_begin_at_once_leave_claims_of_one_moment(idle_app):
    app = idle_app
    await app.add_claims("data", "logs")
    await app.add_web("data", "logs")
    await app.start("straight", pvcs={"data": "data", "logs": "logs"})
    await app.start("crossed", pvcs={"data": "logs", "logs": "data"})
    async with app.running():
        ended = [
            await app.until(lambda it: it.status and ROLLBACK not in it.metadata.finalizers, name)
            for name in ("straight", "crossed")
        ]
    assert any(each.status.status == "Successful" for each in ended), ended
    assert all(each.status.status == "Successful" or "is replacing it too" in each.status.reason for each in ended)
    await app.is_tidy("old data", "old logs")


async def test_a_swap_whose_rollback_was_forced_away_is_refused_by_name(idle_app):
    app = idle_app
    (claim,) = await app.add_claims("data")
    async with app.stopping_at(lambda it: (it.verb, it.resource) == ("create", "volumesnapshots")):
        await app.start("gone")
    await app.storage.force_delete(await app.until(bool, "gone"))
    async with app.running():
        await app.refuses(f"in volume {claim.spec.volume_name}; remove that volume's label {SWAP_OWNER}")


async def test_a_restore_waits_for_a_rollback_and_no_backup_holds_one(shop, site, cluster):  # noqa: F811
    await cluster.install(*built_in("rollback"))
    await shop.add_storage_class()
    await shop.back_up("data")
    spec = {"source": {"persistentVolumeClaimName": "data"}}
    await shop.client.create(manifest("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "noon", shop.name, spec=spec))
    await cluster.wait_for(VolumeSnapshot, "noon", lambda it: it.ready, namespace=shop.name)

    async def until(condition):
        return await cluster.wait_for(VolumeSnapshotRestore, "back", condition, namespace=shop.name)

    shop.driver.takes_snapshots = False
    async with site.running_only(["rollback"]):
        await shop.client.create(
            manifest(STORK, "VolumeSnapshotRestore", "back", shop.name, spec={"sourceName": "noon"})
        )
        await until(lambda it: "safety snapshot" in it.status.reason)
        await shop.start_replacing()
        await shop.says(f"waiting for VolumeSnapshotRestore {shop.name}/back")
        shop.driver.takes_snapshots = True
        for content in await shop.client.list(VolumeSnapshotContent):
            await shop.client.patch(content, {"metadata": {"labels": {"wake": "up"}}})
        await site.final(ApplicationRestore, "restore", site.admin, "Successful")
        await until(lambda it: it.status.status == "Successful")
    await shop.is_tidy("old data")
    kinds = {each.kind for each in (await site.back_up(site.admin, "later")).status.resources}
    assert "PersistentVolumeClaim" in kinds and "VolumeSnapshotRestore" not in kinds
