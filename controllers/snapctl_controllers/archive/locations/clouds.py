"""Setting up obstore for S3, Google Cloud Storage and Azure.

obstore takes from the environment whatever it is not told, a session token too. So a location's own keys always go
through a credential provider, which overrides every other source. A setting that cannot be used raises `ValueError`,
which never quotes the value.
"""

import asyncio
import base64
import os
import re
import ssl
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
import obstore
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from obstore.exceptions import BaseError
from obstore.store import AzureStore, GCSStore, S3Store
from yarl import URL

from snapctl_controllers.api.locations import AzureConfig, GoogleConfig, Location, S3Config
from snapctl_controllers.archive.locations import endpoints
from snapctl_controllers.archive.locations.bucket import is_safe_path
from snapctl_controllers.archive.locations.certificates import private_cas
from snapctl_controllers.archive.locations.object_store import CloudBackend
from snapctl_controllers.archive.locations.store_failures import StoreFailures

_OWN_CREDENTIALS = "only a location in the admin namespace may use the controller's own credentials"
_READ_TIMEOUT = timedelta(seconds=60)


def open_cloud(name: str, location: Location, *, trusted: bool, ca_file: Path | None) -> CloudBackend:
    """Build the backend for a cloud location. Only a `trusted` one may use the controller's own credentials."""
    bucket, _, prefix = location.path.rstrip("/").partition("/")
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{1,221}", bucket, re.ASCII) or (prefix and not is_safe_path(prefix)):
        raise ValueError("location.path must be a bucket's name, or bucket/prefix with no empty, . or .. part")
    try:
        if location.type == "s3":
            return _s3(name, bucket, prefix, location.s3_config or S3Config(), trusted, ca_file)
        if location.type == "google":
            return _google(name, bucket, prefix, location.google_config or GoogleConfig(), trusted)
        return _azure(name, bucket, prefix, location.azure_config or AzureConfig(), trusted)
    except BaseError:
        raise ValueError("the store cannot be set up; check its settings, and the controller's environment") from None


def _s3(name: str, bucket: str, prefix: str, config: S3Config, trusted: bool, ca_file: Path | None) -> CloudBackend:
    """Check the S3 settings, and build the backend."""
    region = endpoints.s3_region(config)
    if config.storage_class.strip().upper() not in ("", "STANDARD"):
        raise ValueError("location.s3Config.storageClass is not supported; remove it, and use a lifecycle rule")
    if (sse := config.sse.strip()) not in ("", "AES256", "aws:kms", "aws:kms:dsse"):
        raise ValueError("location.s3Config.sse must be AES256, aws:kms or aws:kms:dsse")
    endpoint = endpoints.s3_endpoint(config, region)
    options = _options(endpoint)
    if cas := private_cas(config.ca_cert, ca_file):
        options["client_options"]["root_certificate"] = cas
    keys = {"access_key_id": config.access_key_id.strip(), "secret_access_key": config.secret_access_key.strip()}
    if config.use_iam:
        if not trusted:
            raise ValueError(f"location.s3Config.useIam is set, but {_OWN_CREDENTIALS}; give keys in its place")
    elif all(re.fullmatch(r"[ -~]+", key) for key in keys.values()):
        options["credential_provider"] = lambda: {**keys, "token": None, "expires_at": None}
    else:
        raise ValueError("location.s3Config needs accessKeyID and secretAccessKey, in ASCII; put them in its Secret")
    if not trusted:
        _refuse_environment(r"AWS_\w*(SSE_CUSTOMER_KEY\w*|SSE_KMS_KEY_ID)")
    settings: Any = {
        "endpoint": endpoint,
        "aws_endpoint_url_s3": endpoint,
        "region": region,
        "virtual_hosted_style_request": False,
        "s3_express": False,
        "skip_signature": False,
        "disable_bulk_delete": True,
    } | ({"server_side_encryption": sse} if sse else {})
    store = S3Store(bucket, config=settings, **options)

    async def create() -> int:
        # obstore makes no buckets, but signs the request that does.
        url = await obstore.sign_async(store, "PUT", "", timedelta(minutes=5))
        where = f"<CreateBucketConfiguration><LocationConstraint>{region}</LocationConstraint>"
        body = "" if region == "us-east-1" else f"{where}</CreateBucketConfiguration>"
        tls = await asyncio.to_thread(ssl.create_default_context)
        if cas:
            tls.load_verify_locations(cadata=cas)
        return await _status("PUT", URL(url, encoded=True), data=body.encode(), ssl=tls)

    def with_checksums() -> S3Store:
        return S3Store(bucket, config=settings | {"checksum_algorithm": "SHA256"}, **options)

    credentials = "s3Config.useIam" if config.use_iam else "s3Config.accessKeyID and secretAccessKey"
    return CloudBackend(store, prefix, StoreFailures(name, credentials, endpoint), create, with_checksums)


class _ServiceAccount(msgspec.Struct):
    """The fields that we take from a Google key. The others are ignored, since they could name files and URLs."""

    type: str
    client_email: str
    private_key: str
    private_key_id: str


