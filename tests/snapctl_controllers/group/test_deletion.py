import asyncio

import pytest

from snapctl import ObjectMeta
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent, keys
from snapctl_controllers.api.groups import VolumeGroupSnapshot, VolumeGroupSnapshotContent
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.group.member_objects import member_names, owner_reference
from tests.support.held_deletion import deletion_held
from tests.support.storage import claim_manifest, from_snapshot

RETAINED = ["VolumeGroupSnapshotContent", "VolumeSnapshotContent", "VolumeSnapshotContent"]


async def taken(groups, **of_class):
    await groups.add_class(**of_class)
    await groups.add_claims()
    await groups.add_group()
    group = await groups.ready()
    return group, await groups.members(group)


async def gone(groups, members):
    await groups.cluster.wait_gone(VolumeGroupSnapshot, "group")
    for member in members.values():
        await groups.cluster.wait_gone(VolumeSnapshot, member.metadata.name)


async def test_under_delete_the_group_stays_until_its_data_has_gone(groups, storage, cluster):
    async with groups.running() as manager:
        async with groups.running_sidecar():
            group, members = await taken(groups)
        await cluster.client.delete(group)
        content = await groups.content_of(group, lambda it: it.metadata.deletion_timestamp)
        await storage.settle()
        assert content.metadata.annotations[keys.GROUP_BEING_DELETED] == "yes"
        assert (await groups.members(group)).keys() == members.keys()
        assert await cluster.client.find(VolumeGroupSnapshot, "group")
        async with groups.running_sidecar():
            await groups.all_gone()
        labels = {"driver_name": storage.driver, "operation_name": "DeleteGroupSnapshot"}
        labels |= {"snapshot_type": "dynamic", "operation_status": "success"}
        assert manager.registry.get_sample_value("snapshot_controller_operation_total_seconds_count", labels) == 1


@pytest.mark.parametrize("retained", ["class", "group content"])
async def test_under_retain_the_data_and_all_contents_stay(groups, storage, cluster, retained):
    async with groups.running(), groups.running_sidecar():
        group, members = await taken(groups, policy="Retain" if retained == "class" else "Delete")
        await storage.change(await groups.content_of(group), {"spec": {"deletionPolicy": "Retain"}})
        await cluster.client.delete(group)
        await gone(groups, members)
        assert await groups.left() == RETAINED and len(groups.sidecar.stored) == 2

        await cluster.client.delete(content := await groups.content_of(group))
        await cluster.wait_gone(VolumeGroupSnapshotContent, content.metadata.name)
    assert len(groups.sidecar.stored) == 2


async def test_a_member_that_was_set_to_retain_keeps_the_groups_data(groups, storage, cluster):
    async with groups.running(), groups.running_sidecar():
        group, members = await taken(groups)
        part = await storage.content_of(members["a"].metadata.name)
        await storage.change(part, {"spec": {"deletionPolicy": "Retain"}})
        await cluster.client.delete(group)
        await gone(groups, members)
        assert part.metadata.name in (await storage.event(group, "GroupSnapshotRetained"))["message"]
        assert len(groups.sidecar.stored) == 2

        await cluster.client.delete(content := await groups.content_of(group))  # as the event advises
        await cluster.wait_gone(VolumeGroupSnapshotContent, content.metadata.name)
    assert not groups.sidecar.stored


async def test_groups_that_are_deleted_at_once_leave_nothing(groups, storage, cluster):
    await groups.add_class()
    await groups.add_claims()
    async with groups.running(), groups.running_sidecar():
        for number in range(12):
            group = await groups.add_group(f"group-{number}")
            for _ in range(number):  # each is deleted a little further on
                await cluster.client.get(VolumeGroupSnapshot, group.metadata.name)
            await cluster.client.delete(group)
        await storage.settle()
        cluster.clock.advance(5)
        await groups.all_gone()
        for name in "ab":
            await storage.claim_protected(False, name)
    assert groups.sidecar.cuts


async def test_a_group_deleted_just_as_our_finalizer_goes_on_leaves_nothing(groups, cluster, tmp_path):
    await groups.add_class()
    await groups.add_claims()
    group = await groups.add_group()
    async with deletion_held(cluster, group, tmp_path) as release, groups.running(), groups.running_sidecar():
        await groups.ready()
        release()
        await groups.all_gone()


@pytest.mark.parametrize("lagging", [False, True])
async def test_a_pending_restore_from_a_member_holds_the_group(groups, storage, cluster, lagging):
    async with groups.running(), groups.running_sidecar():
        group, members = await taken(groups)
        if lagging:
            storage.relay.delay(2, when=lambda it: (it.verb, it.resource) == ("watch", "persistentvolumeclaims"))
        await cluster.client.create(
            claim_manifest("copy", storageClassName="", **from_snapshot(members["b"].metadata.name))
        )
        await cluster.client.delete(group)
        assert "/copy" in (await storage.event(group, "SnapshotDeletePending"))["message"]
        assert not any(each.metadata.deletion_timestamp for each in (await groups.members(group)).values())
        assert len(groups.sidecar.stored) == 2
        await cluster.client.delete(await cluster.client.get(Claim, "copy"))
        await groups.all_gone()


async def test_a_member_that_is_deleted_alone_waits_for_its_group(groups, storage, cluster):
    async with groups.running(), groups.running_sidecar():
        group, members = await taken(groups)
        await cluster.client.delete(members["a"])
        assert "VolumeGroupSnapshot group" in (await storage.event(members["a"], "SnapshotDeletePending"))["message"]
        await storage.settle()
        assert not (await storage.content_of(members["a"].metadata.name)).metadata.deletion_timestamp
        assert not (await groups.failing(f"member {members['a'].metadata.name} is being deleted")).ready
        await cluster.client.delete(group)
        await groups.all_gone()


