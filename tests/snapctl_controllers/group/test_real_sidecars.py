"""Groups through the unmodified csi-snapshotter, csi-provisioner and hostpath driver."""

import os

import pytest

from tests.support import real_sidecars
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
