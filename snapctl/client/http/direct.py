"""Plain requests straight to the API server, on kept-alive connections, with llhttp as the parser.

aiohttp's client took a third of a controller's CPU. It still serves watches, proxies and whatever else is unusual.
"""

import asyncio
import socket
import ssl
import time
from collections.abc import Callable, Iterable
from typing import cast

import aiohappyeyeballs
import httptools
from yarl import URL
from zlib_ng import zlib_ng

from snapctl.client.http.messages import Answer, ConnectError

_IDLE_SECONDS = 15.0  # less than any server or load balancer waits, so that few close one under a request
_NEXT_ADDRESS_AFTER = 0.25
_LARGE_REQUEST = 2**16


def header_lines(headers: Iterable[tuple[str, str]]) -> bytes:
    lines = [f"{name}: {value}" for name, value in headers]
    if any(letter in line for line in lines for letter in "\r\n\0"):
        raise ValueError("an HTTP header has a line break; check the content type, and the user in the kubeconfig")
    return "".join(f"{line}\r\n" for line in lines).encode()


class Connection(asyncio.Protocol):
    """One connection, which carries one request at a time. After any failure it is closed."""

    def __init__(self, deadline: float, on_closed: Callable[["Connection"], None]) -> None:
        self.is_open = True
        self._deadline, self._on_closed = deadline, on_closed
        self._parser = httptools.HttpResponseParser(self)
        self._waiter: asyncio.Future[Answer] | None = None
        self._expires_at = self._ends_at = time.monotonic() + _IDLE_SECONDS
        self._answer, self._parts = Answer(), list[bytes]()
        self._inflater: zlib_ng._Decompress | None = None
        self._has_length = False

    @property
    def is_usable(self) -> bool:
        return self.is_open and time.monotonic() < self._expires_at and not self._transport.is_closing()

    async def exchange(self, request: bytes, limit: float) -> Answer:
        """Send a request. Raises TimeoutError after `deadline` seconds of silence, or `limit` in all."""
        now = time.monotonic()
        self._expires_at, self._ends_at = now + self._deadline, now + limit
        waiter: asyncio.Future[Answer] = self._loop.create_future()
        self._waiter = waiter
        try:
            if not self.is_open or self._transport.is_closing():
                raise ConnectionResetError
            self._transport.write(request)
            answer = await waiter
        except BaseException:
            self._waiter = None
            self.close()
            raise
        if answer.status >= 300 and len(request) > _LARGE_REQUEST:
            self.close()  # it may have been refused unread, and the next request would wait behind the rest
        return answer

    def close(self, error: Exception | None = None) -> None:
        if not self.is_open:
            return
        self.is_open = False
        self._timer.cancel()
        self._transport.abort()
        self._on_closed(self)
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_exception(error or ConnectionResetError())

    def _watch_the_time(self) -> None:
        """One timer serves every request, since it never sleeps past the earliest expiry that one could set."""
        if (left := self._expires_at - time.monotonic()) <= 0:
            self.close(TimeoutError())
        else:
            self._timer = self._loop.call_later(min(left, self._deadline, _IDLE_SECONDS), self._watch_the_time)

    # What the event loop calls.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport, self._loop = cast(asyncio.Transport, transport), asyncio.get_running_loop()
        self._expires_at = time.monotonic() + _IDLE_SECONDS
        self._watch_the_time()

    def data_received(self, data: bytes) -> None:
        self._expires_at = min(time.monotonic() + self._deadline, self._ends_at)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.close(ConnectionAbortedError())

    def connection_lost(self, exc: Exception | None) -> None:
        if self.is_open and exc is None and self._answer.status and not self._has_length:  # the close ends the body
            self._finish()
        if hasattr(self, "_transport"):  # else the handshake failed
            self.close()

    # What the parser calls.

    def on_message_begin(self) -> None:
        if self._waiter is None:
            raise ConnectionAbortedError("an answer to no request")

    def on_header(self, name: bytes, value: bytes) -> None:
        match name.lower():
            case b"content-length" | b"transfer-encoding":
                self._has_length = True
            case b"content-encoding" if value.strip().lower() == b"gzip":
                self._inflater = zlib_ng.decompressobj(wbits=31)  # twice as fast as zlib
            case b"retry-after":
                self._answer.retry_after = value.decode(errors="replace").strip()
            case b"warning":
                self._answer.warnings = [*self._answer.warnings, value.decode(errors="replace")]

    def on_headers_complete(self) -> None:
        self._answer.status = self._parser.get_status_code()

    def on_body(self, part: bytes) -> None:
        self._parts.append(part if self._inflater is None else self._inflater.decompress(part))

    def on_message_complete(self) -> None:
        self._finish()
        if self._waiter is None and not self._parser.should_keep_alive():
            self.close()

    def _finish(self) -> None:
        answer, parts, inflater = self._answer, self._parts, self._inflater
        self._answer, self._parts, self._inflater, self._has_length = Answer(), [], None, False
        if inflater is not None and parts and not inflater.eof:
            self.close(ConnectionAbortedError())
        elif answer.status >= 200 and self._waiter is not None:  # below that, the real answer is still to come
            answer.body = b"".join(parts)
            waiter, self._waiter = self._waiter, None
            self._expires_at = time.monotonic() + _IDLE_SECONDS
            if not waiter.done():
                waiter.set_result(answer)


class Connections:
    """The connections to one server. There is no limit, so no request waits for another."""

    def __init__(
        self,
        server: URL,
        tls: ssl.SSLContext | None,
        server_name: str | None,
        deadline: float,
        on_resolved: Callable[[float], None],
    ) -> None:
        self._host, self._port = server.raw_host or "", server.port
        self._tls, self._server_name = tls, (server_name or self._host.rstrip(".")) if tls else None
        self._deadline, self._on_resolved = deadline, on_resolved
        self._all: set[Connection] = set()
        self._idle: dict[Connection, None] = {}
        self._is_closed = False

    async def take(self, connect_timeout: float) -> Connection:
        """The connection that was used last, or a new one. Raises `ConnectError` or TimeoutError."""
        while self._idle:
            if (connection := self._idle.popitem()[0]).is_usable:
                return connection
            connection.close()
        async with asyncio.timeout(connect_timeout):
            try:
                connection = await self._connect()
            except OSError as error:
                raise ConnectError(error) from None
        if self._is_closed:
            connection.close()
        elif connection.is_open:
            self._all.add(connection)
        return connection

    def give_back(self, connection: Connection) -> None:
        if connection.is_open:
            self._idle[connection] = None

    async def close(self) -> None:
        self._is_closed = True
        if self._all:
            for connection in list(self._all):
                connection.close()
            await asyncio.sleep(0)  # for the event loop to close the sockets

    async def _connect(self) -> Connection:
        loop, started = asyncio.get_running_loop(), time.monotonic()
        try:
            addresses = socket.getaddrinfo(self._host, self._port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
        except socket.gaierror:
            addresses = await loop.getaddrinfo(self._host, self._port, type=socket.SOCK_STREAM)
            self._on_resolved(time.monotonic() - started)
        opened = await aiohappyeyeballs.start_connection(addresses, happy_eyeballs_delay=_NEXT_ADDRESS_AFTER)
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        _, connection = await loop.create_connection(
            lambda: Connection(self._deadline, self._forget),
            sock=opened,
            ssl=self._tls,
            server_hostname=self._server_name,
        )
        return connection

    def _forget(self, connection: Connection) -> None:
        self._all.discard(connection)
        self._idle.pop(connection, None)
