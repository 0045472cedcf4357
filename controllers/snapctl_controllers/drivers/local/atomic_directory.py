"""A directory whose entries appear complete and disappear all at once, even across a crash.

Each name has one place in a scratch directory, where it is both built and taken apart. Whatever is there is therefore
never needed, and the next call for that name starts by clearing it.
"""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import structlog

from snapctl_controllers.drivers.local.descriptors import (
    closing_fd,
    identity,
    make_directory,
    open_directory,
    stat_entry,
    unlock_directory,
)
from snapctl_controllers.drivers.local.errors import StopSignal, StoreError, raise_if_stopped
from snapctl_controllers.drivers.local.removal import remove_tree

SCRATCH = "scratch"
_DRAFT = "draft"
_CLEANUP_SECONDS = 1


@dataclass(frozen=True)
class AtomicDirectory:
    """A directory in which each entry is added or removed by a single rename, from or to a scratch directory.

    The caller keeps the descriptors open, and changes a name from one thread at a time.
    """

    fd: int
    path: Path
    scratch_fd: int
    scratch_path: Path

    def contains(self, name: str, directory: int) -> bool:
        """Whether the open `directory` is still the entry `name`. If so, its removal has not begun."""
        status = stat_entry(self.fd, name)
        return status is not None and identity(status) == identity(os.fstat(directory))

    @contextmanager
    def publishing(self, name: str, stop: StopSignal) -> Iterator[tuple[int, int]]:
        """Yield an empty draft and a spare directory. If the block succeeds, the draft becomes the entry `name`."""
        self._clear(name, stop)
        try:
            with (
                closing_fd(make_directory(self.scratch_fd, name)) as workspace,
                closing_fd(make_directory(workspace, _DRAFT)) as draft,
                closing_fd(make_directory(workspace, "spare")) as spare,
            ):
                yield draft, spare
                os.fsync(draft)
                raise_if_stopped(stop, self.path / name)
                self._publish(workspace, draft, name)
        finally:
            self._try_clear(name, _DelayedStop(stop))

    def discard(self, name: str, stop: StopSignal) -> None:
        """Remove the entry `name`, if it exists: move it to the scratch directory, and delete it there."""
        self._clear(name, stop)
        if status := stat_entry(self.fd, name):
            if _too_locked_to_move(status):
                unlock_directory(self.fd, name)
            os.rename(name, name, src_dir_fd=self.fd, dst_dir_fd=self.scratch_fd)
            self._clear(name, stop)

    def clear_scratch(self, stop: StopSignal) -> None:
        """Delete whatever a crash left in the scratch directory."""
        for name in os.listdir(self.scratch_fd):
            self._try_clear(name, stop)

    def _publish(self, workspace: int, draft: int, name: str) -> None:
        """Rename the draft into place, and flush that to disk."""
        status = os.fstat(draft)
        if locked := _too_locked_to_move(status):
            os.fchmod(draft, stat.S_IMODE(status.st_mode) | stat.S_IWUSR)
        os.rename(_DRAFT, name, src_dir_fd=workspace, dst_dir_fd=self.fd)
        if locked:
            os.fchmod(draft, stat.S_IMODE(status.st_mode))
        os.fsync(self.fd)

    def _clear(self, name: str, stop: StopSignal) -> None:
        """Delete what the scratch directory holds under `name`."""
        raise_if_stopped(stop, self.path / name)
        if stat_entry(self.scratch_fd, name):
            os.fsync(self.fd)  # or a power cut could bring back an entry that is half removed
            remove_tree(self.scratch_fd, name, self.scratch_path / name, stop)

    def _try_clear(self, name: str, stop: StopSignal) -> None:
        """Like `_clear`, but only log a failure, so that it hides no other outcome and blocks no other name."""
        try:
            self._clear(name, stop)
        except (StoreError, OSError) as error:
            structlog.get_logger().warning("scratch files are left for later", reason=str(error))


@contextmanager
def open_atomic_directory(home: int, home_path: Path, kind: str) -> Iterator[AtomicDirectory]:
    """Open the store's directory `kind` (volumes or snapshots), together with its scratch directory."""
    with (
        closing_fd(open_directory(home, kind)) as fd,
        closing_fd(open_directory(home, SCRATCH)) as scratch_area,
        closing_fd(open_directory(scratch_area, kind)) as scratch_fd,
    ):
        yield AtomicDirectory(fd, home_path / kind, scratch_fd, home_path / SCRATCH / kind)


def _too_locked_to_move(status: os.stat_result) -> bool:
    """Whether this is a read-only directory that we must make writable before we can rename it."""
    # Moving a directory rewrites its "..", which only root may do when it is read-only.
    return stat.S_ISDIR(status.st_mode) and not status.st_mode & stat.S_IWUSR and os.geteuid() != 0


class _DelayedStop:
    """A stop signal that is ignored for the first second.

    That is enough to clean up most drafts after a stop, while a huge one holds nobody up.
    """

    def __init__(self, stop: StopSignal) -> None:
        self._stop = stop
        self._deadline = time.monotonic() + _CLEANUP_SECONDS

    def is_set(self) -> bool:
        return self._stop.is_set() and time.monotonic() > self._deadline
