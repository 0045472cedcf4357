"""HTTP to the API server: deadlines, retries, and the replacing of connections that went silent."""

import asyncio
import re
import ssl
import time
from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing
from urllib.parse import urlsplit

import aiohttp
import structlog
from cachetools import TTLCache

from snapctl.client.auth.config import Config
from snapctl.client.auth.credentials import Auth, Credentials
from snapctl.client.http.api_errors import api_error
from snapctl.client.http.messages import Answer, ConnectError, Request
from snapctl.client.http.metrics import RestMetrics
from snapctl.client.http.observing import observed
from snapctl.client.http.pool import Pool
from snapctl.client.http.streaming import BodyReader
from snapctl.errors import UnreachableError
from snapctl.telemetry import pass_log, spans
from workqueue import RateLimiter

_MAX_ATTEMPTS = 10
_READ_ATTEMPTS = 3
_NETWORK_ERRORS = (aiohttp.ClientError, OSError)
_SECRETS = re.compile(r"/api/v1(/namespaces/[^/]+)?/secrets\b")

_log = structlog.get_logger()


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
        self._pool: Pool | None = None
        self._pools: set[Pool] = set()  # with the retired ones that are still in use
        self._closed = False
        self._warned: TTLCache[str, bool] = TTLCache(maxsize=256, ttl=3600)

    async def send(self, request: Request) -> bytes:
        """Send a request, and return the body of the answer. Raises `ApiError` or `UnreachableError`."""
        if self.limiter is not None:
            delay = self.limiter.when(None)
            self._metrics.throttled.labels(request.method, self._host).observe(delay)
            await asyncio.sleep(delay)
        started = time.monotonic()
        body = (await self._exchange(request, False))[1].body
        duration, sent, received = self._metrics.histograms(request.method, self._host)
        duration.observe(time.monotonic() - started)
        sent.observe(len(request.body or b""))
        received.observe(len(body))
        return body

    async def stream(self, request: Request) -> AsyncGenerator[bytes, None]:
        """Send a request, and yield an empty chunk once the server has answered, then the body as it arrives."""
        pool, answer = await self._exchange(request, True)
        response = answer.stream
        assert response is not None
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
        while self._pools:
            await self._pools.pop().close()

    def _exchange(self, request: Request, stream: bool) -> Awaitable[tuple[Pool, Answer]]:
        """Send a request until it succeeds or may not be retried. For a stream, the caller must `_leave` the pool."""
        is_observed = spans.tracer is not None or pass_log.is_on
        return self._observed(request, stream) if is_observed else self._with_retries(request, stream)

    async def _observed(self, request: Request, stream: bool) -> tuple[Pool, Answer]:
        with observed(self.config.server, request.method, request.path, request.action) as succeeded:
            pool, answer = await self._with_retries(request, stream)
            succeeded(answer.status)
            return pool, answer

    async def _with_retries(self, request: Request, stream: bool) -> tuple[Pool, Answer]:
        give_up_at = time.monotonic() + self.deadline
        auth = await self.credentials.current()
        renewed = False
        attempt = 0
        while True:
            attempt += 1
            try:
                pool, answer = await self._attempt(request, auth, stream)
            except self._network_errors as error:
                self._metrics.requests("<error>", request.method, self._host).inc()
                # Only a read is safe to send again: a write may have happened.
                cut = not isinstance(error, TimeoutError | ConnectError)
                if not (cut and request.method == "GET" and attempt < _READ_ATTEMPTS):
                    raise self._unreachable(error) from None
                code, wait = "<error>", 0.0
            else:
                code = str(answer.status)
                self._metrics.requests(code, request.method, self._host).inc()
                if answer.status < 300:
                    if answer.warnings and not _SECRETS.match(request.path):
                        self._pass_on_warnings(answer, request)
                    return pool, answer
                wait = _retry_after(request, answer)
                if answer.status == 401 and not renewed:
                    self.credentials.reject(auth)
                    if renewed := await self.credentials.current() is not auth:
                        wait = 0.0
                if attempt >= _MAX_ATTEMPTS or time.monotonic() + wait > give_up_at:
                    is_secret = bool(_SECRETS.match(request.path))
                    raise api_error(request.action, answer.status, answer.body, secret=is_secret)
            self._metrics.retries.labels(code, request.method, self._host).inc()
            await asyncio.sleep(wait)
            auth = await self.credentials.current()

    async def _attempt(self, request: Request, auth: Auth, stream: bool) -> tuple[Pool, Answer]:
        """Send a request once, within the deadline."""
        pool = await self._enter(auth)
        streaming = False
        try:
            answer = await pool.send(request, auth, stream)
            streaming = answer.stream is not None
            return pool, answer
        except TimeoutError:
            self._retire(pool)
            raise
        finally:
            if not streaming:
                await self._leave(pool)

    @property
    def _network_errors(self) -> tuple[type[Exception], ...]:
        if not self._socks:
            return _NETWORK_ERRORS
        from aiohttp_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError

        return (*_NETWORK_ERRORS, ProxyConnectionError, ProxyError, ProxyTimeoutError)

    async def _enter(self, auth: Auth) -> Pool:
        """Return the current pool, opening one if need be, and count the caller among its users."""
        while (old := self._pool) is not None and old.tls is not auth.ssl:
            self._retire(old)  # its connections hold the old certificate
            await self._close_if_unused(old)
        if self._closed:
            raise RuntimeError("the client is closed; use it inside its async with")
        if self._pool is None:
            self._pool = Pool(self.config, auth, self.deadline, self._metrics)
            self._pools.add(self._pool)
        self._pool.users += 1
        return self._pool

    async def _leave(self, pool: Pool) -> None:
        """Stop counting the caller among a pool's users, and close a retired pool after its last one."""
        pool.users -= 1
        if pool is not self._pool:
            await self._close_if_unused(pool)

    def _retire(self, pool: Pool) -> None:
        """Stop using a pool for new requests. Those under way go on, since a cut write's outcome is unknown."""
        if pool is self._pool:
            self._pool = None

    async def _close_if_unused(self, pool: Pool) -> None:
        if not pool.users:
            self._pools.discard(pool)
            await pool.close()

    def _unreachable(self, error: Exception) -> UnreachableError:
        """The error for a network failure, with its likely fix."""
        fix = "check that it is running, and the server address in the kubeconfig"
        if isinstance(error, TimeoutError):
            cause = "no answer in time"
        elif isinstance(error, ConnectError) and isinstance(error.os_error, ssl.SSLCertVerificationError):
            cause = getattr(error.os_error, "verify_message", "its certificate is not trusted")
            fix = "check certificate-authority and tls-server-name in the kubeconfig"
        elif isinstance(error, ConnectError):
            refused = isinstance(error.os_error, ConnectionRefusedError)
            cause = "connection refused" if refused else error.os_error.strerror or "no connection"
        elif isinstance(error, aiohttp.ClientHttpProxyError):
            cause, fix = f"the proxy answered {error.status}", "check proxy-url and the proxy variables"
        else:
            # Not the error's own text, which may hold the request's headers.
            cause = f"the connection broke ({type(error).__name__})"
        return UnreachableError(f"cannot reach the API server at {self._host}: {cause}; {fix}")

    def _pass_on_warnings(self, answer: Answer, request: Request) -> None:
        """Log the Warning headers of an answer, each at most once an hour."""
        for header in answer.warnings:
            if header not in self._warned:
                self._warned[header] = True
                text = header.removeprefix("299 - ").removeprefix('"').removesuffix('"').replace('\\"', '"')
                _log.warning(f"the API server warns: {text}", action=request.action)


def _retry_after(request: Request, answer: Answer) -> float:
    """The seconds to wait before a retry, or infinity if the server asks for none or it would be unsafe.

    Only 429 and 503 say that a write was not carried out.
    """
    seconds = answer.retry_after
    safe = answer.status in (429, 503) or (answer.status >= 500 and request.method == "GET")
    return float(seconds) if safe and seconds.isascii() and seconds.isdecimal() else float("inf")
