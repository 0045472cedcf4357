"""Backups that Stork made or imported. Its files and objects are imitated from its source."""

import json
import shutil

import pytest

from snapctl import to_json
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.backups import ApplicationBackup
from snapctl_controllers.api.keys import BACKUP_OWNER, BACKUP_UID, TRUSTED_BUCKET
from snapctl_controllers.backup.validation import CLASS_OPTION
from tests.snapctl_controllers.backup.support import DRIVER, manifest
from tests.snapctl_controllers.backup.warning_events import warned, warned_again

pytestmark = pytest.mark.slow


async def as_storks(site, backup):
    """Take our marks off a backup. Returns the handle of its snapshot."""
    content = await site.content_of(backup)
    await site.client.patch(content, {"metadata": {"labels": {BACKUP_UID: None}, "annotations": {BACKUP_OWNER: None}}})
    for snapshot in await site.client.list(VolumeSnapshot, site.shop):
        await site.delete(snapshot)
    await site.delete(content)
    site.forge(
        backup, "snapshots.json", lambda all: [s["metadata"].pop("labels") for s in all["volumeSnapshots"].values()]
    )
    return content.status.snapshot_handle


async def synced_by_stork(site, original, name, **spec):
    """A new object with the original's status. No controller may be running, since this takes two writes."""
    await site.start_backup(original.metadata.namespace, name, **{"reclaimPolicy": "Retain", **spec})
    copy = await site.client.get(ApplicationBackup, name, original.metadata.namespace)
    return await site.client.set_status(copy, original.status)


def kept_lists(site):
    return list((site.folder / "backups").glob("**/_kept-snapshots/*"))


async def test_the_class_map_wins_over_the_option_and_default_has_either_case(site):
    chosen = f"{site.admin}-chosen"
    snapshot_class = manifest("snapshot.storage.k8s.io/v1", "VolumeSnapshotClass", chosen)
    await site.client.create(snapshot_class | {"driver": DRIVER, "deletionPolicy": "Delete"})
    await site.add_claim()
    cases = [
        ("absent", {DRIVER: chosen}, chosen),
        (chosen, {DRIVER: "Default"}, site.storage_class),
        (chosen, {"another.example.com": "absent"}, chosen),
        ("Default", {}, site.storage_class),
    ]
    async with site.running():
        for number, (option, by_driver, _) in enumerate(cases):
            spec = {"options": {CLASS_OPTION: option}, "csiSnapshotClassMap": by_driver}
            await site.start_backup(site.admin, f"b{number}", **spec)
        for number, (*_, used) in enumerate(cases):
            content = await site.content_of(await site.final(ApplicationBackup, f"b{number}", site.admin))
            assert content.spec.volume_snapshot_class_name == used


async def test_a_backup_that_stork_imported_is_restored_under_the_checks_for_imported_backups(site):
    await site.add_claim()
    async with site.running():
        originals = [await site.back_up(home, reclaimPolicy="Retain") for home in (site.admin, site.shop)]
        await as_storks(site, originals[0])
        for original in originals:
            await site.delete(original)
    for original in originals:
        await synced_by_stork(site, original, "synced")
    location = await site.add_location(site.admin, sync=True)
    async with site.running():
        refused = await site.restore(site.shop, "tenants", "Failed", backupName="synced", replacePolicy="Delete")
        assert "only from the admin namespace" in refused.status.reason
        refused = await site.restore(site.admin, "untrusted", "Failed", backupName="synced")
        assert TRUSTED_BUCKET in refused.status.reason
        await site.client.patch(location, {"metadata": {"annotations": {TRUSTED_BUCKET: "true"}}})
        await site.restore(site.admin, backupName="synced", namespaceMapping={site.shop: site.copy})
    assert (await site.file(namespace=site.copy)).read_bytes() == b"precious"
    assert len(await site.client.list(ApplicationBackup, site.admin)) == 1, "our sync imported it again"


async def test_deleting_a_copy_of_a_backup_spares_the_originals_data(site, cluster):
    await site.add_claim()
    async with site.running():
        original = await site.back_up(site.admin)
    copy = await synced_by_stork(site, original, "copy", reclaimPolicy="Delete")
    async with site.running():
        await site.delete(await cluster.wait_for(ApplicationBackup, "copy", lambda it: it.metadata.finalizers))
        assert "has the same" in await warned(cluster, copy, "DataKept")
    assert site.stored(original) and len(site.snapshots_on_disk()) == 1


@pytest.mark.parametrize("kind", ["made by Stork", "imported"])
async def test_the_snapshots_that_a_deleted_backup_leaves_stay_findable(site, cluster, kind):
    await site.add_claim()
    portworx = {"namespace": site.shop, "persistentVolumeClaim": "px", "driverName": "pxd", "backupID": "cloud/1"}
    async with site.running():
        await site.delete(await site.back_up(site.shop, "ours"))
        assert kept_lists(site) == []

        backup = original = await site.back_up(site.shop, reclaimPolicy="Retain")
        site.forge(
            backup, "metadata.json", lambda it: it["status"]["volumes"].append(portworx | {"status": "Successful"})
        )
        if kind == "imported":
            handle = (await site.content_of(backup)).status.snapshot_handle
            await site.delete(backup)
            await site.add_location(site.shop, sync=True)
            backup = await site.imported(site.shop)
        else:
            handle = await as_storks(site, backup)
        await site.delete(await site.client.patch(backup, {"spec": {"reclaimPolicy": "Delete"}}))

        (file,) = kept_lists(site)
        assert json.loads(file.read_text()) == {
            "version": 1,
            "backup": original.status.backup_path,
            "snapshots": [
                {"namespace": site.shop, "claim": "px", "driver": "pxd", "handle": "cloud/1"},
                {"namespace": site.shop, "claim": "data", "driver": DRIVER, "handle": handle},
            ],
        }
        path, message = f"{site.shop}/_kept-snapshots/{file.name}", await warned(cluster, backup, "SnapshotsKept")
        assert path in message and handle in message
        location = await site.add_location(site.shop)
        assert path in await warned_again(cluster, location, "SnapshotsKept")
    assert site.stored(original) is None and len(site.snapshots_on_disk()) == 1


async def test_files_that_may_be_all_that_names_a_snapshot_stay_until_they_can_be_read(site, cluster):
    await site.add_claim()
    async with site.running():
        backup = await site.back_up(site.admin)
        handle = await as_storks(site, backup)
        await site.add_location(site.admin, encryptionV2Key="wrong")
        await site.client.delete(backup)
        assert "check the key" in await warned_again(cluster, backup, "Failed")
        await site.add_location(site.admin)
        await cluster.wait_gone(ApplicationBackup, "backup")
    assert handle in kept_lists(site)[0].read_text()


async def test_a_backup_that_cannot_be_imported_is_named_and_stops_no_other(site, cluster):
    async with site.running():
        backup = await site.back_up(site.admin, reclaimPolicy="Retain")
        await site.delete(backup)
        damaged = site.stored(backup).parent.with_name("a-damaged-one") / ("0" * 36)
        shutil.copytree(site.stored(backup), damaged)
        (damaged / "metadata.json").write_text("{")
        location = await site.add_location(site.admin, sync=True)
        assert to_json((await site.imported(site.admin)).status) == to_json(backup.status)
        assert "a-damaged-one" in await warned_again(cluster, location, "Failed")
