"""Pre-provisioned groups, and groups that upstream's controller has left half done."""

import pytest
from msgspec.structs import replace

from snapctl import from_json
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent, keys
from snapctl_controllers.api.groups import VolumeGroupSnapshot, VolumeGroupSnapshotContent
from snapctl_controllers.group.member_objects import member_names, owner_reference

pytestmark = pytest.mark.slow


def existing(*handles):
    return {"groupSnapshotHandles": {"volumeGroupSnapshotHandle": "g", "volumeSnapshotHandles": handles}}


async def add_existing_member(storage, name, handle, *, ready=True, **content):
    made = await storage.add_content(name, snapshot=name, snapshot_handle=handle, **content)
    await storage.report(made, snapshotHandle=handle, volumeGroupSnapshotHandle="g", readyToUse=ready)
    await storage.add_snapshot(name, content=name, of_class=None)
    return made


async def test_a_pre_provisioned_group_adopts_only_its_own_members(groups, storage, cluster):
    await add_existing_member(storage, "first", "1")
    slow = await add_existing_member(storage, "second", "2", ready=False)
    await add_existing_member(storage, "other-driver", "3", driver="other.example.com")
    await add_existing_member(storage, "unlisted", "4")
    await add_existing_member(storage, "twin", "1", policy="Retain")
    async with groups.running(), cluster.running(groups.sidecar.controller):
        await storage.ready("first")
        await groups.add_group(content="old")
        await groups.failing("-old does not exist; create it")
        await groups.add_content(storage.unique("old"), existing("1", "2", "3"))
        second = await cluster.wait_for(VolumeSnapshot, "second", lambda it: it.status.volume_group_snapshot_name)
        group = await cluster.wait_for(VolumeGroupSnapshot, "group", lambda it: it.status.creation_time)
        assert not second.metadata.owner_references and not group.ready

        await storage.report(slow, readyToUse=True)
        group = await groups.ready()
        members, content = await groups.members(group), await groups.content_of(group)
        assert list(members) == ["first", "second"]
        for member in members.values():
            assert member.metadata.owner_references == [owner_reference(group)]
            assert keys.GROUP_FINALIZER not in member.metadata.finalizers
        assert content.spec.volume_group_snapshot_ref.uid == group.metadata.uid
        assert content.metadata.finalizers == [keys.GROUP_CONTENT_FINALIZER]

        async with storage.running_sidecar():
            await cluster.client.delete(group)
            await cluster.wait_gone(VolumeGroupSnapshotContent, content.metadata.name)
            await cluster.wait_gone(VolumeGroupSnapshot, "group")
            await storage.settle()
            cluster.clock.advance(5)
            for name in members:
                await cluster.wait_gone(VolumeSnapshot, name)
    left = await cluster.client.list(VolumeSnapshot, cluster.namespace)
    assert [each.metadata.name for each in left] == ["other-driver", "twin", "unlisted"]


async def test_a_pre_provisioned_group_waits_for_a_snapshot_that_its_driver_has_not_reported_on(groups, storage):
    silent = await storage.add_content("first", snapshot="first", snapshot_handle="1")
    await storage.add_snapshot("first", content="first", of_class=None)
    await groups.add_content(storage.unique("old"), existing("1"))
    async with groups.running(), groups.cluster.running(groups.sidecar.controller):
        await groups.add_group(content="old")
        await storage.report(silent, error={"message": "no such snapshot"})
        assert not (await groups.failing("member first: no such snapshot")).ready
        await storage.report(silent, snapshotHandle="1", readyToUse=True, error=None)  # some drivers name no group
        assert await groups.members(await groups.ready()) == {}


async def test_a_class_that_does_not_exist_is_not_written_to_the_content_for_good(groups, storage):
    await groups.add_content(storage.unique("old"), existing("1"))
    async with groups.running(), groups.running_sidecar():
        await groups.add_group(content="old", of_class="late")
        group = await groups.failing("-late does not exist; create it")
        assert (await groups.content_of(group)).spec.volume_group_snapshot_class_name is None
        await groups.add_class("late")
        content = await groups.content_of(await groups.ready())
    assert content.spec.volume_group_snapshot_class_name == storage.unique("late")