async def test_a_new_group_of_the_same_name_holds_no_old_member(groups, storage, cluster):
    async with groups.running(), groups.running_sidecar():
        old, members = await taken(groups)
    await storage.force_delete(old)
    await groups.add_group()
    async with groups.running(), groups.running_sidecar():
        for member in members.values():
            await cluster.client.delete(member)
            await cluster.wait_gone(VolumeSnapshot, member.metadata.name)
        assert sorted(await groups.members(await groups.ready())) == ["a", "b"]


async def test_a_group_whose_content_is_gone_takes_its_members_of_any_api_version_along(groups, storage, cluster):
    async with groups.running(), groups.running_sidecar():
        group, _ = await taken(groups)
        owner = owner_reference(group)
        owner = type(owner)(api_version=f"{owner.api_version}beta1", kind=owner.kind, name=owner.name, uid=owner.uid)
        spec = (await groups.members(group))["a"].spec
        metadata = ObjectMeta(name="older", owner_references=[owner], finalizers=[keys.GROUP_FINALIZER])
        await cluster.client.create(VolumeSnapshot(metadata=metadata, spec=spec))
        await storage.force_delete(await groups.content_of(group))
        groups.sidecar.stored.clear()
        await cluster.client.delete(group)
        await groups.all_gone()


async def test_the_data_of_a_group_that_is_merely_absent_is_kept(groups, storage, cluster):
    async with groups.running(), groups.running_sidecar():
        group, _ = await taken(groups)
    await storage.force_delete(group)
    await cluster.client.delete(content := await groups.content_of(group))
    async with groups.running(), groups.running_sidecar():
        assert keys.GROUP_BEING_DELETED in (await storage.event(content, "ContentDeletePending"))["message"]
        assert len(groups.sidecar.stored) == 2
        await storage.change(content, {"spec": {"deletionPolicy": "Retain"}})
        await cluster.wait_gone(VolumeGroupSnapshotContent, content.metadata.name)
    assert len(groups.sidecar.stored) == 2


async def test_a_snapshot_of_a_members_name_that_is_no_member_is_left_alone(groups, storage, cluster):
    await groups.add_class()
    await groups.add_claims("a")
    group = await groups.add_group()
    name, content_name = member_names(group, "a")
    await storage.add_snapshot(name, claim="absent")
    async with groups.running(), groups.running_sidecar():
        await groups.failing(f"snapshot {name} has the name of a member")
        await cluster.client.delete(group)
        await cluster.wait_gone(VolumeGroupSnapshot, "group")
    assert not (await cluster.client.get(VolumeSnapshot, name)).metadata.deletion_timestamp
    assert await cluster.client.find(VolumeSnapshotContent, content_name) is None


@pytest.mark.parametrize("erased", ["before", "during"])
async def test_a_list_of_members_that_was_erased_is_restored_for_the_deletion(groups, storage, cluster, erased):
    async with groups.running(), groups.running_sidecar():
        group, _ = await taken(groups)
    await cluster.client.delete(group)
    if erased == "during":
        async with groups.running():
            await groups.content_of(group, lambda it: it.metadata.deletion_timestamp)
    await storage.report(await groups.content_of(group), volumeSnapshotInfoList=None)
    async with groups.running(), groups.running_sidecar():
        await groups.all_gone()


async def test_a_list_that_is_lost_for_good_is_reported_with_a_way_out(groups, storage, cluster):
    async with groups.running(), groups.running_sidecar():
        group, members = await taken(groups)
    await storage.force_delete(await storage.content_of(members["a"].metadata.name))
    content = await storage.report(await groups.content_of(group), volumeSnapshotInfoList=None)
    await cluster.client.delete(group)
    async with groups.running(), groups.running_sidecar():
        assert "deletionPolicy to Retain" in (await storage.event(group, "SnapshotDeletePending"))["message"]
        await storage.change(content, {"spec": {"deletionPolicy": "Retain"}})
        await gone(groups, members)


async def test_a_retained_member_keeps_the_data_of_a_content_that_was_deleted_earlier(groups, storage, cluster):
    async with groups.running(), groups.running_sidecar():
        group, members = await taken(groups)
        await cluster.client.delete(content := await groups.content_of(group))
        part = await storage.content_of(members["a"].metadata.name)
        await storage.change(part, {"spec": {"deletionPolicy": "Retain"}})
        await cluster.client.delete(group)
        await gone(groups, members)
        await storage.settle()
        assert len(groups.sidecar.stored) == 2
        assert any("its data is kept" in it["message"] for it in await cluster.events(content, "ContentDeletePending"))


async def test_deleting_with_cascade_orphan_takes_the_members_along(groups, storage, cluster):
    async with groups.running(), groups.running_sidecar():
        group, members = await taken(groups)
    await cluster.client.delete(group)
    for member in members.values():  # as the garbage collector does
        await storage.change(member, {"metadata": {"ownerReferences": None}})
    async with groups.running(), groups.running_sidecar():
        await groups.all_gone()


async def test_a_new_group_leaves_the_orphaned_members_of_an_earlier_one_alone(groups, storage, cluster):
    async with groups.running(), groups.running_sidecar():
        old, members = await taken(groups)
    for member in members.values():
        await storage.change(member, {"metadata": {"ownerReferences": None}})
    await storage.force_delete(old)
    await asyncio.sleep(1)  # creation times are in whole seconds
    async with groups.running(), groups.running_sidecar():
        await groups.add_group()
        await cluster.client.delete(await groups.ready())
        await cluster.wait_gone(VolumeGroupSnapshot, "group")
    for member in members.values():
        assert not (await cluster.client.get(VolumeSnapshot, member.metadata.name)).metadata.deletion_timestamp
