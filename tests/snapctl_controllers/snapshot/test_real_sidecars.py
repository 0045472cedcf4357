"""Through the unmodified csi-snapshotter, csi-provisioner and hostpath driver."""

import os

import pytest

from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from tests.support import real_sidecars
from tests.support.storage import from_snapshot

pytestmark = real_sidecars.required


@pytest.fixture
async def hostpath(storage):
    async with real_sidecars.Hostpath(storage, groups=False) as hostpath:
        yield hostpath


async def test_data_is_snapshotted_restored_and_deleted(storage, cluster, hostpath):
    data = os.urandom(100_000)
    async with storage.running():
        volume = await hostpath.provision("data")
        (volume / "file").write_bytes(data)
        await storage.add_snapshot(of_class=None)
        snapshot = await storage.ready()
        (volume / "file").write_bytes(b"damaged")
        assert ((await hostpath.provision("restored", **from_snapshot("snap"))) / "file").read_bytes() == data
        await storage.claim_protected(False)

        assert len(hostpath.snapshots()) == 1
        await cluster.client.delete(snapshot)
        await cluster.wait_gone(VolumeSnapshot, "snap", timeout=90)
    assert (await cluster.client.list(VolumeSnapshotContent), hostpath.snapshots()) == ([], [])


@real_sidecars.controller_required
async def test_upstreams_controller_and_ours_take_over_each_others_snapshots(storage, cluster, hostpath):
    await hostpath.provision("data")
    with hostpath.upstream_controller():
        theirs = await storage.add_snapshot("theirs")
        await storage.content_of("theirs")
    async with storage.running():
        await storage.ready("theirs")
        ours = await storage.add_snapshot("ours")
        await cluster.client.delete(theirs)
        await cluster.wait_gone(VolumeSnapshot, "theirs", timeout=90)
        await storage.ready("ours")
    with hostpath.upstream_controller():
        await cluster.client.delete(ours)
        await cluster.wait_gone(VolumeSnapshot, "ours", timeout=90)
    assert hostpath.snapshots() == []
