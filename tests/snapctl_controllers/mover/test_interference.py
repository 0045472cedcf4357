"""Transfers, and their owners, that someone changes or deletes on the way. A script stands in for restic."""

from datetime import UTC, datetime, timedelta

import pytest

from snapctl import ObjectMeta
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.keys import CLONING_FINALIZER, KEEP_SNAPSHOTS, RESTORE_FROM
from snapctl_controllers.api.storage import Volume
from snapctl_controllers.api.transfers import TransferOwner, TransferSpec, TransferStatus, VolumeTransfer
from snapctl_controllers.mover import queue
from tests.snapctl_controllers.backup.support import manifest
from tests.support.movers import POD
from tests.support.schedules import STORK
from tests.support.storage import built_in

QUICK = r"""
    [ "$2" = restore ] && printf 'old data' > data/volume/file
    printf '{"message_type":"summary","snapshot_id":"%064d",' $$
    echo '"total_bytes_processed":8,"data_added_packed":8,"files_restored":2}'
"""


@pytest.mark.slow
async def test_a_restore_keeps_its_filled_volume_if_the_transfer_is_deleted_and_refuses_another_class(depot, site):
    shop, client = depot.shop, site.client
    depot.movers.restic = QUICK
    await shop.add_storage_class(reclaim_policy="Retain")
    await client.create(shop.claim_manifest())
    await shop.write("data", "old data")
    async with site.running():
        await depot.back_up(options={KEEP_SNAPSHOTS: "false"})
        claim = await shop.write("data", "new data")
        finalizers = claim.metadata.finalizers
        await client.patch(claim, {"metadata": {"finalizers": [*finalizers, CLONING_FINALIZER]}})  # holds the swap
        await shop.start_replacing()
        await shop.says("waiting for an unfinished clone")
        transfer = await depot.transfer("Restore")
        depot.movers.is_paused = True
        await client.delete(transfer)
        await depot.transfer("Restore", lambda it: it.phase == "Running")
        await client.patch(await shop.bound(), {"metadata": {"finalizers": finalizers}})
        await depot.ends(ApplicationRestore, "restore")
        volume = await client.get(Volume, (await shop.bound()).spec.volume_name)
        assert (volume.metadata.name, volume.spec.persistent_volume_reclaim_policy) == (transfer.state.volume, "Retain")
        await depot.is_tidy()

        await shop.start_replacing("changed")
        await depot.transfer("Restore")
        mapping = {"storageClassMapping": {shop.storage_class: site.storage_class}}
        await client.patch(await client.get(ApplicationRestore, "changed"), {"spec": mapping})
        changed = await site.final(ApplicationRestore, "changed", site.admin, "Failed")
        assert "the spec was changed" in changed.status.reason
        assert await shop.read() == "old data"


@pytest.mark.slow
async def test_a_snapshot_can_be_insisted_on_and_a_long_stop_of_the_controller_fails_no_restore(depot, site):
    shop, client = depot.shop, site.client
    depot.movers.restic = QUICK
    await shop.add_storage_class()
    await client.create(shop.claim_manifest())
    await shop.write("data", "old data")

    async def start_restore(source, target):
        metadata, spec = {"annotations": {RESTORE_FROM: source}}, {"namespaceMapping": {site.shop: target}}
        spec["backupName"] = "backup"
        await client.create(manifest(STORK, "ApplicationRestore", source, site.admin, metadata, spec=spec))

    async with site.running():
        await depot.back_up()
        depot.movers.is_paused = True
        shop.lose_snapshot()
        await start_restore("snapshot", site.copy)
        await shop.fails_for_want_of_its_snapshot("snapshot")

        await start_restore("bucket", site.other)
        await depot.transfer("Restore", lambda it: "waiting for pod" in it.reason)
    depot.movers.is_paused = False
    await site.cluster.eventually(lambda: client.list(POD, depot.namespace, fields="status.phase=Succeeded"))
    site.cluster.clock.advance(timedelta(hours=2))
    (mover,) = (each for each in built_in("backup", **site.flags) if each.name == "mover")
    async with site.cluster.running(mover, namespaces=site.namespaces):  # it is quicker than a restore's new plan
        await depot.transfer("Restore", lambda it: it.phase == "Succeeded")
    async with site.running():
        await site.final(ApplicationRestore, "bucket", site.admin)
    assert await shop.read(namespace=site.other) == "old data"


@pytest.mark.slow
async def test_a_mover_that_never_says_a_word_times_out_even_if_its_backup_cannot_be_read(depot, site):
    client = site.client
    await site.add_claim()
    depot.movers.restic = "kill -STOP $PPID"  # as if it hung in a call to its volume
    async with site.running():
        await depot.start_backup()
        await site.cluster.eventually(lambda: client.list(POD, depot.namespace, fields="status.phase=Running"))
        await site.cluster.wait_for(ApplicationBackup, "backup", lambda it: it.status.stage == "VolumeData")
        transfer = await depot.transfer("Backup")
        path = f"/apis/stork.libopenstorage.org/v1alpha1/namespaces/{site.admin}/applicationbackups/backup/status"

        async def set_trigger(time):
            body = {"status": {"triggerTimestamp": time}}
            await client.request("PATCH", path, body=body, content_type="application/merge-patch+json")

        async def has_failed():
            site.cluster.clock.advance(timedelta(minutes=32))
            return (await client.get(VolumeTransfer, transfer.metadata.name)).state.last_error

        await set_trigger("0000-01-01T00:00:00Z")  # valid for the API server alone
        try:
            assert "it made no progress for 1800 s" in await site.cluster.eventually(has_failed)
        finally:
            await set_trigger(None)


@pytest.mark.parametrize(("operation", "starts"), [("Restore", True), ("Verify", True), ("Backup", False)])
def test_a_prune_that_is_stuck_on_a_lost_node_holds_up_only_those_that_lock(operation, starts):
    def transfer(operation, **status):
        owner = TransferOwner(namespace="shop", name="owner", uid="uid")
        spec = TransferSpec(operation=operation, owner=owner, location="", namespace="shop", claim="a", backup_path="")
        return VolumeTransfer(metadata=ObjectMeta(name=operation), spec=spec, status=TransferStatus(**status))

    ended = datetime(2026, 1, 1, tzinfo=UTC)
    queued, stuck = [transfer(operation)], [transfer("Forget", phase="Retrying", active=True, last_progress_time=ended)]
    assert queue.next_to_start(queued, stuck, 4, "admin", ended) == []
    assert bool(queue.next_to_start(queued, stuck, 4, "admin", ended + queue.TIME_TO_TIDY)) == starts
