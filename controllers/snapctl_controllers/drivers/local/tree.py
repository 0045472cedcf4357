"""Copying a tree that an untrusted process may be changing. Only we can write to the target."""

import errno
import os
import stat
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import structlog

from snapctl_controllers.drivers.local.attributes import copy_attributes, copy_attributes_by_name
from snapctl_controllers.drivers.local.busy_files import BusyFileCopier
from snapctl_controllers.drivers.local.cursor import Cursor
from snapctl_controllers.drivers.local.descriptors import (
    CHANGED,
    Identity,
    closing_fd,
    create_file,
    identity,
    make_directory,
    open_directory,
    open_regular,
    stat_entry,
)
from snapctl_controllers.drivers.local.entries import (
    DIRECTORY,
    FIFO,
    FILE,
    SYMLINK,
    WHITEOUT,
    Entry,
    kind_of,
    symlink_entry,
)
from snapctl_controllers.drivers.local.errors import (
    Examples,
    StopSignal,
    StoreError,
    quoted,
    raise_if_stopped,
    short_name,
    store_error,
)
from snapctl_controllers.drivers.local.file_data import FileData, copy_data
from snapctl_controllers.drivers.local.flushing import Flusher
from snapctl_controllers.drivers.local.hard_links import LinkKey, SpareLinks
from snapctl_controllers.drivers.local.sharing import EarlierSnapshot
from snapctl_controllers.drivers.local.verification import Comparison

_RETRIES = 4
_LEASE_SECONDS = 60  # Linux breaks a lease after 45


@dataclass(frozen=True)
class CopiedTree:
    """The bytes of data in a copy, and the names that never held still while they were copied."""

    size_bytes: int
    busy: Examples


def copy_volume(
    source: int,
    path: Path,
    target: int,
    links: int,
    stop: StopSignal,
    *,
    on_entry: Callable[[Entry], None],
    earlier: EarlierSnapshot | None,
    forbidden: Collection[Identity],
) -> CopiedTree:
    """Make the empty directory `target` a durable copy of a volume, and call `on_entry` for each entry of the copy.

    `path` is what messages call the source, and `links` is a spare directory on the target's file system. A file that
    changes while it is read is copied again, and one that is the same in `earlier` is shared. Meeting one of the
    `forbidden` directories is an error.
    """
    with closing(Cursor(source, path)) as reader, closing(Cursor(target, path)) as writer:
        return _VolumeCopy(reader, writer, links, stop, on_entry, earlier, forbidden).run()


def copy_snapshot(
    source: int, path: Path, target: int, links: int, stop: StopSignal, comparison: Comparison | None
) -> None:
    """Like `copy_volume`, but from a snapshot's data, of which it shares nothing. Each entry goes to `comparison`."""
    with closing(Cursor(source, path)) as reader, closing(Cursor(target, path)) as writer:
        _SnapshotCopy(reader, writer, links, stop, comparison).run()


