"""Today's controllers carry on from what the release stored. `record.py` says what is in each scene."""

import runpy
from contextlib import AsyncExitStack
from datetime import timedelta

import pytest

from snapctl.testing import Cluster, ControlPlane
from tests.release import listings, scenes
from tests.release.sites import (
    BACKUP,
    BACKUP_SCHEDULE,
    CLAIM,
    CONFIG,
    CONTENT,
    LOCATION,
    POLICY,
    RESTORE,
    SCHEDULE,
    SECRET,
    SHARE,
    SNAPSHOT,
    SNAPSHOT_CLASS,
    STORAGE,
    STORAGE_CLASS,
    WANTS_SCHEDULE,
    Site,
    all_controllers,
    marks,
    name_of,
    outcomes,
    runs,
    tree,
)
from tests.support.kubelet import running_kubelet

CUT = {"status": {"creationTime": "2026-01-01T00:00:00Z", "readyToUse": True}}


@pytest.fixture(scope="module")
def own_control_plane(release):
    """Scenes have fixed names and UIDs, so a control plane takes each only once."""
    with ControlPlane() as plane:
        yield plane


@pytest.fixture(scope="module")
def replicator(release):
    return runpy.run_path(str(release / "examples" / "replicator.py"))["controller"]


@pytest.fixture
async def opened(release, own_control_plane, replicator, tmp_path):
    """Loads a scene under today's CRDs, which must drop nothing of it."""
    async with AsyncExitStack() as stack:

        async def opened(name):
            cluster = await stack.enter_async_context(Cluster(own_control_plane, name))
            await cluster.install(*all_controllers(), replicator)
            site = Site(cluster, tmp_path / "root")
            stored = await scenes.load(site, release / "stored" / name)
            served = await scenes.everything(cluster.client)
            for obj in (each for each in stored if each["apiVersion"] != "v1"):
                assert part_like(obj, served[obj["metadata"]["uid"]]) == obj
            return site

        yield opened


@pytest.fixture
def volume(release):
    """What each scene's volume held when it was snapshotted."""
    return listings.read(release / "stored" / "volume.json")


def part_like(stored, served):
    """`served` without its new keys, since a later CRD may fill in defaults."""
    if isinstance(stored, dict) and isinstance(served, dict):
        return {key: part_like(stored[key], served[key]) for key in stored.keys() & served.keys()}
    if isinstance(stored, list) and isinstance(served, list) and len(stored) == len(served):
        return list(map(part_like, stored, served))
    return served


def has_seen_the_edit(schedule):
    return schedule["status"]["conditions"][0]["observedGeneration"] == schedule["metadata"]["generation"]


async def assert_restored(site, volume, restore="restore"):
    await site.final(RESTORE, restore)
    config = await site.client.get(CONFIG, "settings", site.other)
    assert (config["data"], config["metadata"]["labels"]) == ({"colour": "grün"}, {"app": "shop"})
    assert (await site.client.get(SECRET, "login", site.other))["data"] == {"binary": "AP8A"}
    policy = await site.client.get(POLICY, "hourly", site.other)
    assert policy["policy"] == (await site.client.get(POLICY, "hourly"))["policy"]
    assert tree(await site.folder(namespace=site.other)) == volume


async def test_a_local_snapshot_is_restored_whole_and_can_be_deleted(opened, volume):
    site = await opened("snapshot")
    before, source = await site.client.get(SNAPSHOT, "snap"), await site.folder()
    async with site.running(*STORAGE):
        assert tree(await site.claim_from("snap")) == volume
        assert part_like(before["status"], (await site.ready())["status"]) == before["status"]

        await site.delete(SNAPSHOT, "snap")
        await site.cluster.wait_gone(CONTENT, before["status"]["boundVolumeSnapshotContentName"])
        assert site.snapshots_on_disk() == []
        await site.delete(CLAIM, "data")
        await site.cluster.eventually(lambda: not source.exists())


async def test_an_orphaned_content_protects_its_source_claim_until_it_is_cut(opened):
    site = await opened("orphaned-content")
    await site.client.delete(claim := await site.client.get(CLAIM, "data"))
    async with site.running("snapshot", "content"):
        (event, *_) = await site.cluster.eventually(lambda: site.cluster.events(claim, "PVCDeletePending"))
        (content,) = (each for each in await site.client.list(CONTENT) if name_of(each) in event["message"])
        assert await site.names(CLAIM) == ["data"]
        await site.change(CONTENT, name_of(content), {"status": {"snapshotHandle": "h", "readyToUse": True}}, "status")
        await site.cluster.wait_gone(CLAIM, "data")