def _google(name: str, bucket: str, prefix: str, config: GoogleConfig, trusted: bool) -> CloudBackend:
    """Check the Google settings, and build a backend that signs its own tokens with the account key."""
    settings: Any = {"base_url": endpoints.GOOGLE_URL, "skip_signature": False}
    options, failures = _options(endpoints.GOOGLE_URL), StoreFailures(name, "googleConfig.accountKey")
    if not config.account_key.strip():
        if not trusted:
            raise ValueError(f"location.googleConfig.accountKey is missing, and {_OWN_CREDENTIALS}")
        return CloudBackend(GCSStore(bucket, config=settings, **options), prefix, failures)
    try:
        account = msgspec.json.decode(config.account_key.removeprefix("\ufeff"), type=_ServiceAccount)
        key = serialization.load_pem_private_key(account.private_key.encode(), None)
        if account.type != "service_account" or not isinstance(key, rsa.RSAPrivateKey):
            raise ValueError
    except (msgspec.DecodeError, ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError("location.googleConfig.accountKey must be a JSON key of the type service_account") from None

    def credentials() -> dict[str, Any]:
        now, life = datetime.now(UTC), timedelta(hours=1)
        claims = {
            "iss": account.client_email,
            "sub": account.client_email,
            "scope": "https://www.googleapis.com/auth/devstorage.read_write",
            "iat": int(now.timestamp()),
            "exp": int((now + life).timestamp()),
        }
        return {"token": _signed_token(claims, key, account.private_key_id), "expires_at": now + life}

    async def create() -> int:
        url = URL(f"{endpoints.GOOGLE_URL}/storage/v1/b").with_query(project=config.project_id.strip())
        headers = {"Authorization": f"Bearer {credentials()['token']}"}
        return await _status("POST", url, json={"name": bucket}, headers=headers)

    options["credential_provider"] = credentials
    store = GCSStore(bucket, config=settings, **options)
    return CloudBackend(store, prefix, failures, create if config.project_id else None)


def _signed_token(claims: Mapping[str, Any], key: rsa.RSAPrivateKey, key_id: str) -> str:
    """A JWT with these claims, signed with RS256."""

    def encoded(data: bytes) -> bytes:
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    header = {"alg": "RS256", "typ": "JWT", "kid": key_id}
    message = b".".join(encoded(msgspec.json.encode(part)) for part in (header, claims))
    return (message + b"." + encoded(key.sign(message, padding.PKCS1v15(), hashes.SHA256()))).decode()


def _azure(name: str, container: str, prefix: str, config: AzureConfig, trusted: bool) -> CloudBackend:
    """Check the Azure settings, and build the backend."""
    account, key = config.storage_account_name.strip(), config.storage_account_key.strip()
    endpoint = endpoints.azure_endpoint(config)
    options = _options(endpoint)
    if key:
        try:
            base64.b64decode(key, validate=True)
        except ValueError:
            raise ValueError("location.azureConfig.storageAccountKey is not base64; copy it again") from None
        options["credential_provider"] = lambda: {"access_key": key, "expires_at": None}
    elif not trusted:
        raise ValueError(f"location.azureConfig.storageAccountKey is missing, and {_OWN_CREDENTIALS}")
    if not trusted:
        _refuse_environment(r"AZURE_\w*ENCRYPTION_KEY")
    settings: Any = {"account_name": account, "endpoint": endpoint, "use_emulator": False, "skip_signature": False}
    failures = StoreFailures(name, "azureConfig.storageAccountName and storageAccountKey")
    return CloudBackend(AzureStore(container, config=settings, **options), prefix, failures)


def _refuse_environment(pattern: str) -> None:
    """Raise ValueError if an environment variable matches. obstore would send it to a tenant's server."""
    for variable in os.environ:
        if re.fullmatch(pattern, variable, re.IGNORECASE):
            raise ValueError(f"the controller has ${variable}, and {_OWN_CREDENTIALS}; have it unset")


def _options(endpoint: str) -> dict[str, Any]:
    """obstore's time-outs and retry settings."""
    return {
        "client_options": {
            "allow_http": endpoint.startswith("http:"),
            "connect_timeout": timedelta(seconds=10),
            "read_timeout": _READ_TIMEOUT,
            "timeout": timedelta(minutes=10),
        },
        # Few retries, since the reconciler retries too.
        "retry_config": {
            "max_retries": 2,
            "retry_timeout": _READ_TIMEOUT,
            "backoff": {"init_backoff": timedelta(seconds=0.1), "max_backoff": timedelta(seconds=2), "base": 2},
        },
    }


async def _status(method: str, url: URL, **options: Any) -> int:
    """Send one HTTP request, following no redirect, and return its status code."""
    timeout = aiohttp.ClientTimeout(_READ_TIMEOUT.total_seconds())
    async with (
        aiohttp.ClientSession(timeout=timeout, trust_env=False) as session,
        session.request(method, url, allow_redirects=False, **options) as response,
    ):
        return response.status
