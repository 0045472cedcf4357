"""The local store's errors. Each is one line that names the path and the fix."""

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from snapctl import SnapctlError

_LONGEST_PATH = 400
_LONGEST_NAME = 80
_MOST_EXAMPLES = 5
_FIXES = {
    errno.ENOSPC: "free some space on the store's disk and retry",
    errno.EDQUOT: "free some space or raise the disk quota, and retry",
    errno.EFBIG: "raise the file size limit (ulimit -f) and retry",
    errno.EACCES: "run as root, or give this user access",
    errno.EPERM: "run as root, and check that it is not marked immutable",
    errno.EROFS: "mount the file system read-write",
    errno.EBUSY: "if something is mounted there, unmount it and retry",
    errno.ENOENT: "check that it exists on this node",
    errno.ENOTDIR: "it must be a real directory, and links are never followed",
    errno.ELOOP: "it must be a real directory, and links are never followed",
    errno.ENOTEMPTY: "stop whatever is writing there and retry",
    errno.EAGAIN: "retry when the process that holds it has let go",
    errno.EMFILE: "raise the open file limit (ulimit -n) and retry",
    errno.ENOTSUP: "keep the store on a file system with extended attributes and ACLs",
    errno.EXDEV: "keep the whole snapctl directory on one file system",
}


class StoreError(SnapctlError):
    """The local store could not do what was asked. Nothing is left half-published."""


class DamageError(StoreError):
    """A snapshot no longer holds what was put into it, or is gone."""


class Examples:
    """Counts texts, and keeps the first few for a message."""

    def __init__(self) -> None:
        self.count = 0
        self._first: list[str] = []

    def add(self, text: str) -> None:
        self.count += 1
        if len(self._first) < _MOST_EXAMPLES:
            self._first.append(text)

    def __str__(self) -> str:
        more = self.count - len(self._first)
        return ", ".join(self._first) + (f", and {more} more" if more else "")


class StopSignal(Protocol):
    """Tells blocking work to give up, as a `threading.Event` does."""

    def is_set(self) -> bool: ...


def quoted(path: str | os.PathLike[str], longest: int = _LONGEST_PATH) -> str:
    """A path for a message: escaped, since pods choose file names, and cut to a length that fits an event."""
    text = repr(os.fspath(path))
    half = longest // 2
    return text if len(text) <= longest else f"{text[:half]}...{text[-half:]}"


def short_name(parts: Sequence[bytes]) -> str:
    """A path within a volume, for a message that lists several."""
    return quoted(os.fsdecode(b"/".join(parts)), _LONGEST_NAME)


def damaged(snapshot: str | os.PathLike[str], fault: str) -> DamageError:
    """The error for a snapshot that has this fault."""
    return DamageError(
        f"snapshot {quoted(snapshot)} is damaged: {fault}; "
        "restore another, repair it, or copy what you need from its directory by hand"
    )


def raise_if_stopped(stop: StopSignal, path: str | os.PathLike[str]) -> None:
    """Raise `StoreError` if the work on `path` has been told to stop."""
    if stop.is_set():
        raise StoreError(f"work on {quoted(path)} was stopped before it finished; retry it")


def store_error(verb: str, path: str | os.PathLike[str], error: OSError) -> StoreError:
    """The `StoreError` for an OSError, with the fix that suits its errno."""
    fix = _FIXES.get(error.errno or 0, "check the path and its disk, and retry")
    return StoreError(f"cannot {verb} {quoted(path)}: {error.strerror}; {fix}")


@contextmanager
def translating_errors(verb: str, path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn an OSError within the block into a `StoreError`."""
    try:
        yield
    except OSError as error:
        raise store_error(verb, path, error) from error
