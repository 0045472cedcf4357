"""Snapshots of one volume share its unchanged files, and nothing else."""

import errno
import itertools
import json
import os
import random
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from snapctl_controllers.drivers.local import busy_files, tree
from snapctl_controllers.drivers.local.errors import DamageError, StoreError
from tests.snapctl_controllers.drivers.local.support import (
    MIB,
    Meanwhile,
    acl,
    describe,
    draft,
    grow_tree,
    linux_only,
    root_only,
    run_python,
    scratch,
)

GROUPINGS = ["abc", "ab c", "a bc", "ac b", "a b c"]  # of three names into files
_restores = itertools.count()


@pytest.fixture
def take(store, volume):
    """Take a snapshot of the volume, and return its data folder."""

    def take(name, stop=None):
        store.create_snapshot(name, str(volume), stop or threading.Event())
        return store.snapshot_path(name)

    return take


@pytest.fixture
def restore(store):
    return lambda name, stop=None: store.create_volume(f"restored-{next(_restores)}", name, stop or threading.Event())


def inodes(top):
    return {str(path.relative_to(top)): path.lstat().st_ino for path in top.rglob("*")}


def shared(one, other):
    """The names in `other` whose inode is in `one` too."""
    held = set(inodes(one).values())
    return sorted(name for name, inode in inodes(other).items() if inode in held)


def without_link_counts(described):
    """A stored file's link count includes other snapshots' names for it."""
    return {name: fields | {"links": fields["links"][0]} for name, fields in described.items()}


def keeping_times(path, change):
    before = path.stat()
    change(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def rewrite(path):
    with path.open("r+b") as file:
        file.write(b"X")


def split(path):
    """Replace a name by a file of its own that is the same in every way."""
    shutil.copy2(path, twin := path.with_name("twin"))
    twin.rename(path)


@pytest.mark.parametrize("seed", range(15))
def test_an_unchanged_tree_shares_every_file_and_outlives_the_first_snapshot(store, volume, stop, take, restore, seed):
    grow_tree(volume, random.Random(seed))
    expected = describe(volume)
    first, second = take("first"), take("second")
    assert shared(first, second) == sorted(name for name in expected if expected[name]["mode"][0] == "-")
    assert without_link_counts(describe(second)) == without_link_counts(expected)
    assert store.find_snapshot("second").size_bytes == store.find_snapshot("first").size_bytes
    restored = restore("second")
    assert describe(restored) == expected
    assert shared(second, restored) == shared(second, volume) == []
    store.delete_snapshot("first", stop)
    assert describe(second) == describe(restore("second")) == expected


@linux_only
@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda path: keeping_times(path, rewrite), id="bytes"),
        pytest.param(lambda path: keeping_times(path, lambda it: os.truncate(it, 9)), id="length"),
        pytest.param(lambda path: os.utime(path, ns=(1, path.stat().st_mtime_ns + 1)), id="mtime"),
        pytest.param(lambda path: path.chmod(0o600), id="mode"),
        pytest.param(lambda path: os.chown(path, 999, -1), id="owner", marks=root_only),
        pytest.param(lambda path: os.chown(path, -1, 999), id="group", marks=root_only),
        pytest.param(lambda path: os.setxattr(path, "user.note", b"new"), id="changed attribute"),
        pytest.param(lambda path: os.setxattr(path, "user.more", b""), id="added attribute"),
        pytest.param(lambda path: os.removexattr(path, "user.note"), id="removed attribute"),
        pytest.param(lambda path: os.setxattr(path, "system.posix_acl_access", acl(7)), id="ACL"),
    ],
)
def test_any_one_change_gives_a_new_copy_and_leaves_the_older_snapshot_alone(volume, take, restore, change):
    for name in ("changed", "same"):
        (volume / name).write_text("data")
        (volume / name).chmod(0o750)  # as the ACL has it
        os.setxattr(volume / name, "user.note", b"old")
    before, first = describe(volume), take("first")
    change(volume / "changed")
    assert shared(first, take("second")) == ["same"]
    assert describe(restore("second")) == describe(volume) != before
    assert describe(restore("first")) == before


def test_new_holes_are_kept(volume, take, restore):
    (volume / "file").write_bytes(bytes(MIB))
    take("first")
    keeping_times(volume / "file", lambda path: [os.truncate(path, size) for size in (0, MIB)])
    take("second")
    assert (restore("second") / "file").stat().st_blocks == 0