async def test_a_synced_class_follows_its_storage_class_and_keeps_a_users_edit(opened):
    site = await opened("edited-class")
    async with site.running("class-sync"):
        await site.annotate(STORAGE_CLASS, site.name, {"snapctl.io/snapshot-parameters": "{speed: fast, zone: west}"})
        wanted = {"speed": "fast", "zone": "mine"}
        await site.cluster.wait_for(SNAPSHOT_CLASS, site.name, lambda it: it["parameters"] == wanted)
        await site.delete(STORAGE_CLASS, site.name)
        await site.cluster.wait_gone(SNAPSHOT_CLASS, site.name)


async def test_a_schedule_keeps_its_pace_and_its_runs_and_a_deleted_one_stays_deleted(opened, volume):
    site = await opened("schedule")
    oldest, newest = runs(before := await site.client.get(SCHEDULE, "data-kept"))
    async with site.running(*STORAGE, "schedule", "pvc-watcher"):
        await site.annotate(CLAIM, "data", {f"{WANTS_SCHEDULE}new": "absent"})
        await site.cluster.wait_for(CLAIM, "data", lambda it: '"new"' in marks(it)["snapctl.io/schedules-created"])
        assert await site.names(SCHEDULE) == ["data-kept", "data-new"]

        await site.change(SCHEDULE, "data-kept", {"spec": {"timeout": "60m"}})  # the default: it only asks for a pass
        after = await site.cluster.wait_for(SCHEDULE, "data-kept", has_seen_the_edit)
        unchanged = {key: value for key, value in before["status"].items() if key != "conditions"}
        assert part_like(unchanged, after["status"]) == unchanged

    # As after a crash before the status was written: only their marks say whose runs they are, and of which slots.
    await site.change(SCHEDULE, "data-kept", {"status": {"items": None, "lastSlots": None}}, "status")
    async with site.running(*STORAGE, "schedule"):
        after = await site.cluster.wait_for(SCHEDULE, "data-kept", lambda it: runs(it) == [oldest, newest])
        assert part_like(unchanged["lastSlots"], after["status"]["lastSlots"]) == unchanged["lastSlots"]

        site.clock.advance(timedelta(hours=1))
        after = await site.cluster.wait_for(
            SCHEDULE, "data-kept", lambda it: runs(it)[0] == newest and outcomes(it) == ["Ready"] * 2
        )
        await site.cluster.wait_gone(SNAPSHOT, oldest[0])
        assert await site.names(SNAPSHOT) == [name for name, _ in runs(after)]
        assert tree(await site.claim_from(newest[0])) == volume


async def test_an_owed_post_rule_runs_and_a_run_that_failed_its_rules_stays_failed(opened, tmp_path):
    site = await opened("rules")
    late, owing = await site.names(SNAPSHOT)
    failure = marks(await site.client.get(SNAPSHOT, late))["snapctl.io/rule-failure"]
    await site.change(SCHEDULE, "owing", {"spec": {"postExecRule": None}})  # now only the annotation names the rule
    await site.change(SCHEDULE, "late", {"spec": {"suspend": True}})
    await site.change(SNAPSHOT, late, CUT, "status")
    async with running_kubelet(site.cluster, tmp_path / "pods") as kubelet:
        await kubelet.add_pod("db")
        async with site.running("schedule"):
            await site.cluster.wait_for(SCHEDULE, "owing", has_seen_the_edit)
            assert kubelet.log == []
            await site.change(SNAPSHOT, owing, CUT, "status")
            await site.cluster.wait_for(
                SCHEDULE, "owing", lambda it: runs(it) == [(owing, "Ready")] and not it["metadata"].get("finalizers")
            )
            after = await site.cluster.wait_for(SCHEDULE, "late", has_seen_the_edit)
        assert kubelet.log == ["thaw"]
    assert [(each["status"], each["message"]) for each in after["status"]["items"]["Interval"]] == [("Error", failure)]


async def test_a_child_in_another_namespace_is_still_its_owners(opened, replicator):
    site = await opened("owned-copy")
    uid = (await site.client.get(SECRET, "login", site.other))["metadata"]["uid"]
    async with site.running(more=[replicator]):
        await site.change(SECRET, "login", {"data": {"binary": "bmV3"}})
        copy = await site.cluster.wait_for(
            SECRET, "login", lambda it: it["data"] == {"binary": "bmV3"}, namespace=site.other
        )
        assert copy["metadata"]["uid"] == uid
        await site.delete(SHARE, "login")
    assert await site.names(SECRET, site.other) == []


