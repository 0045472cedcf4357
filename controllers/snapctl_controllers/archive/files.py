"""Reading and writing the files of one backup, in Stork's layout."""

import asyncio
import hashlib
import os
from collections.abc import AsyncIterable, AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import Any, BinaryIO, TypeVar

import msgspec
from msgspec.structs import replace

from snapctl import Model, from_json, to_json
from snapctl_controllers.api import VolumeSnapshot, VolumeSnapshotClass, VolumeSnapshotContent
from snapctl_controllers.api.backups import STORK_VERSION, ApplicationBackup
from snapctl_controllers.api.keys import CHECKSUMS
from snapctl_controllers.api.records import REPOSITORIES_VERSION, Checksums
from snapctl_controllers.archive import json_arrays
from snapctl_controllers.archive.locations import Bucket, DamagedFileError, MissingFileError
from snapctl_controllers.archive.locations.restic_access import REPOSITORIES
from snapctl_controllers.archive.tenancy import Origin
from snapctl_controllers.common.errors import FatalError
from snapctl_controllers.common.kinds import Manifest, built_in_kind
from snapctl_controllers.common.progress import is_usable

T = TypeVar("T")

RESOURCES, NAMESPACES, CRDS = "resources.json", "namespaces.json", "crds.json"
STORAGE_CLASSES, SNAPSHOTS, METADATA = "storageclasses.json", "snapshots.json", "metadata.json"
DRAFT = "draft.json"
"""metadata.json as it would be without volume data. A backup that copies that writes it before it begins to."""
_LAYOUT = f"{REPOSITORIES}/version.json"

# These files are read whole. Each claim adds under 1 KiB to metadata.json, and a few to snapshots.json.
_MAX_BYTES = {METADATA: 64 * 2**20, DRAFT: 64 * 2**20, _LAYOUT: 100, SNAPSHOTS: 256 * 2**20}
# Stork leaves these out of a backup that has nothing to put in them.
_OPTIONAL = (CRDS, STORAGE_CLASSES, SNAPSHOTS)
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
        await self._write(SNAPSHOTS, _document(SNAPSHOTS, snapshots))

    async def write_metadata(self, backup: ApplicationBackup) -> None:
        """Complete the backup by writing metadata.json, with the checksums of the files written so far."""
        await self._write_record(METADATA, backup)

    async def write_draft(self, backup: ApplicationBackup) -> None:
        """Store what `write_metadata` will need once the volumes are copied, and mark the repositories' layout."""
        await self._bucket.write(_LAYOUT, _document(_LAYOUT, {"version": REPOSITORIES_VERSION}))
        await self._write_record(DRAFT, backup)

    async def _write_record(self, name: str, backup: ApplicationBackup) -> None:
        known = {file: digest for file, digest in self._sha256.items() if file != DRAFT}
        checksums = msgspec.json.encode(Checksums(version=1, sha256=known)).decode()
        metadata = replace(backup.metadata, annotations={**backup.metadata.annotations, CHECKSUMS: checksums})
        record = to_json(replace(backup, metadata=metadata))
        record = {"apiVersion": STORK_VERSION, "kind": "ApplicationBackup", **record}
        await self._write(name, _document(name, record))

    async def invalidate(self) -> None:
        """Blank metadata.json, so that files which are about to be deleted never pass for a complete backup."""
        await self._write(METADATA, _document(METADATA, {"metadata": {}, "spec": {}}))

    async def delete(self) -> None:
        """Delete all the backup's files."""
        await self._bucket.delete(self.origin.path)

    async def read_metadata(self) -> ApplicationBackup | None:
        """Read the backup object from metadata.json. None if the backup did not finish, or was invalidated."""
        return await self._read_record(METADATA)

    async def read_draft(self) -> ApplicationBackup | None:
        """Read the draft, and its checksums. None if the backup has never begun to copy volume data."""
        return await self._read_record(DRAFT)

    async def check_files(self) -> None:
        """Read every file. Raises `DamagedFileError` or `MissingFileError`. Call `read_metadata` first."""
        for name in (RESOURCES, NAMESPACES, CRDS, STORAGE_CLASSES, SNAPSHOTS):
            with self._unless_optional(name):
                async with self._open(name):
                    pass

    async def _read_record(self, name: str) -> ApplicationBackup | None:
        try:
            record = await self._read_document(name, ApplicationBackup)
        except MissingFileError:
            return None
        if not is_usable(record.status):
            return None
        if checksums := record.metadata.annotations.get(CHECKSUMS):
            with self._parsing(name):
                self._sha256 = dict(msgspec.json.decode(checksums, type=Checksums).sha256)
        return record

    async def read_snapshots(self) -> SnapshotsFile:
        with self._unless_optional(SNAPSHOTS):
            return await self._read_document(SNAPSHOTS, SnapshotsFile)
        return SnapshotsFile()

    async def objects(self, name: str, kind: Mapping[str, str] | None = None) -> AsyncIterator[Manifest]:
        """Yield the objects in the file `name`, with only their portable metadata.

        Those of resources.json keep the UID that they had, and its custom resources their status. `kind` supplies
        apiVersion and kind, for the files in which Stork leaves them out.
        """
        with self._unless_optional(name):
            async with self._open(name) as file:
                with self._parsing(name):
                    for count, obj in enumerate(json_arrays.decode(file), 1):
                        yield _portable({**obj, **(kind or {})}, is_resource=name == RESOURCES)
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
            if file.seek(0, os.SEEK_END) > _MAX_BYTES[name]:
                raise FatalError(f"{self.origin.path}/{_too_large(name)}; use another backup")
            file.seek(0)
            with self._parsing(name):
                return await asyncio.to_thread(lambda: from_json(form, msgspec.json.decode(file.read())))

    @contextmanager
    def _unless_optional(self, name: str) -> Iterator[None]:
        """Skip the rest of the block if the file is missing, may be, and has no checksum to show that it was there."""
        try:
            yield
        except MissingFileError:
            if name not in _OPTIONAL or name in self._sha256:
                raise

    @contextmanager
    def _parsing(self, name: str) -> Iterator[None]:
        """Turn a parse error within the block into a `DamagedFileError` that names the file."""
        try:
            yield
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise DamagedFileError(
                f"{self.origin.path}/{name} is damaged or encrypted ({str(error)[:100]}); "
                "check the location's encryption key, or use another backup"
            ) from None


def _portable(obj: Manifest, *, is_resource: bool) -> Manifest:
    """The object without what is valid only in the cluster that it came from. Raises ValueError."""
    head = {key: obj.get(key) for key in ("apiVersion", "kind", "metadata")}
    metadata = msgspec.to_builtins(from_json(_ObjectHeader, head).metadata)
    if is_resource and isinstance(uid := obj["metadata"].get("uid"), str):
        metadata["uid"] = uid
    if not is_resource or built_in_kind(obj):
        obj.pop("status", None)
    return {**obj, "metadata": metadata}


def _document(name: str, data: Any) -> AsyncIterator[bytes]:
    """One JSON document, as the stream of chunks that a bucket takes. One that could not be read again is refused."""
    text = msgspec.json.encode(to_json(data))
    if len(text) > _MAX_BYTES[name]:
        raise FatalError(f"{_too_large(name)}; spread the claims over several backups")

    async def chunks() -> AsyncIterator[bytes]:
        yield text

    return chunks()


def _too_large(name: str) -> str:
    return f"{name} is over the limit of {_MAX_BYTES[name] // 2**20} MiB"


def _sha256(file: Any) -> str:
    digest = hashlib.file_digest(file, "sha256").hexdigest()
    file.seek(0)
    return digest
