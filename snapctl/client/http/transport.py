"""HTTP to the API server: deadlines, retries, and the replacing of connections that went silent."""

import asyncio
import re
import socket
import time
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode, urlsplit
from weakref import WeakSet

import aiohttp
import structlog
from aiohttp.abc import ResolveResult
from aiohttp.connector import Connection
from cachetools import TTLCache
from yarl import URL

from snapctl.client.auth.config import Config
from snapctl.client.auth.credentials import Auth, Credentials
from snapctl.client.http.api_errors import api_error
from snapctl.client.http.metrics import RestMetrics
from snapctl.client.http.observing import observed
from snapctl.client.http.streaming import BodyReader
from snapctl.errors import UnreachableError
from snapctl.telemetry import pass_log, spans
from snapctl.version import version
from workqueue import RateLimiter

JSON = "application/json"
_MAX_ATTEMPTS = 10
_READ_ATTEMPTS = 3
# A server that trickles its answer is not silent, but must end some time too.
_DEADLINES_PER_REQUEST = 10
_NETWORK_ERRORS = (aiohttp.ClientError, OSError)
_SECRETS = re.compile(r"/api/v1(/namespaces/[^/]+)?/secrets\b")

Fence = Callable[[], None]
"""A check before each write, which raises if this replica may no longer be the leader."""

# aiohttp hands the connector nothing of ours, so a request's fence reaches it through the task's context.
_current_fence = ContextVar[Fence | None]("fence", default=None)

_log = structlog.get_logger()


@dataclass(slots=True)
class Request:
    """One HTTP request to the API server. `action` describes it in errors, as in "get Pod shop/web"."""

    method: str
    path: str
    action: str
    params: Mapping[str, str] | None = None
    body: bytes | None = None
    content_type: str = JSON
    accept: str = JSON
    fence: Fence | None = None


@dataclass(slots=True, eq=False)
class _Pool:
    """An aiohttp session, with the TLS context that it was opened with and the number of requests that use it."""

    session: aiohttp.ClientSession
    tls: object
    users: int = 0


async def _send_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """An aiohttp middleware that stops it from resending a request, even a write, when the connection breaks."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError):
        raise aiohttp.ClientConnectionResetError from None


class _TimedResolver(aiohttp.ThreadedResolver):
    """A DNS resolver that records how long each look-up takes."""

    def __init__(self, metrics: RestMetrics) -> None:
        super().__init__()
        self._metrics = metrics

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        with self._metrics.dns.labels(host).time():
            return await super().resolve(host, port, family)


class _FencedConnector(aiohttp.TCPConnector):
    """A connector that calls a write's fence once it has a connection, so that no wait follows the check."""

    async def connect(self, req: aiohttp.ClientRequest, *args: Any, **kwargs: Any) -> Connection:
        connection = await super().connect(req, *args, **kwargs)
        if req.method != "GET" and (fence := _current_fence.get()) is not None:
            try:
                fence()
            except BaseException:
                connection.release()
                raise
        return connection


