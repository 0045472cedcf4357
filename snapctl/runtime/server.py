"""The HTTP endpoint: metrics, and probes that say why they fail."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from informers import Informer
from snapctl.errors import ConfigError

# In connection deadlines. One silent connection is replaced within the first, and fails no probe.
UNREADY_AFTER = 1.2
DEAD_AFTER = 5.0


def unready_watches(informers: Sequence[Informer[Any]], deadline: float) -> list[str]:
    problems = []
    for informer in informers:
        if informer.error is not None:
            problems.append(str(informer.error))
        elif informer.watch_age is None:
            problems.append(f"{informer.source} are not cached yet")
    return [*dict.fromkeys(problems), *stale_watches(informers, deadline * UNREADY_AFTER)]


def stale_watches(informers: Sequence[Informer[Any]], limit: float) -> list[str]:
    return [
        f"the watch of {informer.source} is stale: nothing for {age:.0f} s"
        + (f" ({informer.error})" if informer.error else "")
        for informer in informers
        if (age := informer.watch_age or 0) > limit
    ]


def parse_endpoint(endpoint: str) -> tuple[str | None, int]:
    host, colon, port = endpoint.rpartition(":")
    if not (colon and port.isascii() and port.isdecimal() and len(port) < 6 and int(port) < 65536):
        raise ConfigError(f"cannot listen on {endpoint!r}; write the HTTP endpoint as :8080 or 127.0.0.1:8080")
    return host.strip("[]") or None, int(port)


@asynccontextmanager
async def serve(
    endpoint: str,
    metrics_path: str,
    metrics: Callable[[], bytes],
    probes: Mapping[str, Callable[[], list[str]]],
) -> AsyncIterator[tuple[str, int]]:
    """Serve on the controllers' own event loop, so that a blocked loop fails the probes too."""
    from aiohttp import web

    async def answer(request: web.BaseRequest) -> web.StreamResponse:
        if request.path == metrics_path:
            return web.Response(body=metrics(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
        if request.path not in probes:
            return web.Response(status=404, text=f"try {', '.join([metrics_path, *probes])}\n")
        problems = probes[request.path]()
        return web.Response(status=500 if problems else 200, text="\n".join(problems) or "ok")

    runner = web.ServerRunner(web.Server(answer, access_log=None), shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, *parse_endpoint(endpoint)).start()
        except OSError as error:
            raise ConfigError(f"cannot listen on {endpoint}: {error.strerror}; choose another address") from None
        yield runner.addresses[0][:2]
    finally:
        await runner.cleanup()