class _Copy(ABC):
    """One copy of a tree in progress: a cursor in the source, and one that follows it in the target."""

    def __init__(
        self, source: Cursor, target: Cursor, links: int, stop: StopSignal, on_entry: Callable[[Entry], None]
    ) -> None:
        self._size_bytes = 0
        self._left_out = Counter[str]()
        self._busy = Examples()
        self._source = source
        self._target = target
        self._stop = stop
        self._check_stop = partial(raise_if_stopped, stop, source.path())
        self._spare_links = SpareLinks(links, self._check_stop, self._left_out)
        self._flusher = Flusher(links)
        self._on_entry = on_entry

    def run(self) -> CopiedTree:
        """Copy every entry, depth first. An entry that keeps changing its type is left out and counted."""
        name = ""
        try:
            self._start_directory()
            while (name := self._source.next_name()) or not self._source.at_top:
                self._check_stop()
                if not name:
                    self._leave_directory()
                elif not (self._try_entry(name) or any(self._try_entry(name) for _ in range(_RETRIES))):
                    self._left_out["entries that kept changing kind"] += 1
                    self._busy.add(short_name(self._source.parts(name)))
            self._finish_directory(self._source.fd, self._target.fd, self._source.status)
            self._flusher.finish()
        except OSError as error:
            raise store_error("copy", self._source.path(name), error) from error
        if self._left_out:
            path = quoted(self._source.path())
            structlog.get_logger().warning("left out of the copy", path=path, counts=dict(self._left_out))
        return CopiedTree(self._size_bytes, self._busy)

    @abstractmethod
    def _link_key(self, status: os.stat_result) -> LinkKey:
        """What all names of one file have in common."""

    @abstractmethod
    def _add_file(self, name: str, source: int, status: os.stat_result) -> None:
        """Put the open regular file into the target."""

    def _try_entry(self, name: str) -> bool:
        """Copy one entry by its type. Returns False, as its helpers do, if the entry changed meanwhile."""
        status = stat_entry(self._source.fd, name)
        if status is None:
            return True
        kind = kind_of(status)
        if kind == DIRECTORY:
            return self._enter_directory(name)
        if kind == FILE:
            return self._copy_file(name)
        if kind == SYMLINK:
            return self._copy_symlink(name, status)
        if kind == FIFO:
            create = partial(os.mkfifo, name, 0o600, dir_fd=self._target.fd)
            self._copy_node(name, status, Entry(self._source.parts(name), kind), create)
        elif kind == WHITEOUT:
            create = partial(os.mknod, name, stat.S_IFCHR, 0, dir_fd=self._target.fd)
            self._copy_node(name, status, Entry(self._source.parts(name), kind), create)
        else:
            self._left_out["sockets" if stat.S_ISSOCK(status.st_mode) else "devices"] += 1
        return True

    def _enter_directory(self, name: str) -> bool:
        try:
            child = open_directory(self._source.fd, name)
        except OSError as error:
            if error.errno in CHANGED:
                return False
            raise
        entry = Entry(self._source.parts(name), DIRECTORY)
        self._source.enter(name, child)
        self._on_entry(entry)
        self._target.enter(name, make_directory(self._target.fd, name))
        self._start_directory()
        return True

    def _start_directory(self) -> None:
        """List the directory just entered."""
        self._source.scan(self._stop)

    def _leave_directory(self) -> None:
        status = self._source.status
        with closing_fd(self._source.leave()[1]) as source, closing_fd(self._target.leave()[1]) as target:
            self._finish_directory(source, target, status)

    def _finish_directory(self, source: int, target: int, status: os.stat_result) -> None:
        # Attributes come last, or the children would change its times, inherit its ACL or be barred by its mode.
        copy_attributes(source, target, status, status.st_atime_ns, self._left_out)
        self._flusher.add(target)

    def _copy_file(self, name: str) -> bool:
        source = self._open_file(name)
        if source is None:
            return False
        try:
            status = os.fstat(source)
            if not self._link_to_earlier_name(name, status):
                self._add_file(name, source, status)
        finally:
            os.close(source)
        return True

    def _open_file(self, name: str) -> int | None:
        """Open a regular file, waiting out another process's lease on it. None if it has changed or vanished."""
        deadline = time.monotonic() + _LEASE_SECONDS
        while True:
            try:
                return open_regular(self._source.fd, name)
            except OSError as error:
                if error.errno in CHANGED:
                    return None
                if error.errno != errno.EAGAIN or time.monotonic() > deadline:
                    raise
            # A process holds a lease on the file, and has now been told to give it up.
            self._check_stop()
            time.sleep(0.02)

    def _copy_symlink(self, name: str, status: os.stat_result) -> bool:
        try:
            text = os.readlink(name, dir_fd=self._source.fd)
        except OSError as error:
            if error.errno in CHANGED or error.errno == errno.EINVAL:
                return False
            raise
        entry = symlink_entry(self._source.parts(name), text)
        self._copy_node(name, status, entry, partial(os.symlink, text, name, dir_fd=self._target.fd))
        return True

    def _copy_node(self, name: str, status: os.stat_result, entry: Entry, create: Callable[[], None]) -> None:
        """Copy an entry that has no data, such as a symlink or a FIFO. `create` makes the new entry."""
        if not self._link_to_earlier_name(name, status):
            create()
            copy_attributes_by_name(self._source.fd, self._target.fd, name, status, self._left_out)
            self._record(name, status, Entry(entry.path, entry.kind, entry.length, entry.checksum, status.st_nlink))

    def _record(self, name: str, status: os.stat_result, entry: Entry) -> None:
        """Report a new copy, and keep a spare link for its other names."""
        self._on_entry(entry)
        if entry.links > 1:
            self._spare_links.keep(self._link_key(status), self._target.fd, name, entry)

    def _link_to_earlier_name(self, name: str, status: os.stat_result) -> bool:
        """Make `name` a hard link, if the copy already has this file under another name. Returns False if not."""
        entry = self._spare_links.take(self._link_key(status), self._target.fd, name)
        if entry is not None:
            self._on_entry(entry.at(self._source.parts(name)))
        return entry is not None


