"""Replacing claims: nothing is destroyed until what replaces it is known to be good."""

import asyncio
from datetime import timedelta

import pytest

from snapctl import Controller, Key, owner_reference, to_json, untyped
from snapctl_controllers.api.backups import ApplicationRestore
from snapctl_controllers.api.keys import HOSTNAME, SELECTED_NODE, SWAP_OWNER
from snapctl_controllers.api.storage import Claim, Node, Volume
from snapctl_controllers.common.nodes import named_node
from snapctl_controllers.volumes.live import LiveObjects
from tests.snapctl_controllers.backup.support import deployment, manifest
from tests.support.kube_controllers import running_kube_controllers
from tests.support.schedules import STORK
from tests.support.storage import SIZE

POD, STATEFUL_SET = untyped("v1", "Pod"), untyped("apps/v1", "StatefulSet")
HOLD = "example.com/hold"
# With this parameter a claim cannot be filled under another name, so it is filled in place, as under a full quota.
OWN_NAME = {"csi.storage.k8s.io/provisioner-secret-name": "${pvc.name}"}


@pytest.mark.parametrize(("policy", "left"), [("Delete", []), ("Retain", ["new data"])])
async def test_the_old_volume_gets_its_own_policy_back_and_the_claim_keeps_its_owner(shop, policy, left):
    await shop.add_storage_class(reclaim_policy=policy)
    owner = await shop.client.create(deployment("web", shop.name))
    metadata = {"labels": {"app": "web"}, "ownerReferences": [to_json(owner_reference(owner))]}
    (old,) = await shop.back_up("data", metadata=metadata)
    restore = await shop.replace()
    new = await shop.bound()
    assert await shop.read() == "old data"
    assert [each.restore_volume for each in restore.status.volumes] == [new.spec.volume_name]
    assert (new.metadata.labels, await shop.policy_of(new)) == (old.metadata.labels, policy)
    assert [each.uid for each in new.metadata.owner_references] == [owner["metadata"]["uid"]]
    await shop.is_tidy("old data", *left)


@pytest.mark.parametrize("lists_snapshots", [False, True])
async def test_live_data_survives_a_snapshot_that_the_storage_has_lost(shop, lists_snapshots):
    await shop.add_storage_class()
    before = await shop.back_up("data", "log")
    shop.lose_snapshot("log")
    shop.driver.lists_snapshots = lists_snapshots
    await shop.start_replacing()
    restore = await shop.fails_for_want_of_its_snapshot()
    assert restore.status.reason.startswith(f"claim {shop.name}/log: ")
    assert {each.status for each in restore.status.volumes} == {"Failed"}
    assert [await shop.bound(each.metadata.name) for each in before] == before
    await shop.is_tidy("new data", "new log")
    assert set(shop.driver.asked_with_class) == {shop.storage_class}  # which gives the driver its list secret


async def test_a_new_claim_that_cannot_be_filled_is_no_success_and_does_not_stay_pending(shop, site):
    await shop.add_storage_class()
    await shop.back_up("data")
    shop.lose_snapshot()
    await site.start_restore(site.admin, namespaceMapping={shop.name: site.copy})
    await shop.fails_for_want_of_its_snapshot()
    await shop.cluster.wait_gone(Claim, "data", namespace=site.copy)


async def test_under_a_full_quota_claims_are_replaced_or_get_their_old_volumes_back(shop, cluster):
    await shop.add_storage_class()
    await shop.back_up("data", "log")
    with running_kube_controllers(cluster, "resourcequota"):
        await shop.add_quota(**{"persistentvolumeclaims": "2", "requests.storage": "2Gi"})
        await shop.replace("first")
        assert [await shop.read(name) for name in ("data", "log")] == ["old data", "old log"]

        before = [await shop.write(name, f"newer {name}") for name in ("data", "log")]
        shop.lose_snapshot("log")
        await shop.start_replacing()
        await shop.fails_for_want_of_its_snapshot()
        for old in before:
            claim = await shop.bound(old.metadata.name)
            assert (claim.spec.volume_name, await shop.policy_of(claim)) == (old.spec.volume_name, "Delete")
    await shop.is_tidy("newer data", "newer log")


