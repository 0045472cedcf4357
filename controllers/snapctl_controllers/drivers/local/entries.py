"""`Entry`, which describes one name in a snapshot's tree, and the checksum of a file's bytes."""

import hashlib
import os
import stat
from typing import NamedTuple

FILE, DIRECTORY, SYMLINK, FIFO, WHITEOUT = "file", "directory", "symlink", "fifo", "whiteout"
BLOCK = 1 << 20
"""The unit in which a file is checksummed. It is part of the stored format."""

_KINDS = {stat.S_IFREG: FILE, stat.S_IFDIR: DIRECTORY, stat.S_IFLNK: SYMLINK, stat.S_IFIFO: FIFO}
_ZEROS = bytes(BLOCK)


class Entry(NamedTuple):
    """One name in a tree, and what it holds. Entries sort by `path` in the order in which a tree is walked."""

    path: tuple[bytes, ...]
    kind: str
    length: int = 0
    checksum: str = "-"
    links: int = 1
    """How many names it had in the volume. A stored file's own count includes those in other snapshots."""
    atime_ns: int = 0
    """When a file was last read. A stored file that is shared has the time from the first snapshot that held it."""

    def at(self, path: tuple[bytes, ...]) -> "Entry":
        """The same data under another name, as a hard link has it."""
        return Entry(path, *self[1:])

    def holds_same_as(self, other: "Entry") -> bool:
        """Whether the kind and the data are the same."""
        return (self.kind, self.length, self.checksum) == (other.kind, other.length, other.checksum)


def kind_of(status: os.stat_result) -> str | None:
    """The kind of entry for a stat result, or None for a socket or device, which a snapshot leaves out."""
    if stat.S_ISCHR(status.st_mode) and status.st_rdev == 0:
        return WHITEOUT  # no device: overlayfs marks a deleted file this way, as in an image builder's cache
    return _KINDS.get(stat.S_IFMT(status.st_mode))


def symlink_entry(path: tuple[bytes, ...], target: str) -> Entry:
    """The entry for a symlink, whose data is the text of its target."""
    text = os.fsencode(target)
    return Entry(path, SYMLINK, len(text), hashlib.sha256(text).hexdigest())


class FileChecksum:
    """The SHA-256 of a file's blocks that are not all zero. Holes cost nothing, and count as the zeros that they read.

    Each such block loses its trailing zeros, and is preceded by its offset and remaining length, as two 64-bit
    big-endian numbers. So the result does not depend on where a file system puts the holes.
    """

    def __init__(self) -> None:
        self._hash = hashlib.sha256()
        self._start = 0
        self._end = 0
        self._pieces: list[bytes] = []

    def add(self, offset: int, chunk: bytes) -> None:
        """Add the bytes at `offset`. Chunks come in order, and none crosses a multiple of `BLOCK`."""
        if offset - self._start >= BLOCK:
            self._end_block()
            self._start = self._end = offset - offset % BLOCK
        if offset > self._end:
            self._pieces.append(bytes(offset - self._end))
        self._pieces.append(chunk)
        self._end = offset + len(chunk)

    def finish(self) -> str:
        """Return the checksum, in hexadecimal."""
        self._end_block()
        return self._hash.hexdigest()

    def _end_block(self) -> None:
        block = b"".join(self._pieces)
        self._pieces.clear()
        if not _ZEROS.startswith(block):
            block = block.rstrip(b"\0")
            self._hash.update(self._start.to_bytes(8) + len(block).to_bytes(8))
            self._hash.update(block)