async def test_a_group_never_binds_or_deletes_the_content_of_another(groups, storage, cluster):
    cases = {
        "named": ("belongs to another group", existing("1"), {"group": "theirs"}),
        "bound": ("belongs to another group", existing("1"), {"group": "bound", "uid": "earlier"}),
        "dynamic": ("was made from volumes", {"volumeHandles": ["a"]}, {"group": "dynamic"}),
    }
    async with groups.running():
        for name, (text, source, reference) in cases.items():
            content = await groups.add_content(storage.unique(name), source, **reference)
            await groups.add_group(name, content=name)
            await cluster.client.delete(await groups.failing(text, name))
            await cluster.wait_gone(VolumeGroupSnapshot, name)
            after = await cluster.client.get(VolumeGroupSnapshotContent, content.metadata.name)
            assert (after.spec, after.metadata.deletion_timestamp) == (content.spec, None)


async def begun_by_upstream(groups, writes):
    """A group of one whose content is cut, and for whose member upstream has made so many of its five writes."""
    storage, client = groups.storage, groups.client
    await groups.add_claims("a")
    group = await groups.add_group(of_class="deleted-since")
    uid = group.metadata.uid
    await groups.add_content(f"groupsnapcontent-{uid}", {"volumeHandles": ["a"]}, uid=uid)
    async with groups.cluster.running(groups.sidecar.controller):
        await groups.content_of(group, lambda it: it.ready)
    name, content_name = member_names(group, "a")
    if writes >= 1:
        spec = {"driver": storage.driver, "deletionPolicy": "Delete", "source": {"volumeHandle": "a"}}
        spec["volumeSnapshotRef"] = {"namespace": group.metadata.namespace, "name": name}
        metadata = {"name": content_name, "annotations": {keys.GROUP_HANDLE: f"group-{uid}"}}
        content = await client.create(from_json(VolumeSnapshotContent, {"metadata": metadata, "spec": spec}))
    if writes >= 2:
        owner = replace(owner_reference(group), api_version="groupsnapshot.storage.k8s.io/v1beta2")
        options = {"owner_references": [owner], "finalizers": [keys.GROUP_FINALIZER]}
        member = await storage.add_snapshot(name, claim="a", of_class=None, **options)
    if writes >= 3:
        await storage.change(content, {"spec": {"volumeSnapshotRef": {"uid": member.metadata.uid}}})
    if writes >= 4:
        await storage.report(member, boundVolumeSnapshotContentName=content_name)
    return group


@pytest.mark.parametrize("writes", range(5))
async def test_a_group_that_upstream_left_half_done_is_finished(groups, cluster, writes):
    await begun_by_upstream(groups, writes)
    async with groups.running(), groups.running_sidecar():
        group = await groups.ready()
        (member,) = (await groups.members(group)).values()
        assert member.ready and member.status.volume_group_snapshot_name == "group"
        assert (await groups.storage.content_of(member.metadata.name)).status.snapshot_handle in groups.sidecar.stored
        await cluster.client.delete(group)
        await groups.all_gone()
    assert len(groups.sidecar.cuts) == 1


async def test_a_half_done_group_that_is_blocked_is_bound_by_the_write_that_says_so(groups, storage):
    group = await begun_by_upstream(groups, 0)
    await storage.add_snapshot(member_names(group, "a")[0], claim="absent")
    async with groups.running():
        group = await groups.failing("has the name of a member")
        assert group.status.bound_volume_group_snapshot_content_name and group.status.creation_time
        await storage.event(group, "GroupSnapshotCreated")
        await storage.settle()
    assert len([each for each in storage.sent() if each.resource == "volumegroupsnapshots/status"]) == 1


@pytest.mark.parametrize("writes", [1, 3])
async def test_a_half_done_group_that_was_deleted_meanwhile_leaves_nothing(groups, storage, cluster, writes):
    group = await begun_by_upstream(groups, writes)
    await storage.change(group, {"metadata": {"finalizers": [keys.GROUP_BOUND_FINALIZER]}})
    await cluster.client.delete(group)
    async with groups.running(), groups.running_sidecar():
        await groups.all_gone()


async def test_the_claims_of_a_group_that_upstream_has_not_had_cut_are_protected(groups, storage):
    await groups.add_claims("a")
    uid = (await groups.add_group()).metadata.uid
    await groups.add_content(f"groupsnapcontent-{uid}", {"volumeHandles": ["a"]}, uid=uid)
    async with groups.running():
        await storage.claim_protected(True, "a")
        async with groups.running_sidecar():
            await groups.ready()
        await storage.claim_protected(False, "a")