class _VolumeCopy(_Copy):
    """A copy of a volume, which pods may be writing to."""

    def __init__(
        self,
        source: Cursor,
        target: Cursor,
        links: int,
        stop: StopSignal,
        on_entry: Callable[[Entry], None],
        earlier: EarlierSnapshot | None,
        forbidden: Collection[Identity],
    ) -> None:
        super().__init__(source, target, links, stop, on_entry)
        self._busy_files = BusyFileCopier(self._check_stop)
        self._earlier = earlier
        self._forbidden = forbidden

    def _link_key(self, status: os.stat_result) -> LinkKey:
        # The change time tells a file from a later one that was given the same inode number.
        return LinkKey(f"{status.st_dev}-{status.st_ino}", status.st_ctime_ns)

    def _start_directory(self) -> None:
        if identity(self._source.status) in self._forbidden:
            raise StoreError(
                f"cannot copy {quoted(self._source.path())}: the store itself is mounted there; unmount it"
            )
        super()._start_directory()

    def _add_file(self, name: str, source: int, status: os.stat_result) -> None:
        path = self._source.parts(name)
        if self._share_file(name, path, source, status):
            return
        target = create_file(self._target.fd, name)
        try:
            data, status, held_still = self._busy_files.copy(source, target)
            copy_attributes(source, target, status, status.st_atime_ns, self._left_out)
            self._flusher.add(target, data.data_bytes)
        finally:
            os.close(target)
        if not held_still:
            self._busy.add(short_name(path))
        self._size_bytes += _size(data, status)
        self._record(name, status, _file_entry(path, data, status))

    def _share_file(self, name: str, path: tuple[bytes, ...], source: int, status: os.stat_result) -> bool:
        """Link the file to its copy in the earlier snapshot. Returns False if it needs a copy of its own."""
        if self._earlier is None:
            return False
        read, parent = partial(self._busy_files.read, source, status), self._target.fd
        data = self._earlier.link_if_unchanged(path, source, status, parent, read, self._check_stop)
        if data is None:
            return False
        entry = _file_entry(path, data, status)
        if entry.links > 1 and not self._spare_links.reserve(self._link_key(status), parent, name, entry):
            os.unlink(name, dir_fd=parent)
            return False
        self._flusher.add_link(parent, name)
        self._size_bytes += _size(data, status)
        self._on_entry(entry)
        return True


class _SnapshotCopy(_Copy):
    """A copy of a snapshot. Its files' bytes hold still, but other snapshots link to them and unlink them."""

    def __init__(
        self, source: Cursor, target: Cursor, links: int, stop: StopSignal, comparison: Comparison | None
    ) -> None:
        super().__init__(source, target, links, stop, comparison.add if comparison else lambda _: None)
        self._comparison = comparison

    def _link_key(self, status: os.stat_result) -> LinkKey:
        return LinkKey(f"{status.st_dev}-{status.st_ino}")

    def _add_file(self, name: str, source: int, status: os.stat_result) -> None:
        path = self._source.parts(name)
        listed = self._comparison.listed_at(path) if self._comparison else None
        links, atime_ns = (listed.links, listed.atime_ns) if listed else (status.st_nlink, status.st_atime_ns)
        target = create_file(self._target.fd, name)
        try:
            data = copy_data(source, target, status.st_size, self._check_stop)
            copy_attributes(source, target, status, atime_ns, self._left_out)
            self._flusher.add(target, data.data_bytes)
        finally:
            os.close(target)
        self._record(name, status, Entry(path, FILE, data.length, data.checksum, links, atime_ns))


def _file_entry(path: tuple[bytes, ...], data: FileData, status: os.stat_result) -> Entry:
    # A file that was deleted while it was open has no links, but it has this one in the copy.
    return Entry(path, FILE, data.length, data.checksum, max(status.st_nlink, 1), status.st_atime_ns)


def _size(data: FileData, status: os.stat_result) -> int:
    """The bytes that a file adds to a snapshot's size."""
    # The blocks are fewer where the file system compresses, or cannot report holes.
    return min(data.data_bytes, status.st_blocks * 512)
