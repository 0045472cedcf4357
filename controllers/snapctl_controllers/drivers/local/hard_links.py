"""Giving a copied file all the names that its original has."""

import errno
import os
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from snapctl_controllers.drivers.local.entries import Entry

_BEYOND_LIMIT = "hard links beyond the file system's limit"  # those names get a second copy


class LinkKey(NamedTuple):
    """What all names of one file have in common. A name with another `version` needs a copy of its own."""

    inode: str
    version: int = 0


class _Waiting(NamedTuple):
    version: int
    names: int
    spares: int
    entry: Entry


class SpareLinks:
    """Holds spare hard links to each file that has names which the copy has yet to reach.

    The first name may end up too deep, or too locked, to reach again. `directory` is where the spares wait.
    """

    def __init__(self, directory: int, check_stop: Callable[[], None], left_out: Counter[str]) -> None:
        self._directory = directory
        self._check_stop = check_stop
        self._left_out = left_out
        self._waiting: dict[str, _Waiting] = {}

    def keep(self, key: LinkKey, parent: int, name: str, entry: Entry) -> None:
        """Make one spare link to the new copy `name`, from which its other names are made."""
        if not self._make(key, parent, name, entry, 1):
            self._left_out[_BEYOND_LIMIT] += 1

    def reserve(self, key: LinkKey, parent: int, name: str, entry: Entry) -> bool:
        """Make a spare for every other name of the shared file `name`. Returns False if it needs a copy instead.

        They are all made at once, so that another snapshot cannot use up the file system's limit halfway.
        """
        # A file that has changed since an earlier name may change again, and each name would pay for all the others.
        return key.inode not in self._waiting and self._make(key, parent, name, entry, entry.links - 1)

    def take(self, key: LinkKey, parent: int, name: str) -> Entry | None:
        """Make `name` a link to the file, and return what the file holds. None if `key` has no spare waiting."""
        waiting = self._waiting.get(key.inode)
        if waiting is None or waiting.version != key.version:
            return None
        version, names, spares, entry = self._waiting.pop(key.inode)
        spare = f"{key.inode}-{spares - 1}"
        if names == spares or not _link(self._directory, spare, parent, name):
            os.rename(spare, name, src_dir_fd=self._directory, dst_dir_fd=parent)  # fits even at the limit
            spares -= 1
        if spares:
            self._waiting[key.inode] = _Waiting(version, names - 1, spares, entry)
        elif names > 1:
            self._left_out[_BEYOND_LIMIT] += 1
        return entry

    def _make(self, key: LinkKey, parent: int, name: str, entry: Entry, spares: int) -> bool:
        """Replace the file's spares by this many links to `name`. Leaves none and returns False if they do not fit."""
        if outdated := self._waiting.pop(key.inode, None):
            self._remove(key, outdated.spares)
        for made in range(spares):
            self._check_stop()
            if not _link(parent, name, self._directory, f"{key.inode}-{made}"):
                self._remove(key, made)
                return False
        self._waiting[key.inode] = _Waiting(key.version, entry.links - 1, spares, entry.at(()))
        return True

    def _remove(self, key: LinkKey, spares: int) -> None:
        for number in range(spares):
            self._check_stop()
            os.unlink(f"{key.inode}-{number}", dir_fd=self._directory)


def _link(parent: int, name: str, new_parent: int, new_name: str) -> bool:
    """Make a hard link. Returns False if the file is at the file system's limit."""
    try:
        os.link(name, new_name, src_dir_fd=parent, dst_dir_fd=new_parent, follow_symlinks=False)
    except OSError as error:
        if error.errno != errno.EMLINK:
            raise
        return False
    return True
