"""What comes back from a restore is what went in."""

import os
import random
import socket
import stat
import tempfile

import pytest
from structlog.testing import capture_logs

from tests.snapctl_controllers.drivers.local.support import (
    MIB,
    acl,
    describe,
    grow_tree,
    linux_only,
    root_only,
    round_trip,
    run_python,
    stored,
)


@pytest.mark.parametrize("seed", range(30))
def test_random_trees_round_trip(root, store, volume, stop, seed):
    grow_tree(volume, random.Random(seed))
    expected = describe(volume)
    assert describe(round_trip(store, volume)) == expected
    assert describe(volume) == expected
    store.delete_snapshot("copy", stop)
    store.delete_volume("copy", stop)
    store.delete_volume("source", stop)
    assert stored(root) == []


def test_holes_stay_holes_and_only_data_counts(store, volume):
    with (volume / "sparse").open("wb") as file:
        file.seek(512 * MIB)
        file.write(b"x" * 3 * MIB)
        file.truncate(4096 * MIB)
    (volume / "small").write_text("12345")
    os.link(volume / "small", volume / "same")
    restored = round_trip(store, volume) / "sparse"
    assert store.find_snapshot("copy").size_bytes == 3 * MIB + 5
    assert restored.stat().st_size == 4096 * MIB
    assert restored.stat().st_blocks * 512 < 4 * MIB
    with restored.open("rb") as file:
        file.seek(512 * MIB - 1)
        assert file.read(3 * MIB + 2) == b"\0" + b"x" * 3 * MIB + b"\0"


@linux_only
def test_access_times_survive_being_read(store, volume, stop):
    (volume / "file").write_text("data")
    for path in (volume / "file", volume):
        os.utime(path, ns=(123, 456))
    for top in (round_trip(store, volume), store.create_volume("again", "copy", stop), volume):
        assert (top.stat().st_atime_ns, (top / "file").stat().st_atime_ns) == (123, 123)


@linux_only
def test_nothing_is_inherited_from_the_root(root, open_store):
    (root / "other/directory").mkdir(parents=True)
    os.setxattr(root, "system.posix_acl_default", acl(7))
    assert describe(round_trip(open_store(root), root / "other")) == describe(root / "other")


@linux_only
@root_only
def test_privileged_attributes_and_whiteouts_are_kept(store, volume):
    (volume / "program").write_text("data")
    os.chown(volume / "program", 999, 999)
    os.setxattr(volume / "program", "security.capability", bytes.fromhex("0100000200040000") + bytes(12))
    (volume / "link").symlink_to("program")
    os.mknod(volume / "whiteout", stat.S_IFCHR, 0)
    try:
        os.setxattr(volume / "link", "trusted.note", b"kept", follow_symlinks=False)
    except PermissionError:
        pytest.skip("trusted attributes need CAP_SYS_ADMIN")
    assert describe(round_trip(store, volume)) == describe(volume)


def test_sockets_and_devices_are_left_out_with_a_warning(store, volume, monkeypatch):
    monkeypatch.chdir(volume)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
    expected = {"sockets": 1}
    try:
        os.mknod("null", stat.S_IFCHR, os.stat(os.devnull).st_rdev)
    except PermissionError:
        pass
    else:
        expected["devices"] = 1
    with capture_logs() as logs:
        assert os.listdir(round_trip(store, volume)) == []
    assert [entry["counts"] for entry in logs] == [expected]


def test_depth_is_bound_by_no_stack_path_or_descriptor_limit(root):
    script = """
        import resource
        store = LocalStore(Path(sys.argv[1]))
        store.open()
        os.chdir(volume := store.create_volume("source", None, stop))
        for _ in range(1100):
            os.mkdir("level")
            os.chdir("level")
        Path("file").write_text("bottom")
        os.link("file", volume / "same")
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
        os.chdir(restored := round_trip(store, volume))
        for _ in range(1100):
            os.chdir("level")
        print(Path("file").read_text(), os.path.samefile("file", restored / "same"))
        store.delete_snapshot("copy", stop)
        store.delete_volume("copy", stop)
        store.delete_volume("source", stop)
    """
    result = run_python(script, root)
    assert result.stdout == "bottom True\n", result.stderr
    assert result.returncode == 0, result.stderr
    assert stored(root) == []


WITHOUT_LINUX_CALLS = """
    import os, sys
    for name in ("O_PATH", "O_NOATIME", "listxattr", "getxattr", "setxattr", "removexattr"):
        vars(os).pop(name, None)
    import snapctl_controllers.drivers.local.store, pytest
    sys.platform = "darwin"
"""


@pytest.mark.parametrize("before_import", ["", WITHOUT_LINUX_CALLS], ids=["native", "without Linux calls"])
def test_an_ordinary_user_copies_and_deletes_read_only_trees(before_import):
    script = """
        os.chdir(sys.argv[1])
        if os.geteuid() == 0:
            os.chown(".", 65534, 65534)
            os.setgroups([])
            os.setgid(65534)
            os.setuid(65534)
        store = LocalStore(Path("root"))
        store.open()
        volume = store.create_volume("source", None, stop)
        (volume / "locked").mkdir()
        (volume / "locked/file").write_text("data")
        os.link(volume / "locked/file", volume / "same")
        os.symlink("same", volume / "link")
        os.mkfifo(volume / "fifo")
        if hasattr(os, "setxattr"):
            os.setxattr(volume / "same", "user.note", b"kept")
        for name, mode in {"same": 0o4400, "locked": 0o500, ".": 0o500}.items():
            (volume / name).chmod(mode)
        assert describe(round_trip(store, volume)) == describe(volume)
        (volume / "locked").chmod(0)
        with pytest.raises(StoreError, match="locked': Permission denied; run as root"):
            store.create_snapshot("unreadable", str(volume), stop)
        store.delete_snapshot("copy", stop)
        store.delete_volume("copy", stop)
        store.delete_volume("source", stop)
        print(stored(Path("root")))
    """
    with tempfile.TemporaryDirectory() as directory:  # tmp_path is closed to other users
        result = run_python(script, directory, before_import=before_import)
    assert result.stdout == "[]\n", result.stderr
