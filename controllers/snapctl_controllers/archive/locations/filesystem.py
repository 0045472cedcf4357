"""The backend for locations of the type filesystem: a folder under --backup-root."""

import asyncio
import errno
import os
import secrets
import shutil
import stat
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from snapctl_controllers.archive.locations.errors import LocationError, MissingFileError, StoreUnavailableError

_UNFINISHED = ".unfinished-"
_BLOCK = 2**20
_FOLDER = os.O_RDONLY | os.O_DIRECTORY


class FolderBackend:
    """Stores files in the folder `base` under `root`. It follows no symlink, so none can redirect it elsewhere."""

    def __init__(self, name: str, root: Path, base: Sequence[str]) -> None:
        self._name, self._root, self._base = name, root, base

    async def put(self, path: str, file: BinaryIO) -> None:
        with self._translating_errors("write", path):
            await asyncio.to_thread(self._put, path, file)

    async def get(self, path: str) -> AsyncGenerator[bytes, None]:
        with self._translating_errors("read", path):
            try:
                file = await asyncio.to_thread(self._open, path)
            except FileNotFoundError:
                raise MissingFileError(f"{self._name} has no file {path}") from None
            try:
                while block := await asyncio.to_thread(file.read, _BLOCK):
                    yield block
            finally:
                # Not awaited: after a time-out it waits for the read that hangs.
                asyncio.get_running_loop().run_in_executor(None, file.close)

    async def list(self, folder: str) -> AsyncGenerator[Sequence[str], None]:
        waiting = [folder]
        while waiting:
            with self._translating_errors("list", f"{folder}/"):
                files, folders = await asyncio.to_thread(self._entries, waiting.pop())
            waiting += reversed(folders)
            yield files

    async def top_folders(self) -> Sequence[str]:
        with self._translating_errors("list", "/"):
            return (await asyncio.to_thread(self._entries, ""))[1]

    async def delete(self, folder: str) -> None:
        with self._translating_errors("delete", f"{folder}/"), suppress(FileNotFoundError):
            await asyncio.to_thread(self._delete, folder)

    async def check(self, folder: str) -> None:
        with self._translating_errors("open", f"{folder}/"), suppress(FileNotFoundError):
            await asyncio.to_thread(self._check, folder)

    def _check(self, path: str) -> None:
        with self._folder(path):
            pass

    def _put(self, path: str, source: BinaryIO) -> None:
        """Write to a temporary name and rename it, so that the file appears whole."""
        parent, _, name = path.rpartition("/")
        unfinished = _UNFINISHED + secrets.token_hex(8)
        with self._folder(parent, create=True) as folder:
            try:
                with open(os.open(unfinished, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o660, dir_fd=folder), "wb") as out:
                    shutil.copyfileobj(source, out, _BLOCK)
                    out.flush()
                    os.fsync(out.fileno())
                os.replace(unfinished, name, src_dir_fd=folder, dst_dir_fd=folder)
                os.fsync(folder)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(unfinished, dir_fd=folder)

    def _open(self, path: str) -> BinaryIO:
        parent, _, name = path.rpartition("/")
        with self._folder(parent) as folder:
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise FileNotFoundError
        return open(descriptor, "rb")

    def _entries(self, path: str) -> tuple[Sequence[str], Sequence[str]]:
        """The sorted paths of a folder's files, and of its subfolders."""
        files, folders = [], []
        with suppress(FileNotFoundError), self._folder(path) as folder, os.scandir(folder) as entries:
            for entry in entries:
                full = f"{path}/{entry.name}".removeprefix("/")
                if entry.is_dir(follow_symlinks=False):
                    folders.append(full)
                elif entry.is_file(follow_symlinks=False) and not entry.name.startswith(_UNFINISHED):
                    files.append(full)
        return sorted(files), sorted(folders)

    def _delete(self, path: str) -> None:
        """Remove a folder, and its parent too if that is then empty."""
        parent, _, name = path.rpartition("/")
        with self._folder(parent) as folder:
            os.close(os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=folder))  # for a plain error if it is a link
            shutil.rmtree(name, dir_fd=folder)
        if parent:
            # Otherwise each pruned run of a schedule would leave an empty folder.
            above, _, name = parent.rpartition("/")
            with suppress(OSError), self._folder(above) as folder:
                os.rmdir(name, dir_fd=folder)

    @contextmanager
    def _folder(self, path: str, *, create: bool = False) -> Iterator[int]:
        """Open a folder one name at a time, following no link, and yield its descriptor."""
        try:
            folder = os.open(self._root, _FOLDER)
        except OSError as error:
            # The root is never created: backups would go to a disk that was not meant for them.
            raise StoreUnavailableError(
                f"{self._name}: cannot open the backup root: {error.strerror}; mount it, or correct --backup-root"
            ) from None
        try:
            for name in [*self._base, *filter(None, path.split("/"))]:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(name, 0o770, dir_fd=folder)
                        os.fsync(folder)
                above, folder = folder, os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=folder)
                os.close(above)
            yield folder
        finally:
            os.close(folder)

    @contextmanager
    def _translating_errors(self, verb: str, path: str) -> Iterator[None]:
        """Turn an OSError into a `LocationError` if someone must fix it, else a `StoreUnavailableError`."""
        try:
            yield
        except OSError as error:
            failure = f"{self._name}: cannot {verb} {path}"
            if error.errno in (errno.ELOOP, errno.ENOTDIR, errno.EISDIR):
                raise LocationError(f"{failure}: a link, a file or a folder is in the way; move it") from None
            if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
                raise LocationError(f"{failure}: {error.strerror}; let the controller write to its root") from None
            raise StoreUnavailableError(f"{failure}: {error.strerror}") from None
