"""Removing a tree without following a link or entering another mount."""

import os
import stat
from contextlib import closing, suppress
from pathlib import Path

from snapctl_controllers.drivers.local.cursor import Cursor
from snapctl_controllers.drivers.local.descriptors import mount_of, open_directory, unlock_directory
from snapctl_controllers.drivers.local.errors import StopSignal, StoreError, quoted, raise_if_stopped, store_error


def remove_tree(parent: int, name: str, path: Path, stop: StopSignal) -> None:
    """Remove the entry `name` of `parent`, if it exists. `path` is what messages call it."""
    with closing(Cursor(parent, path.parent)) as cursor:
        try:
            mount = mount_of(parent)
            while name or not cursor.at_top:
                raise_if_stopped(stop, path)
                if name:
                    with suppress(FileNotFoundError):
                        _unlink_or_enter(cursor, name, mount, stop)
                else:
                    name, emptied = cursor.leave()
                    os.close(emptied)
                    with suppress(FileNotFoundError):
                        os.rmdir(name, dir_fd=cursor.fd)
                name = cursor.next_name()
        except OSError as error:
            raise store_error("remove", cursor.path(name), error) from error


def _unlink_or_enter(cursor: Cursor, name: str, mount: int, stop: StopSignal) -> None:
    """Unlink a file, or move the cursor into a directory so that it is emptied next."""
    if not stat.S_ISDIR(os.stat(name, dir_fd=cursor.fd, follow_symlinks=False).st_mode):
        os.unlink(name, dir_fd=cursor.fd)
        return
    try:
        child = open_directory(cursor.fd, name)
    except PermissionError:
        unlock_directory(cursor.fd, name)
        child = open_directory(cursor.fd, name)
    cursor.enter(name, child)
    if mount_of(child) != mount:
        raise StoreError(f"cannot remove {quoted(cursor.path())}: it is a mount point; unmount it and retry")
    if cursor.status.st_mode & 0o700 != 0o700:
        with suppress(PermissionError):  # another user's directory may still let us in
            os.fchmod(child, 0o700)
    cursor.scan(stop)
