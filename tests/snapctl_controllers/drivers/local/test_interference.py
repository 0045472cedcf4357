"""Calls that are stopped, killed, or raced by a pod or by another call."""

import fcntl
import os
import shutil
import signal

import pytest

from snapctl_controllers.drivers.local import file_data, tree
from snapctl_controllers.drivers.local.store import StoreError
from tests.snapctl_controllers.drivers.local.support import (
    MIB,
    Meanwhile,
    describe,
    draft,
    linux_only,
    round_trip,
    run_python,
    scratch,
)

KINDS = ["file", "directory", "symlink", "fifo", "nothing"]


def put(kind, path, outside):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    {
        "file": lambda: path.write_text("data"),
        "directory": path.mkdir,
        "symlink": lambda: path.symlink_to(outside),
        "symlink to a file": lambda: path.symlink_to(outside / "secret"),
        "fifo": lambda: os.mkfifo(path),
        "nothing": lambda: None,
    }[kind]()


def has_data(path):
    return lambda: path.exists() and path.stat().st_size > 0


@pytest.mark.parametrize(
    ("before", "after"),
    [(a, b) for a in KINDS[:3] for b in [*KINDS, "symlink to a file"] if not b.startswith(a)],
)
def test_an_entry_swapped_just_after_a_look_is_copied_as_what_it_became(
    store, volume, outside, monkeypatch, before, after
):
    put(before, volume / "entry", outside)
    look, swaps = tree.stat_entry, [after]

    def look_then_swap(parent, name):
        status = look(parent, name)
        if swaps:
            put(swaps.pop(), volume / "entry", outside)
        return status

    monkeypatch.setattr(tree, "stat_entry", look_then_swap)
    restored = round_trip(store, volume)
    assert not swaps
    assert describe(restored) | {".": None} == describe(volume) | {".": None}


def test_a_directory_swapped_for_a_link_mid_copy_is_not_followed(root, store, volume, outside):
    (volume / "inner").mkdir()
    for name in ("first", "secret"):
        (volume / "inner" / name).write_text("harmless")

    def swap():
        (volume / "inner").rename(volume / "moved")
        (volume / "inner").symlink_to(outside)

    stop = Meanwhile((draft(root) / "inner/first").exists, swap)
    store.create_snapshot("copy", str(volume), stop)
    assert stop.acted
    assert (store.create_volume("copy", "copy", stop) / "inner/secret").read_text() == "harmless"


def test_a_deep_directory_moved_up_does_not_lead_the_walk_out(root, store, volume):
    bottom = volume.joinpath(*"d" * 60)
    bottom.mkdir(parents=True)
    stop = Meanwhile(draft(root).joinpath(*"d" * 60).exists, lambda: bottom.parents[39].rename(volume / "up"))
    with pytest.raises(StoreError, match="was moved while it was being read; retry"):
        store.create_snapshot("copy", str(volume), stop)
    assert store.find_snapshot("copy") is None


@pytest.mark.parametrize("new_size", [MIB + 5, 9 * MIB])
def test_a_file_may_shrink_or_grow_mid_copy(root, store, volume, monkeypatch, new_size):
    monkeypatch.setattr(file_data, "_reflink", lambda source, target: False)
    (volume / "file").write_bytes(b"x" * 3 * MIB)
    stop = Meanwhile(has_data(draft(root) / "file"), lambda: os.truncate(volume / "file", new_size))
    store.create_snapshot("copy", str(volume), stop)
    assert stop.acted
    assert (store.create_volume("copy", "copy", stop) / "file").read_bytes() == (volume / "file").read_bytes()