async def test_with_wait_for_first_consumer_the_volume_is_filled_on_the_old_volumes_node(shop, site):
    names = [f"{site.admin}-{each}" for each in "ab"]
    for name in names:
        await shop.client.create(manifest("v1", "Node", name, metadata={"labels": {HOSTNAME: name}}))
    try:
        await shop.add_storage_class(volume_binding_mode="WaitForFirstConsumer")
        await shop.back_up("data", metadata={"annotations": {SELECTED_NODE: names[1]}})
        await shop.replace()
        assert await shop.read() == "old data"
        assert named_node(await shop.client.get(Volume, (await shop.bound()).spec.volume_name)) == names[1]
    finally:
        for name in names:
            await shop.client.delete(await shop.client.get(Node, name))

    # A copy waits for its first pod, and until then nothing is known of its data.
    await site.start_restore(site.admin, "copy", namespaceMapping={shop.name: site.copy})
    await shop.cluster.wait_for(ApplicationRestore, "copy", lambda it: it.status.stage == "Applications")
    await shop.says("first pod", "copy")
    shop.cluster.clock.advance(15)
    copy = await site.final(ApplicationRestore, "copy", site.admin, "PartialSuccess")
    assert copy.status.reason.startswith("1 of 1 volumes were not restored")
    claim = await shop.client.get(Claim, "data", site.copy)
    await shop.change(claim, {"metadata": {"annotations": {SELECTED_NODE: names[0]}}})
    assert await shop.read(namespace=site.copy) == "old data"


@pytest.mark.parametrize("when_scaled", ["Retain", "Delete"])
async def test_a_running_stateful_set_comes_back_on_the_restored_data(shop, cluster, site, when_scaled):
    await shop.add_storage_class()
    workload = deployment("db", shop.name) | {"kind": "StatefulSet"}
    workload["spec"]["template"]["spec"] |= {"nodeName": "node", "terminationGracePeriodSeconds": 0}
    workload["spec"] |= {
        "replicas": 2,
        "podManagementPolicy": "Parallel",
        "persistentVolumeClaimRetentionPolicy": {"whenScaled": when_scaled, "whenDeleted": "Delete"},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": shop.claim_manifest()["spec"]}],
    }
    names = ["data-db-0", "data-db-1"]
    with running_kube_controllers(cluster, "statefulset"):
        await shop.client.create(workload)
        for name in names:
            await shop.write(name, f"old {name}")
        await site.back_up(site.admin)
        for name in names:
            await shop.write(name, f"new {name}")
        before = await cluster.wait_for(POD, "db-1", namespace=shop.name)
        await shop.replace()
        assert [await shop.read(name) for name in names] == [f"old {name}" for name in names]
        await cluster.wait_for(
            POD, "db-1", lambda it: it["metadata"]["uid"] != before["metadata"]["uid"], namespace=shop.name
        )
    after = await shop.client.get(STATEFUL_SET, "db", shop.name)
    assert (after["spec"]["replicas"], after["metadata"].get("labels", {})) == (2, {})
    await shop.is_tidy(*(f"old {name}" for name in names))


def git_ops(shop, monkeypatch, times):
    """A controller that creates the claim again, empty, the moment that it is gone."""
    made, gap, create_claim = [], asyncio.Lock(), LiveObjects.create_claim

    async def create_after_the_tool(live, claim):
        async with gap:
            await create_claim(live, claim)

    monkeypatch.setattr(LiveObjects, "create_claim", create_after_the_tool)

    async def sync(claim, ctx):
        if claim.metadata.deletion_timestamp and list(claim.metadata.finalizers) == [HOLD]:
            async with gap:
                await ctx.change_finalizers(remove=[HOLD])
                if len(made) < times:
                    made.append(await ctx.client.create(shop.claim_manifest(finalizers=[HOLD])))

    return made, shop.cluster.running(Controller(Claim, sync, name="git-ops"), namespaces=[shop.name])


