import os

import pytest

from snapctl import ObjectMeta
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent, keys
from snapctl_controllers.api.storage import Claim, Node, Volume
from tests.support.local_driver import DRIVER
from tests.support.storage import from_snapshot


@pytest.fixture
def foreign(nodes):
    """Another provisioner's volume under the root of node a."""
    path = nodes.folder / "a" / "pvc-of-another"
    path.mkdir(parents=True)
    (path / "file").write_text("precious")
    return path


async def test_a_volume_is_provisioned_snapshotted_restored_and_removed(nodes, storage, cluster):
    data = os.urandom(100_000)
    async with nodes.running():
        claim = await nodes.add_claim()
        volume = await nodes.path()
        (volume / "file").write_bytes(data)
        await storage.add_snapshot(of_class=None)
        snapshot = await storage.ready()
        content = await storage.content_of("snap", lambda c: keys.BEING_CREATED not in c.metadata.annotations)
        assert (content.spec.source.volume_handle, content.metadata.labels) == (
            str(volume),
            {keys.MANAGED_BY: nodes.name()},
        )

        await cluster.client.delete(claim)
        await cluster.wait_gone(Volume, volume.name)
        assert nodes.stored("volumes") == []
        await nodes.add_claim("restored", **from_snapshot("snap"))
        assert ((await nodes.path("restored")) / "file").read_bytes() == data
        await cluster.wait_for(Claim, "restored", lambda c: c.metadata.finalizers == ["kubernetes.io/pvc-protection"])

        await cluster.client.delete(snapshot)
        await cluster.wait_gone(VolumeSnapshot, "snap")
        assert nodes.stored("snapshots") == []


async def test_a_host_path_volume_is_served_by_its_own_node_alone(nodes, storage, foreign):
    await nodes.add_storage_class("late", volume_binding_mode="WaitForFirstConsumer")
    await nodes.add_host_path(foreign)
    async with nodes.running("b"):
        await storage.add_snapshot(of_class=None)
        await storage.content_of()
        await nodes.add_claim("restored", "late", **from_snapshot("snap"))
        await storage.settle()
        assert (await storage.content_of()).status is None
        async with nodes.running("a"):
            assert ((await nodes.path("restored")) / "file").read_text() == "precious"
    assert (await nodes.volume("restored")).node_terms[0].match_expressions[0].values == [nodes.name("a")]
    assert nodes.stored("snapshots", "b") == nodes.stored("volumes", "b") == []


async def test_a_volume_with_no_affinity_is_served_only_in_a_cluster_of_one_node(nodes, storage, cluster, foreign):
    await nodes.add_host_path(foreign, node=None)
    other = await cluster.client.create(Node(metadata=ObjectMeta(name=nodes.name("b"))))
    async with nodes.running():
        await storage.add_snapshot()
        await storage.failing("names no single node")
        await cluster.client.delete(other)
        await storage.ready()


async def test_a_volume_outside_the_root_is_refused_and_its_snapshot_can_be_deleted(nodes, storage, cluster):
    (nodes.folder / "elsewhere").mkdir()
    await nodes.add_host_path(nodes.folder / "elsewhere")
    async with nodes.running():
        snapshot = await storage.add_snapshot()
        await storage.failing("give the driver a root that contains it")
        await storage.event(await storage.content_of(), "SnapshotCreationFailed")
        await cluster.client.delete(snapshot)
        await cluster.wait_gone(VolumeSnapshot, "snap")
        await storage.claim_protected(False)
    assert nodes.stored("snapshots") == []


@pytest.mark.parametrize("then", ["finished", "deleted"])
async def test_a_snapshot_whose_handle_a_crash_lost_is_found_again(nodes, storage, cluster, foreign, then):
    await nodes.add_host_path(foreign)
    relay = await cluster.relay()
    relay.fail(500, when=lambda request: request.resource == "volumesnapshotcontents/status")
    async with nodes.running(client=await cluster.connect(via=relay)):
        snapshot = await storage.add_snapshot()
        await cluster.eventually(lambda: nodes.stored("snapshots"))
    (foreign / "file").write_text("changed since")
    if then == "deleted":
        await cluster.client.delete(snapshot)
        await storage.content_of("snap", lambda content: content.metadata.deletion_timestamp)
    async with nodes.running():
        if then == "deleted":
            await cluster.wait_gone(VolumeSnapshot, "snap")
            assert nodes.stored("snapshots") == []
        else:
            await nodes.add_claim("restored", **from_snapshot("snap"))
            assert ((await nodes.path("restored")) / "file").read_text() == "precious"


