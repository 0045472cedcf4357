"""The address of a location's server, and the limit on those that tenants may name. A wrong one raises ValueError."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from yarl import URL

from snapctl_controllers.api.locations import AzureConfig, Location, S3Config

GOOGLE_URL = "https://storage.googleapis.com"
AZURE_URLS = {
    "azurepubliccloud": "https://{account}.blob.core.windows.net",
    "azurechinacloud": "https://{account}.blob.core.chinacloudapi.cn",
    "azureusgovernmentcloud": "https://{account}.blob.core.usgovcloudapi.net",
}


def s3_region(config: S3Config) -> str:
    region = config.region.strip() or "us-east-1"
    if not re.fullmatch(r"[\w-]{1,64}", region, re.ASCII):
        raise ValueError("location.s3Config.region must be a name such as us-east-1")
    return region


def s3_endpoint(config: S3Config, region: str) -> str:
    """The URL of the S3 server.

    The setting may be only a host and a port: with a path or a query, a tenant could have any URL fetched.
    """
    text = config.endpoint.strip().lower().rstrip("/") or "s3.amazonaws.com"
    label = r"[a-z0-9]([a-z0-9_-]{0,61}[a-z0-9])?"
    found = re.fullmatch(rf"(?:(https?)://)?(?P<host>({label}(\.{label})*\.?|\[[0-9a-f:]+\])(:\d+)?)", text, re.ASCII)
    try:
        if found is None or not URL(f"http://{found['host']}").port:
            raise ValueError
    except ValueError:
        raise ValueError("location.s3Config.endpoint must be a host, or host:port, with no path") from None
    host = found["host"]
    if host == "s3.amazonaws.com":
        host = f"s3.{region}.amazonaws.com{'.cn' if region.startswith('cn-') else ''}"
    return f"{found[1] or ('http' if config.disable_ssl else 'https')}://{host}"


def azure_endpoint(config: AzureConfig) -> str:
    account = config.storage_account_name.strip()
    if not re.fullmatch(r"[a-z0-9]{3,24}", account):
        raise ValueError("location.azureConfig.storageAccountName must be 3 to 24 lower-case letters and digits")
    url = AZURE_URLS.get(config.environment.strip().lower() or "azurepubliccloud")
    if url is None:
        raise ValueError(
            "location.azureConfig.environment must be AzurePublicCloud, AzureChinaCloud or AzureUSGovernmentCloud"
        )
    return url.format(account=account)


def parse_allowed(text: str) -> tuple[str, ...] | None:
    """Parse --tenant-endpoints into patterns of HOST or HOST:PORT. None means any, and no pattern means none."""
    entries = [re.sub(r"^https?://", "", each.strip().lower()).rstrip("/") for each in text.split(",") if each.strip()]
    for each in entries:
        if not re.fullmatch(r"([a-z0-9_.*-]+|\[[0-9a-f:]+\])(:(\d+|\*))?", each):
            raise ValueError(f"{each!r} is no endpoint; write HOST or HOST:PORT, with * for any text, or none")
    return tuple(each for each in entries if each != "none") if entries else None


def check_allowed(settings: Location, allowed: Sequence[str]) -> None:
    """Raise ValueError unless the location's server is allowed. An entry without a port allows the usual ones."""
    if settings.type == "filesystem":
        return
    if settings.type == "s3":
        config = settings.s3_config or S3Config()
        url = URL(s3_endpoint(config, s3_region(config)))
    else:
        url = URL(GOOGLE_URL if settings.type == "google" else azure_endpoint(settings.azure_config or AzureConfig()))
    host = url.host_subcomponent or ""
    for entry in allowed:
        pattern, _, port = entry.rpartition(":") if re.search(r":(\d+|\*)$", entry) else (entry, "", "")
        is_port_allowed = port in ("*", str(url.port)) if port else url.port in (80, 443)
        if is_port_allowed and (host == pattern or (not pattern.startswith("[") and fnmatchcase(host, pattern))):
            return
    raise ValueError(
        f"its endpoint {host}:{url.port} is not allowed outside the admin namespace; "
        "ask an administrator, who sets --tenant-endpoints"
    )
