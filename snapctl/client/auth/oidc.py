"""The `oidc` auth-provider: trade the refresh token for an ID token, and store both for kubectl.

kubernetes-asyncio's requestor is not used, because without a CA file it does not verify the issuer.
"""

import asyncio
import base64
import json
import os
import re
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote_plus

import aiohttp
import msgspec
import structlog

from snapctl.client.auth.config import Issued, OidcProvider, read_text, split_url
from snapctl.client.auth.kubeconfig import stored_oidc_tokens
from snapctl.client.auth.tls import client_context, read_pem
from snapctl.errors import ConfigError

DEADLINE = 30.0
MIN_LIFETIME = 10.0

log = structlog.get_logger(__name__)


class _Claims(msgspec.Struct):
    """The part of an ID token that says when it expires."""

    exp: float


class _Discovery(msgspec.Struct):
    """An issuer's OpenID configuration."""

    token_endpoint: str


class _Grant(msgspec.Struct):
    """An issuer's answer to a refresh."""

    id_token: str
    refresh_token: str | None = None


class OidcSession:
    """One user's OIDC tokens, which it refreshes at the issuer and keeps in step with the kubeconfig."""

    def __init__(self, provider: OidcProvider, origin: str) -> None:
        self._provider = provider
        self._origin = origin
        self._stored = ("", "")
        self._id_token = self._refresh_token = self._handed_out = ""

    async def issue(self) -> Issued:
        """Return an ID token. Being asked again means that the last one is expiring or was refused."""
        stored = await asyncio.to_thread(stored_oidc_tokens, self._provider)
        if stored != self._stored:  # kubectl or a new login got there first, and our refresh token is spent
            self._stored = self._id_token, self._refresh_token = stored
        remaining = _expiry(self._id_token) - time.time()
        if self._refresh_token and (remaining < MIN_LIFETIME or self._id_token == self._handed_out):
            grant = await self._refresh()
            self._id_token, self._refresh_token = grant.id_token, grant.refresh_token or self._refresh_token
            self._store()
        elif remaining <= 0:
            raise ConfigError(f"{self._origin}: no valid id-token and no refresh-token; log in again")
        self._handed_out = self._id_token
        return Issued(token=self._id_token, expires=_expiry(self._id_token))

    async def _refresh(self) -> _Grant:
        """Trade the refresh token for new tokens at the issuer."""
        provider = self._provider
        ca = read_pem(provider.ca, f"the issuer's certificate authority of {self._origin} at")
        context = client_context(ca, f"{self._origin} (oidc)")
        connector, proxy = None, provider.proxy_url
        if proxy and proxy.startswith("socks5:"):
            from aiohttp_socks import ProxyConnector

            connector, proxy = ProxyConnector.from_url(proxy, rdns=True), None
        try:
            async with (
                asyncio.timeout(DEADLINE),
                aiohttp.ClientSession(connector=connector, proxy=proxy) as session,
            ):
                discovery = f"{provider.issuer}/.well-known/openid-configuration"
                async with session.get(discovery, ssl=context, raise_for_status=True) as response:
                    endpoint = msgspec.json.decode(await response.read(), type=_Discovery).token_endpoint
                if split_url(endpoint, ("https", provider.issuer.partition(":")[0])) is None:
                    raise ValueError
                # Issuers differ in where they want the client's credentials.
                for headers, form in self._client_authentications():
                    form |= {"grant_type": "refresh_token", "refresh_token": self._refresh_token}
                    async with session.post(
                        endpoint, data=form, headers=headers, ssl=context, allow_redirects=False
                    ) as response:
                        if response.status == 200:
                            return msgspec.json.decode(await response.read(), type=_Grant)
                fix = "log in again" if response.status < 500 else "try again later"
                problem = f"refused the refresh-token (HTTP {response.status}); {fix}"
        except aiohttp.ClientSSLError:
            problem = "has a certificate that is not trusted; set idp-certificate-authority"
        except (ValueError, aiohttp.ClientResponseError):
            problem = "gave no secure token endpoint or no id_token; check idp-issuer-url, then log in again"
        except Exception as error:  # the SOCKS library's errors have no common base
            problem = f"cannot be reached ({type(error).__name__}); check idp-issuer-url and the network"
        raise ConfigError(f"{self._origin}: the OIDC issuer {problem}")

    def _client_authentications(self) -> list[tuple[dict[str, str], dict[str, str]]]:
        client, secret = self._provider.client_id, self._provider.client_secret
        basic = base64.b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode()).decode()
        in_form = {"client_id": client, "client_secret": secret} if secret else {"client_id": client}
        return [({"Authorization": f"Basic {basic}"}, {}), ({}, in_form)]

    def _store(self) -> None:
        """Save the new tokens in the kubeconfig. Many issuers accept a refresh token once, so kubectl needs them."""
        path = self._provider.kubeconfig
        lock = Path(f"{path}.lock")  # kubectl's own
        try:
            lock.touch(exist_ok=False)
            try:
                text = read_text(path, "the kubeconfig")
                text = _replace_value(text, "id-token", self._stored[0], self._id_token)
                text = _replace_value(text, "refresh-token", self._stored[1], self._refresh_token)
                _replace_file(path.resolve(), text)
            finally:
                lock.unlink()
            self._stored = stored_oidc_tokens(self._provider)
        except (OSError, ConfigError) as error:
            log.warning("renewed OIDC tokens are not saved; kubectl may need a new login", error=str(error))


def _expiry(id_token: str) -> float:
    """When an ID token expires, read without verifying it. One that we cannot read counts as expired."""
    with suppress(ValueError, IndexError):
        return msgspec.json.decode(base64.urlsafe_b64decode(id_token.split(".")[1] + "=="), type=_Claims).exp
    return 0.0


def _replace_value(text: str, key: str, old: str, new: str) -> str:
    """Replace one value in a kubeconfig's text, so that its comments and layout survive."""
    if not old:
        return text
    pattern = rf"""({key}["']?\s*:\s*)(?:[>|]-?\s+)?(["']?){re.escape(old)}\2(?=[\s,}}]|$)"""
    return re.sub(pattern, lambda match: match[1] + json.dumps(new), text)


def _replace_file(path: Path, text: str) -> None:
    """Replace a file's content atomically, keeping its mode and owner."""
    status = path.stat()
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(descriptor)
        os.chmod(draft, status.st_mode)
        if os.stat(draft).st_uid != status.st_uid:  # under sudo, the file stays its owner's
            os.chown(draft, status.st_uid, status.st_gid)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