@linux_only
def test_a_file_that_was_only_read_is_shared_and_each_snapshot_restores_its_own_access_time(volume, take, restore):
    (volume / "file").write_text("data")
    os.utime(volume / "file", ns=(111, 5))
    first = take("first")
    os.utime(volume / "file", ns=(222, 5))
    assert shared(first, take("second")) == ["file"]
    assert [(restore(name) / "file").stat().st_atime_ns for name in ("first", "second")] == [111, 222]


def test_files_are_found_among_added_removed_and_replaced_folders(volume, take, restore):
    for name in ("a/b/gone", "a/kept", "a.txt", "c/file", "d", "e/f/kept"):
        (volume / name).parent.mkdir(parents=True, exist_ok=True)
        (volume / name).write_text(name)
    first = take("first")
    for name in ("a/b", "c"):
        shutil.rmtree(volume / name)
    (volume / "d").unlink()
    for name in ("a/added/new", "c", "d/file"):
        (volume / name).parent.mkdir(exist_ok=True)
        (volume / name).write_text(name)
    assert shared(first, take("second")) == ["a.txt", "a/kept", "e/f/kept"]
    assert describe(restore("second")) == describe(volume)


def test_the_newest_snapshot_of_the_same_volume_is_used_even_after_a_restart(root, store, volume, stop, take):
    (volume / "file").write_text("old")
    take("z-old")
    (volume / "file").write_text("new")
    newest = take("a-new")
    twin = store.create_volume("twin", "a-new", stop)
    store.create_snapshot("other", str(twin), stop)
    assert shared(newest, store.snapshot_path("other")) == []
    store.close()
    again = type(store)(root)
    again.open()
    again.create_snapshot("next", f"{volume}/", stop)
    again.close()
    assert shared(newest, store.snapshot_path("next")) == ["file"]


def test_a_name_that_was_another_volumes_is_looked_at_again(store, volume, stop, take):
    (volume / "file").write_text("data")
    for name in ("reused", "other"):
        store.create_snapshot(name, str(store.create_volume("empty", None, stop)), stop)
    store.delete_snapshot("reused", stop)
    assert shared(take("reused"), take("next")) == ["file"]


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda path, _: keeping_times(path, rewrite), id="bytes"),
        pytest.param(lambda path, _: keeping_times(path, lambda it: os.truncate(it, 2)), id="cut"),
        pytest.param(lambda path, _: keeping_times(path, lambda it: os.truncate(it, 9)), id="zeros added"),
        pytest.param(lambda path, _: path.chmod(0o777), id="mode"),
        pytest.param(lambda path, _: path.unlink(), id="missing"),
        pytest.param(lambda path, _: shutil.rmtree(path.parent), id="folder missing"),
        pytest.param(lambda path, _: (path.unlink(), os.mkfifo(path)), id="FIFO"),
        pytest.param(lambda path, live: (path.unlink(), path.symlink_to(live)), id="symlink to the live file"),
        pytest.param(lambda path, live: (path.unlink(), path.hardlink_to(live)), id="hard link to the live file"),
        pytest.param(lambda path, live: [keeping_times(it, rewrite) for it in (path, live)], id="like the live file"),
    ],
)
def test_a_damaged_file_is_not_shared(volume, take, restore, damage):
    (volume / "dir").mkdir()
    for name in ("dir/file", "whole"):
        (volume / name).write_text("data")
    first = take("first")
    damage(first / "dir/file", volume / "dir/file")
    assert shared(first, take("second")) == ["whole"]
    assert without_link_counts(describe(restore("second"))) == without_link_counts(describe(volume))


def test_damage_on_the_disk_is_seen_though_memory_has_a_good_copy(disk, root, open_store, stop):
    image = disk(root, "ext4")
    store = open_store(root)
    volume, marker = store.create_volume("source", None, stop), os.urandom(64)
    for name in ("ahead", "file"):  # the second is fetched together with the first
        (volume / name).write_bytes(marker)
    store.create_snapshot("first", str(volume), stop)
    assert (store.snapshot_path("first") / "file").read_bytes() == marker
    # This may hit the volume's file too, but memory keeps that one whole.
    with image.open("r+b") as device:
        content, offset = device.read(), -1
        while (offset := content.find(marker, offset + 1)) >= 0:
            os.pwrite(device.fileno(), b"rotten", offset)
    store.create_snapshot("second", str(volume), stop)
    assert shared(store.snapshot_path("first"), store.snapshot_path("second")) == []
    assert (store.create_volume("copy", "second", stop) / "file").read_bytes() == marker


@pytest.mark.parametrize("fault", ["list", "manifest", "version 1"])
def test_a_snapshot_without_a_sound_list_is_passed_over(volume, take, fault):
    (volume / "file").write_text("data")
    first, second = take("first"), take("second")
    split(second / "file")
    manifest = second / "../manifest.json"
    if fault == "version 1":
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 1}))
    else:
        os.truncate(manifest if fault == "manifest" else second / "../checksums.txt", 3)
    assert shared(first, take("third")) == ["file"]


