"""The backend for cloud locations. A tenant chooses the server, so no error repeats what the server says."""

import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO

import aiohttp
from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import AzureStore, GCSStore, S3Store

from snapctl_controllers.archive.locations.errors import LocationError, MissingFileError, StoreUnavailableError

_PAGE = 500


class _NotFoundError(LocationError):
    """The server answered 404: the bucket or the file does not exist."""


class CloudBackend:
    """Stores files in an S3, Google or Azure bucket, through obstore."""

    def __init__(
        self, name: str, store: S3Store | GCSStore | AzureStore, create: Callable[[], Awaitable[int]] | None = None
    ) -> None:
        """`create` sends the request that creates a missing bucket, and returns its HTTP status."""
        self._name, self._store, self._create = name, store, create

    async def put(self, path: str, file: BinaryIO) -> None:
        """Upload a file. If the bucket does not exist, create it where that is possible, and try again."""
        try:
            await self._put(path, file)
        except _NotFoundError:
            if self._create is None:
                raise
            with self._translating_errors("create the bucket"):
                status = await self._create()
            if status >= 300 and status != 409:
                raise self._error_for("create the bucket", status) from None
            file.seek(0)
            await self._put(path, file)

    async def get(self, path: str) -> AsyncGenerator[bytes, None]:
        try:
            with self._translating_errors(f"read {path}"):
                async for chunk in (await self._store.get_async(path)).stream(2**20):
                    yield bytes(chunk)
        except _NotFoundError:
            raise MissingFileError(f"{self._name} has no file {path}") from None

    async def list(self, folder: str) -> AsyncGenerator[Sequence[str], None]:
        inside = folder and f"{folder}/"
        with suppress(_NotFoundError), self._translating_errors(f"list {folder}/"):
            async for page in self._store.list(folder or None, chunk_size=_PAGE):
                yield [each["path"] for each in page if each["path"].startswith(inside)]

    async def delete(self, folder: str) -> None:
        async for page in self.list(folder):
            for path in page:  # one by one, since not every S3 server deletes in bulk
                with suppress(_NotFoundError), self._translating_errors(f"delete {path}"):
                    await self._store.delete_async(path)

    async def _put(self, path: str, file: BinaryIO) -> None:
        with self._translating_errors(f"write {path}"):
            await self._store.put_async(path, file, max_concurrency=2)

    @contextmanager
    def _translating_errors(self, action: str) -> Iterator[None]:
        """Turn obstore's and aiohttp's exceptions into ours."""
        try:
            yield
        except (BaseError, OSError, aiohttp.ClientError) as error:
            raise self._error_for(action, _status_of(error)) from None

    def _error_for(self, action: str, status: int | None) -> Exception:
        """The exception to raise for an HTTP status. None means that there was no answer."""
        failure = f"{self._name}: cannot {action}"
        if status is None:
            return StoreUnavailableError(f"{failure}: no usable answer; check the endpoint, its TLS and the network")
        if status >= 500 or status in (408, 429):
            return StoreUnavailableError(f"{failure}: the store is failing (HTTP {status})")
        if status == 404:
            return _NotFoundError(f"{failure}: the bucket does not exist; create it")
        fix = "the credentials and their rights" if status in (401, 403) else "the endpoint, the region and the path"
        return LocationError(f"{failure}: the store refused (HTTP {status}); check {fix}")


def _status_of(error: Exception) -> int | None:
    """The HTTP status behind an exception, or None if the server gave none."""
    if isinstance(error, FileNotFoundError):
        return 404
    # obstore has neither a class nor a field for most HTTP errors, so only its own words have the status.
    if found := re.search(r"non-2xx status code: (\d{3})", str(error)):
        return int(found[1])
    if "redirect without LOCATION" in str(error):
        return 301
    return 403 if isinstance(error, PermissionDeniedError | UnauthenticatedError) else None
