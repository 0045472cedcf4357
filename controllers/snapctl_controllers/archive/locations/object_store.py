"""The backend for cloud locations."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO

import aiohttp
from obstore.exceptions import BaseError
from obstore.store import AzureStore, GCSStore, S3Store

from snapctl_controllers.archive.locations.errors import MissingFileError
from snapctl_controllers.archive.locations.store_failures import BadRequestError, NotFoundError, StoreFailures

_PAGE = 500


class CloudBackend:
    """Stores files in an S3, Google or Azure bucket, through obstore."""

    def __init__(
        self,
        store: S3Store | GCSStore | AzureStore,
        prefix: str,
        failures: StoreFailures,
        create: Callable[[], Awaitable[int]] | None = None,
        with_checksums: Callable[[], S3Store] | None = None,
    ) -> None:
        """`prefix` is the folder in the bucket that holds all the files, or "".

        `create` sends the request that creates a missing bucket, and returns its HTTP status. `with_checksums` builds
        the same store, but one whose uploads carry a checksum.
        """
        self._store, self._failures, self._create, self._with_checksums = store, failures, create, with_checksums
        self._prefix = prefix and f"{prefix}/"

    async def put(self, path: str, file: BinaryIO) -> None:
        """Upload a file. If the bucket does not exist, create it where that is possible, and try again."""
        try:
            await self._put(path, file)
        except NotFoundError:
            if self._create is None:
                raise
            with self._translating_errors("create the bucket"):
                status = await self._create()
            if status >= 300 and status != 409:
                raise self._failures.of_status("create the bucket", status) from None
            await self._put(path, file)

    async def get(self, path: str) -> AsyncGenerator[bytes, None]:
        try:
            with self._translating_errors(f"read {path}"):
                async for chunk in (await self._store.get_async(self._prefix + path)).stream(2**20):
                    yield bytes(chunk)
        except NotFoundError:
            raise MissingFileError(f"{self._failures.name} has no file {path}") from None

    async def list(self, folder: str) -> AsyncGenerator[Sequence[str], None]:
        inside = self._prefix + (folder and f"{folder}/")
        with suppress(NotFoundError), self._translating_errors(f"list {folder}/"):
            async for page in self._store.list(inside.removesuffix("/") or None, chunk_size=_PAGE):
                yield [each["path"].removeprefix(self._prefix) for each in page if each["path"].startswith(inside)]

    async def top_folders(self) -> Sequence[str]:
        with suppress(NotFoundError), self._translating_errors("list /"):
            found = await self._store.list_with_delimiter_async(self._prefix.removesuffix("/") or None)
            return [each.removeprefix(self._prefix) for each in found["common_prefixes"]]
        return []

    async def delete(self, folder: str) -> None:
        async for page in self.list(folder):
            for path in page:  # one by one, since not every S3 server deletes in bulk
                with suppress(NotFoundError), self._translating_errors(f"delete {path}"):
                    await self._store.delete_async(self._prefix + path)

    async def check(self, folder: str) -> None:
        """List the start of a folder. A missing bucket is no error if the first upload would create it."""
        with suppress(*([NotFoundError] if self._create else [])), self._translating_errors(f"list {folder}/"):
            await anext(self._store.list(self._prefix + folder, chunk_size=1), None)

    async def _put(self, path: str, file: BinaryIO) -> None:
        """Upload a file, with a checksum once the store has refused one without.

        A bucket with Object Lock demands the checksum, while some servers that imitate S3 refuse it.
        """
        try:
            file.seek(0)
            with self._translating_errors(f"write {path}"):
                await self._store.put_async(self._prefix + path, file, max_concurrency=2)
        except BadRequestError:
            if self._with_checksums is None:
                raise
            self._store, self._with_checksums = self._with_checksums(), None
            await self._put(path, file)

    @contextmanager
    def _translating_errors(self, action: str) -> Iterator[None]:
        """Turn obstore's and aiohttp's exceptions into ours."""
        try:
            yield
        except (BaseError, OSError, aiohttp.ClientError) as error:
            raise self._failures.of_exception(action, error) from None
