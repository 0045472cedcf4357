import pytest

from snapctl import ObjectMeta
from snapctl_controllers.api import VolumeSnapshotClass
from snapctl_controllers.api.keys import CLASS_DELETION_POLICY, CLASS_PARAMETERS, CLASS_SYNC_ENABLED, CLASS_SYNCED
from snapctl_controllers.api.storage import StorageClass
from tests.support.schedules import HOURLY
from tests.support.storage import built_in


@pytest.fixture
def running(storage, cluster):
    return lambda: cluster.running(*built_in("class-sync"), resync=0)


async def synced(storage, name="fast", condition=lambda _: True):
    return await storage.cluster.wait_for(VolumeSnapshotClass, storage.unique(name), condition)


async def test_a_class_appears_with_the_driver_and_goes_with_its_storage_class(storage, cluster, running):
    async with running():
        fast = await storage.add_storage_class("fast")
        slow = await storage.add_storage_class("slow")
        await storage.add_storage_class("local", provisioner="local.snapctl.io")
        await storage.add_storage_class("path", provisioner="rancher.io/local-path")
        await storage.add_storage_class("off", annotations={CLASS_SYNC_ENABLED: "False"})
        await synced(storage, "local")
        assert len(await cluster.client.list(VolumeSnapshotClass)) == 1

        await storage.add_csi_driver()
        made = await synced(storage)
        assert (made.driver, made.deletion_policy, made.parameters) == (storage.driver, "Delete", {})
        assert list(made.metadata.annotations) == [CLASS_SYNCED]
        await synced(storage, "slow")
        await cluster.client.delete(fast)
        await cluster.wait_gone(VolumeSnapshotClass, fast.metadata.name)
    await cluster.client.delete(slow)
    async with running():
        await cluster.wait_gone(VolumeSnapshotClass, slow.metadata.name)
    assert [each.metadata.name for each in await cluster.client.list(VolumeSnapshotClass)] == [storage.unique("local")]


async def test_classes_that_we_did_not_make_are_never_changed_or_deleted(storage, cluster, running):
    await storage.add_csi_driver()
    theirs = await storage.add_class("theirs", policy="Retain")
    async with running():
        namesake = await storage.add_storage_class("theirs", annotations={CLASS_PARAMETERS: "a: b"})
        fast = await storage.add_storage_class("fast")
        metadata = ObjectMeta(name=storage.unique("copy"), annotations=(await synced(storage)).metadata.annotations)
        copy = await cluster.client.create(
            VolumeSnapshotClass(metadata=metadata, driver=storage.driver, deletion_policy="Delete")
        )
        for storage_class in (namesake, fast):
            await cluster.client.delete(storage_class)
        await cluster.wait_gone(VolumeSnapshotClass, fast.metadata.name)
    assert await cluster.client.list(VolumeSnapshotClass) == [copy, theirs]


async def test_parameters_come_from_the_default_and_the_storage_class_and_edits_survive(storage, cluster, running):
    await storage.add_csi_driver()
    await storage.add_class(default=True, parameters={"secret": "key", "tier": "hot"})
    async with running():
        fast = await storage.add_storage_class(
            "fast", annotations={CLASS_PARAMETERS: "tier: cold\r\nzip: no\r\ncopies: 010\r\n"}
        )
        made = await synced(storage)
        assert made.parameters == {"secret": "key", "tier": "cold", "zip": "no", "copies": "010"}

        await storage.change(made, {"parameters": {"tier": "mine", "extra": "mine", "secret": None}})
        await storage.change(
            fast,
            {
                "metadata": {
                    "annotations": {CLASS_PARAMETERS: "{tier: warm, zip: yes}", CLASS_DELETION_POLICY: "retain"}
                }
            },
        )
        changed = await synced(storage, condition=lambda each: each.deletion_policy == "Retain")
        assert changed.parameters == {"tier": "mine", "extra": "mine", "zip": "yes"}

        plain = await storage.add_storage_class("plain")
        await synced(storage, "plain")
        for storage_class in (fast, plain):
            await storage.change(storage_class, {"metadata": {"annotations": {CLASS_SYNC_ENABLED: "false"}}})
        await cluster.wait_gone(VolumeSnapshotClass, plain.metadata.name)
        assert await synced(storage) == changed


@pytest.mark.parametrize(
    "annotations", [{CLASS_DELETION_POLICY: "keep"}, {CLASS_PARAMETERS: "- a"}, {CLASS_SYNC_ENABLED: "maybe"}]
)
async def test_a_bad_annotation_is_named_and_makes_no_class(storage, cluster, running, annotations):
    await storage.add_csi_driver()
    async with running():
        storage_class = await storage.add_storage_class("fast", annotations=annotations)
        assert next(iter(annotations)) in (await storage.event(storage_class, "InvalidAnnotation"))["message"]
    assert await cluster.client.list(VolumeSnapshotClass) == []


async def test_a_class_with_a_version_1_mark_outlives_a_cache_that_lacks_its_storage_class(storage, cluster):
    name = storage.unique("fast")
    mark = f'{{"version":1,"name":"{name}","driver":"d","deletionPolicy":"Delete","parameters":{{}},"inherited":null}}'
    storage.relay.delay(2, when=lambda request: (request.verb, request.resource) == ("watch", "storageclasses"))
    async with cluster.running(*built_in("class-sync"), client=await cluster.connect(via=storage.relay)):
        fast = await storage.add_storage_class("fast")
        metadata = ObjectMeta(name=name, annotations={CLASS_SYNCED: mark})
        made = await cluster.client.create(VolumeSnapshotClass(metadata=metadata, driver="d", deletion_policy="Delete"))
        await cluster.eventually(lambda: any(request.verb == "get" for request in storage.sent("storageclasses")))
        await storage.settle()
        assert await synced(storage) == made
        await cluster.client.delete(await cluster.client.get(StorageClass, fast.metadata.name))
        await cluster.wait_gone(VolumeSnapshotClass, name)


async def test_each_claims_snapshots_use_its_own_class_which_is_waited_for(storage, schedules, cluster, running):
    await storage.add_csi_driver()
    await storage.add_class(default=True)
    await schedules.set_policy(HOURLY)
    async with schedules.running():
        for name in ("fast", "slow", "never"):
            await storage.add_storage_class(name, annotations={CLASS_DELETION_POLICY: "?"} if name == "never" else {})
            await storage.add_claim(name, storage_class=storage.unique(name))
            await schedules.add(name, template={"persistentVolumeClaimName": name})
            await schedules.reason("WaitingForClass", name=name)
        await schedules.add("own", template={"persistentVolumeClaimName": "fast", "volumeSnapshotClassName": "mine"})
        assert (await schedules.pending("own")).spec.volume_snapshot_class_name == "mine"
        async with running():
            for name in ("fast", "slow"):
                assert (await schedules.pending(name)).spec.volume_snapshot_class_name == storage.unique(name)
        cluster.clock.advance(60)
        assert (await schedules.pending("never")).spec.volume_snapshot_class_name is None
