"""Full disks, reflinks and mounts, on real file systems where this machine allows it."""

import os
import shutil

import pytest

from snapctl_controllers.drivers.local.store import StoreError
from tests.snapctl_controllers.drivers.local.support import MIB, describe, round_trip, run_python, scratch


def test_a_full_disk_leaves_no_half_copy(root, mount, open_store, stop):
    mount(root, "-t", "tmpfs", "-o", "size=5m", "tmpfs")
    store = open_store(root)
    volume = store.create_volume("source", None, stop)
    (volume / "file").write_bytes(b"x" * 2 * MIB)
    store.create_snapshot("fits", str(volume), stop)
    (volume / "file").write_bytes(b"y" * 2 * MIB)
    with pytest.raises(StoreError, match="source/file': No space left on device; free some space"):
        store.create_snapshot("more", str(volume), stop)
    with pytest.raises(StoreError, match="No space left on device"):
        store.create_volume("more", "fits", stop)
    assert (store.find_snapshot("more"), store.volume_path("more").exists(), scratch(root)) == (
        None,
        False,
        [],
    )
    store.delete_snapshot("fits", stop)
    assert store.create_snapshot("more", str(volume), stop).size_bytes == 2 * MIB


def test_a_failed_write_leaves_no_half_snapshot(root):
    (root / "other").mkdir(parents=True)
    (root / "other/file").write_bytes(b"x" * 2 * MIB)
    script = """
        import resource
        store = LocalStore(root := Path(sys.argv[1]))
        store.open()
        resource.setrlimit(resource.RLIMIT_FSIZE, (MIB + 1, MIB + 1))
        try:
            store.create_snapshot("copy", str(root / "other"), stop)
        except StoreError as error:
            print(error)
    """
    result = run_python(script, root)
    assert "other/file': File too large; raise the file size limit" in result.stdout, result.stderr
    assert os.listdir(root / "snapctl/snapshots") == scratch(root) == []


@pytest.mark.parametrize("kind", ["xfs", "btrfs"])
def test_reflinks_share_blocks(root, disk, open_store, stop, kind):
    disk(root, kind, mib=320).unlink()
    store = open_store(root)
    volume = store.create_volume("source", None, stop)
    with (volume / "file").open("wb") as file:
        file.write(os.urandom(16 * MIB))
        file.truncate(20 * MIB)
        os.fsync(file)
    free = shutil.disk_usage(root).free
    restored = round_trip(store, volume)
    assert free - shutil.disk_usage(root).free < 4 * MIB
    assert store.find_snapshot("copy").size_bytes == 16 * MIB
    expected = describe(volume)
    with (volume / "file").open("r+b") as file:
        file.write(b"changed")
    assert describe(restored) == expected


def test_deletion_stops_at_a_bind_mount(root, store, volume, outside, mount, stop):
    unmount = mount(volume / "mounted", "--bind", outside)
    before = describe(outside)
    with pytest.raises(StoreError, match="source/mounted': it is a mount point; unmount it"):
        store.delete_volume("source", stop)
    store.close()
    store.open()  # one stuck volume does not keep the store shut
    assert describe(outside) == before
    unmount()
    store.delete_volume("source", stop)
    assert scratch(root) == []


def test_a_mount_inside_a_volume_is_copied(store, volume, mount):
    mount(volume / "mounted", "-t", "tmpfs", "tmpfs")
    (volume / "mounted/file").write_text("data")
    assert (round_trip(store, volume) / "mounted/file").read_text() == "data"


def test_the_store_is_not_copied_into_itself_through_a_mount(root, store, volume, mount, stop):
    mount(volume / "mounted", "--bind", root / "snapctl")
    with pytest.raises(StoreError, match="the store itself is mounted there"):
        store.create_snapshot("copy", str(volume), stop)
