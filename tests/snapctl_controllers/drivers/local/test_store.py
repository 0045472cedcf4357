"""The store's calls: repeating them, refusing bad input, and the format on disk."""

import hashlib
import json
import os
import re
import stat
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from snapctl_controllers.drivers.local.store import LocalStore, StoredSnapshot, StoreError
from tests.snapctl_controllers.drivers.local.support import Meanwhile, draft, root_only, round_trip, scratch

MANIFEST = {"version": 1, "created_ns": 1700000000123456789, "size_bytes": 5, "source": "/data/db"}


def lay_out(root, manifest):
    snapshot = root / "snapctl/snapshots/old"
    (snapshot / "data").mkdir(parents=True)
    (snapshot / "data/file").write_text("hello")
    if manifest is not None:
        (snapshot / "manifest.json").write_text(manifest)
    return snapshot


def test_version_1_is_read(root, open_store, stop):
    lay_out(root, json.dumps(MANIFEST))
    (root / "snapctl/volumes/kept").mkdir(parents=True)
    (root / "snapctl/volumes/kept/file").write_text("kept")
    store = open_store(root)
    assert store.find_snapshot("old") == StoredSnapshot("old", 1700000000123456789, 5, "/data/db")
    assert (store.create_volume("new", "old", stop) / "file").read_text() == "hello"
    assert (store.create_volume("kept", "old", stop) / "file").read_text() == "kept"


def test_version_2_is_written(root, store, volume, stop):
    (volume / "file").write_text("hello")
    os.utime(volume / "file", ns=(123, 456))
    before = time.time_ns()
    snapshot = store.create_snapshot("new", str(volume), stop)
    home = root / "snapctl"
    assert sorted(str(path.relative_to(home)) for path in home.rglob("*")) == [
        *("scratch", "scratch/snapshots", "scratch/volumes"),
        *("snapshots", "snapshots/new", "snapshots/new/checksums.txt"),
        *("snapshots/new/data", "snapshots/new/data/file", "snapshots/new/manifest.json"),
        *("volumes", "volumes/source", "volumes/source/file"),
    ]
    manifest = json.loads((home / "snapshots/new/manifest.json").read_text())
    checksum = hashlib.sha256(struct.pack(">QQ", 0, 5) + b"hello").hexdigest()
    listed = (home / "snapshots/new/checksums.txt").read_bytes()
    assert listed == f"1 file 1 123 5 {checksum} file\n".encode()
    assert manifest == {
        "version": 2,
        "created_ns": snapshot.created_ns,
        "size_bytes": 5,
        "source": str(volume),
        "checksums_sha256": hashlib.sha256(listed).hexdigest(),
        "warning": "",
    }
    assert before <= snapshot.created_ns <= time.time_ns()
    for private in ("", "snapshots", "snapshots/new", "scratch", "volumes"):
        assert stat.S_IMODE((home / private).stat().st_mode) == 0o700
    assert stat.S_IMODE(volume.stat().st_mode) == 0o777


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (None, "has no manifest.json"),
        ("", "is not JSON"),
        ("[]", "has no version"),
        ('{"version": true}', "has no version"),
        ('{"version": 3}', "format version 3"),
        (json.dumps(MANIFEST | {"version": 2}), "no valid checksums_sha256"),
        (json.dumps(MANIFEST | {"size_bytes": -1}), "no valid size_bytes"),
        (json.dumps(MANIFEST | {"created_ns": "now"}), "no valid created_ns"),
        (json.dumps(MANIFEST | {"source": None}), "no valid source"),
    ],
)
def test_an_unreadable_snapshot_is_neither_absent_nor_deleted(root, open_store, stop, manifest, message):
    snapshot = lay_out(root, manifest)
    store = open_store(root)
    for call in (
        lambda: store.find_snapshot("old"),
        lambda: store.create_snapshot("old", str(store.create_volume("source", None, stop)), stop),
        lambda: store.create_volume("new", "old", stop),
        lambda: store.delete_snapshot("old", stop),
    ):
        with pytest.raises(StoreError, match=f"{re.escape(str(snapshot))}.*{message}"):
            call()
    assert (snapshot / "data/file").read_text() == "hello"
    assert not store.volume_path("new").exists()


def test_calls_can_be_repeated(root, store, volume, stop):
    (volume / "file").write_text("first")
    snapshot = store.create_snapshot("one", str(volume), stop)
    (volume / "file").write_text("second")
    assert store.create_snapshot("one", str(volume), stop) == snapshot
    store.delete_volume("source", stop)
    assert store.create_snapshot("one", str(volume), stop) == snapshot
    assert (store.create_volume("new", "one", stop) / "file").read_text() == "first"
    for _ in range(2):
        store.delete_snapshot("one", stop)
        store.delete_volume("source", stop)
    assert store.find_snapshot("one") is None
    assert (store.create_volume("new", "one", stop) / "file").read_text() == "first"
    assert os.listdir(root / "snapctl/volumes") == ["new"]
    assert scratch(root) == []