def test_damage_to_a_shared_file_shows_in_each_snapshot_and_one_repair_mends_all(store, volume, stop, take):
    (volume / "file").write_text("data")
    first, _ = take("first"), take("second")
    rewrite(first / "file")
    for name in ("first", "second"):
        with pytest.raises(DamageError, match="'file' has other bytes"):
            store.verify_snapshot(name, stop)
    (first / "file").write_text("data")
    assert store.verify_snapshot("first", stop) and store.verify_snapshot("second", stop)


def test_a_file_that_changes_while_it_is_compared_is_copied(volume, take, restore, monkeypatch):
    (volume / "file").write_text("data")
    take("first")
    read, changes = busy_files.read_data, [lambda: keeping_times(volume / "file", rewrite)]

    def read_then_change(*arguments):
        data = read(*arguments)
        while changes:
            changes.pop()()
        return data

    monkeypatch.setattr(busy_files, "read_data", read_then_change)
    take("second")
    assert (restore("second") / "file").read_text() == "Xata"


@pytest.mark.parametrize(("before", "after"), list(itertools.product(GROUPINGS, repeat=2)))
def test_equal_files_are_one_inode_only_if_they_are_in_the_volume(volume, take, restore, before, after):
    for name, groups in {"first": before, "second": after}.items():
        for path in volume.iterdir():
            path.unlink()
        for first, *others in groups.split():
            (volume / first).write_text("same")
            os.utime(volume / first, ns=(1, 1))
            for other in others:
                (volume / other).hardlink_to(volume / first)
        data, expected = take(name), describe(volume)
        assert without_link_counts(describe(data)) == without_link_counts(expected)
        assert describe(restore(name)) == expected
    assert "a" in shared(data.parents[1] / "first/data", data)


@pytest.mark.parametrize("meanwhile", ["taken", "deleted"])
def test_hard_links_are_restored_while_another_snapshot_of_them_comes_or_goes(
    root, store, volume, stop, take, meanwhile
):
    for name in "ab":
        (volume / name).write_text(name)
    (volume / "c").hardlink_to(volume / "a")
    take("first"), take("second")
    action = {"taken": lambda: take("third"), "deleted": lambda: store.delete_snapshot("first", stop)}[meanwhile]
    racing = Meanwhile((root / "snapctl/scratch/volumes/new/draft/b").exists, action)
    assert describe(store.create_volume("new", "second", racing)) == describe(volume)
    assert racing.acted


def test_the_earlier_snapshot_may_be_deleted_at_any_point(root, store, volume, stop, take, restore):
    (volume / "dir").mkdir()
    for name in ("a", "dir/b", "e"):
        (volume / name).write_text(name)
    (volume / "dir/c").hardlink_to(volume / "a")
    expected = describe(volume)
    take("0")
    for point in itertools.count():
        when = itertools.chain([False] * point, [True]).__next__
        racing = Meanwhile(when, lambda: store.delete_snapshot(str(point), stop))  # noqa: B023
        take(str(point + 1), racing)
        assert describe(restore(str(point + 1))) == expected
        if not racing.acted:
            break
    assert point > 15 and scratch(root) == []


def test_threads_take_restore_and_delete_snapshots_of_one_volume(root, store, volume, stop, take, restore):
    grow_tree(volume, random.Random(5))
    expected = describe(volume)

    def work(number):
        take(f"s{number}")
        found = describe(restore(f"s{number}"))
        store.delete_snapshot(f"s{number}", stop)
        return found

    descriptors = len(os.listdir("/dev/fd"))
    with ThreadPoolExecutor(4) as pool:
        assert all(found == expected for found in pool.map(work, range(16)))
    assert scratch(root) == [] and len(os.listdir("/dev/fd")) <= descriptors


def test_a_file_near_the_link_limit_is_shared_with_all_its_names_or_copied(
    tmp_path, store, volume, stop, take, restore
):
    (volume / "a").write_text("data")
    for name in "bc":
        (volume / name).hardlink_to(volume / "a")
    first = take("first")
    (tmp_path / "links").mkdir()
    try:
        for number in range(66_000):
            os.link(f"{first}/a", f"{tmp_path}/links/{number}")
    except OSError as error:
        assert error.errno == errno.EMLINK
    else:
        pytest.skip("this file system allows too many links")
    for room in range(4):
        assert shared(first, take("second")) == (["a", "b", "c"] if room == 3 else [])
        assert describe(restore("first")) == describe(restore("second")) == describe(volume)
        store.delete_snapshot("second", stop)
        os.unlink(tmp_path / f"links/{room}")
    shutil.rmtree(tmp_path / "links")


