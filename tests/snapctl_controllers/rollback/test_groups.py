"""A group snapshot goes back whole, or not at all."""

import pytest

from snapctl import owner_reference
from snapctl.deploy.crds import crds_of
from snapctl.testing import Cluster, ControlPlane
from snapctl_controllers.api.groups import GROUP_API_VERSION, VolumeGroupSnapshot, VolumeGroupSnapshotContent
from tests.snapctl_controllers.backup.support import manifest
from tests.snapctl_controllers.rollback.support import App
from tests.support.groups import APP, Groups
from tests.support.storage import Storage, built_in


async def add_group(app, volumes):
    """A group that is not ready yet, with a content for so many volumes."""
    await app.cluster.install(VolumeGroupSnapshot, VolumeGroupSnapshotContent)
    spec = {"source": {"selector": {"matchLabels": {"app": "db"}}}}
    await app.client.create(manifest(GROUP_API_VERSION, "VolumeGroupSnapshot", "night", spec=spec))
    group = await app.client.get(VolumeGroupSnapshot, "night")
    spec = {
        "driver": app.driver.name,
        "deletionPolicy": "Delete",
        "volumeGroupSnapshotRef": {"namespace": app.name, "name": "night", "uid": group.metadata.uid},
        "source": {"volumeHandles": [f"volume-{number}" for number in range(volumes)]},
    }
    name = f"groupsnapcontent-{group.metadata.uid}"
    return group, await app.client.create(manifest(GROUP_API_VERSION, "VolumeGroupSnapshotContent", name, spec=spec))


async def join(app, name, group):
    await app.change(await app.storage.ready(name), {"metadata": {"ownerReferences": [owner_reference(group)]}})


async def test_a_group_goes_back_once_it_is_ready_and_has_all_its_members(app):
    claims = await app.add_claims("data", "logs", "other")
    group, content = await add_group(app, volumes=2)
    spec = {"sourceName": "night", "groupSnapshot": True}
    await app.refuses("there is no VolumeGroupSnapshot", "absent", sourceName="noon", groupSnapshot=True)
    await join(app, "data", group)
    await app.start("early", **spec)
    assert (await app.says("waiting for group snapshot", "early")).status.status == "Pending"
    await app.change(group, {"status": {"readyToUse": True}}, "status")
    app.cluster.clock.advance(5)
    await app.ends("Failed", "should have 2 members, and has 1", "early")
    await app.is_untouched(*claims)

    await join(app, "logs", group)
    rollback = await app.roll_back(**spec)
    assert [(each.pvc, each.snapshot) for each in rollback.status.volumes] == [("data", "data"), ("logs", "logs")]
    await app.is_tidy("old data", "old logs", "new other")

    await app.client.delete(content)
    await app.refuses("has lost its content", "late", **spec)


async def test_a_group_that_the_group_controller_made_goes_back(app, cluster):
    groups = Groups(app.storage)
    await groups.install()
    await groups.add_class()
    claims = await app.add_claims("data", "logs", metadata={"labels": APP})
    try:
        async with cluster.running(*built_in("group"), groups.sidecar.controller, resync=0):
            uid = (await groups.add_group("night")).metadata.uid
            await groups.ready("night")
            for claim in claims:
                app.driver.snapshots[f"{claim.spec.volume_name}@{uid}"] = f"night {claim.metadata.name}".encode()
            await app.roll_back(sourceName="night", groupSnapshot=True)
    finally:
        await groups.clean_up()
    assert (await app.read("data"), await app.read("logs")) == ("night data", "night logs")


@pytest.mark.slow
async def test_a_cluster_without_the_group_and_schedule_kinds_rolls_back_and_says_what_it_lacks():
    with ControlPlane() as plane:
        async with Cluster(plane) as cluster:
            await cluster.install(*(each for each in crds_of(built_in("snapshot", "rollback")) if is_needed(each)))
            app = App(Storage(cluster))
            await app.add_classes()
            async with app.running_storage(), app.running():
                await app.add_claims("data")
                await app.refuses("this cluster has no group snapshots", "group", sourceName="x", groupSnapshot=True)
                await app.roll_back()
                assert await app.read() == "old data"


def is_needed(crd):
    return crd["spec"]["group"] == "snapshot.storage.k8s.io" or crd["spec"]["names"]["kind"] == "VolumeSnapshotRestore"
