"""A rollback puts the data back, keeps all else about the claim, and can be undone."""

import pytest

from snapctl_controllers.api.backups import STORK_VERSION
from snapctl_controllers.api.keys import RESTORED_BY, SELECTED_NODE, SNAPSHOT_SET
from snapctl_controllers.api.rollbacks import VolumeSnapshotRestore
from snapctl_controllers.api.storage import Volume
from snapctl_controllers.common.kinds import POD
from tests.snapctl_controllers.backup.support import manifest
from tests.snapctl_controllers.rollback.support import HOLD, STATEFUL_SET, workload
from tests.support.local_driver import nodes  # noqa: F401
from tests.support.storage import RAW_CLAIM, SIZE, built_in, from_snapshot


def undoing(rollback):
    return {"pvcs": {each.pvc: each.safety_snapshot for each in rollback.status.volumes}}


@pytest.mark.usefixtures("workload_controllers")
async def test_the_last_write_of_a_stopping_pod_is_in_the_safety_snapshot(app, cluster):
    await app.add_claims("data")
    await app.add_web("data")
    pod, *_ = await cluster.eventually(app.pods)
    await app.change(pod, {"metadata": {"finalizers": [HOLD]}})
    app.driver.is_stalled = True
    await app.start()
    assert (await app.says("to fill its")).status.status == "Pending"
    assert await app.replicas() == 2
    app.driver.is_stalled = False
    assert (await app.says(f"waiting for pod {app.name}/{pod['metadata']['name']}")).status.status == "Staged"
    assert (await app.replicas(), await app.safety_snapshots()) == (0, [])
    await app.write("data", "last words")
    await app.change(pod, {"metadata": {"finalizers": None}})
    rollback = await app.ends()
    assert (await app.read(), await app.replicas()) == ("old data", 2)
    (entry,), (safety,) = rollback.status.volumes, await app.safety_snapshots()
    assert (entry.pvc, entry.namespace, entry.snapshot, entry.status) == ("data", app.name, "data", "Successful")
    assert (entry.volume, entry.safety_snapshot) == ((await app.bound()).spec.volume_name, safety.metadata.name)
    await app.is_tidy("old data")

    await app.client.delete(rollback)
    await cluster.wait_gone(VolumeSnapshotRestore, "back")
    await app.roll_back(**undoing(rollback))
    await app.is_tidy("last words")
    assert len({each.metadata.labels[SNAPSHOT_SET] for each in await app.safety_snapshots()}) == 2


@pytest.mark.usefixtures("workload_controllers")
async def test_the_claims_of_a_stateful_set_whose_pods_are_not_ready_go_back_together(app, cluster):
    await app.add_claims("data-db-0", "data-db-1")
    template = {"metadata": {"name": "data"}, "spec": SIZE | {"storageClassName": app.storage.unique("csi")}}
    await app.client.create(workload("StatefulSet", "db", volumeClaimTemplates=[template]))
    first = await cluster.wait_for(POD, "db-0")
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    await app.change(first, {"status": ready}, subresource="status")
    await cluster.wait_for(POD, "db-1")
    await app.change(first, {"status": {"conditions": []}}, subresource="status")
    name = "a-long-name." * 20 + "end"
    await app.roll_back(name, pvcs={"data-db-0": "data-db-0", "data-db-1": "data-db-1"})
    assert [await app.read(f"data-db-{n}") for n in (0, 1)] == ["old data-db-0", "old data-db-1"]
    assert await app.replicas("db", STATEFUL_SET) == 2
    await cluster.wait_for(POD, "db-0", lambda it: it["metadata"]["uid"] != first["metadata"]["uid"])
    one, other = (each.metadata.labels[SNAPSHOT_SET] for each in await app.safety_snapshots())
    assert one == other and one.startswith("before-a-long-name")


async def test_the_claim_keeps_its_spec_metadata_and_a_size_that_has_grown(app):
    await app.add_claims("seed")
    owner = await app.client.create(manifest("v1", "ConfigMap", "owner"))
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]}
    metadata = {"labels": {"app": "db"}, "annotations": {"note": "mine"}, "ownerReferences": [reference]}
    (claim,) = await app.add_claims("data", metadata=metadata, **from_snapshot("seed"))
    storage_class = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": claim.class_name}}
    await app.client.patch(storage_class, {"allowVolumeExpansion": True})
    await app.change(claim, {"spec": {"resources": {"requests": {"storage": "3Gi"}}}})
    before = await app.client.get(RAW_CLAIM, "data")
    rollback = await app.roll_back()
    after = await app.client.get(RAW_CLAIM, "data")
    assert after["spec"] == before["spec"] | {"volumeName": rollback.status.volumes[0].volume} != before["spec"]
    assert (after["metadata"]["labels"], after["metadata"]["ownerReferences"]) == ({"app": "db"}, [reference])
    assert after["metadata"]["annotations"].items() >= {"note": "mine", RESTORED_BY: rollback.metadata.uid}.items()
    assert await app.read() == "old data"


async def test_a_snapshot_that_is_larger_than_the_claim_asks_for_gets_a_volume_that_fits(app):
    await app.add_claims("data")
    await app.storage.report(await app.storage.content_of("data"), restoreSize=5 * 2**30)
    await app.roll_back()
    claim = await app.client.get(RAW_CLAIM, "data")
    assert (claim["spec"]["resources"], claim["status"]["capacity"]) == (SIZE["resources"], {"storage": str(5 * 2**30)})


async def test_claims_that_are_filled_in_place_and_staged_go_back_together(app):
    await app.add_claims("data")
    await app.add_claims("logs", storage_class="in-place")
    await app.add_web("data", "logs")
    await app.roll_back(pvcs={"data": "data", "logs": "logs"})
    assert (await app.read("data"), await app.read("logs")) == ("old data", "old logs")
    await app.is_tidy("old data", "old logs")


async def test_finished_pods_do_not_block_it_and_a_workload_at_zero_stays_there(app):
    await app.add_claims("data", "logs")
    await app.client.create(workload("Deployment", "web", "data", replicas=0))
    await app.add_pod("done", phase="Succeeded")
    await app.add_pod("elsewhere", "logs", phase="Failed")
    await app.roll_back()
    assert [each["metadata"]["name"] for each in await app.pods()] == ["elsewhere"]
    assert (await app.read(), await app.replicas()) == ("old data", 0)


async def test_the_local_driver_undoes_a_rollback_after_the_old_volume_has_gone(nodes, storage, cluster):  # noqa: F811
    async def roll_back(name, **spec):
        await cluster.client.create(manifest(STORK_VERSION, "VolumeSnapshotRestore", name, spec=spec))
        return await cluster.wait_for(VolumeSnapshotRestore, name, lambda it: it.status.status == "Successful")

    await cluster.install(*built_in("rollback"))
    await nodes.add_storage_class("waiting", volume_binding_mode="WaitForFirstConsumer")
    async with nodes.running(), cluster.running(*built_in("rollback"), resync=0):
        claim = await nodes.add_claim(storage_class="waiting")
        await storage.change(claim, {"metadata": {"annotations": {SELECTED_NODE: nodes.name()}}})
        old = await nodes.path()
        (old / "table").write_text("yesterday")
        await storage.add_snapshot()
        await storage.ready()
        (old / "table").write_text("today")
        rollback = await roll_back("back", sourceName="snap")
        assert (await nodes.path() / "table").read_text() == "yesterday"
        await cluster.wait_gone(Volume, old.name)
        assert not old.exists()
        await roll_back("undo", sourceName=rollback.status.volumes[0].safety_snapshot)
        assert (await nodes.path() / "table").read_text() == "today"
