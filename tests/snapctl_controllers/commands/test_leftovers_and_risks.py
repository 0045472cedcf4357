"""What `status` shows beside the claims, and what `why` says about a claim that is bound."""

from snapctl import owner_reference, to_json
from snapctl_controllers.api import VolumeSnapshot, keys
from snapctl_controllers.api.schedules import VolumeSnapshotSchedule
from snapctl_controllers.api.storage import Volume
from tests.snapctl_controllers.backup.support import deployment
from tests.support.schedules import HOURLY


async def test_status_shows_leftovers(cli, cluster, storage, schedules, account):
    mark = {"metadata": {"labels": {keys.SWAP_OWNER: "some-uid"}}}
    await storage.change(await storage.add_claim("staging"), mark)
    volume = await storage.change(await cluster.client.get(Volume, storage.unique("staging")), mark)
    await cluster.client.patch(await cluster.client.create(deployment("stopped", cluster.namespace)), mark)
    await cluster.client.create(deployment("running", cluster.namespace))
    snapshot = await storage.add_snapshot()
    await storage.add_content("bound", uid=snapshot.metadata.uid)
    await storage.add_content("replaced", uid="earlier")
    await storage.add_content("orphan", snapshot="gone", uid="gone")
    of_backup = await storage.add_content("of-backup", snapshot="gone", uid="gone")
    await storage.change(of_backup, {"metadata": {"labels": {keys.BACKUP_UID: "uid"}}})

    result = await cli("status", "--check", "-ojson")
    assert (result.code, result.err, result.data["claims"]) == (0, "", [])
    assert [(each["kind"], each["name"]) for each in result.data["leftovers"]] == [
        ("VolumeSnapshotContent", storage.unique("orphan")),
        ("VolumeSnapshotContent", storage.unique("replaced")),
        ("PersistentVolumeClaim", "staging"),
        ("PersistentVolume", volume.metadata.name),
        ("Deployment", "stopped"),
    ]
    assert f"{cluster.namespace}/stopped" in (await cli("status", "-A")).out
    assert (await cli("status", "-n", "kube-public", "-ojson")).data["leftovers"] == []

    user = await account(["persistentvolumeclaims"], ["storageclasses", "volumesnapshotcontents"])
    limited = await cli("status", user, "-ojson")
    assert [each["name"] for each in limited.data["leftovers"]] == ["staging"]
    assert "leftovers may not be shown: listing persistentvolumes, deployments" in limited.err
    await storage.change(volume, {"metadata": {"labels": None}})


async def test_why_says_what_deleting_a_claim_would_take_along(cli, cluster, storage, schedules, account):
    async def consequences(*flags):
        found = (await cli("why", "pvc/data", "-ojson", *flags)).data["onDeletion"]
        return {each["name"]: (each["deleted"], each["snapshots"]) for each in found}

    claim, volume = await storage.add_claim(), storage.unique("data")
    bare = await cli("why", "pvc/data")
    assert bare.code == 0 and "Protection: Unprotected" in bare.out and "no snapshot schedule names it" in bare.out
    assert await consequences() == {volume: (False, [])}

    owned = {"ownerReferences": [to_json(owner_reference(claim))]}
    await schedules.set_policy(HOURLY)
    await schedules.add(metadata=owned)
    await schedules.add("retaining", metadata=owned, reclaimPolicy="Retain")
    await schedules.add("independent")
    async with schedules.running():
        run, *_ = [await schedules.finish(name=name) for name in ("nightly", "retaining", "independent")]
    await storage.change(
        await cluster.client.get(Volume, volume), {"spec": {"persistentVolumeReclaimPolicy": "Delete"}}
    )
    assert await consequences() == {
        volume: (True, []),
        "nightly": (True, [run.metadata.name]),
        "retaining": (True, []),
    }
    shown = (await cli("why", "pvc/data")).out
    assert "Protection: Protected" in shown and f"nightly is deleted, with 1 snapshot ({run.metadata.name})" in shown
    user = await account(["persistentvolumeclaims"], ["storageclasses"])
    assert await consequences(user) == {volume: (None, []), "": (None, [])}


async def test_any_condition_of_a_schedule_is_shown_and_a_lost_snapshot_does_not_count(
    cli, cluster, storage, schedules
):
    await storage.add_claim()
    await schedules.set_policy(HOURLY)
    await schedules.add()
    async with schedules.running():
        run = await schedules.finish()
    schedule = await cluster.client.get(VolumeSnapshotSchedule, "nightly")
    conditions = to_json(schedule)["status"]["conditions"]
    novel = conditions[0] | {"type": "Novel", "reason": "Because", "message": "a setting has no effect"}
    await storage.report(schedule, conditions=[*conditions, novel])
    for command in (["status", "--check"], ["why", "nightly"]):
        result = await cli(*command)
        assert result.code == 0 and "Novel=True" in result.out and "a setting has no effect" in result.out

    await storage.report(
        await cluster.client.get(VolumeSnapshot, run.metadata.name), boundVolumeSnapshotContentName="x"
    )
    assert (await cli("status", "--check")).code == 3
    assert "says that it is ready, but content x does not exist" in (await cli("why", run.metadata.name)).out
