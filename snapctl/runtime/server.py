"""The HTTP endpoint: metrics, and probes that say why they fail."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from snapctl.errors import ConfigError

if TYPE_CHECKING:
    from aiohttp import web  # imported only when there is an endpoint, to start faster


def parse_endpoint(endpoint: str) -> tuple[str | None, int]:
    host, colon, port = endpoint.rpartition(":")
    if not (colon and port.isascii() and port.isdecimal() and len(port) < 6 and int(port) < 65536):
        raise ConfigError(f"cannot listen on {endpoint!r}; write the HTTP endpoint as :8080 or 127.0.0.1:8080")
    return host.strip("[]") or None, int(port)


class ProbeServer:
    """Serves the metrics and the probes. It can be started again after a stop.

    It runs on the controllers' own event loop, so that a blocked loop fails the probes too.
    `probes` maps each path to a function that returns what is wrong.
    """

    def __init__(
        self,
        endpoint: str,
        metrics_path: str,
        metrics: Callable[[], bytes],
        probes: Mapping[str, Callable[[], Sequence[str]]],
    ) -> None:
        self.url: str | None = None
        self._endpoint = endpoint
        self._metrics_path = metrics_path
        self._metrics = metrics
        self._probes = probes
        self._runner: web.ServerRunner | None = None

    async def start(self) -> None:
        from aiohttp import web

        address = parse_endpoint(self._endpoint)
        self._runner = web.ServerRunner(web.Server(self._answer, access_log=None), shutdown_timeout=1)
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, *address).start()
        except OSError as error:
            raise ConfigError(f"cannot listen on {self._endpoint}: {error.strerror}; choose another address") from None
        host, port = self._runner.addresses[0][:2]
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    async def stop(self) -> None:
        runner, self._runner = self._runner, None
        if runner is not None:
            await runner.cleanup()

    async def _answer(self, request: "web.BaseRequest") -> "web.StreamResponse":
        from aiohttp import web

        if request.path == self._metrics_path:
            return web.Response(body=self._metrics(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
        if request.path not in self._probes:
            return web.Response(status=404, text=f"try {', '.join([self._metrics_path, *self._probes])}\n")
        problems = self._probes[request.path]()
        return web.Response(status=500 if problems else 200, text="\n".join(problems) or "ok")
