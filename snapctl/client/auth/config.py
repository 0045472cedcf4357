"""The settings for reaching a cluster and logging in to it. What may hold a secret stays out of reprs."""

import codecs
import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from snapctl.errors import ConfigError

MAX_FILE_BYTES = 8 * 2**20

Pem = bytes | Path
"""Certificates or a key, given inline or as a file that may be replaced while we run."""


@dataclass(frozen=True)
class ExecPlugin:
    """A kubeconfig's `exec` entry: a program that prints credentials."""

    command: str
    api_version: str
    args: tuple[str, ...] = field(default=(), repr=False)
    env: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    interactive_mode: str = "Never"
    install_hint: str = ""
    cluster_info: Mapping[str, object] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class OidcProvider:
    """A kubeconfig's `oidc` auth-provider. Its tokens stay in the file, because kubectl renews them there too."""

    kubeconfig: Path
    user: str
    issuer: str
    client_id: str
    client_secret: str = field(default="", repr=False)
    ca: Pem | None = field(default=None, repr=False)
    proxy_url: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class User:
    """A kubeconfig's user: its credentials or their provider, and whom it impersonates."""

    origin: str = "the user"  # how an error names this entry
    token: str = field(default="", repr=False)
    token_file: Path | None = None
    basic: tuple[str, str] | None = field(default=None, repr=False)
    certificate: Pem | None = field(default=None, repr=False)
    key: Pem | None = field(default=None, repr=False)
    provider: ExecPlugin | OidcProvider | None = None
    impersonation: tuple[tuple[str, str], ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class Config:
    """All that is needed to connect to one cluster: its address, its TLS settings and the user."""

    server: str
    namespace: str = "default"
    tls_server_name: str | None = None
    proxy_url: str | None = field(default=None, repr=False)
    disable_compression: bool = False
    ca: Pem | None = field(default=None, repr=False)
    insecure: bool = False
    user: User = User()
    origin: str = "the cluster"  # how an error names this entry


@dataclass(frozen=True)
class Issued:
    """The credentials that an exec plugin or an OIDC issuer handed out, and when they expire."""

    token: str = field(default="", repr=False)
    certificate: bytes | None = field(default=None, repr=False)
    key: bytes | None = field(default=None, repr=False)
    expires: float = float("inf")  # seconds since the epoch


def read_text(path: Path, what: str) -> str:
    """Read a small file in whichever encoding an editor or a shell's redirect gave it."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else "not a valid path"
    else:
        if len(data) <= MAX_FILE_BYTES:
            return _decode(data)
        reason = f"larger than {MAX_FILE_BYTES >> 20} MiB"
    # A key pasted where its path belongs must not be echoed.
    shown = repr(str(path)) if len(str(path)) < 200 and str(path).isprintable() else "(not shown)"
    raise ConfigError(f"cannot read {what} {shown}: {reason}; check the path and its permissions")


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def split_url(url: str, schemes: tuple[str, ...]) -> SplitResult | None:
    """The parts of a URL, or None unless it has one of the schemes, a host and a usable port."""
    if not url.isprintable() or " " in url:
        return None
    try:
        parts = urlsplit(url)
        usable = parts.scheme in schemes and parts.hostname and parts.hostname.encode("idna") and parts.port != 0
    except ValueError:
        return None
    return parts if usable else None


def parse_proxy(url: str, what: str) -> str:
    """Check a proxy's URL, and return it in normal form. `what` names the setting in the error."""
    parts = split_url(url.strip(), ("http", "https", "socks5", "socks5h"))
    if parts is None:
        raise ConfigError(f"{what} is not a proxy's URL; write it as http://, https:// or socks5://host:port")
    if parts.scheme.startswith("socks5"):  # the proxy resolves names under either spelling
        return f"socks5://{parts.netloc}" if parts.port else f"socks5://{parts.netloc.rstrip(':')}:1080"
    return f"{parts.scheme}://{parts.netloc}"


def proxy_from_environment(url: str, environ: Mapping[str, str]) -> str | None:
    """The proxy for `url` from $HTTPS_PROXY, $HTTP_PROXY and $NO_PROXY by Go's rules, or None.

    The standard library's rules know no CIDRs, and would send loopback through the proxy.
    """
    target = urlsplit(url)
    variable = f"{target.scheme.upper()}_PROXY"
    proxy = environ.get(variable) or environ.get(variable.lower())
    if not proxy:
        return None
    host = target.hostname or ""
    port = target.port or (443 if target.scheme == "https" else 80)
    address = _address(host)
    if host == "localhost" or (address is not None and address.is_loopback):
        return None
    exemptions = environ.get("NO_PROXY") or environ.get("no_proxy") or ""
    if any(_exempts(rule.strip(), host, port) for rule in exemptions.lower().split(",")):
        return None
    return parse_proxy(proxy if "://" in proxy else f"http://{proxy}", f"${variable}")


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _exempts(rule: str, host: str, port: int) -> bool:
    """Whether one entry of $NO_PROXY matches a host and port."""
    if rule == "*":
        return True
    address = _address(host)
    if "/" in rule:
        try:
            return address is not None and address in ipaddress.ip_network(rule, strict=False)
        except ValueError:
            return False
    if _address(rule) is None:
        rule = rule.removesuffix(f":{port}").strip("[]")
    if address is not None:
        return address == _address(rule)
    if rule.startswith((".", "*.")):
        return host.endswith(rule.removeprefix("*"))
    return bool(rule) and (host == rule or host.endswith(f".{rule}"))
