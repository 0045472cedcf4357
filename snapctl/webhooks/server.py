"""The HTTPS server that the API server sends its reviews to."""

import asyncio
import ssl
import tempfile
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Histogram

from snapctl.errors import ConfigError
from snapctl.telemetry import spans

MAX_ADMISSION = 8 * 2**20  # an object and its old version, of at most 3 MiB each
MAX_CONVERSION = 256 * 2**20  # a whole list

_READ_TIMEOUT = 10.0
_STOP_TIMEOUT = 10.0
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


@dataclass(frozen=True)
class Route:
    """What answers the reviews at one path, and the size of the largest that it takes."""

    answer: Callable[[bytes], Awaitable[Any]]
    max_bytes: int


class ReviewServer:
    """Serves reviews over TLS. Its certificate can be replaced while it runs. `prefix` is the path of its URL."""

    def __init__(self, routes: Mapping[str, Route], prefix: str, registry: CollectorRegistry) -> None:
        self._routes, self._prefix = routes, prefix
        self._tls = self._listening = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # Each certificate gets a new context. One context keeps a certificate for each type of key, old ones too.
        self._listening.sni_callback = lambda connection, *_: setattr(connection, "context", self._tls)
        self._loaded: tuple[bytes, bytes] | None = None
        self._runner: web.ServerRunner | None = None
        self._is_stopping = False
        name = "controller_runtime_webhook"
        self._requests = Counter(
            f"{name}_requests_total", "Reviews, by HTTP status.", ["webhook", "code"], registry=registry
        )
        self._seconds = Histogram(
            f"{name}_latency_seconds", "Time to answer a review.", ["webhook"], buckets=_SECONDS, registry=registry
        )

    def use(self, certificate: bytes, key: bytes) -> None:
        """Serve this certificate on new connections. If it is unusable, the one before stays."""
        if self._loaded != (certificate, key):
            self._tls, self._loaded = tls_context(certificate, key), (certificate, key)

    async def start(self, host: str | None, port: int, *, share_port: bool) -> None:
        self._runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=_STOP_TIMEOUT)
        await self._runner.setup()
        try:
            await web.TCPSite(
                self._runner, host, port, ssl_context=self._listening, reuse_port=share_port or None
            ).start()
        except OSError as error:
            raise ConfigError(
                f"cannot serve webhooks on {host or ''}:{port}: {error.strerror}; choose another --webhook-endpoint"
            ) from None

    async def stop(self, drain: float) -> None:
        """Stop listening, and close each connection after its next answer, or after `drain` seconds.

        The API server does not send a review again if its connection is closed just as it is sent.
        """
        runner, self._runner, self._is_stopping = self._runner, None, True
        if runner is None:
            return
        for site in runner.sites:
            await site.stop()
        deadline = time.monotonic() + drain
        while runner.server and runner.server.connections and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        await runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        started = time.monotonic()
        path = request.path if request.path in self._routes else request.path.removeprefix(self._prefix)
        if (route := self._routes.get(path)) is None:
            response = web.Response(status=404, text="this replica has no such webhook\n")
        else:
            response = await (_respond(request, route) if spans.tracer is None else _traced(request, path, route))
            self._requests.labels(path, response.status).inc()
            self._seconds.labels(path).observe(time.monotonic() - started)
        if self._is_stopping or response.status != 200:
            response.force_close()
        return response


def tls_context(certificate: bytes, key: bytes) -> ssl.SSLContext:
    """A context that serves this certificate. Raises `ConfigError` if it is unusable."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        with tempfile.NamedTemporaryFile() as file:  # OpenSSL reads only files
            file.write(certificate + b"\n" + key)
            file.flush()
            context.load_cert_chain(file.name, password="")
    except ssl.SSLError:
        raise ConfigError("tls.crt and tls.key are not a certificate and its key; give both as PEM") from None
    except OSError as error:
        raise ConfigError(f"cannot load the certificate: {error.strerror}; mount a writable /tmp") from None
    return context


async def _traced(request: web.BaseRequest, path: str, route: Route) -> web.Response:
    attributes = {"http.request.method": request.method, "http.route": path}
    with spans.span(f"webhook {path}", "SERVER", attributes, caller=request.headers) as span:
        response = await _respond(request, route)
        span.set_attribute("http.response.status_code", response.status)
        return response


async def _respond(request: web.BaseRequest, route: Route) -> web.Response:
    if request.method != "POST":
        return web.Response(status=405, text="a review is sent with POST\n", headers={"Allow": "POST"})
    body = bytearray()
    try:
        async with asyncio.timeout(_READ_TIMEOUT):
            while max(len(body), request.content_length or 0) <= route.max_bytes:
                if not (chunk := await request.content.readany()):
                    break
                body += chunk
            else:
                return web.Response(status=413, text=f"a review may have {route.max_bytes // 2**20} MiB\n")
    except (TimeoutError, ConnectionError, web.RequestPayloadError):
        return web.Response(status=408, text="the review did not arrive\n")
    try:
        answer = await route.answer(bytes(body))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):  # their messages may quote it
        return web.Response(status=400, text="the body is not a review of the right kind\n")
    return web.Response(body=msgspec.json.encode(answer), content_type="application/json")
