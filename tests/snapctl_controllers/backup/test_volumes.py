"""What a backup says of its volumes."""

import uuid

import msgspec
import pytest

from snapctl import Client, SnapctlError, to_json
from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.backups import NO_DRIVER, ApplicationBackup, BackupStatus, BackupVolume
from snapctl_controllers.api.keys import SWAP_OWNER
from snapctl_controllers.backup import volume_list
from snapctl_controllers.common.progress import describe_error
from tests.snapctl_controllers.backup.support import manifest
from tests.snapctl_controllers.backup.warning_events import warned
from tests.support.schedules import STORK
from tests.support.storage import Storage

STORAGE = ["snapshot", "content", "local-driver"]


def volumes_of(backup):
    return {each.persistent_volume_claim: (each.driver_name, each.status) for each in backup.status.volumes}


async def snapshot_of(site, claim):
    async def found():
        snapshots = await site.client.list(VolumeSnapshot, site.shop)
        return next((each for each in snapshots if each.spec.source.persistent_volume_claim_name == claim), None)

    return await site.cluster.eventually(found)


async def test_claims_that_nothing_can_snapshot_are_named_at_once_and_staging_claims_are_skipped(site, cluster):
    storage = Storage(cluster)
    await storage.add_claim("shared", nfs={"server": "nfs.invalid", "path": "/export"})
    await storage.add_claim("of-no-class")
    await site.add_claim()
    await site.add_claim("staging", labels={SWAP_OWNER: "a-restore"})
    not_held = dict.fromkeys(["shared", "of-no-class"], (NO_DRIVER, "Failed"))
    async with site.running():
        mixed = await site.back_up(site.admin, "mixed", "PartialSuccess", namespaces=[site.admin, site.shop])
        without = await site.back_up(site.admin, "without", "PartialSuccess", namespaces=[site.admin])
    assert volumes_of(mixed) == {**not_held, "data": ("csi", "Successful")}
    assert volumes_of(without) == not_held
    of_no_class, shared = without.status.volumes
    assert "no default VolumeSnapshotClass" in of_no_class.reason and "no driver" in shared.reason
    assert "does not hold its data" in mixed.status.reason
    assert await site.client.list(VolumeSnapshot, site.admin) == []
    assert len(site.snapshots_on_disk()) == 1


@pytest.mark.parametrize(("failed", "listed"), [(0, 0), (3, 3), (10_000, None)])
def test_a_status_lists_few_of_very_many_volumes_and_the_failed_first(failed, listed):
    statuses = ["Successful"] * (10_000 - failed) + ["Failed"] * failed
    volumes = [BackupVolume(persistent_volume_claim="c" * 253, status=each, reason="r" * 1000) for each in statuses]
    status = volume_list.with_volumes(BackupStatus(), volumes)
    assert status.large_resource_enabled and len(msgspec.json.encode(status)) < 2**17
    assert {each.status for each in status.volumes} <= {"Failed"}
    assert len(status.volumes) == listed if listed is not None else status.volumes
    assert volume_list.with_volumes(BackupStatus(), volumes[:100]) == BackupStatus(volumes=volumes[:100])


async def test_an_imported_backup_of_ten_thousand_claims_gets_its_status(site):
    await site.add_claim()
    async with site.running():
        backup = await site.back_up(site.admin, reclaimPolicy="Retain")
        await site.delete(backup)
        volume = to_json(backup.status.volumes[0])
        volumes = [volume | {"persistentVolumeClaimUID": str(uuid.uuid4())} for _ in range(10_000)]
        site.forge(backup, "metadata.json", lambda record: record["status"].update(volumes=volumes))
        await site.add_location(site.admin, sync=True)
        status = (await site.imported(site.admin)).status
    assert status.large_resource_enabled and not status.volumes


