"""Writing and reading checksums.txt, which lists every entry of a snapshot's tree.

Each line is `DEPTH KIND LINKS ATIME LENGTH CHECKSUM NAME`, with the name percent-encoded. A directory comes just before
what it holds, and names are sorted as bytes. That is the order of the copy, so the list is written and read as a
stream.
"""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote_from_bytes, unquote_to_bytes

from snapctl_controllers.drivers.local.descriptors import create_file, open_regular, stat_entry
from snapctl_controllers.drivers.local.entries import Entry
from snapctl_controllers.drivers.local.errors import damaged

CHECKSUMS = "checksums.txt"


class ListWriter:
    """Appends entries to a new list."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._hash = hashlib.sha256()

    def add(self, entry: Entry) -> None:
        path, kind, length, checksum, links, atime_ns = entry
        line = f"{len(path)} {kind} {links} {atime_ns} {length} {checksum} {quote_from_bytes(path[-1])}\n".encode()
        self._hash.update(line)
        self._file.write(line)

    def finish(self) -> str:
        """Flush the list to disk, and return its own SHA-256."""
        self._file.flush()
        os.fsync(self._file.fileno())
        return self._hash.hexdigest()


class ListReader:
    """Goes through a list once, from its first entry to its last. `current` is None at the end."""

    def __init__(self, entries: Iterator[Entry]) -> None:
        self._entries = entries
        self._peeked = deque[Entry]()
        self.current = next(entries, None)

    def advance(self) -> None:
        self.current = self._peeked.popleft() if self._peeked else next(self._entries, None)

    def peek(self, count: int) -> list[Entry]:
        """The next `count` entries after the current one, or as many as are left."""
        self._peeked.extend(islice(self._entries, max(count - len(self._peeked), 0)))
        return list(islice(self._peeked, count))

    def find(self, path: tuple[bytes, ...], on_skip: Callable[[Entry], None] | None = None) -> Entry | None:
        """Skip the entries before `path`, and return the one at `path` if it is listed."""
        while self.current is not None and self.current.path < path:
            if on_skip:
                on_skip(self.current)
            self.advance()
        return self.current if self.current is not None and self.current.path == path else None


@contextmanager
def writing_list(directory: int) -> Iterator[ListWriter]:
    """Create the list of the snapshot in `directory`."""
    with open(create_file(directory, CHECKSUMS), "wb") as file:
        yield ListWriter(file)


@contextmanager
def reading_list(directory: int, path: Path, sha256: str) -> Iterator[ListReader]:
    """Yield the listed entries of the snapshot in `directory`. Raises `DamageError` if the list itself has changed."""
    fd = open_regular(directory, CHECKSUMS) if stat_entry(directory, CHECKSUMS) else None
    if fd is None:
        raise damaged(path, f"it has no {CHECKSUMS}")
    with open(fd, "rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != sha256:
            raise damaged(path, f"{CHECKSUMS} has changed")
        file.seek(0)
        yield ListReader(_entries(file, path))


def _entries(file: BinaryIO, snapshot: Path) -> Iterator[Entry]:
    """Parse the lines of a list. Further fields after the name are ignored, so that a later release can add some."""
    path: tuple[bytes, ...] = ()
    for line in file:
        try:
            depth, kind, links, atime_ns, length, checksum, name, *_ = line.split()
            path = (*path[: int(depth) - 1], unquote_to_bytes(name))
            yield Entry(path, kind.decode(), int(length), checksum.decode(), int(links), int(atime_ns))
        except ValueError:
            raise damaged(snapshot, f"{CHECKSUMS} has an invalid line") from None
