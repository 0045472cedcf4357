"""Keep the headers and the TLS context of a request current as tokens and certificates rotate."""

import asyncio
import base64
import math
import ssl as ssl_module
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from time import time

import structlog

from snapctl.client.auth.config import Config, ExecPlugin, Issued, OidcProvider, read_text
from snapctl.client.auth.exec_plugin import run_plugin
from snapctl.client.auth.oidc import OidcSession
from snapctl.client.auth.tls import client_context, present_certificate, read_pem
from snapctl.errors import ConfigError

FILE_INTERVAL = 60.0
RETRY_INTERVAL = 1.0
MAX_HEAD_START = 10.0

log = structlog.get_logger(__name__)


@dataclass(frozen=True, eq=False)
class Auth:
    """The headers and the TLS context that authenticate a request."""

    headers: tuple[tuple[str, str], ...] = field(repr=False)
    ssl: ssl_module.SSLContext | None


class Credentials:
    """Provides the current `Auth` for a user, reading files again and renewing tokens as they expire.

    It returns the same `Auth`, and the same TLS context, until something in them changes. Times are on the
    wall clock: expiries are given on it, and it keeps running while a laptop sleeps.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._auth: Auth | None = None
        self._tls_inputs: tuple[bytes | None, ...] = ()
        self._file_token = config.user.token
        self._due = -math.inf  # until then, `_auth` needs no thought
        self._issue = self._issuer()
        self._issued = Issued()
        self._renew_at = self._usable_until = -math.inf if self._issue else math.inf
        self._renewal: asyncio.Task[None] | None = None
        self._failure = ""
        self._rejected = False
        self._ignore_rejections_until = -math.inf
        if config.server.startswith("http://"):
            # Like kubectl, never send a secret in the clear.
            self._auth, self._due = Auth(config.user.impersonation, None), math.inf

    async def current(self) -> Auth:
        """The `Auth` to use now. It waits for a renewal only if the old credentials are no longer usable."""
        if time() < self._due and self._auth is not None:
            return self._auth
        if self._issue and self._renewal is None and time() >= self._renew_at:
            self._renewal = asyncio.create_task(self._renew(self._issue), name="renew credentials")
        if time() >= self._usable_until:
            if self._renewal is not None:
                # One caller's deadline must not stop the run that the others are waiting for.
                await asyncio.shield(self._renewal)
            if self._failure:
                raise ConfigError(self._failure)
        if time() < self._due and self._auth is not None:  # another waiter has assembled it
            return self._auth
        return self._reload()

    def reject(self, auth: Auth) -> None:
        """Report a 401. The next `current` reads the files again and reruns the plugin."""
        if auth is not self._auth or auth.ssl is None:
            return
        self._due = -math.inf
        if self._issue and time() >= self._ignore_rejections_until:
            self._rejected = True
            self._renew_at = self._usable_until = -math.inf

    async def close(self) -> None:
        """Stop a plugin that is still running."""
        if self._renewal is not None:
            self._renewal.cancel()
            await asyncio.wait([self._renewal])
            self._renewal = None

    def _issuer(self) -> Callable[[], Awaitable[Issued]] | None:
        """The function that fetches new credentials, or None if the user's are static."""
        user = self._config.user
        match user.provider:
            case ExecPlugin() as plugin:
                return lambda: run_plugin(plugin, self._read_ca() if plugin.cluster_info else None, user.origin)
            case OidcProvider() as provider:
                return OidcSession(provider, user.origin).issue
        return None

    async def _renew(self, issue: Callable[[], Awaitable[Issued]]) -> None:
        try:
            issued = await issue()
            self._assemble(issued)
        except ConfigError as error:
            self._failure = str(error)
            self._renew_at = self._ignore_rejections_until = time() + RETRY_INTERVAL
            if time() < self._usable_until:
                log.warning("cannot renew the credentials yet", error=self._failure)
        else:
            self._schedule(issued)
            self._issued, self._failure, self._rejected = issued, "", False
        finally:
            self._renewal = None
            self._due = -math.inf

    def _schedule(self, issued: Issued) -> None:
        """Set the time of the next renewal: a little early, so that no request arrives with an expired token."""
        now = time()
        head_start = min(MAX_HEAD_START, (issued.expires - now) / 4)
        if issued == self._issued:  # the plugin has its own cache: asking early gains nothing
            head_start = 0
        self._renew_at = max(issued.expires - head_start, now + RETRY_INTERVAL)
        self._usable_until = max(issued.expires - head_start / 2, self._renew_at)
        if self._rejected:  # if the server refuses these as well, a run for each request would not help
            self._ignore_rejections_until = now + RETRY_INTERVAL

    def _reload(self) -> Auth:
        """Read the token and certificate files again, and keep the earlier credentials if that fails."""
        interval = FILE_INTERVAL
        try:
            auth = self._assemble(self._issued)
        except ConfigError as error:
            if self._auth is None:
                raise
            # A rotation may be half done: the new certificate written, its key not yet.
            log.warning("keeping the credentials read earlier", error=str(error))
            auth, interval = self._auth, FILE_INTERVAL / 6
        self._due = min(time() + interval, self._usable_until if self._renewal else self._renew_at)
        if self._failure:
            self._due = min(self._due, self._usable_until)
        return auth

    def _assemble(self, issued: Issued) -> Auth:
        """Build the `Auth` from the user's files and from `issued`. An unchanged one is kept."""
        headers = self._authorization(issued) + self._config.user.impersonation
        context = self._tls_context(issued)
        if self._auth is None or (headers, context) != (self._auth.headers, self._auth.ssl):
            self._auth = Auth(headers, context)
        return self._auth

    def _authorization(self, issued: Issued) -> tuple[tuple[str, str], ...]:
        user = self._config.user
        if user.basic:
            return (("Authorization", "Basic " + base64.b64encode(":".join(user.basic).encode()).decode()),)
        token = issued.token or self._static_token()
        if not (token.isascii() and token.isprintable()):
            raise ConfigError(f"{user.origin}: the token has a line break or a stray character; copy it again")
        return (("Authorization", f"Bearer {token}"),) if token else ()

    def _static_token(self) -> str:
        user = self._config.user
        if user.token_file is not None:
            try:
                token = read_text(user.token_file, f"the tokenFile of {user.origin} at").strip()
                if not token:
                    raise ConfigError(f"{user.origin}: {str(user.token_file)!r} is empty; put a token in it")
                self._file_token = token
            except ConfigError as error:
                if not self._file_token:
                    raise
                log.warning("keeping the token read earlier", error=str(error))
        return self._file_token

    def _read_ca(self) -> bytes | None:
        return read_pem(self._config.ca, f"the certificate-authority of {self._config.origin} at")

    def _tls_context(self, issued: Issued) -> ssl_module.SSLContext | None:
        config, user = self._config, self._config.user
        ca = self._read_ca()
        certificate = issued.certificate or read_pem(user.certificate, f"the client-certificate of {user.origin} at")
        key = issued.key or read_pem(user.key, f"the client-key of {user.origin} at")
        if self._auth is not None and (ca, certificate, key) == self._tls_inputs:
            return self._auth.ssl
        context = client_context(ca, config.origin, insecure=config.insecure, server_name=config.tls_server_name)
        if certificate is not None:
            present_certificate(context, certificate, key or b"", user.origin)
        self._tls_inputs = (ca, certificate, key)
        return context