class Transport:
    """Sends requests to the API server over a pool of connections, with credentials, retries and deadlines.

    If any connection is silent for `deadline` seconds, the whole pool is replaced.
    """

    def __init__(
        self,
        config: Config,
        credentials: Credentials,
        *,
        deadline: float,
        limiter: RateLimiter | None = None,
        metrics: RestMetrics | None = None,
    ) -> None:
        self.config = config
        self.credentials = credentials
        self.deadline = deadline
        self.limiter = limiter
        self._metrics = metrics or RestMetrics(None)
        self._host = urlsplit(config.server).netloc.rpartition("@")[2]
        self._socks = (config.proxy_url or "").startswith("socks5")
        self._pool: _Pool | None = None
        self._pools: set[_Pool] = set()  # with the retired ones that are still in use
        self._responses: WeakSet[aiohttp.ClientResponse] = WeakSet()
        self._closed = False
        self._warned: TTLCache[str, bool] = TTLCache(maxsize=256, ttl=3600)
        self._connect_timeout = aiohttp.ClientTimeout(connect=min(deadline, 10))
        self._read_timeout = aiohttp.ClientTimeout(connect=min(deadline, 10), sock_read=deadline)

    async def send(self, request: Request) -> bytes:
        """Send a request, and return the body of the answer. Raises `ApiError` or `UnreachableError`."""
        if self.limiter is not None:
            delay = self.limiter.when(None)
            self._metrics.throttled.labels(request.method, self._host).observe(delay)
            await asyncio.sleep(delay)
        started = time.monotonic()
        _, _, body = await self._exchange(request, stream=False)
        duration, sent, received = self._metrics.histograms(request.method, self._host)
        duration.observe(time.monotonic() - started)
        sent.observe(len(request.body or b""))
        received.observe(len(body))
        return body

    async def stream(self, request: Request) -> AsyncGenerator[bytes, None]:
        """Send a request, and yield an empty chunk once the server has answered, then the body as it arrives."""
        pool, response, _ = await self._exchange(request, stream=True)
        try:
            async with aclosing(BodyReader(response, self.deadline).chunks()) as chunks:
                async for chunk in chunks:
                    yield chunk
        except _NETWORK_ERRORS as error:
            if isinstance(error, TimeoutError):
                self._retire(pool)
            raise self._unreachable(error) from None
        finally:
            response.release()
            await self._leave(pool)

    async def close(self) -> None:
        self._closed = True
        self._pool = None
        # Closing a session also stops its timers, so whoever reads a body would wait for ever.
        for response in list(self._responses):
            response.close()
        while self._pools:
            await self._pools.pop().session.close()

    async def _exchange(self, request: Request, *, stream: bool) -> tuple[_Pool, aiohttp.ClientResponse, bytes]:
        """Send a request until it succeeds or may not be retried. For a stream, the caller must `_leave` the pool."""
        if spans.tracer is None and not pass_log.is_on:
            return await self._with_retries(request, stream)
        with observed(self.config.server, request.method, request.path, request.action) as succeeded:
            pool, response, body = await self._with_retries(request, stream)
            succeeded(response.status)
            return pool, response, body

    async def _with_retries(self, request: Request, stream: bool) -> tuple[_Pool, aiohttp.ClientResponse, bytes]:
        give_up_at = time.monotonic() + self.deadline
        auth = await self.credentials.current()
        renewed = False
        attempt = 0
        while True:
            attempt += 1
            try:
                pool, response, body = await self._attempt(request, auth, stream)
            except self._network_errors as error:
                self._metrics.requests("<error>", request.method, self._host).inc()
                # Only a read is safe to send again: a write may have happened.
                cut = not isinstance(error, TimeoutError | aiohttp.ClientConnectorError)
                if not (cut and request.method == "GET" and attempt < _READ_ATTEMPTS):
                    raise self._unreachable(error) from None
                code, wait = "<error>", 0.0
            else:
                code = str(response.status)
                self._metrics.requests(code, request.method, self._host).inc()
                if response.status < 300:
                    if "Warning" in response.headers and not _SECRETS.match(request.path):
                        self._pass_on_warnings(response, request)
                    return pool, response, body
                wait = _retry_after(request, response)
                if response.status == 401 and not renewed:
                    self.credentials.reject(auth)
                    if renewed := await self.credentials.current() is not auth:
                        wait = 0.0
                if attempt >= _MAX_ATTEMPTS or time.monotonic() + wait > give_up_at:
                    raise api_error(request.action, response.status, body, secret=bool(_SECRETS.match(request.path)))
            self._metrics.retries.labels(code, request.method, self._host).inc()
            await asyncio.sleep(wait)
            auth = await self.credentials.current()

    async def _attempt(self, request: Request, auth: Auth, stream: bool) -> tuple[_Pool, aiohttp.ClientResponse, bytes]:
        """Send a request once, within the deadline."""
        pool = await self._enter(auth)
        streaming = False
        try:
            # aiohttp's read timeout begins once the body is sent, which on a dead connection may be never.
            async with asyncio.timeout(self.deadline * (1 if request.body or stream else _DEADLINES_PER_REQUEST)):
                response = await self._open(pool.session, request, auth, stream)
                self._responses.add(response)
                streaming = stream and response.status < 300
                return pool, response, b"" if streaming else await response.read()
        except TimeoutError:
            self._retire(pool)
            raise
        finally:
            if not streaming:
                await self._leave(pool)

    async def _open(
        self, session: aiohttp.ClientSession, request: Request, auth: Auth, stream: bool
    ) -> aiohttp.ClientResponse:
        query = f"?{urlencode(request.params)}" if request.params else ""
        headers = [("Accept", request.accept), *auth.headers]
        if spans.tracer is not None:
            headers += spans.headers()
        if request.body is not None:
            headers.append(("Content-Type", request.content_type))
        if request.method != "GET":
            _current_fence.set(request.fence)
        return await session.request(
            request.method,
            URL(f"{self.config.server}{request.path}{query}", encoded=True),
            data=request.body,
            headers=headers,
            ssl=auth.ssl or True,
            server_hostname=self.config.tls_server_name,
            proxy=None if self._socks else self.config.proxy_url,
            timeout=self._connect_timeout if request.body or stream else self._read_timeout,
            allow_redirects=False,
        )

    @property
    def _network_errors(self) -> tuple[type[Exception], ...]:
        if not self._socks:
            return _NETWORK_ERRORS
        from aiohttp_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError

        return (*_NETWORK_ERRORS, ProxyConnectionError, ProxyError, ProxyTimeoutError)

    async def _enter(self, auth: Auth) -> _Pool:
        """Return the current pool, opening one if need be, and count the caller among its users."""
        while (old := self._pool) is not None and old.tls is not auth.ssl:
            self._retire(old)  # its connections hold the old certificate
            await self._close_if_unused(old)
        if self._closed:
            raise RuntimeError("the client is closed; use it inside its async with")
        if self._pool is None:
            session = aiohttp.ClientSession(
                connector=self._connector(),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={
                    "User-Agent": f"snapctl/{version()}",
                    "Accept-Encoding": "identity" if self.config.disable_compression else "gzip",
                },
                middlewares=(_send_once,),
            )
            self._pool = _Pool(session, auth.ssl)
            self._pools.add(self._pool)
        self._pool.users += 1
        return self._pool

    async def _leave(self, pool: _Pool) -> None:
        """Stop counting the caller among a pool's users, and close a retired pool after its last one."""
        pool.users -= 1
        if pool is not self._pool:
            await self._close_if_unused(pool)

    def _retire(self, pool: _Pool) -> None:
        """Stop using a pool for new requests. Those under way go on, since a cut write's outcome is unknown."""
        if pool is self._pool:
            self._pool = None

    async def _close_if_unused(self, pool: _Pool) -> None:
        if not pool.users:
            self._pools.discard(pool)
            await pool.session.close()

    def _connector(self) -> aiohttp.BaseConnector:
        # No limit on the pool: each watch holds a connection, and a request must never queue behind them.
        if self._socks:
            from aiohttp_socks import ProxyConnector

            proxied: Any = type("FencedProxyConnector", (_FencedConnector, ProxyConnector), {})
            connector: _FencedConnector = proxied.from_url(self.config.proxy_url, rdns=True, limit=0)
        else:
            connector = _FencedConnector(limit=0, resolver=_TimedResolver(self._metrics))
        return connector

    def _unreachable(self, error: Exception) -> UnreachableError:
        """The error for a network failure, with its likely fix."""
        fix = "check that it is running, and the server address in the kubeconfig"
        if isinstance(error, TimeoutError):
            cause = "no answer in time"
        elif isinstance(error, aiohttp.ClientConnectorCertificateError):
            cause = getattr(error.certificate_error, "verify_message", "its certificate is not trusted")
            fix = "check certificate-authority and tls-server-name in the kubeconfig"
        elif isinstance(error, aiohttp.ClientConnectorError):
            refused = isinstance(error.os_error, ConnectionRefusedError)
            cause = "connection refused" if refused else error.os_error.strerror or "no connection"
        elif isinstance(error, aiohttp.ClientHttpProxyError):
            cause, fix = f"the proxy answered {error.status}", "check proxy-url and the proxy variables"
        else:
            # Not the error's own text, which may hold the request's headers.
            cause = f"the connection broke ({type(error).__name__})"
        return UnreachableError(f"cannot reach the API server at {self._host}: {cause}; {fix}")

    def _pass_on_warnings(self, response: aiohttp.ClientResponse, request: Request) -> None:
        """Log the Warning headers of an answer, each at most once an hour."""
        for header in response.headers.getall("Warning"):
            if header not in self._warned:
                self._warned[header] = True
                text = header.removeprefix("299 - ").removeprefix('"').removesuffix('"').replace('\\"', '"')
                _log.warning(f"the API server warns: {text}", action=request.action)


def _retry_after(request: Request, response: aiohttp.ClientResponse) -> float:
    """The seconds to wait before a retry, or infinity if the server asks for none or it would be unsafe.

    Only 429 and 503 say that a write was not carried out.
    """
    seconds = response.headers.get("Retry-After", "")
    safe = response.status in (429, 503) or (response.status >= 500 and request.method == "GET")
    return float(seconds) if safe and seconds.isascii() and seconds.isdecimal() else float("inf")
