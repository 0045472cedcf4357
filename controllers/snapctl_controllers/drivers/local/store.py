"""Keeping volumes and their snapshots as directories on one node.

<root>/snapctl/                             locked while the store is open
    volumes/<name>/
    snapshots/<name>/{manifest.json,checksums.txt,data/}
    scratch/{volumes,snapshots}/<name>/     half made or half removed
"""

import fcntl
import os
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from snapctl_controllers.drivers.local.atomic_directory import SCRATCH, AtomicDirectory, open_atomic_directory
from snapctl_controllers.drivers.local.attributes import make_private
from snapctl_controllers.drivers.local.checksum_list import writing_list
from snapctl_controllers.drivers.local.descriptors import (
    closing_fd,
    identity,
    make_directory,
    open_directory,
    stat_entry,
)
from snapctl_controllers.drivers.local.errors import (
    DamageError,
    StoreError,
    quoted,
    raise_if_stopped,
    translating_errors,
)
from snapctl_controllers.drivers.local.manifest import DATA, StoredSnapshot, read_manifest, write_manifest
from snapctl_controllers.drivers.local.sharing import SnapshotsBySource
from snapctl_controllers.drivers.local.tree import copy_snapshot, copy_volume
from snapctl_controllers.drivers.local.verification import comparing, verify

_HOME = "snapctl"
_VOLUMES = "volumes"
_SNAPSHOTS = "snapshots"
_NAME_MAX = 255
_BUSY = (
    "{} kept changing while the snapshot was taken, so it may hold a mix of old and new data there; "
    "stop the writer, or pause it with a rule, and take another"
)


