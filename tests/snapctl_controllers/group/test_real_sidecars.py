"""Groups through the unmodified csi-snapshotter, csi-provisioner and hostpath driver."""

import os

import pytest

from snapctl import untyped
from snapctl_controllers.api.groups import GROUP_SNAPSHOTS, VolumeGroupSnapshot
from tests.support import real_sidecars, upstream
from tests.support.groups import APP
from tests.support.storage import from_snapshot

pytestmark = real_sidecars.required


@pytest.fixture
async def hostpath(storage, groups):
    await groups.add_class()
    async with real_sidecars.Hostpath(storage, groups=True) as hostpath:
        yield hostpath


async def test_a_group_is_taken_restored_and_deleted(groups, storage, cluster, hostpath):
    data = {name: os.urandom(100_000) for name in "abc"}
    for name in data:
        (await hostpath.provision(name, APP) / "file").write_bytes(data[name])
    async with groups.running():
        await groups.add_group()
        group = await groups.ready()
        members = await groups.members(group)
        assert (sorted(members), len(hostpath.snapshots())) == (["a", "b", "c"], 3)
        for name, member in members.items():
            (await hostpath.folder_of(name) / "file").write_bytes(b"damaged")
            restored = await hostpath.provision(f"restored-{name}", **from_snapshot(member.metadata.name))
            assert (restored / "file").read_bytes() == data[name]
            await storage.claim_protected(False, name)
        await cluster.client.delete(group)
        await groups.all_gone()
    assert hostpath.snapshots() == []


async def test_groups_that_are_deleted_at_once_leave_no_data(groups, storage, cluster, hostpath):
    await hostpath.provision("a", APP)
    async with groups.running():
        for number in range(6):
            group = await groups.add_group(f"group-{number}")
            await groups.content_of(group)
            await cluster.client.delete(group)
        await groups.all_gone()
        await storage.claim_protected(False, "a")
    assert hostpath.snapshots() == []


async def test_a_retained_group_is_adopted_and_then_deleted(groups, storage, cluster, hostpath):
    await groups.add_class("keep", policy="Retain", default=False)
    for name in "ab":
        await hostpath.provision(name, APP)
    async with groups.running():
        first = await groups.add_group("first", of_class="keep")
        status = (await groups.content_of(await groups.ready("first"))).status
        await cluster.client.delete(first)
        await cluster.wait_gone(VolumeGroupSnapshot, "first")
        assert len(hostpath.snapshots()) == 2

        handles = [info.snapshot_handle for info in status.volume_snapshot_info_list]
        for name, handle in zip("ab", handles, strict=True):
            await storage.add_content(name, snapshot=name, snapshot_handle=handle)
            await storage.add_snapshot(name, content=name, of_class=None)
        source = {"volumeGroupSnapshotHandle": status.volume_group_snapshot_handle, "volumeSnapshotHandles": handles}
        await groups.add_content(storage.unique("old"), {"groupSnapshotHandles": source})
        await groups.add_group(content="old")
        group = await groups.ready()
        assert list(await groups.members(group)) == ["a", "b"]
        await cluster.client.delete(group)
        await cluster.wait_gone(VolumeGroupSnapshot, "group")
    assert hostpath.snapshots() == []


async def test_a_group_whose_content_was_patched_through_v1beta1_is_deleted(groups, cluster, hostpath):
    if not upstream.AVAILABLE:
        pytest.skip("only upstream's CRDs serve v1beta1")
    await hostpath.provision("a", APP)
    async with groups.running():
        await groups.add_group()
        content = await groups.content_of(group := await groups.ready())
    beta = untyped(
        f"{GROUP_SNAPSHOTS}/v1beta1",
        "VolumeGroupSnapshotContent",
        plural="volumegroupsnapshotcontents",
        namespaced=False,
    )
    await cluster.client.patch(await cluster.client.get(beta, content.metadata.name), {"metadata": {"labels": APP}})
    assert not (await groups.content_of(group)).status.volume_snapshot_info_list
    await cluster.client.delete(group)
    async with groups.running():
        await groups.all_gone()
    assert hostpath.snapshots() == []


@real_sidecars.controller_required
async def test_upstreams_controller_and_ours_take_over_each_others_groups(groups, storage, cluster, hostpath):
    for name in "ab":
        await hostpath.provision(name, APP)
    with hostpath.upstream_controller():
        theirs = await groups.add_group("theirs")
        await groups.content_of(theirs)
    async with groups.running():
        assert sorted(await groups.members(await groups.ready("theirs"))) == ["a", "b"]
        await cluster.client.delete(theirs)
        await groups.all_gone()
        assert hostpath.snapshots() == []
        ours = await groups.add_group("ours")
        await groups.content_of(ours)
    with hostpath.upstream_controller():
        assert sorted(await groups.members(await groups.ready("ours"))) == ["a", "b"]
        for name in "ab":
            await storage.claim_protected(False, name)
        await cluster.client.delete(ours)
        await groups.all_gone()
    assert hostpath.snapshots() == []
