"""`Bucket`, which adds safe paths, encryption, a size limit and deadlines to every type of location."""

import asyncio
import tempfile
import time
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import BinaryIO, ParamSpec, Protocol, TypeVar

from snapctl_controllers.archive.locations import encryption
from snapctl_controllers.archive.locations.errors import DamagedFileError, LocationError, StoreUnavailableError
from snapctl_controllers.common.names import is_namespace_name

MAX_FILE_BYTES = 2 * 2**30
DEADLINE_SECONDS = 600.0
_BATCH_BYTES = 2**20

P = ParamSpec("P")
T = TypeVar("T")


class Backend(Protocol):
    """The raw storage behind a `Bucket`. It gets paths that are checked, and bytes that are already encrypted."""

    async def put(self, path: str, file: BinaryIO) -> None:
        """Store the whole file, or nothing."""

    def get(self, path: str) -> AsyncGenerator[bytes, None]:
        """Yield a file's bytes. Raises `MissingFileError`."""

    def list(self, folder: str) -> AsyncGenerator[Sequence[str], None]:
        """Yield the paths of the files under a folder, a page at a time."""

    async def top_folders(self) -> Sequence[str]:
        """The names of the folders at the top."""

    async def delete(self, folder: str) -> None:
        """Delete every file under a folder."""

    async def check(self, folder: str) -> None:
        """Raise an error if a folder cannot be reached. One that a write would create need not exist."""


def is_safe_path(path: str) -> bool:
    """Whether the path is relative and printable, and cannot lead out of its folder."""
    plain = path.isprintable() and "\\" not in path
    return plain and all(part not in ("", ".", "..") and len(part.encode()) <= 255 for part in path.split("/"))


class Bucket:
    """The files of one BackupLocation. `open_location` returns one.

    Paths are relative, with slashes. A prefix is a whole folder: `a/b` does not cover `a/bc/file`.

        bucket = await open_location(location, client, backup_root=None, trusted=False)
        async for path in bucket.list("shop"):
            async with bucket.read(path) as file:
                print(path, len(file.read()))
    """

    def __init__(self, name: str, backend: Backend, passphrase: bytes) -> None:
        self._name, self._backend, self._passphrase = name, backend, passphrase

    def __repr__(self) -> str:
        return f"<Bucket of {self._name}>"

    async def write(self, path: str, chunks: AsyncIterable[bytes]) -> None:
        """Store the whole file or nothing. An exception that `chunks` raises is passed on unchanged."""
        self._plain(path)
        too_large = LocationError(f"{self._name}: {path} would exceed {_limit()}; back up less at a time")
        # By way of a temporary file, so that the upload can be repeated and never waits for its source.
        async with self._temporary_file() as file, self._deadline(f"writing {path}", DEADLINE_SECONDS):
            await self._in_thread(file.write, encryption.header(self._passphrase))
            await self._fill(file, chunks, too_large)
            if self._passphrase:
                await self._in_thread(encryption.encrypt_in_place, file, self._passphrase)
            if file.tell() > MAX_FILE_BYTES:
                raise too_large
            await self._in_thread(file.seek, 0)
            await self._backend.put(path, file)

    @asynccontextmanager
    async def read(self, path: str) -> AsyncIterator[BinaryIO]:
        """Download, decrypt and authenticate a file, and yield it open.

        Raises `MissingFileError` or `DamagedFileError`.
        """
        self._plain(path)
        too_large = DamagedFileError(f"{self._name}: {path} exceeds {_limit()}, so it is not read")
        async with self._temporary_file() as file:
            async with self._deadline(f"reading {path}", DEADLINE_SECONDS), aclosing(self._backend.get(path)) as chunks:
                await self._fill(file, chunks, too_large)
                if self._passphrase and not await self._in_thread(encryption.decrypt_in_place, file, self._passphrase):
                    raise DamagedFileError(
                        f"{self._name}: {path} is damaged, or was not written with this encryption key; check the key"
                    )
                await self._in_thread(file.seek, 0)
            yield file

    async def list(self, prefix: str) -> AsyncIterator[str]:
        """Yield the full path of each file under a folder, at any depth. An empty prefix is the whole bucket."""
        folder = prefix and self._plain(prefix.removesuffix("/"))
        remaining = DEADLINE_SECONDS  # the caller's time between pages does not count
        async with aclosing(self._backend.list(folder)) as pages:
            while True:
                began = time.monotonic()
                async with self._deadline(f"listing {folder}/", remaining):
                    page = await anext(pages, None)
                remaining -= time.monotonic() - began
                if page is None:
                    return
                for path in filter(is_safe_path, page):
                    yield path

    async def delete(self, prefix: str) -> None:
        """Delete every file under a folder. A missing folder is not an error."""
        folder = self._plain(prefix.removesuffix("/"))
        async with self._deadline(f"deleting {folder}/", DEADLINE_SECONDS):
            await self._backend.delete(folder)

    async def check(self, prefix: str) -> None:
        """Contact the store about a folder, and write nothing. Raises `LocationError` or `StoreUnavailableError`."""
        folder = self._plain(prefix.removesuffix("/"))
        async with self._deadline(f"checking {folder}/", DEADLINE_SECONDS):
            await self._backend.check(folder)

    def _plain(self, path: str) -> str:
        if not is_safe_path(path):
            raise LocationError(f"{self._name}: {path[:200]!r} is not a plain relative path")
        return path

    async def _top_folders(self) -> Sequence[str]:
        async with self._deadline("listing /", DEADLINE_SECONDS):
            return await self._backend.top_folders()

    async def _fill(self, file: BinaryIO, chunks: AsyncIterable[bytes], too_large: LocationError) -> None:
        """Write the chunks to a local file, and raise `too_large` once they pass the size limit."""
        batch, size = bytearray(), 0
        async for chunk in chunks:
            size += len(chunk)
            if size > MAX_FILE_BYTES:
                raise too_large
            batch += chunk
            if len(batch) >= _BATCH_BYTES:
                await self._in_thread(file.write, batch)
                batch = bytearray()
        await self._in_thread(file.write, batch)

    @asynccontextmanager
    async def _deadline(self, action: str, seconds: float) -> AsyncIterator[None]:
        """Raise `StoreUnavailableError` if the block takes longer than `seconds`."""
        try:
            async with asyncio.timeout(seconds) as deadline:
                yield
        except TimeoutError:
            if not deadline.expired():
                raise
            raise StoreUnavailableError(f"{self._name}: {action} took over {DEADLINE_SECONDS:g} s") from None

    @asynccontextmanager
    async def _temporary_file(self) -> AsyncIterator[BinaryIO]:
        file = await self._in_thread(_new_file)
        try:
            yield file
        finally:
            await self._in_thread(file.close)

    async def _in_thread(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a blocking call on a temporary file in a thread, and explain any OSError."""
        try:
            return await asyncio.to_thread(work, *args, **kwargs)
        except OSError as error:
            raise StoreUnavailableError(
                f"{self._name}: cannot use a temporary file: {error.strerror}; give the controller room in $TMPDIR"
            ) from None


async def namespaces_in(bucket: Bucket) -> list[str]:
    """The namespaces that have a folder. Listing only those leaves out the countless files of restic's."""
    return sorted(filter(is_namespace_name, await bucket._top_folders()))


def _new_file() -> BinaryIO:
    return tempfile.TemporaryFile()


def _limit() -> str:
    return f"the limit of {MAX_FILE_BYTES // 2**20} MiB"
