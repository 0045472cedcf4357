"""Contents made by hand, by a group, or by upstream's controller before we took over."""

import pytest

from snapctl import ObjectMeta, OwnerReference
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent, keys
from snapctl_controllers.api.storage import Claim
from tests.support import upstream


async def test_a_snapshot_adopts_a_content_that_appears_later(storage, cluster):
    await storage.add_class()
    async with storage.running(retry_start=300), storage.running_sidecar():
        snapshot = await storage.add_snapshot(content="old")
        await storage.failing("does not exist")
        await storage.event(snapshot, "SnapshotContentMissing")
        await storage.add_content()
        ready = await storage.ready()
        content = await storage.content_of()
    assert ready.status.error is None
    assert ready.metadata.finalizers == [keys.SOURCE_FINALIZER, keys.BOUND_FINALIZER]
    assert content.spec.volume_snapshot_ref.uid == snapshot.metadata.uid
    assert content.spec.volume_snapshot_class_name == storage.unique("class")
    assert content.metadata.finalizers == [keys.CONTENT_FINALIZER]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ({"snapshot": "another"}, "SnapshotContentMisbound"),
        ({"uid": "an-older-uid"}, "SnapshotContentMisbound"),
        ({"volume_handle": "data"}, "SnapshotContentMismatch"),
    ],
)
async def test_a_content_that_is_not_the_snapshots_is_neither_bound_nor_deleted(storage, cluster, content, reason):
    before = await storage.add_content(**content)
    async with storage.running():
        snapshot = await storage.add_snapshot(content="old", of_class=None)
        await storage.event(snapshot, reason)
        await cluster.client.delete(snapshot)
        await cluster.wait_gone(VolumeSnapshot, "snap")
    after = await cluster.client.get(VolumeSnapshotContent, before.metadata.name)
    assert (after.spec, after.metadata.annotations, after.metadata.deletion_timestamp) == (before.spec, {}, None)


async def test_an_unbound_content_is_untouched_and_a_bound_one_is_protected(storage, cluster):
    unbound = await storage.add_content("unbound")
    await storage.add_content("bound", uid="some-uid", policy="Retain")
    async with storage.running():
        await cluster.wait_for(VolumeSnapshotContent, storage.unique("bound"), lambda c: c.metadata.finalizers)
        await storage.settle()
    assert await cluster.client.get(VolumeSnapshotContent, unbound.metadata.name) == unbound


async def test_a_ready_snapshot_notices_that_its_content_was_given_away(storage, cluster):
    content = await storage.add_content()
    async with storage.running(), storage.running_sidecar():
        snapshot = await storage.add_snapshot(content="old", of_class=None)
        await storage.ready()
        await storage.change(content, {"spec": {"volumeSnapshotRef": {"name": "another", "uid": None}}})
        assert not (await storage.failing("belongs to another snapshot")).ready
        await storage.event(snapshot, "SnapshotMisbound")


async def test_an_empty_claim_name_is_reported(storage):
    async with storage.running():
        await storage.event(await storage.add_snapshot(claim=""), "SnapshotPVCSourceMissing")


async def test_work_that_upstream_left_half_done_is_finished(storage, cluster):
    await storage.add_class()
    await storage.add_claim()
    pinned = await storage.add_claim("pinned")
    await cluster.client.change_finalizers(pinned, add=[keys.CLAIM_FINALIZER])
    # A content with no finalizer, a snapshot with one finalizer and no status, and an unprotected claim.
    creating = await storage.add_snapshot(finalizers=[keys.SOURCE_FINALIZER])
    content = await storage.add_content(of=creating, uid=creating.metadata.uid, volume_handle="data")
    # A deletion that got as far as dropping one finalizer.
    leaving = await storage.add_snapshot("leaving", finalizers=[keys.BOUND_FINALIZER])
    doomed = await storage.add_content(of=leaving, snapshot="leaving", uid=leaving.metadata.uid, volume_handle="data")
    await storage.make_ready(doomed)
    storage.sidecar.stored.add("h")
    await cluster.client.delete(leaving)

    async with storage.running():
        assert (await storage.content_of("snap", lambda c: c.metadata.finalizers)).metadata.uid == content.metadata.uid
        await storage.claim_protected(True)
        await storage.claim_protected(False, "pinned")
        async with storage.running_sidecar():
            assert keys.BOUND_FINALIZER in (await storage.ready()).metadata.finalizers
            await cluster.wait_gone(VolumeSnapshot, "leaving")
            await storage.claim_protected(False)
    assert storage.sidecar.deleted == ["h"]


@upstream.required
async def test_a_groups_member_gets_no_content_and_is_held_by_its_group(storage, cluster):
    await cluster.install(*upstream.FOLDER.glob("crds/groupsnapshot.*_volumegroupsnapshots.yaml"))
    await storage.add_class(default=True)
    claim = await storage.add_claim()
    group = await cluster.client.create(
        {
            "apiVersion": "groupsnapshot.storage.k8s.io/v1beta2",
            "kind": "VolumeGroupSnapshot",
            "metadata": ObjectMeta(name="group"),
            "spec": {"source": {"selector": {"matchLabels": {"app": "db"}}}},
        }
    )
    owner = OwnerReference(
        api_version=group["apiVersion"], kind=group["kind"], name="group", uid=group["metadata"]["uid"]
    )
    async with storage.running(), storage.running_sidecar():
        member = await storage.add_snapshot(of_class=None, owner_references=[owner], finalizers=[keys.GROUP_FINALIZER])
        waiting = await cluster.wait_for(
            VolumeSnapshot, "snap", lambda s: keys.SOURCE_FINALIZER in s.metadata.finalizers
        )
        await storage.settle()
        assert (waiting.spec, await cluster.client.list(VolumeSnapshotContent)) == (member.spec, [])

        content = await storage.add_content(uid=member.metadata.uid, volume_handle="data")
        await storage.report(
            member, boundVolumeSnapshotContentName=content.metadata.name, volumeGroupSnapshotName="group"
        )
        assert (await storage.ready()).status.volume_group_snapshot_name == "group"
        assert await cluster.client.get(Claim, "data") == claim

        await cluster.client.delete(member)
        assert "VolumeGroupSnapshot group" in (await storage.event(member, "SnapshotDeletePending"))["message"]
        assert (await storage.content_of()).metadata.deletion_timestamp is None
        await cluster.client.delete(group)
        cluster.clock.advance(300)
        await cluster.wait_gone(VolumeSnapshot, "snap")
