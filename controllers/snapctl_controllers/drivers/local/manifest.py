"""Writing and reading manifest.json, which describes a snapshot in the local store."""

import json
import os
import stat
from dataclasses import dataclass
from pathlib import Path

from snapctl_controllers.api.records import LOCAL_CHECKSUMS_VERSION, LOCAL_MANIFEST_VERSION
from snapctl_controllers.drivers.local.descriptors import create_file, open_regular, stat_entry
from snapctl_controllers.drivers.local.errors import DamageError, StoreError, quoted

DATA = "data"
_MANIFEST = "manifest.json"
_LONGEST = 1 << 20
_TEXT_FIELDS = {
    LOCAL_MANIFEST_VERSION: ("source",),
    LOCAL_CHECKSUMS_VERSION: ("source", "checksums_sha256", "warning"),
}


@dataclass(frozen=True)
class StoredSnapshot:
    """A snapshot in the local store. `size_bytes` counts the data in its files: no holes, and hard links once."""

    name: str
    created_ns: int
    size_bytes: int
    source: str
    checksums_sha256: str | None = None
    """The SHA-256 of its list of checksums. None in the first version of the format, which has no such list."""
    warning: str = ""
    """A message that names the files which kept changing while they were copied, if any did."""


def write_manifest(directory: int, snapshot: StoredSnapshot) -> None:
    """Write the snapshot's manifest into `directory`, and flush it to disk."""
    fields = {
        "version": LOCAL_CHECKSUMS_VERSION,
        "created_ns": snapshot.created_ns,
        "size_bytes": snapshot.size_bytes,
        "source": snapshot.source,
        "checksums_sha256": snapshot.checksums_sha256,
        "warning": snapshot.warning,
    }
    # Unlike msgspec, json can carry a path that is not UTF-8.
    with open(create_file(directory, _MANIFEST), "wb") as file:
        file.write(json.dumps(fields, indent=2).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())


def read_manifest(directory: int, path: Path) -> StoredSnapshot:
    """Read the manifest of the snapshot in `directory`, which is at `path`. Raises `StoreError` if it is damaged."""
    fd = open_regular(directory, _MANIFEST) if stat_entry(directory, _MANIFEST) else None
    if fd is None:
        raise _damaged(path, f"it has no {_MANIFEST}")
    with open(fd, "rb") as file:
        try:
            fields = json.loads(file.read(_LONGEST))
        except (ValueError, RecursionError):
            raise _damaged(path, f"{_MANIFEST} is not JSON") from None
    if not isinstance(fields, dict) or not _is_count(fields.get("version")):
        raise _damaged(path, f"{_MANIFEST} has no version")
    if fields["version"] not in _TEXT_FIELDS:
        raise StoreError(
            f"snapshot {quoted(path)} has format version {fields['version']}, and this snapctl reads only "
            f"up to version {max(_TEXT_FIELDS)}; use the snapctl release that wrote it, or a newer one"
        )
    for key in ("created_ns", "size_bytes"):
        if not _is_count(fields.get(key)):
            raise _damaged(path, f"{_MANIFEST} has no valid {key}")
    texts = _TEXT_FIELDS[fields["version"]]
    for key in texts:
        if not isinstance(fields.get(key), str):
            raise _damaged(path, f"{_MANIFEST} has no valid {key}")
    data = stat_entry(directory, DATA)
    if data is None or not stat.S_ISDIR(data.st_mode):
        raise _damaged(path, f"it has no {DATA} directory")
    return StoredSnapshot(path.name, fields["created_ns"], fields["size_bytes"], **{key: fields[key] for key in texts})


def _is_count(value: object) -> bool:
    """Whether a JSON value is a whole number, zero or more."""
    return type(value) is int and value >= 0


def _damaged(path: Path, fault: str) -> DamageError:
    return DamageError(
        f"snapshot {quoted(path)} is damaged: {fault}; repair it, or save what you need and remove it by hand"
    )
