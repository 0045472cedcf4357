"""Getting a copy onto the disk without waiting for each small file in turn."""

import ctypes
import os
import re
from functools import cache

from snapctl_controllers.drivers.local.descriptors import CAN_PIN, closing_fd, mount_of

# A copy of so few entries flushes only its own, so that it never waits for what others have written.
_FLUSHED_SINGLY = 128
_LARGE_FILE = 1 << 20
# A flush cannot be interrupted, so only this much may pile up before one.
_MOST_UNFLUSHED = 256 << 20
# On these, `syncfs` is as safe as an `fsync` of each file. FUSE, for one, ignores it.
_SYNCFS_TYPES = frozenset({b"ext2", b"ext3", b"ext4", b"xfs", b"btrfs", b"tmpfs"})
_SYNCFS_REPORTS_ERRORS = (5, 8)  # the first Linux that does


class Flusher:
    """Makes the entries of one copy durable: the first few and the large ones singly, and the rest all at once.

    `directory` is on the copy's file system. It must have been opened before the copy began, since `syncfs` reports
    only the write errors that came after that.
    """

    def __init__(self, directory: int) -> None:
        self._directory = directory
        self._count = 0
        self._in_bulk = False
        self._unflushed_bytes = 0

    def add(self, fd: int, written: int = 0) -> None:
        """Flush a finished file or directory, now or by the time that `finish` returns."""
        if not self._can_wait() or written >= _LARGE_FILE:
            os.fsync(fd)
            return
        self._unflushed_bytes += written
        if self._unflushed_bytes >= _MOST_UNFLUSHED:
            self.finish()

    def add_link(self, parent: int, name: str) -> None:
        """Flush the link count of a file that was on the disk already, and has got the new name `name`."""
        if not self._can_wait():
            with closing_fd(os.open(name, os.O_RDONLY | os.O_NOFOLLOW, dir_fd=parent)) as fd:
                os.fsync(fd)

    def finish(self) -> None:
        """Flush all that was put off."""
        if self._in_bulk:
            _sync_file_system(self._directory)
            self._unflushed_bytes = 0

    def _can_wait(self) -> bool:
        """Count an entry, and return whether its flush can be left to `finish`."""
        self._count += 1
        if self._count == _FLUSHED_SINGLY + 1:
            self._in_bulk = _can_sync_file_system(self._directory)
        return self._in_bulk


def _can_sync_file_system(fd: int) -> bool:
    """Whether `syncfs` on this descriptor writes everything, and reports a write that failed."""
    release = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    if not CAN_PIN or release < _SYNCFS_REPORTS_ERRORS:
        return False
    mount = b"%d " % mount_of(fd)
    with open("/proc/self/mountinfo", "rb") as mounts:
        return any(line.startswith(mount) and line.split(b" - ")[1].split()[0] in _SYNCFS_TYPES for line in mounts)


def _sync_file_system(fd: int) -> None:
    if _libc().syncfs(fd):
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)  # Python's `os` has no syncfs