@pytest.mark.parametrize("parameters", [{}, OWN_NAME], ids=["staged", "in place"])
async def test_a_claim_that_is_created_again_in_the_gap_loses_no_data(shop, monkeypatch, parameters):
    await shop.add_storage_class(parameters=parameters)
    await shop.back_up("data", metadata={"finalizers": [HOLD]})
    made, running = git_ops(shop, monkeypatch, times=1)
    async with running:
        await shop.replace()
    assert made
    assert await shop.read() == "old data"


async def test_a_tool_that_always_wins_the_gap_ends_up_with_the_old_volume(shop, monkeypatch):
    await shop.add_storage_class(parameters=OWN_NAME)
    await shop.back_up("data", metadata={"finalizers": [HOLD]})
    _, running = git_ops(shop, monkeypatch, times=100)
    async with running:
        assert "something keeps creating it" in (await shop.replace(outcome="Failed")).status.reason
    assert await shop.read() == "new data"


async def test_deleting_a_restore_in_the_gap_gives_the_claim_its_old_volume_back(shop, site):
    await shop.add_storage_class(parameters=OWN_NAME)
    workload = deployment("web", shop.name)
    workload["spec"]["template"]["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    workload = await shop.client.create(workload)
    (old,) = await shop.back_up("data")
    shop.driver.is_stalled = True
    await shop.start_replacing()
    await shop.cluster.wait_for(Claim, "data", lambda it: it.restores_from, namespace=shop.name)
    kind, key = untyped("apps/v1", "Deployment"), Key.of(workload)
    assert (await shop.client.get(kind, key))["spec"]["replicas"] == 0

    await site.delete(await shop.client.get(ApplicationRestore, "restore"))
    claim = await shop.bound()
    assert (claim.spec.volume_name, await shop.policy_of(claim)) == (old.spec.volume_name, "Delete")
    after = await shop.client.get(kind, key)
    assert after["spec"]["replicas"] == 3
    assert SWAP_OWNER not in after["metadata"].get("labels", {})
    await shop.is_tidy("new data")


async def test_an_idle_volume_that_kubernetes_binds_instead_is_not_taken_for_the_data(shop):
    await shop.add_storage_class()
    (old,) = await shop.back_up("data")
    spec = {
        "capacity": SIZE["resources"]["requests"],
        "accessModes": SIZE["accessModes"],
        "storageClassName": shop.storage_class,
        "persistentVolumeReclaimPolicy": "Delete",
        "csi": {"driver": shop.driver.name, "volumeHandle": "idle"},
    }
    await shop.client.create(manifest("v1", "PersistentVolume", shop.storage_class, spec=spec))
    await shop.cluster.wait_for(Volume, shop.storage_class, lambda it: it.status.phase == "Available")
    assert "bound the existing volume" in (await shop.replace(outcome="Failed")).status.reason
    assert await shop.bound() == old
    assert (await shop.client.get(Volume, shop.storage_class)).spec.persistent_volume_reclaim_policy == "Retain"


async def test_a_restore_that_began_on_a_fast_clock_still_times_out_and_is_undone(shop, site):
    await shop.add_storage_class(parameters=OWN_NAME)
    await shop.back_up("data")
    shop.driver.is_stalled = True
    await shop.start_replacing()
    await shop.says("to fill its volume")
    ahead = shop.cluster.clock.now() + timedelta(days=30)
    path = f"/apis/{STORK}/namespaces/{site.admin}/applicationrestores/restore/status"
    patch = {"status": {"lastUpdateTimestamp": ahead.replace(microsecond=0)}}
    await shop.client.request("PATCH", path, body=patch, content_type="application/merge-patch+json")
    await shop.cluster.wait_for(
        ApplicationRestore, "restore", lambda it: it.status.last_update_timestamp < ahead - timedelta(days=1)
    )
    shop.cluster.clock.advance(31 * 60)
    assert "took too long" in (await site.final(ApplicationRestore, "restore", site.admin, "Failed")).status.reason
    assert await shop.read() == "new data"
