"""Copying the bytes of one file: by reflink where possible, and keeping its holes."""

import errno
import fcntl
import os
import sys
from collections.abc import Callable, Iterator

_FICLONE = 0x40049409  # fcntl has the name only from Python 3.12
_CHUNK = 1 << 20
# A flush cannot be interrupted, so little is allowed to pile up before one.
_FLUSH_EVERY = 64 << 20


def copy_data(source: int, target: int, size: int, check_stop: Callable[[], None]) -> int:
    """Copy a file's bytes into the empty `target`, and return how many are data rather than holes.

    A plain copy ends at `size`, so a file that keeps growing cannot keep it going.
    """
    if size == 0:
        return 0
    if _reflink(source, target):
        return sum(end - start for start, end in _extents(target, os.fstat(target).st_size, check_stop))
    copied = flushed = 0
    for offset, end in _extents(source, size, check_stop):
        while offset < end:
            check_stop()
            chunk = os.pread(source, min(_CHUNK, end - offset), offset)
            if not chunk:  # truncated meanwhile
                return copied
            written = os.pwrite(target, chunk, offset)
            offset += written
            copied += written
            if copied - flushed >= _FLUSH_EVERY:
                os.fsync(target)
                flushed = copied
    os.ftruncate(target, min(size, os.fstat(source).st_size))
    return copied


def _reflink(source: int, target: int) -> bool:
    """Try to clone the file without copying its blocks, and return whether that worked."""
    if sys.platform != "linux":
        return False
    try:
        fcntl.ioctl(target, _FICLONE, source)
    except OSError:
        # File systems refuse in many ways, and a real fault will show again in the plain copy.
        if os.fstat(target).st_size:
            os.ftruncate(target, 0)
        return False
    return True


def _extents(fd: int, size: int, check_stop: Callable[[], None]) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each range of the file that holds data."""
    end = 0
    while end < size:
        check_stop()
        try:
            start = os.lseek(fd, end, os.SEEK_DATA)
            # A hole punched between the two calls must not stall the loop.
            end = max(os.lseek(fd, start, os.SEEK_HOLE), start + 1)
        except OSError as error:
            if error.errno == errno.ENXIO:  # only a hole is left
                return
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):
                raise
            start, end = end, size  # this file system cannot tell
        if start < size:
            yield start, min(end, size)
