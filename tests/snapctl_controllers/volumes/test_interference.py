"""What others do while a claim is being replaced costs no data, and leaves no application stopped."""

import asyncio

import pytest

from snapctl import ApiError, Key, untyped
from snapctl_controllers.api.backups import ApplicationRestore
from snapctl_controllers.api.keys import CLAIM_FINALIZER, STOPPED, SWAP_OWNER
from snapctl_controllers.api.storage import Claim, Volume
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.progress import STAGE_TIMEOUT
from snapctl_controllers.volumes.claims import staging_key
from snapctl_controllers.volumes.old_volume import OldVolume
from tests.snapctl_controllers.backup.support import NAMESPACE, deployment, manifest
from tests.snapctl_controllers.volumes.test_swap import OWN_NAME
from tests.support.storage import RAW_CLAIM, from_snapshot

pytestmark = pytest.mark.slow

DEPLOYMENT = untyped("apps/v1", "Deployment")


async def add_web(shop):
    workload = deployment("web", shop.name)
    workload["spec"]["template"]["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    await shop.client.create(workload)


async def replicas(shop):
    return (await shop.client.get(DEPLOYMENT, "web", shop.name))["spec"]["replicas"]


async def stall(shop, name="restore"):
    """Start to replace the claims, and return the restore once it waits for the driver to fill a volume."""
    shop.driver.is_stalled = True
    await shop.start_replacing(name)
    return await shop.says("to fill its", name)


async def test_a_restore_that_is_pointed_at_another_backup_midway_fails_and_replaces_nothing(shop, site):
    await shop.add_storage_class()
    await shop.back_up("data")
    await site.back_up(site.admin, "other")
    before = await shop.write("data", "newest data")
    await shop.change(await stall(shop), {"spec": {"backupName": "other"}})
    shop.driver.is_stalled = False
    restore = await site.final(ApplicationRestore, "restore", site.admin, "Failed")
    assert "spec.backupName" in restore.status.reason
    assert (await shop.bound()).metadata.uid == before.metadata.uid
    await shop.is_tidy("newest data")


async def test_a_claim_is_not_deleted_under_a_snapshot_that_never_ends(shop, site, cluster):
    await shop.add_storage_class()
    await add_web(shop)
    (before,) = await shop.back_up("data")
    shop.driver.takes_snapshots = False
    spec = {"source": {"persistentVolumeClaimName": "data"}}
    await shop.client.create(manifest("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "stuck", shop.name, spec=spec))
    await cluster.wait_for(Claim, "data", lambda it: CLAIM_FINALIZER in it.metadata.finalizers, namespace=shop.name)
    await shop.start_replacing()
    await shop.says(CLAIM_FINALIZER)
    assert await replicas(shop) == 3
    cluster.clock.advance(STAGE_TIMEOUT)
    await site.final(ApplicationRestore, "restore", site.admin, "Failed")
    assert (await shop.bound()).metadata.uid == before.metadata.uid
    await shop.is_tidy("new data")


async def refuse_claims(shop, expression, probe):
    """Have admission refuse new claims in the shop for which the expression is true, as it is for `probe`."""
    version, name = "admissionregistration.k8s.io/v1", f"{shop.name}-{probe['metadata']['name']}"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["persistentvolumeclaims"]}
    match = {"resourceRules": [rule], "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": shop.name}}}
    policy = {"matchConstraints": match, "validations": [{"expression": f"!({expression})", "message": "house rule"}]}
    binding = {"policyName": name, "validationActions": ["Deny"]}
    await shop.client.create(manifest(version, "ValidatingAdmissionPolicy", name, spec=policy))
    await shop.client.create(manifest(version, "ValidatingAdmissionPolicyBinding", name, spec=binding))

    async def is_in_force():
        try:
            await shop.client.create(probe, dry_run=True)
        except ApiError as error:
            return "house rule" in str(error)

    await shop.cluster.eventually(is_in_force)


async def test_admission_that_would_refuse_a_claim_never_leaves_the_application_without_one(shop):
    await shop.add_storage_class()
    await shop.back_up("data")
    pinned = shop.claim_manifest("pinned")
    pinned["spec"]["volumeName"] = "any"
    await refuse_claims(shop, "has(object.spec.volumeName)", pinned)
    await shop.replace()
    assert await shop.read() == "old data"

    before = await shop.change(await shop.write("data", "newer data"), {"metadata": {"labels": {"old": "yes"}}})
    labelled = shop.claim_manifest("labelled", labels={"old": "yes"})
    await refuse_claims(shop, "has(object.metadata.labels) && 'old' in object.metadata.labels", labelled)
    assert "house rule" in (await shop.replace("again", "Failed")).status.reason
    assert await shop.bound() == before
    await shop.is_tidy("newer data")


async def test_two_restores_of_the_same_claims_do_not_wait_for_each_other(shop, cluster):
    await shop.add_storage_class()
    await shop.back_up("data", "log")
    restores = [await stall(shop, name) for name in ("one", "two")]
    # Each gets another claim's volume first.
    shop.driver.stalled_claims = {
        staging_key(Key(shop.name, name), restore.metadata.uid)
        for name, restore in zip(("data", "log"), restores, strict=True)
    }
    shop.driver.is_stalled = False
    await cluster.eventually(shop.volumes_in_swap)
    await asyncio.sleep(0.3)
    shop.driver.stalled_claims = set()
    for name in ("one", "two"):
        await cluster.wait_for(ApplicationRestore, name, lambda it: it.status.stage == "Final")
    assert [await shop.read(name) for name in ("data", "log")] == ["old data", "old log"]
    await shop.is_tidy("old data", "old log")

    # Both may have found a volume free, and the later one must not take Retain for the volume's own policy.
    claim = await shop.client.get(RAW_CLAIM, "data", shop.name)

    async def keep(restore):
        volume = await shop.client.get(Volume, claim["spec"]["volumeName"])
        return await OldVolume.keep(volume, claim, restore, "", shop.client)

    first = await keep(restores[0])
    with pytest.raises(FatalError, match="one is replacing it too"):
        await keep(restores[1])
    await first.release()


