import hashlib
from datetime import UTC, datetime

import pytest

from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent, keys
from snapctl_controllers.api.groups import VolumeGroupSnapshotContent
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.common.claim_settings import recorded_settings
from tests.support.groups import APP
from tests.support.storage import claim_manifest

SECRET = "csi.storage.k8s.io/group-snapshotter-secret-"


async def test_a_group_of_three_gets_upstreams_objects_within_35_requests(groups, storage, cluster):
    group_class = await groups.add_class()
    await groups.add_claims("abc")
    async with groups.running() as manager, groups.running_sidecar():
        await storage.settle()
        before = len(storage.sent())
        await groups.add_group()
        group = await groups.ready()
        members = await groups.members(group)
        assert sorted(members) == ["a", "b", "c"] and all(each.ready for each in members.values())
        for name in "abc":
            await storage.claim_protected(False, name)
        await storage.settle()
        assert len(storage.sent()) - before <= 35, storage.sent()[before:]
        for reason in ("CreatingGroupSnapshot", "GroupSnapshotCreated", "GroupSnapshotReady"):
            await storage.event(group, reason)
        for operation in ("CreateGroupSnapshot", "CreateGroupSnapshotAndReady"):
            labels = {"driver_name": storage.driver, "operation_name": operation}
            labels |= {"snapshot_type": "dynamic", "operation_status": "success"}
            assert manager.registry.get_sample_value("snapshot_controller_operation_total_seconds_count", labels) == 1

    uid, content = group.metadata.uid, await groups.content_of(group)
    assert group.metadata.finalizers == [keys.GROUP_BOUND_FINALIZER]
    assert group.spec.volume_group_snapshot_class_name == group_class.metadata.name
    assert group.status.creation_time == datetime(2024, 5, 6, 7, 8, 9, tzinfo=UTC)
    assert content.metadata.name == group.status.bound_volume_group_snapshot_content_name == f"groupsnapcontent-{uid}"
    assert content.metadata.finalizers == [keys.GROUP_CONTENT_FINALIZER]
    assert (content.spec.source.volume_handles, content.spec.volume_group_snapshot_ref.uid) == (["a", "b", "c"], uid)

    member, digest = members["b"], hashlib.sha256(f"{uid}b".encode()).hexdigest()
    (owner,) = member.metadata.owner_references
    assert (owner.api_version, owner.uid, owner.controller) == ("groupsnapshot.storage.k8s.io/v1", uid, None)
    assert member.metadata.name == f"snapshot-{digest}" and keys.GROUP_FINALIZER in member.metadata.finalizers
    assert (member.status.volume_group_snapshot_name, member.status.restore_size) == ("group", "1Gi")
    assert recorded_settings(member).labels == APP
    part = await cluster.client.get(VolumeSnapshotContent, member.status.bound_volume_snapshot_content_name)
    assert (part.metadata.name, part.metadata.annotations) == (
        f"snapcontent-{digest}",
        {keys.GROUP_HANDLE: f"group-{uid}"},
    )
    assert (part.spec.volume_snapshot_ref.uid, part.spec.source_volume_mode) == (member.metadata.uid, "Filesystem")
    assert (part.status.snapshot_handle, part.status.volume_group_snapshot_handle) == (f"b@{uid}", f"group-{uid}")
    assert storage.sidecar.created == []


async def test_match_expressions_choose_the_claims(groups):
    await groups.add_class()
    await groups.add_claims("ab")
    await groups.add_claims("c", {"app": "web"})
    async with groups.running(), groups.running_sidecar():
        await groups.add_group(selector={"matchExpressions": [{"key": "app", "operator": "In", "values": ["db"]}]})
        assert sorted(await groups.members(await groups.ready())) == ["a", "b"]


async def test_members_get_the_secret_that_was_resolved_for_the_group_after_its_class_has_gone(groups, cluster):
    parameters = {
        f"{SECRET}name": "${volumegroupsnapshot.name}",
        f"{SECRET}namespace": "${volumegroupsnapshot.namespace}",
    }
    group_class = await groups.add_class(parameters=parameters)
    await groups.add_claims("a")
    async with groups.running():
        content = await groups.content_of(await groups.add_group())
        await cluster.client.delete(group_class)
        async with groups.running_sidecar():
            member = (await groups.members(await groups.ready()))["a"]
    part = await groups.storage.content_of(member.metadata.name)
    assert content.metadata.annotations == {
        keys.GROUP_SECRET_NAME: "group",
        keys.GROUP_SECRET_NAMESPACE: cluster.namespace,
    }
    assert {
        keys.SECRET_NAME: "group",
        keys.SECRET_NAMESPACE: cluster.namespace,
    }.items() <= part.metadata.annotations.items()


