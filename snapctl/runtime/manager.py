"""The process: one shared cache, the controllers on it, the Lease and the probes.

It stops in this order: intake, running passes, events, Lease, informers, probes.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any, Self

import structlog
from prometheus_client import CollectorRegistry

from informers import InformerCollector, SharedInformerFactory, SyncError
from snapctl.client.client import Client
from snapctl.client.http.transport import Transport
from snapctl.errors import ApiError, ConfigError, LeadershipLostError, SnapctlError
from snapctl.runtime import server
from snapctl.runtime.context import Services
from snapctl.runtime.controller import Controller
from snapctl.runtime.election.lease import Elector, LeaderElection
from snapctl.runtime.events import Recorder
from snapctl.runtime.loop.router import EventRouter
from snapctl.runtime.loop.runner import Runner, Tuning
from snapctl.runtime.metrics import Metrics
from workqueue import Clock

_EVENT_FLUSH = 1.0

_log = structlog.get_logger()


class Manager:
    """Runs controllers: `await manager.run()`, or in the background with `async with manager:`.

    - `namespaces`: where to look, for controllers that do not say; by default everywhere.
    - `http_endpoint`: `host:port` for the metrics, `/healthz` and `/readyz`; by default none.
    - `workers`, `resync`: the controllers' defaults. A failed pass is retried after `retry_start`
      seconds, doubling up to `retry_max`.
    - `sync_timeout`: how long a missing CRD or permission is waited for at the start.
    - `stop_timeout`: how long running passes may take to finish.
    """

    def __init__(
        self,
        client: Client,
        controllers: Iterable[Controller[Any]],
        *,
        namespaces: Sequence[str] = (),
        election: LeaderElection | None = None,
        http_endpoint: str | None = None,
        metrics_path: str = "/metrics",
        workers: int = 10,
        resync: float = 900,
        retry_start: float = 1,
        retry_max: float = 300,
        sync_timeout: float = 30,
        stop_timeout: float = 20,
        clock: Clock | None = None,
    ) -> None:
        controllers = list(controllers)
        for name, count in Counter(controller.name for controller in controllers).items():
            if count > 1:
                raise ConfigError(f"{count} controllers are named {name}; give each a name= of its own")
        if isinstance(namespaces, str):
            raise TypeError(f"namespaces takes a list: write [{namespaces!r}]")
        if workers < 1 or not 0 < retry_start <= retry_max:
            raise ConfigError("a manager needs a worker, and a first retry above 0 and within the longest")
        if not metrics_path.startswith("/"):
            raise ConfigError(f"the metrics path must begin with a slash: write /{metrics_path}")
        self._endpoint, self._metrics_path = http_endpoint, metrics_path
        self._stop_timeout = stop_timeout
        self._metrics = Metrics()
        self._transports: list[Transport] = []
        self._deadline = client._transport.deadline
        self._client = self._fork(client, self._deadline, limiter=client._transport.limiter)._fenced(self._fence)
        self._elector = None
        if election is not None:
            # Short enough for a second try within the renew deadline.
            own = self._fork(client, max(1, election.renew_deadline / 2))
            self._elector = Elector(election, own, self._client, self._metrics)
        self._factory = SharedInformerFactory(self._client, sync_timeout=sync_timeout)
        self._metrics.registry.register(InformerCollector(self._factory))
        self._recorder = Recorder(self._client, self._metrics.dropped_events)

        tuning = Tuning(workers, resync, retry_start, retry_max)
        self._runners = []
        for controller in controllers:
            router = EventRouter(controller, self._factory, namespaces)
            services = Services(
                name=controller.name,
                event_source=controller.event_source or controller.name,
                client=self._client,
                cache=router.cache,
                recorder=self._recorder,
                registry=self.registry,
                clock=clock or Clock(),
                by_owner=router.by_owner,
            )
            self._runners.append(Runner(controller, router, services, self._metrics, tuning, self._fence))

        self._url: str | None = None
        self._failure: BaseException | None = None
        self._used = False
        self._started, self._stopping = asyncio.Event(), asyncio.Event()
        self._background: asyncio.Task[None] | None = None

    @property
    def registry(self) -> CollectorRegistry:
        """This manager's metrics. They are served beside prometheus-client's default ones."""
        return self._metrics.registry

    @property
    def url(self) -> str | None:
        """Where the metrics and probes are served, once they are."""
        return self._url

    @property
    def is_leader(self) -> bool:
        """Whether this replica holds the Lease. Without an election it always does."""
        return self._elector is None or self._elector.is_leader

    def stop(self) -> None:
        """Ask `run` to finish cleanly."""
        self._stopping.set()

    async def run(self) -> None:
        """Work until stopped or cancelled. Raises if the caches cannot start, or the Lease is lost."""
        if self._used:
            raise RuntimeError("a manager runs only once; make a new one")
        self._used = True
        async with AsyncExitStack() as stack:
            for transport in self._transports:
                stack.push_async_callback(transport.close)
            if self._endpoint:
                await self._serve(self._endpoint, stack)
            self._own(self._metrics.measure_loop_lag(), stack)
            stack.push_async_callback(self._factory.shut_down)
            leading = await stack.enter_async_context(AsyncExitStack())
            self._own(self._recorder.run(), stack)
            stack.push_async_callback(self._stop_work)
            self._own(self._start(leading), stack)
            await self._stopping.wait()
        if self._failure is not None:
            raise self._failure

    async def __aenter__(self) -> Self:
        background = self._background = asyncio.create_task(self.run())
        background.add_done_callback(lambda _: self._started.set())
        try:
            await self._started.wait()
        except BaseException:
            await self.__aexit__()
            raise
        if background.done():
            await background
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.stop()
        if self._background is not None:
            await self._background

    async def _start(self, leading: AsyncExitStack) -> None:
        with suppress(ApiError):  # any answer shows that the server is there
            await self._client.request("GET", "/version")
        self._factory.start()
        try:
            await self._factory.wait_for_cache_sync()
        except SyncError as error:
            raise SnapctlError(str(error)) from error
        for runner in self._runners:
            if self._elector is None or not runner.controller.leader_only:
                await runner.start(self._stop_if_failed)
        _log.info("started", controllers=",".join(runner.controller.name for runner in self._runners))
        self._started.set()
        elected = [runner for runner in self._runners if runner.controller.leader_only]
        if self._elector is not None and elected:
            leading.push_async_callback(self._release, self._elector)
            await self._elector.acquire()
            self._own(self._hold(self._elector), leading)
            for runner in elected:
                await runner.start(self._stop_if_failed)

    async def _hold(self, elector: Elector) -> None:
        try:
            await elector.hold()
        except LeadershipLostError:
            for runner in self._runners:  # at once, even if a clean stop is giving them time
                runner.cancel_passes()
            raise

    async def _release(self, elector: Elector) -> None:
        if any(runner.is_working for runner in self._runners):
            _log.warning(f"Lease {elector.key} is left to expire, because a pass ignores its cancellation")
        else:
            await elector.release()

    async def _stop_work(self) -> None:
        self._stopping.set()
        lost = self._elector is not None and self._elector.has_lapsed
        await asyncio.gather(*(runner.stop(0 if lost else self._stop_timeout) for runner in self._runners))
        await self._recorder.flush(_EVENT_FLUSH)

    async def _serve(self, endpoint: str, stack: AsyncExitStack) -> None:
        checks: dict[str, Callable[[], list[str]]] = {"/healthz": self._unhealthy, "/readyz": self._unready}
        if self._elector is not None:
            checks["/healthz/leader-election"] = self._lapsed
        host, port = await stack.enter_async_context(
            server.serve(endpoint, self._metrics_path, self._metrics.exposition, checks)
        )
        self._url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        _log.info("serving metrics and probes", url=self._url)

    def _unhealthy(self) -> list[str]:
        stale = server.stale_watches(self._factory.informers, self._deadline * server.DEAD_AFTER)
        return [*stale, *(problem for runner in self._runners for problem in runner.hung()), *self._lapsed()]

    def _unready(self) -> list[str]:
        problems = server.unready_watches(self._factory.informers, self._deadline)
        if self._elector is not None and self._elector.problem:
            problems.append(self._elector.problem)
        if self._stopping.is_set() or not self._started.is_set():
            problems.append("stopping" if self._stopping.is_set() else "starting")
        return list(dict.fromkeys(problems + self._unhealthy()))

    def _lapsed(self) -> list[str]:
        lapsed = self._elector is not None and self._elector.has_lapsed
        return [str(self._elector.problem)] if self._elector is not None and lapsed else []

    def _fence(self) -> None:
        if self._elector is not None:
            self._elector.fence()

    def _fork(self, client: Client, deadline: float, **options: Any) -> Client:
        config, credentials = client._transport.config, client._transport.credentials
        self._transports.append(
            Transport(config, credentials, deadline=deadline, metrics=self._metrics.rest, **options)
        )
        return Client(self._transports[-1])

    def _own(self, work: Coroutine[Any, Any, None], stack: AsyncExitStack) -> None:
        """Run a task until `stack` unwinds. If it fails, the manager stops."""

        async def end() -> None:
            task.cancel()
            await asyncio.wait([task])

        task = asyncio.create_task(work)
        task.add_done_callback(self._stop_if_failed)
        stack.push_async_callback(end)

    def _stop_if_failed(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and task.exception() is not None:
            self._failure = self._failure or task.exception()
            self.stop()
