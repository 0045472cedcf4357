"""Copying a tree that an untrusted process may be changing. Only we can write to the target."""

import errno
import os
import stat
import time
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
from snapctl_controllers.drivers.local.file_data import copy_data

_ATTEMPTS = 5
_LEASE_SECONDS = 60  # Linux breaks a lease after 45


@dataclass(frozen=True)
class CopiedTree:
    """The bytes of data in a copy, and the names that never held still while they were copied."""

    size_bytes: int
    busy: Examples


def copy_tree(
    source: int,
    path: Path,
    target: int,
    links: int,
    stop: StopSignal,
    *,
    on_entry: Callable[[Entry], None],
    in_use: bool = False,
    forbidden: Collection[Identity] = (),
) -> CopiedTree:
    """Make the empty directory `target` a durable copy of `source`, and call `on_entry` for each entry of the copy.

    `path` is what messages call the source, and `links` is a spare directory on the target's file system. With
    `in_use`, a file that changes while it is read is copied again. Meeting one of the `forbidden` directories is an
    error.
    """
    with closing(Cursor(source, path)) as reader, closing(Cursor(target, path)) as writer:
        copy = _Copy(reader, writer, links, stop, on_entry, in_use, forbidden)
        copy.run()
    if copy.left_out:
        structlog.get_logger().warning("left out of the copy", path=quoted(path), counts=dict(copy.left_out))
    return CopiedTree(copy.size_bytes, copy.busy)


class _Copy:
    """One copy of a tree in progress: a cursor in the source, and one that follows it in the target."""

    def __init__(
        self,
        source: Cursor,
        target: Cursor,
        links: int,
        stop: StopSignal,
        on_entry: Callable[[Entry], None],
        in_use: bool,
        forbidden: Collection[Identity],
    ) -> None:
        self.size_bytes = 0
        self.left_out = Counter[str]()
        self.busy = Examples()
        self._source = source
        self._target = target
        self._links = links
        self._links_to_come: dict[str, tuple[int, Entry]] = {}
        self._stop = stop
        self._check_stop = partial(raise_if_stopped, stop, source.path())
        self._on_entry = on_entry
        self._busy_files = BusyFileCopier(self._check_stop) if in_use else None
        self._forbidden = forbidden

    def run(self) -> None:
        """Copy every entry, depth first. An entry that keeps changing its type is left out and counted."""
        name = ""
        try:
            self._start_directory()
            while (name := self._source.next_name()) or not self._source.at_top:
                self._check_stop()
                if not name:
                    self._leave_directory()
                elif not any(self._try_entry(name) for _ in range(_ATTEMPTS)):
                    self.left_out["entries that kept changing kind"] += 1
                    self.busy.add(short_name(self._source.parts(name)))
            self._finish_directory(self._source.fd, self._target.fd, self._source.status)
        except OSError as error:
            raise store_error("copy", self._source.path(name), error) from error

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
            self.left_out["sockets" if stat.S_ISSOCK(status.st_mode) else "devices"] += 1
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
        """List the directory just entered, unless it is part of the store itself."""
        if identity(self._source.status) in self._forbidden:
            raise StoreError(
                f"cannot copy {quoted(self._source.path())}: the store itself is mounted there; unmount it"
            )
        self._source.scan(self._stop)

    def _leave_directory(self) -> None:
        status = self._source.status
        with closing_fd(self._source.leave()[1]) as source, closing_fd(self._target.leave()[1]) as target:
            self._finish_directory(source, target, status)

    def _finish_directory(self, source: int, target: int, status: os.stat_result) -> None:
        # Attributes come last, or the children would change its times, inherit its ACL or be barred by its mode.
        copy_attributes(source, target, status, self.left_out)
        os.fsync(target)

    def _copy_file(self, name: str) -> bool:
        source = self._open_file(name)
        if source is None:
            return False
        with closing_fd(source):
            status = os.fstat(source)
            if self._link_to_earlier_copy(name, status):
                return True
            with closing_fd(create_file(self._target.fd, name)) as target:
                if self._busy_files is None:
                    data, held_still = copy_data(source, target, status.st_size, self._check_stop), True
                else:
                    data, status, held_still = self._busy_files.copy(source, target)
                copy_attributes(source, target, status, self.left_out)
                os.fsync(target)
        # The blocks are fewer where the file system compresses, or cannot report holes.
        self.size_bytes += min(data.data_bytes, status.st_blocks * 512)
        entry = Entry(self._source.parts(name), FILE, data.length, data.checksum)
        if not held_still:
            self.busy.add(short_name(entry.path))
        self._on_entry(entry)
        self._keep_for_links(name, status, entry)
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
        if not self._link_to_earlier_copy(name, status):
            create()
            copy_attributes_by_name(self._source.fd, self._target.fd, name, status, self.left_out)
            self._on_entry(entry)
            self._keep_for_links(name, status, entry)

    def _keep_for_links(self, name: str, status: os.stat_result, entry: Entry) -> None:
        """If the file has more hard links to come, keep a spare link to its copy.

        The first copy may end up too deep, or too locked, to reach again.
        """
        if status.st_nlink > 1:
            key = _link_key(status)
            os.link(name, key, src_dir_fd=self._target.fd, dst_dir_fd=self._links, follow_symlinks=False)
            self._links_to_come[key] = status.st_nlink - 1, entry.at(())

    def _link_to_earlier_copy(self, name: str, status: os.stat_result) -> bool:
        """Hard-link `name` to an earlier copy of the same file. Returns False if there is none."""
        key = _link_key(status)
        if key not in self._links_to_come:
            return False
        to_come, entry = self._links_to_come.pop(key)
        if to_come > 1:
            os.link(key, name, src_dir_fd=self._links, dst_dir_fd=self._target.fd, follow_symlinks=False)
            self._links_to_come[key] = to_come - 1, entry
        else:  # the spare becomes the last link, so a file at the link limit still fits
            os.rename(key, name, src_dir_fd=self._links, dst_dir_fd=self._target.fd)
        self._on_entry(entry.at(self._source.parts(name)))
        return True


def _link_key(status: os.stat_result) -> str:
    """The name of a file's spare link."""
    # The change time tells a file from a later one that was given the same inode number.
    return f"{status.st_dev}-{status.st_ino}-{status.st_ctime_ns}"
