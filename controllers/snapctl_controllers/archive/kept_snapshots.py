"""The files in which a location lists the snapshots that deleted backups have left in storage."""

from collections.abc import AsyncIterator, Sequence

import msgspec

from snapctl import to_json
from snapctl_controllers.api.records import KeptSnapshot, KeptSnapshots
from snapctl_controllers.archive.locations import Bucket
from snapctl_controllers.archive.tenancy import Origin


def folder_of(namespace: str) -> str:
    """The folder of the lists, for a location in this namespace. No backup can have its name."""
    return f"{namespace}/_kept-snapshots"


def path_of(origin: Origin, namespace: str) -> str:
    """The path of one backup's list, for a location in this namespace."""
    return f"{folder_of(namespace)}/{origin.uid}.json"


async def list_paths(bucket: Bucket, namespace: str) -> list[str]:
    """The paths of the lists that a location in this namespace holds."""
    return sorted([path async for path in bucket.list(folder_of(namespace))])


async def write_list(bucket: Bucket, origin: Origin, namespace: str, snapshots: Sequence[KeptSnapshot]) -> None:
    """Write one backup's list, indented for people to read."""

    async def chunks() -> AsyncIterator[bytes]:
        document = to_json(KeptSnapshots(version=1, backup=origin.path, snapshots=snapshots))
        yield msgspec.json.format(msgspec.json.encode(document))

    await bucket.write(path_of(origin, namespace), chunks())
