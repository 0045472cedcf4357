"""Copying a tree that an untrusted process may be changing. Only we can write to the target."""

import errno
import os
import stat
import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import closing
from functools import partial
from pathlib import Path

import structlog

from snapctl_controllers.drivers.local.attributes import copy_attributes, copy_attributes_by_name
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
from snapctl_controllers.drivers.local.errors import StopSignal, StoreError, quoted, raise_if_stopped, store_error
from snapctl_controllers.drivers.local.file_data import copy_data

_ATTEMPTS = 5
_LEASE_SECONDS = 60  # Linux breaks a lease after 45


def copy_tree(
    source: int, path: Path, target: int, links: int, stop: StopSignal, forbidden: Collection[Identity] = ()
) -> int:
    """Make the empty directory `target` a durable copy of `source`, and return its bytes of data.

    `path` is what messages call the source, `links` is a spare directory on the target's file
    system, and meeting one of the `forbidden` directories is an error.
    """
    with closing(Cursor(source, path)) as reader, closing(Cursor(target, path)) as writer:
        copy = _Copy(reader, writer, links, stop, forbidden)
        copy.run()
    if copy.left_out:
        structlog.get_logger().warning("left out of the copy", path=quoted(path), counts=dict(copy.left_out))
    return copy.size_bytes


class _Copy:
    """One copy of a tree in progress: a cursor in the source, and one that follows it in the target."""

    def __init__(
        self, source: Cursor, target: Cursor, links: int, stop: StopSignal, forbidden: Collection[Identity]
    ) -> None:
        self.size_bytes = 0
        self.left_out = Counter[str]()
        self._source = source
        self._target = target
        self._links = links
        self._links_to_come: dict[str, int] = {}
        self._stop = stop
        self._check_stop = partial(raise_if_stopped, stop, source.path())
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
            self._finish_directory(self._source.fd, self._target.fd, self._source.status)
        except OSError as error:
            raise store_error("copy", self._source.path(name), error) from error

    def _try_entry(self, name: str) -> bool:
        """Copy one entry by its type. Returns False, as its helpers do, if the entry changed meanwhile."""
        status = stat_entry(self._source.fd, name)
        if status is None:
            return True
        if stat.S_ISDIR(status.st_mode):
            return self._enter_directory(name)
        if stat.S_ISREG(status.st_mode):
            return self._copy_file(name)
        if stat.S_ISLNK(status.st_mode):
            return self._copy_symlink(name, status)
        if stat.S_ISFIFO(status.st_mode):
            self._copy_node(name, status, partial(os.mkfifo, name, 0o600, dir_fd=self._target.fd))
        elif stat.S_ISCHR(status.st_mode) and status.st_rdev == 0:
            # No device: overlayfs marks a deleted file this way, as in an image builder's cache.
            self._copy_node(name, status, partial(os.mknod, name, stat.S_IFCHR, 0, dir_fd=self._target.fd))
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
        self._source.enter(name, child)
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
                data_bytes = copy_data(source, target, status.st_size, self._check_stop)
                copy_attributes(source, target, status, self.left_out)
                os.fsync(target)
        # The blocks are fewer where the file system compresses, or cannot report holes.
        self.size_bytes += min(data_bytes, status.st_blocks * 512)
        self._keep_for_links(name, status)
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
        self._copy_node(name, status, partial(os.symlink, text, name, dir_fd=self._target.fd))
        return True

    def _copy_node(self, name: str, status: os.stat_result, create: Callable[[], None]) -> None:
        """Copy an entry that has no data, such as a symlink or a FIFO. `create` makes the new entry."""
        if not self._link_to_earlier_copy(name, status):
            create()
            copy_attributes_by_name(self._source.fd, self._target.fd, name, status, self.left_out)
            self._keep_for_links(name, status)

    def _keep_for_links(self, name: str, status: os.stat_result) -> None:
        """If the file has more hard links to come, keep a spare link to its copy.

        The first copy may end up too deep, or too locked, to reach again.
        """
        if status.st_nlink > 1:
            key = _link_key(status)
            os.link(name, key, src_dir_fd=self._target.fd, dst_dir_fd=self._links, follow_symlinks=False)
            self._links_to_come[key] = status.st_nlink - 1

    def _link_to_earlier_copy(self, name: str, status: os.stat_result) -> bool:
        """Hard-link `name` to an earlier copy of the same file. Returns False if there is none."""
        key = _link_key(status)
        to_come = self._links_to_come.pop(key, 0)
        if to_come > 1:
            os.link(key, name, src_dir_fd=self._links, dst_dir_fd=self._target.fd, follow_symlinks=False)
            self._links_to_come[key] = to_come - 1
        elif to_come == 1:  # the spare becomes the last link, so a file at the link limit still fits
            os.rename(key, name, src_dir_fd=self._links, dst_dir_fd=self._target.fd)
        return to_come > 0


def _link_key(status: os.stat_result) -> str:
    """The name of a file's spare link."""
    # The change time tells a file from a later one that was given the same inode number.
    return f"{status.st_dev}-{status.st_ino}-{status.st_ctime_ns}"
