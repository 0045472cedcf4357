"""The connections that were opened with one TLS context, and sending a request on one of them, once."""

import asyncio
import socket
from contextvars import ContextVar
from functools import lru_cache
from typing import Any
from urllib.parse import urlencode
from weakref import WeakSet

import aiohttp
from aiohttp.abc import ResolveResult
from aiohttp.connector import Connection
from yarl import URL

from snapctl.client.auth.config import Config
from snapctl.client.auth.credentials import Auth
from snapctl.client.http.direct import Connections, header_lines
from snapctl.client.http.messages import Answer, ConnectError, Fence, Request
from snapctl.client.http.metrics import RestMetrics
from snapctl.telemetry import spans
from snapctl.version import version

# A server that trickles its answer is not silent, but must end some time too.
_DEADLINES_PER_REQUEST = 10
_CONNECT_SECONDS = 10
_PLAIN_METHODS = frozenset(("GET", "POST", "PUT", "PATCH", "DELETE"))

# aiohttp hands the connector nothing of ours, so a request's fence reaches it through the task's context.
_current_fence = ContextVar[Fence | None]("fence", default=None)
_query = lru_cache(maxsize=64)(urlencode)


class Pool:
    """Direct connections for plain requests, and an aiohttp session for the others. `users` counts those under way."""

    def __init__(self, config: Config, auth: Auth, deadline: float, metrics: RestMetrics) -> None:
        self.tls = auth.ssl
        self.users = 0
        self._config, self._deadline, self._metrics = config, deadline, metrics
        self._socks = (config.proxy_url or "").startswith("socks5")
        self._connect_seconds = min(deadline, _CONNECT_SECONDS)
        self._headers = {
            "User-Agent": f"snapctl/{version()}",
            "Accept-Encoding": "identity" if config.disable_compression else "gzip",
        }
        self._session: aiohttp.ClientSession | None = None
        self._streams: WeakSet[aiohttp.ClientResponse] = WeakSet()
        self._direct: Connections | None = None
        self._header_lines = lru_cache(maxsize=16)(self._encode_headers)
        self._server = server = URL(config.server)
        self._prefix = URL(config.server, encoded=True).raw_path.rstrip("/")
        if not (config.proxy_url or "@" in config.server):
            self._direct = Connections(server, self.tls, config.tls_server_name, deadline, self._note_look_up)

    async def send(self, request: Request, auth: Auth, stream: bool) -> Answer:
        """Send a request once. Raises TimeoutError if the deadline passes, and OSError or `aiohttp.ClientError`."""
        target = f"{request.path}?{_query(tuple(request.params.items()))}" if request.params else request.path
        # A body may never get through a dead connection, so a write has one deadline in all.
        limit = self._deadline * (1 if request.body or stream else _DEADLINES_PER_REQUEST)
        if (
            self._direct is None
            or stream
            or request.method not in _PLAIN_METHODS
            or not _is_plain(self._prefix + target)
        ):
            async with asyncio.timeout(limit):
                return await self._through_aiohttp(request, target, auth, stream)
        head = self._header_lines(auth, request.accept, request.content_type if request.body is not None else None)
        if spans.tracer is not None:
            head += header_lines(spans.headers())
        if request.method != "GET" or request.body is not None:
            head += b"Content-Length: %d\r\n" % len(request.body or b"")
        line = f"{request.method} {self._prefix}{target} HTTP/1.1\r\n".encode()
        connection = await self._direct.take(self._connect_seconds)
        try:
            if request.fence is not None and request.method != "GET":
                request.fence()  # now that there is a connection, no wait follows the check
            return await connection.exchange(b"".join((line, head, b"\r\n", request.body or b"")), limit)
        finally:
            self._direct.give_back(connection)

    async def close(self) -> None:
        # Closing a session also stops its timers, so whoever reads a body would wait for ever.
        for response in list(self._streams):
            response.close()
        if self._direct is not None:
            await self._direct.close()
        if self._session is not None:
            await self._session.close()

    def _note_look_up(self, seconds: float) -> None:
        self._metrics.dns.labels(self._server.raw_host).observe(seconds)

    def _encode_headers(self, auth: Auth, accept: str, content_type: str | None) -> bytes:
        host = self._server.host_port_subcomponent or ""
        return header_lines([("Host", host), *self._headers.items(), *_headers(auth, accept, content_type)])

    async def _through_aiohttp(self, request: Request, target: str, auth: Auth, stream: bool) -> Answer:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=self._connector(),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers=self._headers,
                middlewares=(_send_once,),
            )
        headers = _headers(auth, request.accept, request.content_type if request.body is not None else None)
        if request.method != "GET":
            _current_fence.set(request.fence)
        silence = None if request.body or stream else self._deadline
        try:
            response = await self._session.request(
                request.method,
                URL(f"{self._config.server}{target}", encoded=True),
                data=request.body,
                headers=headers if spans.tracer is None else headers + spans.headers(),
                ssl=auth.ssl or True,
                server_hostname=self._config.tls_server_name,
                proxy=None if self._socks else self._config.proxy_url,
                timeout=aiohttp.ClientTimeout(connect=self._connect_seconds, sock_read=silence),
                allow_redirects=False,
            )
        except aiohttp.ClientConnectorError as error:
            raise ConnectError(getattr(error, "certificate_error", None) or error.os_error) from None
        self._streams.add(response)
        answer = Answer(
            response.status, response.headers.get("Retry-After", ""), response.headers.getall("Warning", ())
        )
        if stream and response.status < 300:
            answer.stream = response
        else:
            answer.body = await response.read()
        return answer

    def _connector(self) -> aiohttp.BaseConnector:
        # No limit on the pool: each watch holds a connection, and a request must never queue behind them.
        if self._socks:
            from aiohttp_socks import ProxyConnector

            proxied: Any = type("FencedProxyConnector", (_FencedConnector, ProxyConnector), {})
            connector: _FencedConnector = proxied.from_url(self._config.proxy_url, rdns=True, limit=0)
        else:
            connector = _FencedConnector(limit=0, resolver=_TimedResolver(self._metrics))
        return connector


def _is_plain(target: str) -> bool:
    """Whether a path and its query can go into the request line as they are."""
    return target.isascii() and target.isprintable() and " " not in target and "#" not in target


def _headers(auth: Auth, accept: str, content_type: str | None) -> list[tuple[str, str]]:
    return [("Accept", accept), *auth.headers, *([] if content_type is None else [("Content-Type", content_type)])]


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
