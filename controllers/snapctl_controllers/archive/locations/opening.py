"""Opening a BackupLocation: its settings and its Secret are merged and checked, and give a `Bucket`."""

import asyncio
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import fields, replace

from snapctl import Client, Key, Model
from snapctl_controllers.api.locations import AzureConfig, BackupLocation, GoogleConfig, Location, S3Config
from snapctl_controllers.api.storage import Secret
from snapctl_controllers.archive.locations.bucket import Backend, Bucket, is_safe_path
from snapctl_controllers.archive.locations.endpoints import check_allowed
from snapctl_controllers.archive.locations.errors import LocationError
from snapctl_controllers.archive.locations.filesystem import FolderBackend
from snapctl_controllers.archive.locations.restic_access import ResticAccess, restic_access
from snapctl_controllers.common.names import is_object_name

# Tenants' folders are kept apart, or a namespace named like one of the administrator's folders would get that folder.
TENANTS_FOLDER = "tenants"

_CONFIGS: dict[str, type[Model]] = {"s3": S3Config, "google": GoogleConfig, "azure": AzureConfig}
_COMMON = r"type|path|secretConfig|sync|encryptionV2Key"
_SUPPORTED = {
    "s3": rf"{_COMMON}|s3Config\..*",
    "google": rf"{_COMMON}|googleConfig\..*",
    "azure": rf"{_COMMON}|azureConfig\.(storageAccountName|storageAccountKey|environment)",
    "filesystem": _COMMON,
}


async def open_location(
    location: BackupLocation, client: Client, *, backup_root: Path | None, trusted: bool, ca_file: Path | None = None
) -> Bucket:
    """Check a BackupLocation's settings, and return its `Bucket`. Raises `LocationError`.

    `trusted` means that it is in the admin namespace. `ca_file` holds CAs to trust for S3, beside the system's and the
    location's own. The client needs the right to get Secrets. The storage is not contacted; the first write creates a
    missing bucket.
    """
    return await (await read_settings(location, client, trusted=trusted)).open(backup_root, ca_file)


@dataclass(frozen=True, repr=False)
class Settings:
    """A location's settings together with those in its Secret. Every method raises `LocationError`."""

    key: Key
    location: Location
    passphrase: bytes
    trusted: bool

    async def open(self, backup_root: Path | None, ca_file: Path | None) -> Bucket:
        name = f"BackupLocation {self.key}"
        with _naming(self.key):
            if self.location.type == "filesystem":
                backend = _folder(name, self.location.path, backup_root, self._home)
            else:
                backend = await asyncio.to_thread(_cloud, name, self.location, self.trusted, ca_file)
        return Bucket(name, backend, self.passphrase)

    def check_endpoint(self, allowed: Sequence[str]) -> None:
        with _naming(self.key):
            check_allowed(self.location, allowed)

    def for_restic(self, claim: Key, ca_file: Path | None) -> ResticAccess:
        """The access to a claim's repository. Call `open` first, which checks the settings."""
        with _naming(self.key):
            return restic_access(self.location, self.passphrase, claim, self._home, ca_file)

    @property
    def _home(self) -> list[str]:
        return [] if self.trusted else [TENANTS_FOLDER, self.key.namespace]


async def read_settings(location: BackupLocation, client: Client, *, trusted: bool) -> Settings:
    """Merge a location with its Secret. Raises `LocationError` for a setting that is not supported."""
    with _naming(Key.of(location)):
        settings = replace(location.location, type=_type_of(location.location))
        secret = await _secret(settings.secret_config, location.metadata.namespace, client)
        settings = _with_secret_values(settings, secret)
        _refuse_unsupported(replace(location, location=settings))
        return Settings(Key.of(location), settings, _passphrase(settings, secret), trusted)


@contextmanager
def _naming(location: Key) -> Iterator[None]:
    """Turn a ValueError into a `LocationError` that names the location."""
    try:
        yield
    except ValueError as error:
        raise LocationError(f"BackupLocation {location}: {error}") from None


def _type_of(settings: Location) -> str:
    """The location's type in lower case. Raises ValueError if it is not supported."""
    type = settings.type.strip().lower()
    if type == "nfs":
        raise ValueError("location.type nfs is not supported; mount the share at --backup-root and use filesystem")
    if type not in _SUPPORTED:
        raise ValueError(f"location.type is {settings.type[:40]!r}; write s3, google, azure or filesystem")
    return type