async def test_a_retained_snapshot_can_be_adopted_under_another_name(nodes, storage, cluster, foreign):
    await storage.add_class("keep", driver=DRIVER, policy="Retain")
    await nodes.add_host_path(foreign)
    async with nodes.running():
        snapshot = await storage.add_snapshot(of_class="keep")
        content = await storage.content_of("snap", lambda content: content.ready)
        await cluster.client.delete(snapshot)
        await cluster.client.delete(content)
        await cluster.wait_gone(VolumeSnapshotContent, content.metadata.name)

        await storage.add_content("wrong", snapshot="wrong", driver=DRIVER, snapshot_handle="../../etc")
        await storage.add_content("lost", snapshot="lost", driver=DRIVER, snapshot_handle=f"{nodes.name()}/nothing")
        await storage.add_snapshot("lost", content="lost", of_class=None)
        await storage.failing("has no snapshot", "lost")
        await storage.add_content(snapshot="again", driver=DRIVER, snapshot_handle=content.status.snapshot_handle)
        await storage.add_snapshot("again", content="old", of_class=None)
        await nodes.add_claim("restored", **from_snapshot("again"))
        assert ((await nodes.path("restored")) / "file").read_text() == "precious"


async def test_claims_that_cannot_be_served_are_told_why(nodes, storage, cluster, foreign):
    await nodes.add_storage_class("path", "rancher.io/local-path")
    await nodes.add_host_path(foreign)
    async with nodes.running():
        await storage.add_snapshot()
        await storage.ready()
        for text, spec in {
            "bytes": {**from_snapshot("snap"), "resources": {"requests": {"storage": "1"}}},
            "exist": from_snapshot("nothing"),
            "system": {"volumeMode": "Block"},
            "source": {"dataSource": {"kind": "PersistentVolumeClaim", "name": "data"}},
        }.items():
            assert text in (await storage.event(await nodes.add_claim(text, **spec), "ProvisioningFailed"))["message"]
        claim = await nodes.add_claim("foreign", "path", **from_snapshot("snap"))
        event = await storage.event(claim, "RestoreWrongStorageClass")
        assert event["type"] == "Warning" and "EMPTY" in event["message"]
    assert nodes.stored("volumes") == []


async def test_a_restore_from_before_the_deletion_finishes_and_then_lets_go(nodes, storage, cluster, foreign):
    await nodes.add_host_path(foreign)
    async with nodes.running():
        snapshot = await storage.add_snapshot()
        await storage.ready()
    await nodes.add_claim("restored", **from_snapshot("snap"))
    await cluster.client.delete(snapshot)
    await storage.event(snapshot, "SnapshotDeletePending")
    async with nodes.running():
        assert ((await nodes.path("restored")) / "file").read_text() == "precious"
        await cluster.wait_gone(VolumeSnapshot, "snap")


async def test_one_of_two_nodes_provisions_and_the_schedulers_choice_is_kept(nodes, storage, cluster):
    await nodes.add_storage_class("late", volume_binding_mode="WaitForFirstConsumer")
    async with nodes.running("a"), nodes.running("b"):
        for number in range(4):
            await nodes.add_claim(f"any-{number}")
        paths = [await nodes.path(f"any-{number}") for number in range(4)]
        assert sorted(nodes.folder.glob("*/snapctl/volumes/*")) == sorted(paths)
        waiting = await nodes.add_claim("late", "late")
        await storage.change(
            waiting, {"metadata": {"annotations": {"volume.kubernetes.io/selected-node": nodes.name("b")}}}
        )
        assert (await nodes.path("late")).is_relative_to(nodes.folder / "b")


async def test_a_retained_volume_keeps_its_files(nodes, cluster):
    await nodes.add_storage_class("keep", reclaim_policy="Retain")
    async with nodes.running():
        claim = await nodes.add_claim("data", "keep")
        volume, path = await nodes.volume(), await nodes.path()
        await cluster.client.delete(claim)
        await cluster.client.delete(volume)
        await cluster.wait_gone(Volume, volume.metadata.name)
    assert path.is_dir()


async def test_a_claim_deleted_before_its_volume_was_recorded_leaks_nothing(nodes, cluster):
    relay = await cluster.relay()
    relay.fail(500, when=lambda request: request.verb == "create" and request.resource == "persistentvolumes")
    async with nodes.running(client=await cluster.connect(via=relay)):
        claim = await nodes.add_claim()
        await cluster.eventually(lambda: nodes.stored("volumes"))
    await cluster.client.delete(claim)
    async with nodes.running():
        await cluster.wait_gone(Claim, "data")
    assert nodes.stored("volumes") == []
