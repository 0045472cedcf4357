"""Volume data goes into the bucket, and comes back from it when the storage system has lost it."""

import os
import random
import shutil
import stat

import pytest

from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotContent
from snapctl_controllers.api.backups import ApplicationBackup, ApplicationRestore
from snapctl_controllers.api.keys import KEEP_SNAPSHOTS, RESTIC_SNAPSHOT
from snapctl_controllers.api.storage import Volume


def fill(folder):
    """One of each thing that a restore must keep."""
    (folder / "large").write_bytes(random.Random(1).randbytes(2**22))
    (folder / os.fsdecode(b"not \xff utf-8")).write_text("odd")
    (folder / "empty").mkdir(0o711)
    os.link(folder / "large", folder / "hard")
    os.symlink("../nowhere", folder / "soft")
    os.mkfifo(folder / "fifo")
    with (folder / "sparse").open("wb") as file:
        file.seek(2**26)
        file.write(b"end")
    for path in (folder, folder / "large"):
        os.setxattr(path, "user.colour", b"blue")
        if os.geteuid() == 0:
            os.chown(path, 999, 998)
    (folder / "file").chmod(0o4750)
    folder.chmod(0o2750)


def described(folder):
    def describe(path):
        info = path.lstat()
        data = path.read_bytes() if stat.S_ISREG(info.st_mode) else os.readlink(path) if path.is_symlink() else None
        attributes = {name: os.getxattr(path, name) for name in os.listxattr(path, follow_symlinks=False)}
        return info.st_mode, info.st_uid, info.st_gid, info.st_nlink, info.st_mtime_ns, hash(data), attributes

    return {path.relative_to(folder): describe(path) for path in (folder, *folder.rglob("*"))}


async def test_a_local_volume_comes_back_whole_from_the_bucket_and_its_data_goes_with_the_backup(depot, site):
    await site.add_claim()
    fill(folder := (await site.file()).parent)
    before = described(folder)
    async with site.running():
        backup = await depot.back_up()
        (volume,) = backup.status.volumes
        assert "the data of 1 volumes is in the bucket" in backup.status.reason
        assert 2**22 < volume.actual_size < 2**23
        assert depot.restic("dump", volume.options[RESTIC_SNAPSHOT], "/volume/file") == b"precious"
        # It read the snapshot where it lies.
        (source,) = (each for each in depot.movers.pods[0]["spec"]["volumes"] if each["name"] == "volume")
        assert source["hostPath"]["path"] == str(site.snapshots_on_disk()[0] / "data")
        await depot.is_tidy()

        shutil.rmtree(site.snapshots_on_disk()[0])
        await site.start_restore(site.admin, namespaceMapping={site.shop: site.copy})
        await site.cluster.wait_for(ApplicationRestore, "restore", lambda it: "has no snapshot" in it.status.reason)
        site.cluster.clock.advance(55)
        restore = await depot.ends(ApplicationRestore, "restore")
        assert restore.status.volumes[0].reason == "restored from the bucket"
        restored = (await site.file(namespace=site.copy)).parent
        assert described(restored) == before
        assert (restored / "sparse").stat().st_blocks * 512 < 2**24
        await depot.is_tidy()

        await depot.delete(backup)
        await depot.is_tidy()
    assert depot.files("data") == depot.files("snapshots") == depot.files("locks") == []
    assert site.stored(backup) is None
    assert described(restored) == before


@pytest.mark.slow
async def test_a_csi_volume_is_read_through_a_clone_and_replaced_from_the_bucket(depot, site):
    shop = depot.shop
    await shop.add_storage_class(reclaim_policy="Retain")  # which must not keep the clone
    await shop.client.create(shop.claim_manifest())
    await shop.write("data", "old data")
    depot.movers.is_paused = True
    async with site.running("pvc-watcher"):
        await depot.start_backup(options={KEEP_SNAPSHOTS: "false"})
        transfer = await depot.transfer("Backup", lambda it: "waiting for pod" in it.reason)
        lent = await site.client.get(VolumeSnapshotContent, transfer.metadata.name)
        assert lent.spec.deletion_policy == "Retain"
        await shop.write("data", "new data")
        depot.movers.is_paused = False
        backup = await depot.ends(ApplicationBackup, "backup")
        await depot.is_tidy()
        await site.cluster.eventually(lambda: not shop.driver.snapshots)
        await shop.is_tidy("new data")
        assert await site.client.list(VolumeSnapshot, shop.name) == []

        await shop.start_replacing()
        await depot.ends(ApplicationRestore, "restore")
        assert await shop.read() == "old data"
        assert (await site.client.get(Volume, (await shop.bound()).spec.volume_name)).status.phase == "Bound"
        await depot.is_tidy()
        await shop.is_tidy("old data", "new data")

        (site.stored(backup) / "draft.json").unlink()  # the status names the copy too
        await depot.delete(backup)
    assert depot.files("data") == list(depot.store.rglob("_kept-snapshots")) == []
