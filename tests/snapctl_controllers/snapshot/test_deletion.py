import asyncio

import pytest

from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotClass, VolumeSnapshotContent, keys
from snapctl_controllers.api.storage import Claim
from tests.support.storage import claim_manifest, from_snapshot


@pytest.fixture
async def snapshot(storage):
    """A ready snapshot, with the controllers and the sidecar running."""
    secret = "csi.storage.k8s.io/snapshotter-secret-"
    await storage.add_class(parameters={f"{secret}name": "key", f"{secret}namespace": "vault"})
    await storage.add_claim()
    async with storage.running(retry_start=300), storage.running_sidecar():
        await storage.add_snapshot()
        yield await storage.ready()


async def add_restore(storage, name="restore", field="dataSource"):
    return await storage.client.create(claim_manifest(name, storageClassName="", **from_snapshot("snap", field)))


async def test_deleting_a_snapshot_deletes_its_data(storage, cluster, snapshot):
    await cluster.client.delete(snapshot)
    await cluster.wait_gone(VolumeSnapshot, "snap")
    assert await cluster.client.list(VolumeSnapshotContent) == []
    assert storage.sidecar.deleted == storage.sidecar.created != []


async def test_the_contents_policy_decides_and_a_retained_one_keeps_its_reference(storage, cluster, snapshot):
    content = await storage.change(await storage.content_of(), {"spec": {"deletionPolicy": "Retain"}})
    await cluster.client.delete(snapshot)
    await cluster.wait_gone(VolumeSnapshot, "snap")
    await storage.settle()
    kept = await cluster.client.get(VolumeSnapshotContent, content.metadata.name)
    assert (kept.spec, kept.metadata.deletion_timestamp) == (content.spec, None)
    assert kept.metadata.annotations[keys.BEING_DELETED] == "yes"
    await cluster.client.delete(kept)
    await cluster.wait_gone(VolumeSnapshotContent, content.metadata.name)
    assert storage.sidecar.deleted == []


async def test_a_change_to_retain_that_the_cache_has_not_seen_still_saves_the_data(storage, cluster, snapshot):
    content = await storage.content_of()
    await storage.settle()
    storage.relay.delay(1, when=lambda r: r.verb == "watch" and r.resource == "volumesnapshotcontents")
    await storage.change(content, {"spec": {"deletionPolicy": "Retain"}})
    await cluster.client.delete(snapshot)
    await cluster.wait_gone(VolumeSnapshot, "snap")
    assert (await cluster.client.get(VolumeSnapshotContent, content.metadata.name)).metadata.deletion_timestamp is None


@pytest.mark.parametrize("field", ["dataSource", "dataSourceRef"])
async def test_a_restore_holds_the_deletion_until_its_claim_binds(storage, cluster, snapshot, field):
    await add_restore(storage, field=field)
    await cluster.client.delete(snapshot)
    message = (await storage.event(snapshot, "SnapshotDeletePending"))["message"]
    assert f"{cluster.namespace}/restore" in message and "deleted" in message
    content = await storage.content_of()
    assert content.metadata.deletion_timestamp is None and keys.BEING_DELETED not in content.metadata.annotations

    await storage.add_volume("restore")
    await cluster.wait_gone(VolumeSnapshot, "snap")


async def test_a_restore_that_the_cache_has_not_seen_holds_the_deletion(storage, cluster, snapshot):
    await storage.settle()
    storage.relay.delay(3, when=lambda r: r.verb == "watch" and r.resource == "persistentvolumeclaims")
    await add_restore(storage)
    await cluster.client.delete(snapshot)
    await storage.event(snapshot, "SnapshotDeletePending")
    assert storage.sidecar.deleted == []


async def test_a_claim_made_after_the_deletion_holds_nothing(storage, cluster, snapshot):
    early = await add_restore(storage, "early")
    await cluster.client.delete(snapshot)
    await asyncio.sleep(1.1)  # timestamps count whole seconds
    await add_restore(storage, "late")
    await storage.settle()
    assert storage.sidecar.deleted == []
    await cluster.client.delete(early)
    await cluster.wait_gone(VolumeSnapshot, "snap")
    assert (await cluster.client.get(Claim, "late")).phase == "Pending"


