"""What goes wrong for data movers: dead and foreign locks, failing prunes, stalls, and files that cannot be read."""

import os
import random
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from snapctl_controllers.api import VolumeSnapshot
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.keys import RESTORE_FROM, TRANSFER_PROGRESS
from snapctl_controllers.api.locations import BackupLocation
from snapctl_controllers.api.storage import Claim
from snapctl_controllers.api.transfers import VolumeTransfer
from tests.snapctl_controllers.backup.support import manifest
from tests.snapctl_controllers.mover.support import JOB, PATIENCE
from tests.support.movers import POD
from tests.support.schedules import STORK

DATA = random.Random(1).randbytes(2**22)
pytestmark = pytest.mark.slow


def slowly(command, flag):
    return f'case " $* " in *" {command} "*) exec "$RESTIC" {flag} "$@";; esac; exec "$RESTIC" "$@"'


async def kill_mover(depot, when):
    await depot.cluster.eventually(lambda: depot.movers.running and when(), timeout=PATIENCE)
    depot.movers.restic = None
    depot.movers.kill()


async def test_movers_that_are_killed_while_they_upload_restore_and_prune_are_followed_by_others(depot, site):
    await site.add_claim(content=DATA)
    async with site.running():
        depot.movers.restic = slowly("backup", "--limit-upload=50")
        await depot.start_backup()
        running = await site.cluster.wait_for(
            ApplicationBackup, "backup", lambda it: "4.0 MiB done" in it.status.reason, timeout=PATIENCE
        )
        assert running.status.volumes[0].options[TRANSFER_PROGRESS].endswith(f"/{len(DATA)}")
        await kill_mover(depot, lambda: depot.files("locks"))
        backup = await depot.ends(ApplicationBackup, "backup")
        assert (depot.movers.operations(), depot.files("locks")) == (["backup", "backup"], [])

        # No pod can mount a volume that is not completely filled, since its claim does not exist until then.
        depot.movers.restic = slowly("restore", "--limit-download=50")
        metadata, spec = {"annotations": {RESTORE_FROM: "Bucket"}}, {"namespaceMapping": {site.shop: site.copy}}
        restore = manifest(
            STORK, "ApplicationRestore", "restore", site.admin, metadata, spec={"backupName": "backup"} | spec
        )
        await site.client.create(restore)
        await depot.transfer("Restore", lambda it: it.bytes_total)
        await kill_mover(depot, lambda: True)
        await depot.transfer("Restore", lambda it: it.phase == "Retrying" and not it.active)
        assert await site.client.list(Claim, site.copy) == []
        await depot.ends(ApplicationRestore, "restore")
        assert (await site.file(namespace=site.copy)).read_bytes() == DATA
        await depot.is_tidy()
        await site.cluster.eventually(lambda: len(os.listdir(site.folder / "disk/snapctl/volumes")) == 2)

        # A prune's lock is exclusive, and would stop the next backup.
        depot.movers.restic = slowly("prune", "--limit-download=1")
        await site.client.delete(backup)
        await kill_mover(depot, lambda: not depot.files("snapshots") and holds_lock_to_prune(depot))
        await depot.transfer("Forget", lambda it: it.phase == "Retrying")
        (await site.file()).write_bytes(b"small")
        await depot.back_up("next")
        for path in depot.files("data"):  # the half-written pack of the first mover is a day old by now
            os.utime(path, (0, 0))
        site.cluster.clock.advance(10)
        await depot.delete(backup)
        await depot.is_tidy()
    assert sum(path.stat().st_size for path in depot.files("data")) < 2**16
    assert (len(depot.files("snapshots")), depot.files("locks")) == (1, [])


