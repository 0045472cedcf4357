"""Opening files by descriptor, one name at a time, so that no symlink is ever followed."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager

# Linux can hold a file without opening it, and then reach that very file through /proc.
CAN_PIN = hasattr(os, "O_PATH") and os.path.isdir("/proc/self/fd")

# What a call by name reports when the entry has vanished or become another kind of file.
CHANGED = frozenset({errno.ENOENT, errno.ENOTDIR, errno.ELOOP})

_NO_ATIME = getattr(os, "O_NOATIME", 0)

Identity = tuple[int, int]


def identity(status: os.stat_result) -> Identity:
    """The device and inode numbers, which identify a file whatever its name."""
    return status.st_dev, status.st_ino


@contextmanager
def closing_fd(fd: int) -> Iterator[int]:
    """Yield the descriptor, and close it after the block."""
    try:
        yield fd
    finally:
        os.close(fd)


def stat_entry(parent: int, name: str) -> os.stat_result | None:
    """Stat a directory entry without following a link. None if it does not exist."""
    try:
        return os.stat(name, dir_fd=parent, follow_symlinks=False)
    except FileNotFoundError:
        return None


def open_directory(parent: int, name: str) -> int:
    """Open a subdirectory for reading. It fails on a symlink."""
    return _open_keeping_atime(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, parent)


def make_directory(parent: int, name: str) -> int:
    """Create a private subdirectory, and open it."""
    os.mkdir(name, 0o700, dir_fd=parent)
    return open_directory(parent, name)


def create_file(parent: int, name: str) -> int:
    """Create a private file that must not exist yet, and open it for reading and writing."""
    return os.open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent)


def open_regular(parent: int, name: str) -> int | None:
    """Open a regular file for reading, or return None if it is something else. Never blocks."""
    flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY
    # Merely opening a device can set it off, so where possible the kind is checked first.
    held = os.open(name, (os.O_PATH if CAN_PIN else flags) | os.O_NOFOLLOW, dir_fd=parent)
    try:
        if not stat.S_ISREG(os.fstat(held).st_mode):
            return None
        return _open_keeping_atime(f"/proc/self/fd/{held}", flags) if CAN_PIN else os.dup(held)
    finally:
        os.close(held)


def unlock_directory(parent: int, name: str) -> None:
    """Give the owner full access to a directory that it may not even be able to open."""
    if CAN_PIN:
        with closing_fd(os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)) as held:
            os.chmod(f"/proc/self/fd/{held}", 0o700)
    else:
        os.chmod(name, 0o700, dir_fd=parent, follow_symlinks=False)


def mount_of(fd: int) -> int:
    """A number that identifies the mount that a descriptor is on. The device number alone would miss a bind mount."""
    if CAN_PIN:
        with open(f"/proc/self/fdinfo/{fd}", "rb") as info:
            for line in info:
                if line.startswith(b"mnt_id:"):
                    return int(line.split()[1])
    return os.fstat(fd).st_dev


def _open_keeping_atime(name: str, flags: int, parent: int | None = None) -> int:
    """Open a file so that reading it leaves the access time alone, if we may."""
    try:
        return os.open(name, flags | _NO_ATIME, dir_fd=parent)
    except PermissionError:  # only root and the owner may ask for it
        return os.open(name, flags, dir_fd=parent)
