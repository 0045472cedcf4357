"""Translating a location's settings into restic's."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from yarl import URL

from snapctl import Key
from snapctl_controllers.api.locations import AzureConfig, GoogleConfig, Location, S3Config
from snapctl_controllers.archive.locations.endpoints import azure_endpoint, s3_endpoint, s3_region
from snapctl_controllers.common.names import is_namespace_name, is_object_name

REPOSITORIES = "_volumes"
"""The folder of a location that holds the restic repositories, as NAMESPACE/CLAIM. No namespace has this name."""

_GOOGLE_FIELDS = ("type", "client_email", "private_key", "private_key_id")
# The controller's own credentials, where they are plain variables and not those of its service account.
_OWN_KEYS = {
    "s3": ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    "azure": ("AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET"),
}


@dataclass(frozen=True, repr=False)
class ResticAccess:
    """All that restic needs for one repository."""

    repository: str
    """restic's name for it, or "" if it is a `folder`."""
    password: bytes
    environment: Mapping[str, str] = field(default_factory=dict)
    secrets: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    """Variables that name a file, each with that file's text."""
    folder: str = ""
    """Its path under the backup root, for the type filesystem."""
    uses_identity: bool = False


def restic_access(
    settings: Location, password: bytes, claim: Key, home: Sequence[str], ca_file: Path | None
) -> ResticAccess:
    """The access to a claim's repository, in a location whose settings are valid. Raises ValueError."""
    if not (is_namespace_name(claim.namespace) and is_object_name(claim.name)):
        raise ValueError(f"{str(claim)[:100]!r} names no claim")
    if b"\0" in password:
        raise ValueError("restic cannot use an encryption key that holds a zero byte; use text")
    parts = [part for part in settings.path.split("/") if part not in ("", ".")]
    parts += [REPOSITORIES, claim.namespace, claim.name]
    bucket, path = parts[0], "/".join(parts[1:])
    match settings.type:
        case "s3":
            return _s3(settings.s3_config or S3Config(), f"{bucket}/{path}", password, ca_file)
        case "google":
            return _google(settings.google_config or GoogleConfig(), f"gs:{bucket}:/{path}", password)
        case "azure":
            return _azure(settings.azure_config or AzureConfig(), f"azure:{bucket}:/{path}", password)
    return ResticAccess("", password, folder="/".join([*home, *parts]))


def _s3(config: S3Config, path: str, password: bytes, ca_file: Path | None) -> ResticAccess:
    from snapctl_controllers.archive.locations.certificates import private_cas  # cryptography costs 7 MiB

    if config.sse.strip():
        raise ValueError(
            "restic cannot ask for server-side encryption; remove location.s3Config.sse, "
            "and turn on the bucket's default encryption"
        )
    region = s3_region(config)
    keys = {"AWS_ACCESS_KEY_ID": config.access_key_id, "AWS_SECRET_ACCESS_KEY": config.secret_access_key}
    cas = private_cas(config.ca_cert, ca_file)
    return ResticAccess(
        f"s3:{s3_endpoint(config, region)}{URL.build(path=f'/{path}').raw_path}",
        password,
        {"AWS_DEFAULT_REGION": region},
        _own_keys("s3") if config.use_iam else {name: key.strip() for name, key in keys.items()},
        {"SSL_CERT_FILE": cas} if cas else {},  # beside the system's folder of CAs, which Go still reads
        uses_identity=bool(config.use_iam),
    )


def _google(config: GoogleConfig, repository: str, password: bytes) -> ResticAccess:
    environment = {"GOOGLE_PROJECT_ID": config.project_id.strip()}
    if not config.account_key.strip():
        return ResticAccess(repository, password, environment, uses_identity=True)
    # A key's other fields could name files to read and URLs to call.
    key = msgspec.json.decode(config.account_key.removeprefix("\ufeff"))
    text = msgspec.json.encode({name: key[name] for name in _GOOGLE_FIELDS}).decode()
    return ResticAccess(repository, password, environment, files={"GOOGLE_APPLICATION_CREDENTIALS": text})


def _azure(config: AzureConfig, repository: str, password: bytes) -> ResticAccess:
    environment = {
        "AZURE_ACCOUNT_NAME": config.storage_account_name.strip(),
        "AZURE_ENDPOINT_SUFFIX": azure_endpoint(config).partition(".blob.")[2],
    }
    if key := config.storage_account_key.strip():
        return ResticAccess(repository, password, environment, {"AZURE_ACCOUNT_KEY": key})
    return ResticAccess(repository, password, environment, _own_keys("azure"), uses_identity=True)


def _own_keys(type: str) -> dict[str, str]:
    names = _OWN_KEYS[type]
    has_keys = any("SECRET" in name and name in os.environ for name in names)
    return {name: os.environ[name] for name in names if has_keys and name in os.environ}
