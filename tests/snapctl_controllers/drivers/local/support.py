"""Looking at trees without the code under test, and acting in the middle of a call."""

import os
import stat
import struct
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
root_only = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
MIB = 1 << 20


def describe(top):
    """Everything a copy must keep, by relative path. Hard links are described by their first name."""
    found, first_names = {}, {}
    for path in [top, *sorted(top.rglob("*"))]:
        status = path.lstat()
        name = str(path.relative_to(top))
        content = None
        if stat.S_ISREG(status.st_mode):
            content = path.read_bytes()
        elif stat.S_ISLNK(status.st_mode):
            content = os.readlink(path)
        keys = os.listxattr(path, follow_symlinks=False) if hasattr(os, "listxattr") else []
        found[name] = {
            "mode": stat.filemode(status.st_mode),
            "owner": (status.st_uid, status.st_gid),
            "mtime": status.st_mtime_ns,
            "content": content,
            "xattrs": {key: os.getxattr(path, key, follow_symlinks=False) for key in keys},
            "links": (first_names.setdefault(status.st_ino, name), status.st_nlink),
        }
    return found


def round_trip(store, source, name="copy"):
    store.create_snapshot(name, str(source), threading.Event())
    return store.create_volume(name, name, threading.Event())


def scratch(root):
    return sorted(path.name for path in (root / "snapctl/scratch").glob("*/*"))


def stored(root):
    return os.listdir(root / "snapctl/volumes") + os.listdir(root / "snapctl/snapshots") + scratch(root)


def acl(user):
    """The kernel's form of u::rwx,u:<user>:r-x,g::r-x,m::r-x,o::---."""
    entries = [(1, 7, -1), (2, 5, user), (4, 5, -1), (16, 5, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


NAMES = ["a", "-rf", " ", "new\nline", "é", "..x", "n" * 250]
if sys.platform == "linux":
    NAMES.append(os.fsdecode(b"\xff\xfe"))


def grow_tree(top, rng):
    directories, others = [top], []
    for index in range(rng.randint(0, 30)):
        parent = rng.choice([path for path in directories if len(str(path)) < 600])
        path = parent / f"{rng.choice(NAMES)}{index}"
        kind = rng.choice(["directory", "file", "file", "symlink", "fifo", "link"])
        (directories if kind == "directory" else others).append(path)
        if kind == "directory":
            path.mkdir()
        elif kind == "symlink":
            path.symlink_to(rng.choice(["nowhere", "/no/such/place", *NAMES]) + "?")
        elif kind == "fifo":
            os.mkfifo(path)
        elif kind == "link" and len(others) > 1:
            os.link(rng.choice(others[:-1]), path, follow_symlinks=False)
        else:
            with path.open("wb") as file:
                for _ in range(rng.randint(0, 3)):
                    file.seek(rng.choice([0, 1, 70_000]), os.SEEK_CUR)
                    file.write(rng.randbytes(rng.choice([1, 4096, 9000])))
                file.truncate(file.tell() + rng.choice([0, 70_000]))
    for path in others + directories:
        if os.geteuid() == 0:
            os.lchown(path, rng.choice([0, 999, 70_000]), rng.choice([0, 999]))
        if not path.is_symlink():
            if sys.platform == "linux" and not path.is_fifo():
                path.chmod(0o700)
                xattrs = {"user.note": rng.randbytes(rng.randint(0, 40)), "system.posix_acl_access": acl(7)}
                if path.is_dir():
                    xattrs["system.posix_acl_default"] = acl(8)
                for key in rng.sample(list(xattrs), rng.randint(0, 2)):
                    os.setxattr(path, key, xattrs[key])
            path.chmod(rng.getrandbits(12) | (0o500 if os.geteuid() else 0))
        os.utime(path, ns=(rng.getrandbits(60), rng.getrandbits(60)), follow_symlinks=False)


class Meanwhile(threading.Event):
    """A stop event that runs `action` once, the first time it is consulted while `when()` holds."""

    def __init__(self, when, action=None):
        super().__init__()
        self.when, self.action, self.acted = when, action or self.set, False

    def is_set(self):
        if not self.acted and self.when():
            self.acted = True
            self.action()
        return super().is_set()


def draft(root, name="copy"):
    return root / "snapctl/scratch/snapshots" / name / "draft/data"


def run_python(script, *arguments, before_import=""):
    """Run `script` in a process of its own, with the store, its test support and a `stop` at hand."""
    prelude = textwrap.dedent("""
        from pathlib import Path
        from snapctl_controllers.drivers.local.store import LocalStore, StoreError
        from tests.snapctl_controllers.drivers.local.support import *
        stop = threading.Event()
    """)
    code = textwrap.dedent(before_import) + prelude + textwrap.dedent(script)
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, cwd=Path(__file__).parents[4], capture_output=True, text=True, timeout=120)
