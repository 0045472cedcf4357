"""Checking that a stored snapshot still holds what was put into it."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from snapctl_controllers.drivers.local.checksum_list import ListReader, reading_list
from snapctl_controllers.drivers.local.cursor import Cursor
from snapctl_controllers.drivers.local.descriptors import Identity, closing_fd, identity, open_directory, open_regular
from snapctl_controllers.drivers.local.entries import FILE, SYMLINK, Entry, kind_of, symlink_entry
from snapctl_controllers.drivers.local.errors import Examples, StopSignal, damaged, raise_if_stopped, short_name
from snapctl_controllers.drivers.local.file_data import read_data
from snapctl_controllers.drivers.local.manifest import DATA, StoredSnapshot


class Comparison:
    """Compares the entries that are found with those that are listed. Both come in the same order."""

    def __init__(self, listed: ListReader) -> None:
        self._listed = listed
        self._faults = Examples()

    def listed_at(self, path: tuple[bytes, ...]) -> Entry | None:
        """What the list has at the path that is to be added next."""
        return self._listed.find(path, self._note_missing)

    def add(self, found: Entry) -> None:
        listed = self.listed_at(found.path)
        if listed is None:
            self._note(found, "was added")
            return
        if not listed.holds_same_as(found):
            self._note(found, _difference(listed, found))
        self._listed.advance()

    def finish(self) -> Examples:
        """Return the faults, once every entry has been added."""
        while self._listed.current is not None:
            self._note_missing(self._listed.current)
            self._listed.advance()
        return self._faults

    def _note_missing(self, listed: Entry) -> None:
        self._note(listed, "is missing")

    def _note(self, entry: Entry, fault: str) -> None:
        self._faults.add(f"{short_name(entry.path)} {fault}")


@contextmanager
def comparing(directory: int, path: Path, snapshot: StoredSnapshot, stop: StopSignal) -> Iterator[Comparison | None]:
    """Yield a `Comparison` to add each entry of the snapshot's tree to, in order. Raises `DamageError` if any differs.

    A snapshot without checksums is judged at once, by its size alone, and yields None.
    """
    if snapshot.checksums_sha256 is None:
        _check_size(directory, path, snapshot, stop)
        yield None
        return
    with reading_list(directory, path, snapshot.checksums_sha256) as listed:
        comparison = Comparison(listed)
        yield comparison
        faults = comparison.finish()
    if faults.count:
        raise damaged(path, str(faults))


def verify(directory: int, path: Path, snapshot: StoredSnapshot, stop: StopSignal) -> None:
    """Read the whole snapshot without copying it. Raises `DamageError` if a restore would."""
    with comparing(directory, path, snapshot, stop) as comparison:
        if comparison is not None:
            for cursor, name, status in _walk(directory, path, stop):
                if entry := _read_entry(cursor, name, status, partial(raise_if_stopped, stop, path)):
                    comparison.add(entry)


def _difference(listed: Entry, found: Entry) -> str:
    """How an entry differs from what is listed under its name."""
    if listed.kind != found.kind:
        return f"is a {found.kind} instead of a {listed.kind}"
    if listed.kind == SYMLINK:
        return "points elsewhere"
    if listed.length != found.length:
        return f"has {found.length} bytes instead of {listed.length}"
    return "has other bytes"


def _check_size(directory: int, path: Path, snapshot: StoredSnapshot, stop: StopSignal) -> None:
    """Raise `DamageError` if the files are shorter in all than the recorded size, which counts hard links once."""
    total, linked = 0, set[Identity]()
    for _, _, status in _walk(directory, path, stop):
        if stat.S_ISREG(status.st_mode) and identity(status) not in linked:
            total += status.st_size
            if status.st_nlink > 1:
                linked.add(identity(status))
    if total < snapshot.size_bytes:
        raise damaged(path, f"its files have {total} bytes instead of {snapshot.size_bytes}, so some are lost or cut")


def _walk(directory: int, path: Path, stop: StopSignal) -> Iterator[tuple[Cursor, str, os.stat_result]]:
    """Yield each name in the snapshot's tree, with a cursor in its directory, in the order of a copy."""
    with closing_fd(open_directory(directory, DATA)) as data, closing(Cursor(data, path / DATA)) as cursor:
        cursor.scan(stop)
        while (name := cursor.next_name()) or not cursor.at_top:
            raise_if_stopped(stop, path)
            if not name:
                os.close(cursor.leave()[1])
                continue
            status = os.stat(name, dir_fd=cursor.fd, follow_symlinks=False)
            yield cursor, name, status
            if stat.S_ISDIR(status.st_mode):
                cursor.enter(name, open_directory(cursor.fd, name))
                cursor.scan(stop)


def _read_entry(cursor: Cursor, name: str, status: os.stat_result, check_stop: Callable[[], None]) -> Entry | None:
    """The entry that a copy would report for a name, or None if a copy would leave it out."""
    kind, parts = kind_of(status), cursor.parts(name)
    if kind == SYMLINK:
        return symlink_entry(parts, os.readlink(name, dir_fd=cursor.fd))
    if kind != FILE:
        return Entry(parts, kind) if kind else None
    fd = open_regular(cursor.fd, name)
    if fd is None:
        return None
    with closing_fd(fd):
        data = read_data(fd, status.st_size, check_stop)
    return Entry(parts, FILE, data.length, data.checksum)
