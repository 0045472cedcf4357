"""Whatever goes wrong midway, the claims end up all old or all new, and the workloads run again."""

import pytest

from snapctl import Key
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.keys import SWAP_OWNER
from snapctl_controllers.api.rollbacks import VolumeSnapshotRestore
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.common.kinds import NAMESPACE, POD
from snapctl_controllers.common.progress import STAGE_TIMEOUT
from snapctl_controllers.rollback.state import FILL_TIMEOUT
from snapctl_controllers.volumes.filling import ERROR_GRACE
from tests.snapctl_controllers.rollback.support import BOTH, HOLD, deleting, deleting_claim
from tests.support.csi import NOT_FOUND

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("how", ["error", "timeout", "scaled up", "scaled up and down", "a pod", "deleted"])
async def test_nothing_is_swapped_without_safety_snapshots_of_data_at_rest(app, cluster, how):
    claims = await app.add_claims("data", "logs")
    await app.add_web("data", "logs")
    app.driver.takes_snapshots = False
    await app.start(**BOTH)
    rollback = await app.says("waiting for the safety snapshot")
    assert await app.replicas() == 0
    if how == "error":
        content = await app.storage.content_of((await app.safety_snapshots())[0].metadata.name)
        await app.storage.report(content, error={"message": "the pool is full", "time": cluster.clock.now()})
        await app.says("the pool is full")
        cluster.clock.advance(ERROR_GRACE)
        await app.ends("Failed", "its safety snapshot failed")
    elif how == "timeout":
        cluster.clock.advance(STAGE_TIMEOUT)
        await app.ends("Failed", "that took too long")
    elif how == "deleted":
        await app.client.delete(rollback)
        await cluster.wait_gone(VolumeSnapshotRestore, "back")
    elif how == "a pod":
        await app.add_pod("debug", "logs")
        await app.ends("Failed", f"pod {app.name}/debug began to use")
        assert len(await app.pods()) == 1
    else:
        await app.scale(5)
        if how == "scaled up and down":
            await app.scale(0)
        await app.ends("Failed", f"Deployment {app.name}/web")
    assert await app.replicas() in {"scaled up": [5], "scaled up and down": [2, 5]}.get(how, [2])
    assert await app.safety_snapshots() == []
    await app.is_untouched(*claims)


async def test_a_workload_that_ran_while_the_controller_was_down_makes_the_swap_go_back(idle_app):
    app = idle_app
    await app.add_claims("data", "logs")
    await app.add_web("data", "logs")
    async with app.stopping_at(deleting_claim("logs")):
        await app.start(**BOTH)
    await app.cluster.wait_gone(Claim, "data")
    await app.scale(1)
    await app.write("logs", "written after the safety snapshot")
    await app.scale(0)
    async with app.running():
        rollback = await app.ends("Failed", "was changed while it was stopped")
    assert (await app.read("data"), await app.replicas()) == ("new data", 2)
    await app.is_tidy("new data", "written after the safety snapshot")
    assert all(each.safety_snapshot and each.status == "Failed" for each in rollback.status.volumes)


async def test_an_undoing_that_is_held_up_is_reported_at_its_deadline_and_goes_on(idle_app, cluster):
    app = idle_app
    await app.add_claims("data")
    await app.add_web("data")
    async with app.stopping_at(deleting_claim("data")):
        await app.start()
    pod = await app.add_pod("debug")
    await app.client.delete(await app.bound(), propagation="Orphan")  # as if the pod had come just before our delete
    async with app.running():
        assert (await app.says(f"pod {app.name}/debug still uses it")).status.status == "InProgress"
        cluster.clock.advance(STAGE_TIMEOUT)
        await app.until(lambda it: it.status.status == "Failed")
        assert await app.replicas() == 0
        await app.client.delete(await app.client.get(POD, Key.of(pod)))
        await app.ends("Failed", "began to use")
    assert await app.read() == "new data"
    await app.is_tidy("new data")


async def test_a_refusal_is_not_waited_out_while_the_workloads_are_stopped(idle_app):
    app = idle_app
    await app.add_claims("data", "logs")
    await app.add_web("data", "logs")
    async with app.forbidding(deleting_claim("logs")):
        await app.start(**BOTH)
        await app.ends("Failed", f"PersistentVolumeClaim {app.name}/logs")
    assert (await app.read("data"), await app.read("logs")) == ("new data", "new logs")
    await app.is_tidy("new data", "new logs")


async def test_a_safety_snapshot_that_may_not_be_deleted_does_not_keep_the_workloads_stopped(idle_app, cluster):
    app = idle_app
    (claim,) = await app.add_claims("data")
    await app.add_web("data")
    app.driver.takes_snapshots = False
    async with app.forbidding(deleting("volumesnapshots")):
        await app.start()
        await app.says("waiting for the safety snapshot")
        cluster.clock.advance(STAGE_TIMEOUT)
        rollback = await app.ends("Failed", "that took too long")
        (safety,) = await app.safety_snapshots()
        assert safety.metadata.name in (await app.storage.event(rollback, "SnapshotFlawed"))["message"]
    await app.is_untouched(claim)