async def test_the_provisioners_finalizer_is_left_alone(storage, cluster, snapshot):
    await storage.change(
        snapshot, {"metadata": {"finalizers": [*snapshot.metadata.finalizers, keys.PROVISIONER_FINALIZER]}}
    )
    await cluster.client.delete(snapshot)
    await cluster.wait_for(VolumeSnapshot, "snap", lambda s: s.metadata.finalizers == [keys.PROVISIONER_FINALIZER])


async def test_a_snapshot_stays_ready_and_deletable_without_its_class(storage, cluster, snapshot):
    await cluster.client.delete(await cluster.client.get(VolumeSnapshotClass, storage.unique("class")))
    await storage.change(snapshot, {"metadata": {"labels": {"wake": "up"}}})
    await storage.settle()
    assert (await cluster.client.get(VolumeSnapshot, "snap")).status == snapshot.status
    assert (await storage.content_of()).metadata.annotations[keys.SECRET_NAME] == "key"
    await cluster.client.delete(snapshot)
    await cluster.wait_gone(VolumeSnapshot, "snap")
    assert len(storage.sidecar.deleted) == 1


async def test_a_content_deleted_directly_waits_for_its_snapshot(storage, cluster, snapshot):
    await cluster.client.delete(await storage.content_of())
    await storage.settle()
    assert (await cluster.client.get(VolumeSnapshot, "snap")).ready and storage.sidecar.deleted == []
    await cluster.client.delete(snapshot)
    await cluster.wait_gone(VolumeSnapshot, "snap")
    assert len(storage.sidecar.deleted) == 1


async def test_an_orphaned_content_keeps_its_data_and_says_how_to_let_go(storage, cluster):
    content = await storage.add_content(uid="gone")
    async with storage.running(), storage.running_sidecar():
        await cluster.wait_for(
            VolumeSnapshotContent, content.metadata.name, lambda c: c.ready and c.metadata.finalizers
        )
        await cluster.client.delete(content)
        assert "Retain" in (await storage.event(content, "ContentDeletePending"))["message"]
        await storage.change(content, {"spec": {"deletionPolicy": "Retain"}})
        await cluster.wait_gone(VolumeSnapshotContent, content.metadata.name)
    assert storage.sidecar.deleted == []


@pytest.mark.parametrize("policy", ["Delete", "Retain"])
async def test_the_claim_of_a_deleted_snapshot_is_kept_while_the_driver_reads_it(storage, cluster, policy):
    await storage.add_class(policy=policy)
    await storage.add_claim()
    async with storage.running():
        snapshot = await storage.add_snapshot()
        content = await storage.change(
            await storage.content_of(), {"metadata": {"annotations": {keys.BEING_CREATED: "yes"}}}
        )
        await cluster.client.delete(snapshot)
        name = content.metadata.name
        marked = await cluster.wait_for(
            VolumeSnapshotContent, name, lambda c: keys.BEING_DELETED in c.metadata.annotations
        )
        assert keys.BEING_CREATED in marked.metadata.annotations
        await storage.settle()
        await storage.claim_protected(True)
        await storage.change(content, {"metadata": {"annotations": {keys.BEING_CREATED: None}}})
        async with storage.running_sidecar():
            await storage.claim_protected(False)
            await cluster.wait_gone(VolumeSnapshot, "snap")


async def test_a_content_that_the_cache_lacks_is_still_deleted_with_its_snapshot(storage, cluster):
    async with storage.running(), storage.running_sidecar():
        storage.relay.delay(2, when=lambda r: r.verb == "watch" and r.resource == "volumesnapshotcontents")
        snapshot = await storage.add_snapshot(finalizers=[keys.SOURCE_FINALIZER])
        content = await storage.add_content(of=snapshot, uid=snapshot.metadata.uid, volume_handle="data")
        await cluster.wait_for(VolumeSnapshotContent, content.metadata.name, lambda c: c.ready)
        await cluster.client.delete(snapshot)
        await cluster.wait_gone(VolumeSnapshot, "snap")
    assert storage.sidecar.stored == set()