def test_names_beyond_the_stores_link_limit_get_another_copy(volume, take, restore, monkeypatch):
    """As when a file system with a higher limit is mounted in the volume."""
    (volume / "a").write_text("data")
    for name in "bcde":
        (volume / name).hardlink_to(volume / "a")
    link = os.link

    def link_up_to_three(name, new_name, *, src_dir_fd, **options):
        if os.stat(name, dir_fd=src_dir_fd).st_nlink >= 3:
            raise OSError(errno.EMLINK, "Too many links")
        link(name, new_name, src_dir_fd=src_dir_fd, **options)

    monkeypatch.setattr(os, "link", link_up_to_three)
    take("first")
    found = describe(restore("first"))
    assert [(found[name]["content"], found[name]["links"][0]) for name in "abcde"] == [(b"data", it) for it in "aaadd"]


@pytest.mark.parametrize("limit", [3, 4, 5, 6])
def test_three_names_stay_one_file_under_any_link_limit(root, volume, take, restore, monkeypatch, limit):
    (volume / "a").write_text("data")
    for name in "bc":
        (volume / name).hardlink_to(volume / "a")
    link = os.link

    def link_up_to_limit(name, new_name, *, src_dir_fd, **options):
        if os.stat(name, dir_fd=src_dir_fd).st_nlink >= limit:
            raise OSError(errno.EMLINK, "Too many links")
        link(name, new_name, src_dir_fd=src_dir_fd, **options)

    monkeypatch.setattr(os, "link", link_up_to_limit)
    assert shared(take("first"), take("second")) == (["a", "b", "c"] if limit == 6 else [])
    assert describe(restore("first")) == describe(restore("second")) == describe(volume)
    assert scratch(root) == []


def test_a_busy_file_with_many_names_costs_only_a_few_links_for_each(volume, take, restore, monkeypatch):
    """As when `cp -al` runs in the volume: each link that it makes moves the file's change time."""
    names, file = 30, volume / "0"
    file.write_text("data")
    for number in range(1, names):
        (volume / str(number)).hardlink_to(file)
    links, link, stat_entry = [], os.link, tree.stat_entry

    def change_then_stat(parent, name):
        before = file.stat()
        while file.stat().st_ctime_ns == before.st_ctime_ns:
            file.chmod(before.st_mode)
        return stat_entry(parent, name)

    monkeypatch.setattr(tree, "stat_entry", change_then_stat)
    monkeypatch.setattr(os, "link", lambda *arguments, **options: links.append(link(*arguments, **options)))
    counts = []
    for name, step in itertools.product(("first", "second"), (take, restore)):
        links.clear()
        assert [path.read_text() for path in step(name).iterdir()] == ["data"] * names
        counts.append(len(links))
    assert max(counts) <= 3 * names, counts


def test_a_full_disk_holds_an_unchanged_snapshot_and_no_half_of_a_changed_one(root, mount, open_store, stop):
    mount(root, "-t", "tmpfs", "-o", "size=7m", "tmpfs")
    store = open_store(root)
    volume = store.create_volume("source", None, stop)
    for name, size in {"a": MIB, "b": 2 * MIB}.items():
        (volume / name).write_bytes(b"x" * size)
    expected = describe(volume)
    for name in ("first", "second"):
        store.create_snapshot(name, str(volume), stop)
    rewrite(volume / "b")
    with pytest.raises(StoreError, match="No space left on device"):
        store.create_snapshot("third", str(volume), stop)
    assert (store.find_snapshot("third"), scratch(root)) == (None, [])
    store.delete_snapshot("first", stop)
    assert describe(store.snapshot_path("second")) == expected


def test_a_process_killed_while_it_shares_leaves_the_earlier_snapshot_as_it_was(root, store, volume, take):
    for name in "ab":
        (volume / name).write_text(name)
    first = take("first")
    store.close()
    script = """
        store = LocalStore(root := Path(sys.argv[1]))
        store.open()
        die = Meanwhile((draft(root) / "a").exists, lambda: os.kill(os.getpid(), 9))
        store.create_snapshot("copy", sys.argv[2], die)
    """
    assert run_python(script, root, volume).returncode == -signal.SIGKILL
    assert shared(first, draft(root)) == ["a"]
    store.open()
    assert (store.find_snapshot("copy"), scratch(root)) == (None, [])
    assert describe(first) == describe(volume)