def holds_lock_to_prune(depot):
    (process,) = depot.movers.running.values()
    with suppress(OSError):
        (child,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split() or ["none"]
        return "prune" in Path(f"/proc/{child}/cmdline").read_text() and depot.files("locks")


async def test_a_strangers_live_lock_is_waited_for_and_a_failing_prune_shows_and_backs_off(depot, site, cluster):
    await site.add_claim()
    async with site.running() as manager:
        backup = await depot.back_up()
        command = depot.restic_command("backup", "--quiet", "--stdin")
        with subprocess.Popen(command, stdin=subprocess.PIPE, env={"PATH": os.defpath}) as stranger:
            locks = await cluster.eventually(lambda: [it for it in depot.files("locks") if len(it.name) == 64])
            depot.movers.restic = (
                '[ "$2" = prune ] && { echo "Fatal: the disk is full" >&2; exit 1; }; exec "$RESTIC" "$@"'
            )
            await site.client.delete(backup)
            await depot.transfer("Forget", lambda it: "waiting for a lock" in it.reason)
            assert locks[0].exists()
            stranger.stdin.write(b"the stranger's data")
        assert stranger.returncode == 0

        def pruning(location):
            return next((each for each in location.status.conditions if each.type == "Pruning"), None)

        assert (
            "the disk is full"
            in pruning(await cluster.wait_for(BackupLocation, "store", pruning, timeout=PATIENCE)).message
        )
        labels = {"namespace": site.admin, "name": "store"}
        assert manager.registry.get_sample_value("snapctl_prunes_failing", labels) == 1
        await cluster.eventually(lambda: cluster.events(backup, "PruneFailed"))
        cluster.clock.advance(10)
        second = await depot.transfer("Forget", lambda it: (it.attempt, it.phase, it.active) == (2, "Retrying", False))
        cluster.clock.advance(15)
        await cluster.settled()
        assert (await site.client.get(VolumeTransfer, second.metadata.name)).state.attempt == 2

        depot.movers.restic = None
        cluster.clock.advance(30)
        await depot.delete(backup)
        await cluster.wait_for(BackupLocation, "store", lambda it: not pruning(it))
    assert len(depot.files("snapshots")) == 1  # the stranger's


async def test_a_file_that_cannot_be_read_is_no_success_and_the_snapshot_still_restores(depot, site):
    without_privileges = "setpriv --bounding-set=-all --inh-caps=-all" if os.geteuid() == 0 else ""
    depot.movers.restic = f'[ "$2" = backup ] && chmod 0 volume/file; exec {without_privileges} "$RESTIC" "$@"'
    await site.add_claim()
    async with site.running() as manager:
        backup = await depot.back_up(outcome="PartialSuccess")
        (volume,) = backup.status.volumes
        assert (volume.status, backup.status.failed_vol_count) == ("PartialSuccess", 1)
        assert "its data is not in the bucket: some files could not be read" in backup.status.reason
        assert "volume/file" in backup.status.reason
        labels = {"operation": "Backup", "phase": "Failed"}
        assert manager.registry.get_sample_value("snapctl_transfer_attempts_total", labels) == 1

        await site.restore(site.admin, namespaceMapping={site.shop: site.copy})
        assert (await site.file(namespace=site.copy)).read_bytes() == b"precious"
        assert len(depot.files("snapshots")) == 3
        await depot.delete(backup)
    assert depot.files("snapshots") == []


async def test_a_mover_that_hangs_after_its_last_byte_or_never_starts_times_out(depot, site):
    site.flags["mover_timeout"] = 2
    depot.movers.restic = """echo '{"message_type":"status","total_bytes":8,"bytes_done":8}'; exec sleep 600"""
    await site.add_claim()
    async with site.running():
        await depot.start_backup()
        first = await depot.transfer("Backup", lambda it: it.phase == "Retrying")
        assert first.state.last_error == "restic made no progress for 2 s"
        depot.movers.is_paused = True
        for attempt in (2, 3):
            await depot.transfer("Backup", lambda it: it.phase != "Running" and not it.active)
            site.cluster.clock.advance(40)
            await depot.transfer("Backup", lambda it, attempt=attempt: it.attempt == attempt and "for pod" in it.reason)
            site.cluster.clock.advance(63)
        backup = await depot.ends(ApplicationBackup, "backup", "PartialSuccess")
        assert "it made no progress for 2 s: waiting for pod" in backup.status.reason
        await depot.is_tidy()


async def test_only_as_many_clones_and_pods_exist_as_may_run_and_a_restart_interrupts_none(depot, site):
    shop, names = depot.shop, ("a", "b", "c")
    site.flags["max_movers"] = 2
    await shop.add_storage_class()
    for name in names:
        await shop.client.create(shop.claim_manifest(name))
        await shop.write(name, name)
    depot.movers.is_paused = True
    async with site.running():
        await depot.start_backup()

        async def two_wait_for_their_pods():
            states = [each.state for each in await site.client.list(VolumeTransfer)]
            return sum("waiting for pod" in each.reason for each in states) == 2 and states

        assert sorted(each.phase for each in await site.cluster.eventually(two_wait_for_their_pods)) == [
            "Queued",
            "Running",
            "Running",
        ]
        for kind in (JOB, Claim, VolumeSnapshot):
            assert len(await site.client.list(kind, depot.namespace)) == 2
    depot.movers.is_paused = False

    async def both_have_ended():
        return len(await site.client.list(POD, depot.namespace, fields="status.phase=Succeeded")) == 2

    await site.cluster.eventually(both_have_ended, timeout=PATIENCE)
    site.cluster.clock.advance(7200)  # beyond every time-out
    async with site.running():
        await depot.ends(ApplicationBackup, "backup")
        await depot.is_tidy()
    assert (len(depot.movers.pods), depot.movers.most_at_once) == (3, 2)
    assert [depot.restic("dump", "latest", "/volume/file", claim=name).decode() for name in names] == list(names)
    await shop.is_tidy(*names)


async def test_deleting_a_backup_that_is_being_copied_stops_its_mover_and_leaves_nothing(depot, site):
    await site.add_claim(content=DATA)
    depot.movers.restic = slowly("backup", "--limit-upload=50")
    async with site.running():
        await depot.start_backup()
        await depot.transfer("Backup", lambda it: it.bytes_total)
        backup = await site.client.get(ApplicationBackup, "backup")
        await depot.delete(backup)
        await depot.is_tidy()
        await site.cluster.eventually(lambda: not site.snapshots_on_disk())
    assert (depot.movers.operations(), site.stored(backup)) == (["backup", "forget"], None)
    assert depot.files("locks") == depot.files("snapshots") == []
