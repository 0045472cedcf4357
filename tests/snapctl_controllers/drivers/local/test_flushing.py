"""What is published is on the disk, however it was flushed."""

import errno
import os
import shutil

import pytest

from snapctl_controllers.drivers.local import flushing
from snapctl_controllers.drivers.local.errors import StoreError
from tests.snapctl_controllers.drivers.local.support import describe, linux_only, round_trip, scratch

MANY = 300


def fill(volume, count):
    for number in range(count):
        (volume / f"dir{number % 3}").mkdir(exist_ok=True)
        (volume / f"dir{number % 3}/{number}").write_text(f"file {number}")


@pytest.mark.parametrize("count", [5, MANY])
@pytest.mark.parametrize("last", ["snapshot", "shared snapshot", "restore"])
def test_a_power_cut_right_after_a_call_loses_nothing(tmp_path, root, disk, mount, open_store, stop, count, last):
    image = disk(root, "ext4")
    store = open_store(root)
    volume = store.create_volume("source", None, stop)
    fill(volume, count)
    if last != "snapshot":
        store.create_snapshot("earlier", str(volume), stop)
    if last == "restore":
        store.create_volume("new", "earlier", stop)
    else:
        store.create_snapshot("new", str(volume), stop)
    shutil.copy(image, tmp_path / "after")  # the disk, without what is only in memory

    mount(tmp_path / "rebooted", "-o", "loop", tmp_path / "after")
    rebooted = open_store(tmp_path / "rebooted")
    assert describe(rebooted.create_volume("new", "new", stop)) == describe(volume)


@pytest.fixture
def syncs(monkeypatch):
    calls, sync = [], flushing._sync_file_system
    monkeypatch.setattr(flushing, "_sync_file_system", lambda fd: calls.append(sync(fd)))
    return calls


def test_only_a_long_copy_flushes_the_whole_file_system(root, disk, open_store, stop, syncs):
    disk(root, "ext4")
    store = open_store(root)
    volume = store.create_volume("source", None, stop)
    fill(volume, 100)
    round_trip(store, volume, "short")
    assert len(syncs) == 0
    fill(volume, MANY)
    round_trip(store, volume, "long")
    assert len(syncs) == 2


@linux_only
@pytest.mark.parametrize(("setting", "value"), [("_SYNCFS_TYPES", ()), ("_SYNCFS_REPORTS_ERRORS", (999, 0))])
def test_each_file_is_flushed_where_syncfs_is_not_trusted(store, volume, stop, syncs, monkeypatch, setting, value):
    monkeypatch.setattr(flushing, setting, value)
    flushed = set()
    monkeypatch.setattr(os, "fsync", lambda fd: flushed.add(os.fstat(fd).st_ino))
    fill(volume, MANY)
    store.create_snapshot("new", str(volume), stop)
    assert not syncs and {path.stat().st_ino for path in store.snapshot_path("new").rglob("*")} <= flushed


@linux_only
def test_a_failed_flush_publishes_nothing(root, store, volume, stop, monkeypatch):
    sync = flushing._sync_file_system
    monkeypatch.setattr(flushing, "_can_sync_file_system", lambda fd: True)
    monkeypatch.setattr(flushing, "_sync_file_system", lambda fd: sync(-1))
    fill(volume, MANY)
    with pytest.raises(StoreError, match=f"cannot copy .*source': {os.strerror(errno.EBADF)}"):
        store.create_snapshot("new", str(volume), stop)
    assert (store.find_snapshot("new"), scratch(root)) == (None, [])


@pytest.mark.parametrize("call", ["find_snapshot", "verify_snapshot"])
def test_a_snapshot_is_not_found_until_its_name_is_on_the_disk(root, store, volume, stop, monkeypatch, call):
    """The controller looks for a snapshot before it tries again to take it, and reports what it finds as ready."""
    snapshots, fsync = (root / "snapctl/snapshots").stat(), os.fsync

    def fail_for_snapshots(fd):
        if os.path.samestat(os.fstat(fd), snapshots):
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        fsync(fd)

    arguments = ("new", stop) if call == "verify_snapshot" else ("new",)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail_for_snapshots)
        with pytest.raises(StoreError, match=os.strerror(errno.EIO)):
            store.create_snapshot("new", str(volume), stop)
        with pytest.raises(StoreError, match=os.strerror(errno.EIO)):
            getattr(store, call)(*arguments)
    assert getattr(store, call)(*arguments).name == "new"
