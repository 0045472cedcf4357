"""Reading and writing the files of one backup, in Stork's layout."""

import asyncio
import hashlib
from collections.abc import AsyncIterable, AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import Any, BinaryIO, TypeVar

import msgspec
from msgspec.structs import replace

from snapctl import Model, from_json, to_json
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotClass, VolumeSnapshotContent
from snapctl_controllers.api.backups import STORK_VERSION, ApplicationBackup
from snapctl_controllers.api.keys import CHECKSUMS
from snapctl_controllers.api.records import Checksums
from snapctl_controllers.archive import json_arrays
from snapctl_controllers.archive.locations import Bucket, MissingFileError
from snapctl_controllers.archive.tenancy import Origin
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.kinds import Manifest
from snapctl_controllers.common.progress import is_usable

T = TypeVar("T")

RESOURCES, NAMESPACES, CRDS = "resources.json", "namespaces.json", "crds.json"
STORAGE_CLASSES, SNAPSHOTS, METADATA = "storageclasses.json", "snapshots.json", "metadata.json"

_MAX_DOCUMENT = 16 * 2**20
_OBJECTS_BETWEEN_YIELDS = 100


class SnapshotsFile(Model):
    """The contents of snapshots.json: snapshots and contents by backupID, and classes by name."""

    volume_snapshots: Mapping[str, VolumeSnapshot] = {}
    volume_snapshot_contents: Mapping[str, VolumeSnapshotContent] = {}
    volume_snapshot_classes: Mapping[str, VolumeSnapshotClass] = {}


class _PortableMetadata(Model):
    """The part of an object's metadata that means the same in another cluster."""

    name: str
    namespace: str = ""
    labels: Mapping[str, str] = {}
    annotations: Mapping[str, str] = {}


class _ObjectHeader(Model):
    """The fields that every object in a backup must have."""

    api_version: str
    kind: str
    metadata: _PortableMetadata


class Archive:
    """The files of one backup in a bucket.

    metadata.json is written last, and makes the backup complete. Once `read_metadata` has read it, every other file is
    checked against its checksums.
    """

    def __init__(self, bucket: Bucket, origin: Origin) -> None:
        self._bucket, self.origin = bucket, origin
        self._sha256: dict[str, str] = {}

    async def write_objects(self, name: str, objects: AsyncIterable[Manifest]) -> None:
        """Write a stream of objects to the file `name`, as a JSON array."""
        await self._write(name, json_arrays.encode(objects))

    async def write_snapshots(self, snapshots: SnapshotsFile) -> None:
        await self._write(SNAPSHOTS, _document(snapshots))

    async def write_metadata(self, backup: ApplicationBackup) -> None:
        """Complete the backup by writing metadata.json, with the checksums of the files written so far."""
        checksums = msgspec.json.encode(Checksums(version=1, sha256=self._sha256)).decode()
        metadata = replace(backup.metadata, annotations={**backup.metadata.annotations, CHECKSUMS: checksums})
        record = to_json(replace(backup, metadata=metadata))
        await self._write(METADATA, _document({"apiVersion": STORK_VERSION, "kind": "ApplicationBackup", **record}))

    async def invalidate(self) -> None:
        """Blank metadata.json, so that files which are about to be deleted never pass for a complete backup."""
        await self._write(METADATA, _document({"metadata": {}, "spec": {}}))

    async def delete(self) -> None:
        """Delete all the backup's files."""
        await self._bucket.delete(self.origin.path)

    async def read_metadata(self) -> ApplicationBackup | None:
        """Read the backup object from metadata.json. None if the backup did not finish, or was invalidated."""
        try:
            record = await self._read_document(METADATA, ApplicationBackup)
        except MissingFileError:
            return None
        if not is_usable(record.status):
            return None
        if checksums := record.metadata.annotations.get(CHECKSUMS):
            with self._parsing(METADATA):
                self._sha256 = dict(msgspec.json.decode(checksums, type=Checksums).sha256)
        return record

    async def read_snapshots(self) -> SnapshotsFile:
        return await self._read_document(SNAPSHOTS, SnapshotsFile)

    async def objects(self, name: str, kind: Mapping[str, str] | None = None) -> AsyncIterator[Manifest]:
        """Yield the objects in the file `name`, without their status and with only their portable metadata.

        `kind` supplies apiVersion and kind, for the files in which Stork leaves them out.
        """
        async with self._open(name) as file:
            with self._parsing(name):
                for count, obj in enumerate(json_arrays.decode(file), 1):
                    obj.update(kind or {})
                    head = {key: obj.get(key) for key in ("apiVersion", "kind", "metadata")}
                    obj["metadata"] = msgspec.to_builtins(from_json(_ObjectHeader, head).metadata)
                    obj.pop("status", None)
                    yield obj
                    if count % _OBJECTS_BETWEEN_YIELDS == 0:
                        await asyncio.sleep(0)

    async def _write(self, name: str, chunks: AsyncIterable[bytes]) -> None:
        """Upload one file, and remember its checksum."""
        digest = hashlib.sha256()

        async def hashed() -> AsyncIterator[bytes]:
            async for chunk in chunks:
                digest.update(chunk)
                yield chunk

        await self._bucket.write(f"{self.origin.path}/{name}", hashed())
        self._sha256[name] = digest.hexdigest()

    @asynccontextmanager
    async def _open(self, name: str) -> AsyncIterator[BinaryIO]:
        """Download a file, and verify its checksum if one is known."""
        async with self._bucket.read(f"{self.origin.path}/{name}") as file:
            if name in self._sha256 and name != METADATA:
                with self._parsing(name):
                    if await asyncio.to_thread(_sha256, file) != self._sha256[name]:
                        raise ValueError("its checksum differs")
            yield file

    async def _read_document(self, name: str, form: type[T]) -> T:
        async with self._open(name) as file:
            text = await asyncio.to_thread(file.read, _MAX_DOCUMENT)
        with self._parsing(name):
            return from_json(form, msgspec.json.decode(text))

    @contextmanager
    def _parsing(self, name: str) -> Iterator[None]:
        """Turn a parse error within the block into a `FatalError` that names the file."""
        try:
            yield
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise FatalError(
                f"{self.origin.path}/{name} is damaged or encrypted ({str(error)[:100]}); "
                "check the location's encryption key, or use another backup"
            ) from None


async def _document(data: Any) -> AsyncIterator[bytes]:
    """One JSON document, as the stream of chunks that a bucket takes."""
    yield msgspec.json.encode(to_json(data))


def _sha256(file: Any) -> str:
    digest = hashlib.file_digest(file, "sha256").hexdigest()
    file.seek(0)
    return digest
