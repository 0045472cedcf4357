"""Copying and checksumming the bytes of one file: by reflink where possible, and keeping its holes."""

import errno
import fcntl
import os
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from snapctl_controllers.drivers.local.entries import BLOCK, FileChecksum

_FICLONE = 0x40049409  # fcntl has the name only from Python 3.12
# A flush cannot be interrupted, so little is allowed to pile up before one.
_FLUSH_EVERY = 64 << 20


class FileData(NamedTuple):
    """A file's length, how many of its bytes are data rather than holes, and their `FileChecksum`."""

    length: int
    data_bytes: int
    checksum: str


def copy_data(source: int, target: int, size: int, check_stop: Callable[[], None]) -> FileData:
    """Copy a file's bytes into the empty `target`, and describe the copy.

    A plain copy ends at `size`, so a file that keeps growing cannot keep it going.
    """
    if size and _reflink(source, target):
        return read_data(target, os.fstat(target).st_size, check_stop)
    checksum = FileChecksum()
    copied = flushed = end = 0
    for offset, chunk in _chunks(source, size, check_stop):
        written = 0
        while written < len(chunk):
            written += os.pwrite(target, chunk[written:], offset + written)
        checksum.add(offset, chunk)
        copied, end = copied + written, offset + written
        if copied - flushed >= _FLUSH_EVERY:
            os.fsync(target)
            flushed = copied
    if end < size:  # it ends in a hole, or was truncated meanwhile
        end = max(end, min(size, os.fstat(source).st_size))
        os.ftruncate(target, end)
    return FileData(end, copied, checksum.finish())


def read_data(fd: int, size: int, check_stop: Callable[[], None]) -> FileData:
    """Describe a file of `size` bytes without copying it."""
    checksum, data_bytes = FileChecksum(), 0
    for offset, chunk in _chunks(fd, size, check_stop):
        checksum.add(offset, chunk)
        data_bytes += len(chunk)
    return FileData(size, data_bytes, checksum.finish())


def _chunks(fd: int, size: int, check_stop: Callable[[], None]) -> Iterator[tuple[int, bytes]]:
    """Yield the file's data with its offsets, in pieces that never cross a multiple of `BLOCK`."""
    for offset, end in _extents(fd, size, check_stop):
        while offset < end:
            check_stop()
            chunk = os.pread(fd, min(BLOCK - offset % BLOCK, end - offset), offset)
            if not chunk:  # truncated meanwhile
                return
            yield offset, chunk
            offset += len(chunk)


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
            if not end and os.lseek(fd, 0, os.SEEK_HOLE) >= size:  # most files have no hole
                yield 0, size
                return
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