async def test_a_forged_label_deletes_no_claim_and_keeps_no_workload_stopped(shop, site):
    await shop.add_storage_class(parameters=OWN_NAME, reclaim_policy="Retain")
    await add_web(shop)
    await shop.back_up("data")
    clone = shop.claim_manifest("clone")
    clone["spec"] |= from_snapshot(shop.backup.status.volumes[0].backup_id)
    await shop.client.create(clone)
    clone = await shop.write("clone", "months of work")
    labels = {SWAP_OWNER: (await stall(shop)).metadata.uid}
    clone = await shop.change(clone, {"metadata": {"labels": labels}})
    forged = deployment("forged", site.other)
    forged["metadata"] |= {"labels": labels, "annotations": {STOPPED: '{"version":1,"replicas":-1}'}}
    await shop.client.create(forged | {"spec": forged["spec"] | {"replicas": 0}})

    await shop.client.delete(await shop.client.get(ApplicationRestore, "restore"))
    await shop.cluster.wait_for(DEPLOYMENT, "web", lambda it: it["spec"]["replicas"] == 3, namespace=shop.name)
    await shop.cluster.wait_gone(ApplicationRestore, "restore")
    assert (await shop.client.find(Claim, "clone", shop.name), await shop.policy_of(clone)) == (clone, "Retain")
    await site.delete(clone)


async def test_a_namespace_that_is_deleted_in_the_gap_ends_the_restore_and_its_old_volume_stays(shop, site):
    await shop.add_storage_class(parameters=OWN_NAME)
    (old,) = await shop.back_up("data")
    await stall(shop)
    await shop.client.delete(await shop.client.get(NAMESPACE, shop.name))
    shop.cluster.clock.advance(5)
    restore = await shop.cluster.wait_for(ApplicationRestore, "restore", lambda it: it.status.stage == "Final")
    assert (restore.status.status, await shop.policy_of(old)) == ("Failed", "Retain")
    (warning,) = await shop.cluster.eventually(lambda: shop.cluster.events(restore, "VolumeKept"))
    assert old.spec.volume_name in str(warning)
    await shop.is_tidy("new data")


async def test_a_swap_that_no_restore_will_finish_is_named_and_not_waited_for(shop, site):
    await shop.add_storage_class(parameters=OWN_NAME)
    await add_web(shop)
    (old,) = await shop.back_up("data")
    restore = await stall(shop, "first")
    await site.delete(await shop.change(restore, {"status": {"stage": "Final", "status": "Failed"}}, "status"))
    shop.driver.is_stalled = False
    assert old.spec.volume_name in (await shop.replace("second", "Failed")).status.reason

    volume = await shop.client.get(Volume, old.spec.volume_name)
    await shop.change(volume, {"metadata": {"labels": {SWAP_OWNER: None}}})
    await shop.bound()
    await shop.replace()
    assert (await shop.read(), await replicas(shop)) == ("old data", 3)
    await shop.is_tidy("old data", "new data")


async def test_a_volume_that_was_set_to_retain_by_hand_hands_that_on(shop):
    await shop.add_storage_class()
    (old,) = await shop.back_up("data")
    volume = await shop.client.get(Volume, old.spec.volume_name)
    await shop.change(volume, {"spec": {"persistentVolumeReclaimPolicy": "Retain"}})
    await shop.replace()
    assert await shop.policy_of(await shop.bound()) == "Retain"
    await shop.is_tidy("old data", "new data")


async def test_a_restore_that_fails_after_its_swap_says_that_the_volumes_are_replaced(shop, site):
    await shop.add_storage_class()
    await add_web(shop)
    await shop.back_up("data")
    await stall(shop)
    (site.stored(shop.backup) / "metadata.json").unlink()
    shop.driver.is_stalled = False
    restore = await site.final(ApplicationRestore, "restore", site.admin, "Failed")
    assert (await shop.read(), await replicas(shop)) == ("old data", 3)
    assert "1 volumes were already restored" in restore.status.reason


async def test_a_claim_whose_old_volume_is_deleted_midway_is_left_alone(shop, site):
    await shop.add_storage_class()
    before, _ = await shop.back_up("data", "log")
    uid = (await stall(shop)).metadata.uid
    shop.driver.stalled_claims = {staging_key(Key(shop.name, "log"), uid)}
    shop.driver.is_stalled = False
    (old,) = (await shop.cluster.eventually(lambda: OldVolume.all(shop.client, uid))).values()
    await shop.client.delete(old.volume)
    shop.driver.stalled_claims = set()
    restore = await site.final(ApplicationRestore, "restore", site.admin, "Failed")
    assert (await shop.bound()).metadata.uid == before.metadata.uid
    assert f"volume {old.name} is being deleted" in restore.status.reason
    await shop.is_tidy("new data", "new log")