async def test_a_backup_too_large_for_its_status_resumes_and_takes_no_snapshot_after_its_post_rule(
    site, cluster, monkeypatch
):
    monkeypatch.setattr(volume_list, "MAX_BYTES", 500)  # so that the status lists none
    for name in ("data", "slow"):
        await site.add_claim(name)
    await site.client.create(manifest(STORK, "Rule", "post", site.shop, rules=[]))
    await site.storage.aclose()
    await site.start_backup(site.shop, postExecRule="post")
    async with site.crashing(lambda request: request.is_write and request.resource == "volumesnapshots"):
        pass
    async with site.crashing(lambda request: request.is_write and b'"Applications"' in request.body):
        slow = await snapshot_of(site, "slow")
        held = await cluster.relay()
        held.fail(500, when=lambda request: request.is_write and slow.metadata.uid.encode() in request.body)
        async with site.running_only(STORAGE, client=await cluster.connect(via=held)):
            name = (await snapshot_of(site, "data")).metadata.name
            await cluster.wait_for(VolumeSnapshot, name, lambda it: it.ready, namespace=site.shop)
        cluster.clock.advance(31 * 60)
    async with site.running_only(STORAGE):
        await site.add_claim("late")
        await cluster.wait_for(VolumeSnapshot, slow.metadata.name, lambda it: it.ready, namespace=site.shop)
        async with site.running():
            backup = await site.final(ApplicationBackup, "backup", site.shop, "PartialSuccess")
            assert backup.status.large_resource_enabled and not backup.status.volumes
            assert backup.status.failed_vol_count == 2 and len(site.snapshots_on_disk()) == 2
            (await site.file()).write_bytes(b"newer")
            only_data = [{"kind": "PersistentVolumeClaim", "namespace": site.shop, "name": "data"}]
            await site.restore(site.shop, replacePolicy="Delete", includeResources=only_data)
    assert (await site.file()).read_bytes() == b"precious"


async def test_a_snapshots_error_with_no_message_still_fails_the_backup_with_a_reason(site, cluster):
    await site.add_claim()
    await site.storage.aclose()
    async with site.running():
        await site.start_backup(site.admin)
        await site.client.set_status(await snapshot_of(site, "data"), {"error": {"time": "2026-01-01T00:00:00Z"}})
        await cluster.wait_for(ApplicationBackup, "backup", lambda it: "gave no reason" in it.status.reason)
        cluster.clock.advance(60)
        assert "gave no reason" in (await site.final(ApplicationBackup, "backup", site.admin, "Failed")).status.reason


@pytest.mark.parametrize("error", [SnapctlError(), ValueError("a password")])
async def test_an_exception_with_nothing_to_show_is_no_success(site, cluster, monkeypatch, error):
    async def fail(*_):
        raise error

    assert describe_error(error) == f"{type(error).__name__}; see the controller's log"
    monkeypatch.setattr("snapctl_controllers.backup.reconciler.upload", fail)
    async with site.running():
        await site.start_backup(site.admin)
        await cluster.wait_for(ApplicationBackup, "backup", lambda it: it.status.reason == describe_error(error))
        cluster.clock.advance(31 * 60)
        await site.final(ApplicationBackup, "backup", site.admin, "Failed")


async def test_a_snapshot_that_always_exists_already_is_reported_and_times_out(site, cluster, monkeypatch):
    find = Client.find

    async def find_no_snapshot(client, kind, *arguments):
        return None if kind is VolumeSnapshot else await find(client, kind, *arguments)

    await site.add_claim()
    monkeypatch.setattr(Client, "find", find_no_snapshot)
    site.namespaces = [site.admin]  # so that the cache never shows the snapshot either
    async with site.running():
        await site.start_backup(site.admin)
        backup = await cluster.wait_for(ApplicationBackup, "backup", lambda it: "already exists" in it.status.reason)
        assert "already exists" in await warned(cluster, backup, "Retrying")
        cluster.clock.advance(31 * 60)
        assert "already exists" in (await site.final(ApplicationBackup, "backup", site.admin, "Failed")).status.reason
