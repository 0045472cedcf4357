"""Walking a directory tree of any depth with a bounded number of open descriptors."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from snapctl_controllers.drivers.local.descriptors import identity, open_directory
from snapctl_controllers.drivers.local.errors import StopSignal, StoreError, quoted, raise_if_stopped
from snapctl_controllers.drivers.local.turns import Pace

_OPEN_LEVELS = 24
_CLOSED = -1


@dataclass
class _Level:
    """One directory on the way from the top to the cursor, with the names in it that are still to visit."""

    name: str
    fd: int
    status: os.stat_result
    pending: list[str] = field(default_factory=list)


class Cursor:
    """The current directory of a tree walk.

    It starts in the directory `top`, whose descriptor the caller still has to close. `path` is for messages only.
    """

    def __init__(self, top: int, path: Path) -> None:
        self._path = path
        self._levels = [_Level("", os.dup(top), os.fstat(top))]
        self._parts: list[bytes] = []
        self._pace = Pace()

    @property
    def fd(self) -> int:
        return self._levels[-1].fd

    @property
    def status(self) -> os.stat_result:
        """The current directory's stat result from when it was entered."""
        return self._levels[-1].status

    @property
    def at_top(self) -> bool:
        return len(self._levels) == 1

    def path(self, name: str = "") -> Path:
        """The path of the current directory, or of its entry `name`, for messages."""
        return self._path.joinpath(*(level.name for level in self._levels), name)

    def parts(self, name: str) -> tuple[bytes, ...]:
        """The names on the way from the top to the current directory's entry `name`."""
        return (*self._parts, os.fsencode(name))

    def scan(self, stop: StopSignal) -> None:
        """List the current directory once, so that a busy writer cannot keep the walk there."""
        pending = self._levels[-1].pending
        with os.scandir(self.fd) as entries:
            for entry in entries:
                raise_if_stopped(stop, self._path)
                pending.append(entry.name)
        pending.sort(key=os.fsencode, reverse=True)  # as bytes: stored checksums rely on this order in any locale

    def next_name(self) -> str:
        """Take the next scanned name. Returns "" when the current directory has no more. It may wait for a turn."""
        self._pace.step()
        pending = self._levels[-1].pending
        return pending.pop() if pending else ""

    def enter(self, name: str, fd: int) -> None:
        """Move into the child `name`, taking over its descriptor."""
        self._levels.append(_Level(name, fd, os.fstat(fd)))
        self._parts.append(os.fsencode(name))
        if len(self._levels) > _OPEN_LEVELS and (far := self._levels[-_OPEN_LEVELS - 1]).fd != _CLOSED:
            os.close(far.fd)
            far.fd = _CLOSED

    def leave(self) -> tuple[str, int]:
        """Move to the parent. Returns the child's name and descriptor, which the caller closes."""
        parent = self._levels[-2]
        if parent.fd == _CLOSED:
            parent.fd = open_directory(self.fd, "..")
            # After a move, ".." is some other directory, and climbing on could leave the tree.
            if identity(os.fstat(parent.fd)) != identity(parent.status):
                raise StoreError(f"{quoted(self.path())} was moved while it was being read; retry")
        child = self._levels.pop()
        self._parts.pop()
        return child.name, child.fd

    def close(self) -> None:
        self._pace.end_turn()
        while self._levels:
            if (fd := self._levels.pop().fd) != _CLOSED:
                os.close(fd)