async def test_a_plain_backup_is_restored_and_its_checksums_are_used(opened, volume):
    site = await opened("plain-backup")
    (file,) = site.root.glob("backups/**/resources.json")
    async with site.running(*STORAGE, "backup"):
        await site.start_restore("backup")
        await assert_restored(site, volume)

        file.write_bytes(file.read_bytes().replace(b"AP8A", b"AAAA"))
        await site.start_restore("backup", "of-damaged")
        assert "checksum" in (await site.final(RESTORE, "of-damaged", "Failed"))["status"]["reason"]


async def test_an_encrypted_backup_is_restored_and_takes_its_data_with_it(opened, volume):
    site = await opened("encrypted-backup")
    (file,) = site.root.glob("backups/**/resources.json")
    assert b"settings" not in file.read_bytes()
    before = (await site.client.get(BACKUP, "backup"))["status"]
    async with site.running(*STORAGE, "backup"):
        await site.start_restore("backup")
        await assert_restored(site, volume)
        assert part_like(before, (await site.client.get(BACKUP, "backup"))["status"]) == before

        await site.cluster.eventually(lambda: no_leftovers(site))
        (snapshot,) = await site.names(SNAPSHOT)
        await site.delete(SNAPSHOT, snapshot)  # now only the content's marks lead to the data
        assert site.snapshots_on_disk()
        await site.delete(BACKUP, "backup")
        await site.cluster.eventually(lambda: not site.snapshots_on_disk())
    assert not file.exists()


async def no_leftovers(site):
    homes = [each["spec"]["volumeSnapshotRef"]["namespace"] for each in await site.client.list(CONTENT)]
    return site.other not in homes and not await site.names(SNAPSHOT, site.other)


async def test_a_backup_schedule_replaces_its_run(opened):
    site = await opened("backup-schedule")
    (old,), (data,) = await site.names(BACKUP), site.snapshots_on_disk()
    site.clock.advance(timedelta(hours=1))
    async with site.running(*STORAGE, "backup", "schedule"):
        await site.cluster.wait_gone(BACKUP, old)
        await site.cluster.eventually(lambda: data not in site.snapshots_on_disk())
        after = await site.cluster.wait_for(BACKUP_SCHEDULE, "all", lambda it: outcomes(it) == ["Successful"])
    assert await site.names(BACKUP) == [name for name, _ in runs(after)]
    assert len(site.snapshots_on_disk()) == 1


async def test_an_imported_backup_is_restored_and_can_be_imported_again(opened, volume):
    site = await opened("imported-backup")
    (before,) = await site.client.list(BACKUP, site.name)
    name = name_of(before)
    async with site.running(*STORAGE, "backup"):
        await site.start_restore(name)
        await assert_restored(site, volume)
        assert await site.names(BACKUP) == [name]

        await site.change(LOCATION, "store", {"location": {"sync": False}})
        await site.client.delete(before)
        await site.cluster.wait_gone(BACKUP, name)
        await site.change(LOCATION, "store", {"location": {"sync": True}})
        after = await site.final(BACKUP, name)
    for field in ("volumes", "resources"):
        assert part_like(before["status"][field], after["status"][field]) == before["status"][field]


async def test_an_unfinished_restore_fills_the_claim_that_it_had_made(opened, volume):
    site = await opened("unfinished-restore")
    claim = await site.client.get(CLAIM, "data", site.other)
    async with site.running(*STORAGE, "backup"):
        await assert_restored(site, volume)
        await site.cluster.eventually(lambda: no_leftovers(site))
    (entry,) = (await site.client.get(RESTORE, "restore"))["status"]["volumes"]
    assert (entry["status"], entry["restoreVolume"]) == ("Successful", f"pvc-{claim['metadata']['uid']}")
    assert len(site.snapshots_on_disk()) == 1


async def test_a_finished_restore_is_not_carried_out_again(opened):
    site = await opened("finished-restore")
    before = (await site.client.get(RESTORE, "restore"))["status"]
    async with site.running(*STORAGE, "backup") as manager:
        labels = {"controller": "restore", "result": "success"}
        await site.cluster.eventually(
            lambda: manager.registry.get_sample_value("controller_runtime_reconcile_total", labels)
        )
    assert part_like(before, (await site.client.get(RESTORE, "restore"))["status"]) == before
    assert await site.names(CONFIG, site.other) == []