async def test_a_pod_that_does_not_stop_fails_it_in_time(app, cluster):
    (claim,) = await app.add_claims("data")
    await app.add_web("data")
    await app.client.delete(await app.add_pod("stuck", finalizers=[HOLD]))
    await app.start()
    await app.says("stuck to stop")
    cluster.clock.advance(STAGE_TIMEOUT)
    await app.ends("Failed", "stuck to stop; that took too long")
    await app.is_untouched(claim)


@pytest.mark.parametrize("storage_class", ["csi", "in-place"])
async def test_one_snapshot_that_cannot_be_read_leaves_every_claim_its_data(app, cluster, storage_class):
    await app.add_claims("data", "logs", storage_class=storage_class)
    await app.add_web("data", "logs")
    del app.driver.snapshots[(await app.storage.content_of("logs")).status.snapshot_handle]
    await app.start(**BOTH)
    await app.says(NOT_FOUND)
    assert await app.replicas() == (2 if storage_class == "csi" else 0)
    cluster.clock.advance(ERROR_GRACE)
    await app.ends("Failed", NOT_FOUND)
    assert (await app.read("data"), await app.read("logs")) == ("new data", "new logs")
    await app.is_tidy("new data", "new logs")


async def test_an_edited_spec_and_a_snapshot_that_is_replaced_after_the_filling_change_nothing(idle_app, cluster):
    app = idle_app
    await app.add_claims("data", "logs")
    async with app.stopping_at(deleting_claim("data")):
        await app.start()
    await app.change(await app.until(bool), {"spec": {"sourceName": "logs"}})
    await app.client.delete(await app.storage.ready("data"))
    await cluster.wait_gone(VolumeSnapshot, "data")
    await app.storage.add_snapshot("data", claim="logs")
    async with app.running():
        await app.ends()
    await app.is_tidy("old data", "new logs")


@pytest.mark.parametrize("how", ["replaced", "deleted", "claim deleted", "timeout"])
async def test_it_fails_if_what_it_began_with_has_gone_before_the_filling(idle_app, cluster, how):
    app = idle_app
    await app.add_claims("data")
    async with app.stopping_at(lambda it: (it.verb, it.resource) == ("create", "persistentvolumeclaims")):
        await app.start()
    if how == "claim deleted":
        await app.client.delete(await app.bound())
        await cluster.wait_gone(Claim, "data")
    elif how == "timeout":
        app.driver.is_stalled = True
        cluster.clock.advance(FILL_TIMEOUT)
    else:
        await app.client.delete(await app.storage.ready("data"))
        await cluster.wait_gone(VolumeSnapshot, "data")
        if how == "replaced":
            await app.storage.add_snapshot("data")
    texts = {"claim deleted": "it does not exist", "timeout": "took too long"}
    async with app.running():
        await app.ends("Failed", texts.get(how, f"snapshot data was {how}"))
    await app.is_tidy(*([] if how == "claim deleted" else ["new data"]))


async def test_a_claim_that_grows_after_its_volume_is_filled_is_not_shrunk(idle_app):
    app = idle_app
    (claim,) = await app.add_claims("data")
    async with app.stopping_at(deleting_claim("data")):
        await app.start()
    storage_class = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": claim.class_name}}
    await app.client.patch(storage_class, {"allowVolumeExpansion": True})
    await app.change(claim, {"spec": {"resources": {"requests": {"storage": "3Gi"}}}})
    async with app.running():
        await app.ends("Failed", "it was enlarged")
    await app.is_untouched(claim)


async def test_a_safety_snapshot_that_is_deleted_before_the_swap_stops_it(idle_app):
    app = idle_app
    (claim,) = await app.add_claims("data")
    async with app.stopping_at(deleting_claim("data")):
        await app.start()
    await app.client.delete(*await app.safety_snapshots())
    async with app.running():
        await app.ends("Failed", "its safety snapshot was deleted")
    await app.is_untouched(claim)


async def test_deleting_it_between_two_claims_gives_both_their_old_volumes(idle_app, cluster):
    app = idle_app
    await app.add_claims("data", "logs")
    await app.add_web("data", "logs")
    async with app.stopping_at(deleting_claim("logs")):
        await app.start(**BOTH)
    await app.client.delete(await app.until(bool))
    async with app.running():
        await cluster.wait_gone(VolumeSnapshotRestore, "back")
    assert (await app.read("data"), await app.read("logs")) == ("new data", "new logs")
    await app.is_tidy("new data", "new logs")


async def test_deleting_its_namespace_midway_ends_it_and_keeps_the_old_volume(idle_app, cluster):
    app = idle_app
    (claim,) = await app.add_claims("data")
    async with app.stopping_at(deleting_claim("data")):
        await app.start()
    await app.client.delete(await app.client.get(NAMESPACE, app.name))
    await cluster.wait_gone(Claim, "data", timeout=60)
    async with app.running(client=app.client):  # no account can be made in that namespace
        await cluster.wait_gone(NAMESPACE, app.name, timeout=60)
    volume = await app.client.get(Volume, claim.spec.volume_name)
    assert volume.spec.persistent_volume_reclaim_policy == "Retain" and SWAP_OWNER not in volume.metadata.labels
    assert app.driver.volumes[volume.metadata.name] == b"new data"