class LocalStore:
    """The volumes and snapshots under one root directory.

    Every call blocks and can safely be repeated, and threads may share a store. Setting `stop` makes a call raise
    `StoreError` soon.

        store, stop = LocalStore(Path("/var/lib/snapctl")), threading.Event()
        store.open()
        volume = store.create_volume("data", None, stop)
        store.create_snapshot("monday", str(volume), stop)
        restored = store.create_volume("copy", "monday", stop)
        store.close()
    """

    def __init__(self, root: Path) -> None:
        self._root = root.absolute()
        self._home_path = self._root / _HOME
        self._home: int | None = None
        self._locked_paths: set[Path] = set()
        self._condition = threading.Condition()
        self._by_source = SnapshotsBySource()

    def open(self) -> None:
        """Create the directories, take the lock, and clear what a crash left behind."""
        with translating_errors("open the store at", self._home_path), ExitStack() as stack:
            with suppress(FileExistsError):  # a file in its place gets a clearer error below
                self._root.mkdir(parents=True)
            root = stack.enter_context(closing_fd(self._open_root()))
            home = stack.enter_context(_private_directory(root, self._home_path))
            try:
                fcntl.flock(home, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise StoreError(
                    f"the store at {quoted(self._home_path)} is in use by another driver; "
                    "stop that one, or give this one another root"
                ) from None
            scratch = stack.enter_context(_private_directory(home, self._home_path / SCRATCH))
            for kind in (_VOLUMES, _SNAPSHOTS):
                with (
                    _private_directory(home, self._home_path / kind),
                    _private_directory(scratch, self._home_path / SCRATCH / kind),
                    open_atomic_directory(home, self._home_path, kind) as entries,
                ):
                    entries.clear_scratch(threading.Event())
            self._home = os.dup(home)

    def close(self) -> None:
        """Refuse new calls. The lock is released when those still running have ended."""
        with self._condition:
            if self._home is not None:
                os.close(self._home)
                self._home = None

    def create_snapshot(self, name: str, source: str, stop: threading.Event) -> StoredSnapshot:
        """Snapshot the directory `source`. If `name` exists, it is returned whatever its source.

        Files that are the same as in the newest snapshot of `source` are shared with it, and the others are copied.
        """
        with self._open_entries("create", _SNAPSHOTS, name) as entries, self._lock_path(entries.path / name, stop):
            if existing := _find(entries, name):
                os.fsync(entries.fd)  # its maker may have died just before this step
                return existing
            with closing_fd(self._open_source(source)) as origin, entries.publishing(name, stop) as (draft, spare):
                created_ns = time.time_ns()
                ours = {identity(os.fstat(fd)) for fd in (entries.fd, entries.scratch_fd, draft)}
                with (
                    closing_fd(make_directory(draft, DATA)) as data,
                    writing_list(draft) as checksums,
                    self._by_source.newest(entries.fd, entries.path, source) as earlier,
                ):
                    copied = copy_volume(
                        origin, Path(source), data, spare, stop, on_entry=checksums.add, earlier=earlier, forbidden=ours
                    )
                    sha256 = checksums.finish()
                # A volume deleted meanwhile would have left only part of itself in the copy.
                with closing_fd(self._open_source(source)) as current:
                    if not os.path.sameopenfile(origin, current):
                        raise StoreError(f"{quoted(source)} was replaced while it was being copied; retry")
                warning = _BUSY.format(copied.busy) if copied.busy.count else ""
                snapshot = StoredSnapshot(name, created_ns, copied.size_bytes, source, sha256, warning)
                write_manifest(draft, snapshot)
            self._by_source.forget(name)
            return snapshot

    def find_snapshot(self, name: str) -> StoredSnapshot | None:
        """Return the snapshot, or None if there is none. Raises `StoreError` if it cannot be read."""
        with self._open_entries("read", _SNAPSHOTS, name) as entries:
            if found := _find(entries, name):
                os.fsync(entries.fd)  # its maker may have died, or failed, at this step
            return found

    def verify_snapshot(self, name: str, stop: threading.Event) -> StoredSnapshot | None:
        """Like `find_snapshot`, but read all its data too. Raises `DamageError` if it could not be restored."""
        with self._open_entries("read", _SNAPSHOTS, name) as entries, _reading(entries, name) as directory:
            if directory is not None:
                snapshot = read_manifest(directory, entries.path / name)
                verify(directory, entries.path / name, snapshot, stop)
                os.fsync(entries.fd)  # as in `find_snapshot`
                return snapshot
        return None

    def delete_snapshot(self, name: str, stop: threading.Event) -> None:
        """Delete the snapshot if it exists. One with a damaged manifest, or of a later format, raises and is kept."""
        with self._open_entries("delete", _SNAPSHOTS, name) as entries, self._lock_path(entries.path / name, stop):
            _find(entries, name)  # raises rather than let us delete what we do not understand
            entries.discard(name, stop)

    def create_volume(self, name: str, snapshot: str | None, stop: threading.Event) -> Path:
        """Make an empty volume, or a copy of `snapshot`. An existing volume is left as it is."""
        with self._open_entries("create", _VOLUMES, name) as entries, self._lock_path(entries.path / name, stop):
            path = entries.path / name
            if existing := stat_entry(entries.fd, name):
                if not stat.S_ISDIR(existing.st_mode):
                    raise StoreError(f"cannot create {quoted(path)}: a file or link is in the way; move it")
                os.fsync(entries.fd)  # its maker may have died just before this step
                return path
            with entries.publishing(name, stop) as (draft, spare):
                if snapshot is None:
                    os.fchmod(draft, 0o777)
                else:
                    self._restore(snapshot, draft, spare, stop)
            return path

    def snapshot_path(self, name: str) -> Path:
        """The directory that holds a snapshot's files."""
        return self._path(_SNAPSHOTS, name) / DATA

    def volume_path(self, name: str) -> Path:
        """The directory of the volume, whether or not it exists."""
        return self._path(_VOLUMES, name)

    def delete_volume(self, name: str, stop: threading.Event) -> None:
        """Delete the volume if it exists."""
        with self._open_entries("delete", _VOLUMES, name) as entries, self._lock_path(entries.path / name, stop):
            entries.discard(name, stop)

    def _restore(self, name: str, target: int, spare: int, stop: threading.Event) -> None:
        """Copy a snapshot's data into `target`. Raises `DamageError` if it is damaged, or deleted meanwhile."""
        with self._open_entries("restore", _SNAPSHOTS, name) as entries:
            path = entries.path / name
            with _reading(entries, name) as directory:
                if directory is not None:
                    with (
                        comparing(directory, path, read_manifest(directory, path), stop) as comparison,
                        closing_fd(open_directory(directory, DATA)) as data,
                    ):
                        copy_snapshot(data, path / DATA, target, spare, stop, comparison)
                    if entries.contains(name, directory):
                        return
            raise DamageError(f"snapshot {quoted(path)} does not exist or was just deleted; restore another")

    def _path(self, kind: str, name: str) -> Path:
        """The path of a volume or snapshot. Raises `StoreError` unless `name` is one plain path component."""
        if name in ("", ".", "..") or "/" in name or not _is_path(name) or len(os.fsencode(name)) > _NAME_MAX:
            raise StoreError(
                f"{quoted(name)} cannot name an entry of {quoted(self._home_path / kind)}; "
                f"use a single path component of at most {_NAME_MAX} bytes"
            )
        return self._home_path / kind / name

    @contextmanager
    def _open_entries(self, verb: str, kind: str, name: str) -> Iterator[AtomicDirectory]:
        """Open the directory of volumes or of snapshots for one call, and explain any OSError of that call."""
        with translating_errors(verb, self._path(kind, name)):
            with self._condition:
                if self._home is None:
                    raise StoreError(f"the store at {quoted(self._home_path)} is not open; call open() first")
                home = os.dup(self._home)  # shares the lock, and outlives close()
            with closing_fd(home), open_atomic_directory(home, self._home_path, kind) as entries:
                yield entries

    @contextmanager
    def _lock_path(self, path: Path, stop: threading.Event) -> Iterator[None]:
        """Let one call at a time work on a path. A retry can arrive while the call before it is still stopping."""
        with self._condition:
            while path in self._locked_paths:
                raise_if_stopped(stop, path)
                self._condition.wait(0.05)
            self._locked_paths.add(path)
        try:
            yield
        finally:
            with self._condition:
                self._locked_paths.remove(path)
                self._condition.notify_all()

    def _open_root(self) -> int:
        return os.open(self._root, os.O_RDONLY | os.O_DIRECTORY)

    def _open_source(self, source: str) -> int:
        """Open the directory to snapshot, following no link. Within the store, only a volume is allowed."""
        parts = self._parts_below_root(source)
        with translating_errors("snapshot", source), ExitStack() as stack:
            fd = stack.enter_context(closing_fd(self._open_root()))
            home = identity(os.stat(_HOME, dir_fd=fd, follow_symlinks=False))
            for depth, part in enumerate(parts, start=1):
                fd = stack.enter_context(closing_fd(open_directory(fd, part)))
                # Compared by inode, since a mount or a case-insensitive file system gives the store other names.
                below = parts[depth:]
                if identity(os.fstat(fd)) == home and (len(below) < 2 or below[0] != _VOLUMES):
                    raise StoreError(
                        f"cannot snapshot {quoted(source)}: it is part of the store itself; name one volume's directory"
                    )
            return os.dup(fd)

    def _parts_below_root(self, source: str) -> tuple[str, ...]:
        """The components of `source` below the root. Raises `StoreError` if it is not below it."""
        path = Path(source)
        for root in (self._root, Path(os.path.realpath(self._root))):
            parts = path.parts[len(root.parts) :]
            if path.is_relative_to(root) and parts and ".." not in parts and _is_path(source):
                return parts
        raise StoreError(
            f"cannot snapshot {quoted(source)}: it is not an absolute path below {quoted(self._root)}, "
            "free of '..'; move the volume there, or give the driver a root that contains it"
        )


@contextmanager
def _private_directory(parent: int, path: Path) -> Iterator[int]:
    """Create or open a directory that only we can use, and yield its descriptor."""
    with suppress(FileExistsError):
        os.mkdir(path.name, 0o700, dir_fd=parent)
        os.fsync(parent)
    with translating_errors("open", path):
        fd = open_directory(parent, path.name)
    with closing_fd(fd):
        if (owner := os.fstat(fd).st_uid) != os.geteuid():
            raise StoreError(f"{quoted(path)} belongs to user {owner}; run as that user, or use another root")
        make_private(fd)
        yield fd


@contextmanager
def _reading(entries: AtomicDirectory, name: str) -> Iterator[int | None]:
    """Yield a snapshot's open directory, or None. An error is suppressed if the snapshot was deleted meanwhile."""
    try:
        directory = open_directory(entries.fd, name)
    except FileNotFoundError:
        directory = None
    if directory is None:
        yield None
        return
    with closing_fd(directory):
        try:
            yield directory
        except (StoreError, OSError):
            if entries.contains(name, directory):
                raise


def _find(entries: AtomicDirectory, name: str) -> StoredSnapshot | None:
    with _reading(entries, name) as directory:
        if directory is not None:
            return read_manifest(directory, entries.path / name)
    return None


def _is_path(text: str) -> bool:
    """Whether the operating system can take the text as a path."""
    try:
        return b"\0" not in os.fsencode(text)
    except UnicodeEncodeError:
        return False