async def test_a_blocked_group_says_why_and_goes_ahead_when_that_is_mended(groups, storage, cluster):
    async def blocked(text, reason):
        await storage.event(await groups.failing(text), reason)
        assert await groups.left() == ["VolumeGroupSnapshot"]

    async with groups.running(), groups.running_sidecar():
        await groups.add_group()
        await blocked("no claim matches the selector 'app=db'", "SetDefaultGroupSnapshotClassFailed")
        await groups.add_claims("a")
        await blocked("no default VolumeGroupSnapshotClass", "SetDefaultGroupSnapshotClassFailed")
        await cluster.client.create(
            claim_manifest("b", storageClassName="") | {"metadata": {"name": "b", "labels": APP}}
        )
        await blocked("claim b is not bound", "SetDefaultGroupSnapshotClassFailed")
        _, second = await groups.add_class(), await groups.add_class("second")
        await storage.add_volume("b", storageClassName="")
        await blocked("2 default group classes", "SetDefaultGroupSnapshotClassFailed")
        await cluster.client.delete(second)
        group = await groups.ready()
    assert group.status.error is None and sorted(await groups.members(group)) == ["a", "b"]


async def test_groups_that_cannot_be_taken_touch_no_claim(groups, storage, cluster):
    await groups.add_class()
    await groups.add_class("typo", default=False, parameters={"csi.storage.k8s.io/secret": "x"})
    await groups.add_claims("a", APP | {"all": "yes"})
    await groups.add_claims("b", {"all": "yes"}, csi={"driver": "other.example.com", "volumeHandle": "b"})
    await groups.add_claims("c", {"plain": "yes"}, hostPath={"path": "/c"})
    cases = {
        "claim b needs other.example.com": {"selector": {"matchLabels": {"all": "yes"}}},
        "claim c has no CSI driver": {"selector": {"matchLabels": {"plain": "yes"}}},
        "'Like' is no operator": {"selector": {"matchExpressions": [{"key": "app", "operator": "Like"}]}},
        "-absent does not exist; create it": {"of_class": "absent"},
        "no sidecar knows the parameter": {"of_class": "typo"},
    }
    async with groups.running():
        for number, (text, options) in enumerate(cases.items()):
            await groups.add_group(f"group-{number}", **options)
            assert (await groups.failing(text, f"group-{number}")).status.ready_to_use is False
    assert set(await groups.left()) == {"VolumeGroupSnapshot"}
    assert [each for each in storage.sent("persistentvolumeclaims") if each.verb != "list"] == []


async def test_claims_are_protected_until_the_group_is_ready_whatever_other_snapshots_do(groups, storage, cluster):
    await groups.add_class()
    await storage.add_class()
    claim, _ = await groups.add_claims()
    async with groups.running(), storage.running_sidecar():
        await groups.content_of(await groups.add_group())
        await storage.add_snapshot(claim="a")
        await storage.ready()
        await cluster.client.delete(claim)
        assert "until VolumeGroupSnapshot group is" in (await storage.event(claim, "PVCDeletePending"))["message"]
        await storage.settle()
        assert all(
            keys.CLAIM_FINALIZER in each.metadata.finalizers
            for each in await cluster.client.list(Claim, cluster.namespace)
        )
        async with cluster.running(groups.sidecar.controller):
            await groups.ready()
        await cluster.wait_gone(Claim, "a")
        await storage.claim_protected(False, "b")


async def test_a_deleted_claim_stays_until_its_member_has_recorded_its_name(groups, storage, cluster):
    await groups.add_class()
    _, last = await groups.add_claims()
    async with groups.running():
        await groups.content_of(await groups.add_group())
        await cluster.client.delete(last)
        storage.relay.delay(0.5, when=lambda it: (it.verb, it.resource) == ("create", "volumesnapshots"))
        async with groups.running_sidecar():
            assert sorted(await groups.members(await groups.ready())) == ["a", "b"]
        await cluster.wait_gone(Claim, "b")


async def test_a_ready_group_leaves_a_claims_finalizer_to_a_snapshot_that_needs_it(groups, storage, cluster):
    await groups.add_class()
    await storage.add_class()
    await groups.add_claims("a")
    async with groups.running():
        await groups.content_of(await groups.add_group())
        await storage.add_snapshot(claim="a")
        await storage.content_of()
        async with cluster.running(groups.sidecar.controller):
            await groups.ready()
        await cluster.wait_for(Claim, "a", lambda it: keys.GROUP_SOURCE not in it.metadata.annotations)
        await storage.settle()
        await storage.claim_protected(True, "a")
        async with storage.running_sidecar():
            await storage.claim_protected(False, "a")


