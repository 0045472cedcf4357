"""Hard-linking the unchanged files of a volume to their copies in an earlier snapshot."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from snapctl_controllers.drivers.local.attributes import have_same_attributes
from snapctl_controllers.drivers.local.checksum_list import ListReader, reading_list
from snapctl_controllers.drivers.local.cursor import Cursor
from snapctl_controllers.drivers.local.descriptors import closing_fd, identity, open_directory, open_regular
from snapctl_controllers.drivers.local.entries import FILE
from snapctl_controllers.drivers.local.errors import StoreError
from snapctl_controllers.drivers.local.file_data import FileData, read_data
from snapctl_controllers.drivers.local.manifest import DATA, read_manifest

_INODES_PER_WORD = 512
_FILES_AHEAD = 64
_BYTES_AHEAD = 128 << 10


class EarlierSnapshot:
    """A snapshot whose files a new one may share. Ask it for paths in the order of a copy.

    Nothing is taken on trust: both files are read, and must match the listed checksum. The snapshot is not locked. If
    it is damaged, or deleted meanwhile, it only has less to share.
    """

    def __init__(self, cursor: Cursor, listed: ListReader) -> None:
        self._cursor = cursor
        self._listed = listed
        self._directory: tuple[bytes, ...] = ()
        self._reloaded: set[tuple[bytes, ...]] = set()
        self._shared_inodes: dict[int, int] = {}  # a bitmap, since a volume can have millions of files

    def link_if_unchanged(
        self,
        path: tuple[bytes, ...],
        source: int,
        status: os.stat_result,
        target_parent: int,
        read_source: Callable[[], FileData | None],
        check_stop: Callable[[], None],
    ) -> FileData | None:
        """Link the stored file at `path` into `target_parent`, if it is whole and the same as the open `source`.

        Returns what the file holds, or None if it must be copied. `read_source` gives None for a busy file.
        """
        try:
            listed = self._listed.find(path)
            if listed is None or (listed.kind, listed.length) != (FILE, status.st_size):
                return None
            self._move_to(path[:-1])
            name = os.fsdecode(path[-1])
            if (stored := open_regular(self._cursor.fd, name)) is None:
                return None
            try:
                kept = os.fstat(stored)
                word, bit = divmod(kept.st_ino, _INODES_PER_WORD)
                # Two names that were links to one file may be two files by now. And a repair by hand may have put a
                # link to the live file here.
                taken = self._shared_inodes.get(word, 0) >> bit & 1 or identity(kept) == identity(status)
                if taken or kept.st_size != listed.length or not have_same_attributes(source, status, stored, kept):
                    return None
                if path not in self._reloaded:
                    _reload(stored)
                    self._reload_next_files()
                data = read_source()
                if data is None or (data.length, data.checksum) != (listed.length, listed.checksum):
                    return None
                found = read_data(stored, kept.st_size, check_stop)
                if found.checksum != listed.checksum or found.data_bytes > data.data_bytes:  # the latter: new holes
                    return None
            finally:
                os.close(stored)
            os.link(name, name, src_dir_fd=self._cursor.fd, dst_dir_fd=target_parent, follow_symlinks=False)
        except (OSError, StoreError):
            # Such as a file that is gone, unreadable or at the link limit. A fault of the volume or of the new
            # snapshot shows again in the copy.
            check_stop()
            return None
        self._shared_inodes[word] = self._shared_inodes.get(word, 0) | 1 << bit
        return found

    def _reload_next_files(self) -> None:
        """Have the disk fetch the directory's next files together, which takes far less time than one by one."""
        self._reloaded.clear()
        for entry in self._listed.peek(_FILES_AHEAD):
            if entry.kind == FILE and entry.path[:-1] == self._directory:
                with suppress(OSError):
                    if (fd := open_regular(self._cursor.fd, os.fsdecode(entry.path[-1]))) is not None:
                        with closing_fd(fd):
                            _reload(fd)
                        self._reloaded.add(entry.path)

    def _move_to(self, directory: tuple[bytes, ...]) -> None:
        """Move the cursor to a directory of the snapshot."""
        while self._directory != directory[: len(self._directory)]:
            os.close(self._cursor.leave()[1])
            self._directory = self._directory[:-1]
        for part in directory[len(self._directory) :]:
            name = os.fsdecode(part)
            self._cursor.enter(name, open_directory(self._cursor.fd, name))
            self._directory += (part,)


class SnapshotsBySource:
    """Finds the newest snapshot of a volume. It remembers whose each snapshot is, and threads may share it."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[str, int]] = {}  # by name: the source, and when it was taken

    def forget(self, name: str) -> None:
        """Call it when a snapshot is made, since its name may have been another's."""
        self._known.pop(name, None)

    @contextmanager
    def newest(self, snapshots: int, path: Path, source: str) -> Iterator[EarlierSnapshot | None]:
        """Yield the newest snapshot of `source` in the directory `snapshots` that has a sound list, or None."""
        for name in self._names_of(snapshots, path, source):
            with ExitStack() as stack:
                try:
                    directory = stack.enter_context(closing_fd(open_directory(snapshots, name)))
                    snapshot = read_manifest(directory, path / name)
                    if snapshot.checksums_sha256 is None or Path(snapshot.source) != Path(source):
                        continue
                    listed = stack.enter_context(reading_list(directory, path / name, snapshot.checksums_sha256))
                    with closing_fd(open_directory(directory, DATA)) as data:
                        cursor = stack.enter_context(closing(Cursor(data, path / name / DATA)))
                except (OSError, StoreError):
                    continue
                yield EarlierSnapshot(cursor, listed)
                return
        yield None

    def _names_of(self, snapshots: int, path: Path, source: str) -> list[str]:
        """The names of the snapshots of `source`, newest first."""
        known = {}
        for name in os.listdir(snapshots):
            if remembered := self._known.get(name):
                known[name] = remembered
                continue
            with suppress(OSError, StoreError), closing_fd(open_directory(snapshots, name)) as directory:
                snapshot = read_manifest(directory, path / name)
                known[name] = str(Path(snapshot.source)), snapshot.created_ns
        self._known = known.copy()
        wanted = str(Path(source))
        found = [(created_ns, name) for name, (volume, created_ns) in known.items() if volume == wanted]
        return [name for _, name in sorted(found, reverse=True)]


def _reload(fd: int) -> None:
    """Drop a file from the page cache, and start to fetch it again. A good copy in memory could hide damage on disk."""
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
        os.posix_fadvise(fd, 0, _BYTES_AHEAD, os.POSIX_FADV_WILLNEED)
