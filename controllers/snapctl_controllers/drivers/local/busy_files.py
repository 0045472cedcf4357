"""Copying a file that a pod may be writing to, so that the copy is of one version."""

import os
import time
from collections.abc import Callable

from snapctl_controllers.drivers.local.file_data import FileData, copy_data, read_data

_TRIES = 5
# A file must have been left alone for this long before it is read, or a pause in a rewrite could pass for its end.
_QUIET_SECONDS = 0.2
# For one snapshot in all, so that thousands of busy files cannot hold it up for ever.
_MOST_WAITING_SECONDS = 30.0
# Writes through mmap move a file's times only about twice a minute, so the times of a file this fresh prove nothing.
_FRESH_SECONDS = 60


class BusyFileCopier:
    """Copies the files of one snapshot, and copies again any that changes meanwhile."""

    def __init__(self, check_stop: Callable[[], None]) -> None:
        self._check_stop = check_stop
        self._waiting_left = _MOST_WAITING_SECONDS

    def copy(self, source: int, target: int) -> tuple[FileData, os.stat_result, bool]:
        """Copy a file's bytes into the empty `target`.

        Returns what was copied, the source's stat result from before that, and whether the file held still. If it
        never did, the last copy stays.
        """
        tries_left = _TRIES
        while True:
            tries_left -= 1
            status, quiet = self._wait_for_quiet(source)
            if quiet or not tries_left:
                data = copy_data(source, target, status.st_size, self._check_stop)
                held_still = quiet and self._held_still(source, status, data)
                if held_still or not tries_left:
                    return data, status, held_still
                os.ftruncate(target, 0)

    def read(self, source: int, before: os.stat_result) -> FileData | None:
        """Describe a file without copying it. None if it is busy, or has changed in any way since `before`."""
        status, quiet = self._wait_for_quiet(source)
        if not quiet or status.st_ctime_ns != before.st_ctime_ns:
            return None
        data = read_data(source, status.st_size, self._check_stop)
        return data if self._held_still(source, before, data) else None

    def _wait_for_quiet(self, source: int) -> tuple[os.stat_result, bool]:
        """If the file changed a moment ago, wait a little. Returns its stat result, and whether it was left alone."""
        status = os.fstat(source)
        wait = min(_QUIET_SECONDS - abs(time.time() - status.st_ctime), self._waiting_left)
        if wait <= 0:
            return status, True
        self._check_stop()
        self._waiting_left -= wait
        time.sleep(wait)
        after = os.fstat(source)
        return after, not _was_written(status, after)

    def _held_still(self, source: int, before: os.stat_result, data: FileData) -> bool:
        """Whether the file's bytes stayed the same while they were copied. In doubt, they are read again."""
        after = os.fstat(source)
        if _was_written(before, after):
            return False
        if after.st_ctime_ns == before.st_ctime_ns and time.time() - after.st_ctime > _FRESH_SECONDS:
            return True
        again = read_data(source, after.st_size, self._check_stop)
        return (again.length, again.checksum) == (data.length, data.checksum)


def _was_written(before: os.stat_result, after: os.stat_result) -> bool:
    # Not the change time: it also moves when a new file is renamed over this one, which leaves our bytes whole.
    return (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns)