@linux_only
def test_a_leased_file_is_waited_for(store, volume):
    (volume / "file").write_text("data")
    with (volume / "file").open("r+") as holder:
        previous = signal.signal(signal.SIGIO, lambda *_: fcntl.fcntl(holder, fcntl.F_SETLEASE, fcntl.F_UNLCK))
        try:
            fcntl.fcntl(holder, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            assert (round_trip(store, volume) / "file").read_text() == "data"
        finally:
            signal.signal(signal.SIGIO, previous)


def test_deletion_follows_no_link(store, volume, outside, stop):
    (volume / "link").symlink_to(outside)
    store.volume_path("linked").symlink_to(outside)
    before = describe(outside)
    with pytest.raises(StoreError, match="a file or link is in the way"):
        store.create_volume("linked", None, stop)
    store.delete_volume("source", stop)
    store.delete_volume("linked", stop)
    assert os.listdir(volume.parent) == []
    assert describe(outside) == before


def test_a_volume_deleted_mid_copy_gives_no_snapshot(root, store, volume, stop):
    for name in "ab":
        (volume / name).write_text("data")
    racing = Meanwhile((draft(root) / "a").exists, lambda: store.delete_volume("source", stop))
    with pytest.raises(StoreError, match="volumes/source': No such file"):
        store.create_snapshot("copy", str(volume), racing)
    assert store.find_snapshot("copy") is None


@pytest.mark.parametrize("retaken", [False, True])
def test_a_snapshot_deleted_mid_restore_gives_no_volume(root, store, volume, stop, retaken):
    for name in "ab":
        (volume / name).write_text("data")
    store.create_snapshot("copy", str(volume), stop)

    def delete():
        store.delete_snapshot("copy", stop)
        if retaken:
            store.create_snapshot("copy", str(volume), stop)

    racing = Meanwhile((root / "snapctl/scratch/volumes/new/draft/a").exists, delete)
    with pytest.raises(StoreError, match="was just deleted"):
        store.create_volume("new", "copy", racing)
    assert not store.volume_path("new").exists()
    assert scratch(root) == []


def test_a_stop_at_any_point_publishes_nothing_and_a_retry_is_whole(store, volume, stop):
    (volume / "inner").mkdir()
    (volume / "inner/file").write_bytes(b"x" * 2 * MIB)
    calls = {
        lambda stop: store.create_snapshot("copy", str(volume), stop): lambda: store.find_snapshot("copy"),
        lambda stop: store.create_volume("copy", "copy", stop): store.volume_path("copy").exists,
    }
    for call, published in calls.items():
        for patience in range(100):
            try:
                call(Meanwhile(iter([False] * patience + [True]).__next__))
                break
            except StoreError as error:
                assert "was stopped" in str(error)
                assert not published()
        assert patience > 5
    assert describe(store.volume_path("copy")) == describe(volume)


def test_a_stop_interrupts_a_large_file(root, store, volume, monkeypatch):
    monkeypatch.setattr(file_data, "_reflink", lambda source, target: False)
    (volume / "file").write_bytes(b"x" * 8 * MIB)
    copy, kept = draft(root) / "file", root / "kept"
    stop = Meanwhile(has_data(copy), lambda: (os.link(copy, kept), stop.set()))
    with pytest.raises(StoreError, match="was stopped"):
        store.create_snapshot("copy", str(volume), stop)
    assert store.find_snapshot("copy") is None
    assert kept.stat().st_size == MIB


def test_a_retry_finishes_an_interrupted_removal(root, store, volume, stop):
    for name in "ab":
        (volume / name).touch()
    store.create_snapshot("copy", str(volume), stop)
    doomed = root / "snapctl/scratch/snapshots/copy/data"
    with pytest.raises(StoreError, match="was stopped"):
        store.delete_snapshot("copy", Meanwhile(lambda: doomed.exists() and os.listdir(doomed) == ["b"]))
    assert (store.find_snapshot("copy"), scratch(root)) == (None, ["copy"])
    store.delete_snapshot("copy", stop)
    assert scratch(root) == []


def test_opening_clears_up_after_a_killed_process(root, open_store):
    (root / "other").mkdir(parents=True)
    (root / "other/file").write_text("data")
    script = """
        store = LocalStore(root := Path(sys.argv[1]))
        store.open()
        die = Meanwhile((draft(root) / "file").exists, lambda: os.kill(os.getpid(), 9))
        store.create_snapshot("copy", str(root / "other"), die)
    """
    assert run_python(script, root).returncode == -signal.SIGKILL
    assert scratch(root) == ["copy"]
    store = open_store(root)
    assert (store.find_snapshot("copy"), scratch(root)) == (None, [])
