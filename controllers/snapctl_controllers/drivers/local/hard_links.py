"""Giving a copied file all the names that its original has."""

import errno
import os
from collections.abc import Callable

from snapctl_controllers.drivers.local.entries import Entry


class SpareLinks:
    """Holds a spare hard link for each name of a file that the copy has yet to reach.

    The first name may end up too deep, or too locked, to reach again. The links are all made at once, so that another
    snapshot that shares the file cannot use up the file system's limit halfway. `directory` is where they wait.
    """

    def __init__(self, directory: int, check_stop: Callable[[], None]) -> None:
        self._directory = directory
        self._check_stop = check_stop
        self._waiting: dict[str, tuple[int, Entry]] = {}

    def reserve(self, key: str, parent: int, name: str, entry: Entry) -> bool:
        """Make the other links to the entry `name`. Returns False if the file system allowed only some of them."""
        made = 0
        try:
            while made < entry.links - 1:
                self._check_stop()
                os.link(name, f"{key}-{made}", src_dir_fd=parent, dst_dir_fd=self._directory, follow_symlinks=False)
                made += 1
        except OSError as error:
            if error.errno != errno.EMLINK:
                raise
        if made:
            self._waiting[key] = made, entry.at(())
        return made == entry.links - 1

    def release(self, key: str) -> None:
        """Remove the links that were reserved under `key`."""
        for number in range(self._waiting.pop(key, (0,))[0]):
            self._check_stop()
            os.unlink(f"{key}-{number}", dir_fd=self._directory)

    def take(self, key: str, parent: int, name: str) -> Entry | None:
        """Move a reserved link to `name`, and return what the file holds. None if `key` has no link waiting."""
        if key not in self._waiting:
            return None
        left, entry = self._waiting.pop(key)
        os.rename(f"{key}-{left - 1}", name, src_dir_fd=self._directory, dst_dir_fd=parent)
        if left > 1:
            self._waiting[key] = left - 1, entry
        return entry