async def _secret(name: str, namespace: str, client: Client) -> Mapping[str, bytes]:
    """The data of the location's Secret, without a final newline in each value; empty if it names none."""
    if not name:
        return {}
    if not is_object_name(name):
        raise ValueError("location.secretConfig must be the name of a Secret in the same namespace")
    secret = await client.find(Secret, name, namespace)
    if secret is None:
        raise ValueError(f"its Secret {name} does not exist; create it, or correct location.secretConfig")
    return {key: value.removesuffix(b"\n") for key, value in secret.data.items()}


def _with_secret_values(settings: Location, secret: Mapping[str, bytes]) -> Location:
    """The location's settings, overridden by the values in its Secret."""

    def text(key: str) -> str:
        try:
            return secret[key].decode("utf-8-sig").strip()
        except UnicodeDecodeError:
            raise ValueError(f"{key} in its Secret is not UTF-8 text; save it as that") from None

    def switch(key: str) -> bool:
        if (word := text(key).lower()) not in ("true", "t", "1", "false", "f", "0", ""):
            raise ValueError(f"{key} in its Secret must be true or false")
        return word in ("true", "t", "1")

    changes: dict[str, Any] = {"path": text("path") if "path" in secret else settings.path.strip()}
    if kind := _CONFIGS.get(settings.type):
        values = {
            each.name: (text if each.type is str else switch)(each.encode_name)
            for each in fields(kind)
            if each.encode_name in secret and each.name != "use_iam"
        }
        section = f"{settings.type}_config"
        changes[section] = replace(getattr(settings, section) or kind(), **values)
    return replace(settings, **changes)


def _passphrase(settings: Location, secret: Mapping[str, bytes]) -> bytes:
    """The encryption key, or b"" for none. An unclear setting is refused, so that it never results in plaintext."""
    if "encryptionV2Key" in secret and "encryptionKey" not in secret:
        raise ValueError("its Secret has encryptionV2Key; in a Secret, call it encryptionKey")
    if secret.get("encryptionKey") == b"" and settings.encryption_v2_key:
        raise ValueError("an empty encryptionKey in its Secret would cancel location.encryptionV2Key; remove one")
    return secret.get("encryptionKey", settings.encryption_v2_key.encode())


def _refuse_unsupported(location: BackupLocation) -> None:
    """Raise ValueError if a field is set that does not apply to the location's type."""
    settings = location.location
    if settings.encryption_key:
        raise ValueError("location.encryptionKey is obsolete; use encryptionV2Key, or encryptionKey in its Secret")
    unsupported = [
        *(f"location.{path}" for path in _set_fields(settings) if not re.fullmatch(_SUPPORTED[settings.type], path)),
        *(f"cluster.{path}" for path in _set_fields(location.cluster)),
    ]
    if unsupported:
        raise ValueError(f"not supported for the type {settings.type}: {', '.join(unsupported)}; remove that")


def _set_fields(part: msgspec.Struct | None) -> Iterator[str]:
    """Yield the dotted path of each field that has a value."""
    for each in fields(part) if part else ():
        value = getattr(part, each.name)
        if isinstance(value, msgspec.Struct):
            yield from (f"{each.encode_name}.{inner}" for inner in _set_fields(value))
        elif value:
            yield each.encode_name


def _folder(name: str, path: str, root: Path | None, home: list[str]) -> Backend:
    """Build the backend for the folder `path`, within `home` under the backup root."""
    if root is None:
        raise ValueError("the type filesystem needs a controller that was started with --backup-root")
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if path.startswith("/") or not all(map(is_safe_path, [*home, *parts])):
        raise ValueError("location.path must be a folder relative to the backup root, with no .. in it")
    return FolderBackend(name, root, [*home, *parts])


def _cloud(name: str, settings: Location, trusted: bool, ca_file: Path | None) -> Backend:
    """Build a cloud backend. obstore is optional, so it is imported only here."""
    try:
        from snapctl_controllers.archive.locations.clouds import open_cloud
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "obstore":
            raise
        raise ValueError(f"the type {settings.type} needs the package obstore; run pip install obstore") from None
    return open_cloud(name, settings, trusted=trusted, ca_file=ca_file)