async def test_a_groups_mark_that_was_copied_from_another_claim_holds_nothing(storage):
    marks = {"annotations": {keys.GROUP_SOURCE: "another-uid"}, "finalizers": [keys.CLAIM_FINALIZER]}
    await storage.change(await storage.add_claim(), {"metadata": marks})
    async with storage.running():
        await storage.claim_protected(False)


async def test_a_claim_that_the_cache_lacks_is_not_left_out(groups, storage):
    await groups.add_class()
    await groups.add_claims("a")
    (late,) = await groups.add_claims("b", {})
    async with groups.running(), groups.running_sidecar():
        storage.relay.delay(1, when=lambda it: (it.verb, it.resource) == ("watch", "persistentvolumeclaims"))
        await storage.change(late, {"metadata": {"labels": APP}})
        group = await groups.add_group()
        assert sorted(await groups.members(await groups.ready())) == ["a", "b"]
    assert groups.sidecar.cuts == [group.metadata.uid]


async def test_a_group_is_ready_only_after_its_members_and_never_undoes_their_readiness(groups, storage, cluster):
    await groups.add_class()
    await groups.add_claims()
    groups.sidecar.ready = False
    async with groups.running(), cluster.running(groups.sidecar.controller):
        group = await groups.add_group()
        await storage.event(group, "GroupSnapshotCreated")
        first, second = [await storage.content_of(it.metadata.name) for it in (await groups.members(group)).values()]
        await storage.report(first, readyToUse=True)
        await storage.report(await groups.content_of(group), readyToUse=True)
        await storage.report(second, error={"message": "upload failed"})
        failing = await groups.failing(f"member {second.spec.volume_snapshot_ref.name}: upload failed")
        await storage.settle()
        assert not failing.ready and (await cluster.client.get(VolumeSnapshotContent, first.metadata.name)).ready
        await storage.report(second, readyToUse=True, error=None)
        assert (await groups.ready()).status.error is None


async def test_the_drivers_error_shows_on_the_group_until_it_is_over(groups, storage):
    await groups.add_class()
    await groups.add_claims("a")
    async with groups.running():
        content = await groups.content_of(await groups.add_group())
        await storage.report(content, error={"message": "no space left"})
        await groups.failing("no space left")
        await storage.report(content, error=None)
        async with groups.running_sidecar():
            assert (await groups.ready()).status.error is None


async def test_a_driver_that_leaves_a_volume_out_never_gives_a_ready_group(groups, storage):
    await groups.add_class()
    await groups.add_claims()
    async with groups.running():
        content = await groups.content_of(await groups.add_group())
        only = [{"volumeHandle": "a", "snapshotHandle": "s", "readyToUse": True}]
        await storage.report(content, volumeGroupSnapshotHandle="g", readyToUse=True, volumeSnapshotInfoList=only)
        group = await groups.failing("does not list a snapshot of volume b")
    assert not group.ready and group.status.bound_volume_group_snapshot_content_name == content.metadata.name


@pytest.mark.parametrize("lost", ["snapshot", "content", "list"])
async def test_a_ready_group_repairs_what_is_lost(groups, storage, cluster, lost):
    await groups.add_class()
    await groups.add_claims()
    async with groups.running(), groups.running_sidecar():
        await groups.add_group()
        group = await groups.ready()
        member, content = (await groups.members(group))["a"], await groups.content_of(group)
        name, part = member.metadata.name, await storage.content_of(member.metadata.name)
        if lost == "snapshot":
            await storage.force_delete(member)
            await cluster.wait_for(VolumeSnapshot, name, lambda it: it.metadata.uid != member.metadata.uid)
        elif lost == "content":
            await storage.force_delete(part)
            await storage.content_of(name, lambda it: it.metadata.uid != part.metadata.uid and it.ready)
        else:
            await storage.report(content, volumeSnapshotInfoList=None)
            await groups.content_of(group, lambda it: it.status == content.status)
        member = await storage.ready(name)
        again = await storage.content_of(name)
        await groups.ready()
    assert (again.status, again.spec.volume_snapshot_ref.uid) == (part.status, member.metadata.uid)
    assert len(groups.sidecar.cuts) == 1


async def test_a_content_that_vanished_is_not_made_again(groups, storage, cluster):
    await groups.add_class()
    await groups.add_claims("a")
    async with groups.running(), groups.running_sidecar():
        await groups.add_group()
        content = await groups.content_of(await groups.ready())
        await storage.force_delete(content)
        assert not (await groups.failing("never taken again")).ready
        await storage.settle()
    assert await cluster.client.find(VolumeGroupSnapshotContent, content.metadata.name) is None
