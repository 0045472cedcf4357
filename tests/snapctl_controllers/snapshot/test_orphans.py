"""Contents whose snapshot is gone: the policy is carried out only if the watch showed that it was due."""

import pytest

from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent, keys
from tests.support.held_deletion import deletion_held
from tests.support.storage import claim_manifest, from_snapshot


def orphans(manager, policy="Delete"):
    return manager.registry.get_sample_value("snapctl_orphaned_contents", {"deletion_policy": policy})


@pytest.mark.parametrize("policy", ["Delete", "Retain"])
async def test_a_snapshot_deleted_just_as_our_finalizer_goes_on_has_its_policy_carried_out(
    storage, cluster, tmp_path, policy
):
    await storage.add_class(policy=policy)
    await storage.add_claim()
    snapshot = await storage.add_snapshot()
    async with (
        deletion_held(cluster, snapshot, tmp_path) as release,
        storage.running() as manager,
        storage.running_sidecar(),
    ):
        await storage.ready()
        name = (await storage.content_of()).metadata.name
        restore = await cluster.client.create(claim_manifest("copy", storageClassName="", **from_snapshot("snap")))
        release()
        await cluster.wait_gone(VolumeSnapshot, "snap")
        event = await storage.event(await cluster.client.get(VolumeSnapshotContent, name), "ContentDeletePending")
        assert "/copy" in event["message"] and storage.sidecar.deleted == []

        await cluster.client.delete(restore)
        await storage.settle()
        cluster.clock.advance(5)
        if policy == "Delete":
            await cluster.wait_gone(VolumeSnapshotContent, name)
            assert storage.sidecar.deleted == storage.sidecar.created != []
        else:
            await cluster.wait_for(VolumeSnapshotContent, name, lambda c: keys.BEING_DELETED in c.metadata.annotations)
            assert storage.sidecar.deleted == [] and orphans(manager, "Retain") == 1


async def test_a_content_that_is_created_just_after_such_a_deletion_goes_too(storage, cluster, tmp_path):
    await storage.add_class()
    await storage.add_claim()
    snapshot = await storage.add_snapshot()
    storage.relay.delay(2, when=lambda r: (r.verb, r.resource) == ("create", "volumesnapshotcontents"))
    async with deletion_held(cluster, snapshot, tmp_path) as release, storage.running(), storage.running_sidecar():
        await cluster.wait_for(VolumeSnapshot, "snap", lambda each: each.metadata.finalizers)
        release()
        await cluster.eventually(lambda: any(r.verb == "delete" for r in storage.sent("volumesnapshotcontents")))
        await cluster.wait_gone(VolumeSnapshotContent, f"snapcontent-{snapshot.metadata.uid}")
        assert storage.sidecar.stored == set()


async def test_other_contents_with_no_snapshot_are_kept_and_counted(storage, cluster):
    await storage.add_class()
    await storage.add_claim()
    for name in ("stripped", "unseen", "alive"):
        await storage.add_snapshot(name)
    of_backup = await storage.add_content("of-backup", snapshot="gone", uid="gone")
    await storage.change(of_backup, {"metadata": {"labels": {keys.BACKUP_UID: "uid"}}})
    async with storage.running() as manager, storage.running_sidecar():
        stripped, unseen, _ = [await storage.ready(name) for name in ("stripped", "unseen", "alive")]
        await storage.settle()
        assert (orphans(manager), orphans(manager, "Retain")) == (0, 0)

        # The watch shows one lose its finalizers and go. The other is merely missing from the next list.
        storage.relay.fail(500, when=lambda r: r.is_write)
        await cluster.client.delete(await storage.change(stripped, {"metadata": {"finalizers": None}}))
        await cluster.eventually(lambda: orphans(manager) == 1)
        storage.relay.cut(stay_down=True)
        await storage.force_delete(unseen)
        storage.relay.heal()
        storage.relay.fail(410, when=lambda r: (r.verb, r.resource) == ("watch", "volumesnapshots"), times=1)
        await cluster.eventually(lambda: orphans(manager) == 2)
        await storage.settle()
    contents = await cluster.client.list(VolumeSnapshotContent)
    assert [keys.BEING_DELETED in each.metadata.annotations for each in contents] == [False] * 4
    assert storage.sidecar.deleted == []


async def test_a_deleted_content_says_that_its_snapshot_holds_it(storage, cluster):
    await storage.add_class()
    await storage.add_claim()
    await storage.add_snapshot()
    async with storage.running():
        content = await storage.content_of()
        await cluster.client.delete(content)
        assert "kept for its snapshot" in (await storage.event(content, "ContentDeletePending"))["message"]