def test_an_empty_volume_is_not_overwritten(store, volume, stop):
    (volume / "file").touch()
    store.create_volume("copy", None, stop)
    assert os.listdir(round_trip(store, volume)) == []


def test_a_missing_snapshot_makes_no_volume(root, store, stop):
    with pytest.raises(StoreError, match="snapshots/nope' does not exist"):
        store.create_volume("new", "nope", stop)
    assert not store.volume_path("new").exists()
    assert scratch(root) == []


@pytest.mark.parametrize("name", ["", ".", "..", "a/b", "/a", "a/", "a\0", "é" * 128, "\ud800"], ids=ascii)
def test_bad_names_are_refused(store, volume, stop, name):
    for call in (
        lambda: store.create_snapshot(name, str(volume), stop),
        lambda: store.find_snapshot(name),
        lambda: store.delete_snapshot(name, stop),
        lambda: store.create_volume(name, None, stop),
        lambda: store.create_volume("new", name, stop),
        lambda: store.volume_path(name),
        lambda: store.delete_volume(name, stop),
    ):
        with pytest.raises(StoreError, match="single path component"):
            call()


@pytest.mark.parametrize("name", ["x" * 255, ".hidden", "draft", "a b\n"], ids=len)
def test_any_single_component_is_a_name(store, volume, stop, name):
    assert round_trip(store, volume, name) == store.volume_path(name)
    store.delete_snapshot(name, stop)
    assert store.find_snapshot(name) is None


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("other", "not an absolute path below"),
        ("{root}", "not an absolute path below"),
        ("{root}/./", "not an absolute path below"),
        ("{root}-2/other", "not an absolute path below"),
        ("{root}/../outside", "not an absolute path below"),
        ("{root}/other\0", "not an absolute path below"),
        ("{root}/snapctl", "part of the store"),
        ("{root}/snapctl/volumes", "part of the store"),
        ("{root}/snapctl/snapshots", "part of the store"),
        ("{root}/snapctl/scratch/volumes", "part of the store"),
        ("{root}/link", "links are never followed"),
        ("{root}/link/inner", "links are never followed"),
        ("{root}/fifo", "must be a real directory"),
        ("{root}/no\nsuch", r"no\\nsuch.*check that it exists"),
    ],
)
def test_bad_sources_are_refused(root, store, outside, stop, source, message):
    (root / "other").mkdir()
    (outside / "inner").mkdir()
    (root / "link").symlink_to(outside)
    os.mkfifo(root / "fifo")
    with pytest.raises(StoreError, match=message) as caught:
        store.create_snapshot("new", source.format(root=root), stop)
    assert "\n" not in str(caught.value)
    assert store.find_snapshot("new") is None


def test_a_foreign_volume_under_a_linked_root_is_found_by_either_path(tmp_path, root, open_store):
    (root / "other/pvc").mkdir(parents=True)
    (root / "other/pvc/file").write_text("data")
    (tmp_path / "link").symlink_to(root)
    store = open_store(tmp_path / "link")
    for name, source in {"a": f"{tmp_path}/link/other/pvc", "b": f"{root}//other/pvc/"}.items():
        assert (round_trip(store, source, name) / "file").read_text() == "data"


def test_a_link_in_place_of_the_store_is_refused(root, outside):
    root.mkdir()
    (root / "snapctl").symlink_to(outside)
    with pytest.raises(StoreError, match="links are never followed"):
        LocalStore(root).open()
    assert os.listdir(outside) == ["secret"]


@root_only
def test_another_users_store_is_refused(root):
    (root / "snapctl").mkdir(parents=True)
    os.chown(root / "snapctl", 1234, 1234)
    with pytest.raises(StoreError, match="belongs to user 1234"):
        LocalStore(root).open()


def test_the_lock_lasts_until_the_last_call_ends(root, store, volume, open_store):
    def close_and_try_again():
        store.close()
        with pytest.raises(StoreError, match="in use by another driver"):
            LocalStore(root).open()

    stop = Meanwhile(draft(root).exists, close_and_try_again)
    snapshot = store.create_snapshot("copy", str(volume), stop)
    assert stop.acted
    with pytest.raises(StoreError, match="is not open"):
        store.find_snapshot("copy")
    assert open_store(root).find_snapshot("copy") == snapshot


def test_threads_may_share_the_store_and_even_a_name(root, store, volume, stop):
    (volume / "file").write_text("data")

    def work(index):
        snapshot = store.create_snapshot(f"s{index % 3}", str(volume), stop)
        return snapshot, (store.create_volume(f"v{index % 6}", snapshot.name, stop) / "file").read_text()

    descriptors = len(os.listdir("/dev/fd"))
    with ThreadPoolExecutor(8) as pool:
        results = set(pool.map(work, range(24)))
    assert sorted((snapshot.name, text) for snapshot, text in results) == [(f"s{n}", "data") for n in range(3)]
    assert scratch(root) == []
    assert len(os.listdir("/dev/fd")) <= descriptors
